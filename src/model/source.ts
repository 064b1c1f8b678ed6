import type { Alter } from './alter.ts';
import type { Changes, Transaction } from './changes.ts';
import type { Finding } from './errors.ts';
import type { RowBatch } from './row-batch.ts';
import type { Selection, TableName, TableSchema } from './schema.ts';
import type { Team } from './team.ts';

/** A place in the log, between two transactions. It is saved as JSON, and only its source looks inside. */
export type Position = unknown;

/** Where a key range ends. It is saved as JSON, and only its source looks inside. */
export type KeyBound = unknown;

/** A row's key: each key cell as `cellText` gives it. */
export type KeyText = readonly string[];

export interface CommitEvent {
  readonly kind: 'commit';
  readonly position: Position;
  /** The position as a person would read it. */
  readonly label: string;
  /** When the source committed there. Absent if the source has only said that it has nothing newer. */
  readonly timeMs?: number;
  /** How much log, captured or not, has passed since the stream was opened. */
  readonly logBytes: number;
  /**
   * Followed tables whose schema changes here, past their cut: earlier rows have the old schema, and later ones the very
   * object given. Nothing follows such a commit in the same `take`. A change that is not an `Alter` is a `schema` event.
   */
  readonly alters?: readonly Alter[];
}

/**
 * After `cascade`, `schema` or `stale`, the stream sends nothing more for that table's rows.
 * Their `reason` completes "copied again because …" and holds no row value.
 */
export type TableEvent =
  | { readonly kind: 'truncate'; readonly table: TableName; readonly transaction: Transaction }
  /** A foreign key may have changed the table's rows, and the log leaves those changes out. */
  | { readonly kind: 'cascade'; readonly table: TableName; readonly reason: string }
  /** A selected table, followed or not, was created, renamed, dropped, or changed in a way that is no `Alter`. */
  | { readonly kind: 'schema'; readonly table: TableName; readonly reason: string }
  /** The log does not tell what became of the table's rows. */
  | { readonly kind: 'stale'; readonly table: TableName; readonly reason: string };

export type SourceEvent = { readonly kind: 'rows'; readonly changes: Changes } | TableEvent | CommitEvent;

/** Until `take` has anything to give, until the stream is full, or until it has a commit whose position passes a test. */
export type Until = 'any' | 'full' | ((position: Position) => boolean);

export interface ChangeStream {
  /** Whether so much is waiting to be taken that reading from the server has paused. */
  readonly full: boolean;
  /** How many changes are waiting to be taken. It takes a pass over them. */
  countWaiting?(): number;
  /** Resolves at the latest when the stream is full or the signal aborts. Rejects if the stream has failed. */
  wait(until: Until, signal: AbortSignal): Promise<void>;
  /**
   * What is ready, in log order; possibly nothing. It ends with a `commit`, unless one transaction is too large
   * to hold. The rows are valid until the next call.
   */
  take(): SourceEvent[];
  close(): Promise<void>;
}

export interface FollowedTable {
  readonly schema: TableSchema;
  /** The table's rows and truncations up to here are left out. Its other events are still sent. */
  readonly cut?: Position;
  /** Whether a change that may end one of its `uniqueKeys` has to be a `schema` event. */
  readonly watchUniqueKeys?: boolean;
}

export interface StreamOptions {
  readonly from: Position;
  readonly tables: readonly FollowedTable[];
  /** About how much decoded data one `take` gives at most. */
  readonly batchBytes: number;
  /**
   * Whether to send trigger rows for the tables' `foreignKeys`, in log order among the other rows. They need only be
   * sent for parent rows that the log has: what follows from a followed child's changes is left to the engine.
   * Without this, or where the effect cannot be worked out that way, the child gets a `cascade` event.
   */
  readonly sendTriggers: boolean;
}

export type CatalogEntry =
  | {
      readonly table: TableName;
      readonly schema: TableSchema;
      readonly estimatedRows: number;
      /** The foreign keys that can change this table's rows without the log showing it. */
      readonly unloggedCascades: readonly string[];
      /** Sets of columns, other than the key, that are unique and never NULL. */
      readonly uniqueKeys: readonly (readonly string[])[];
      /** Present if the log may omit cells of this table's rows: the SQL or setting that makes it send them all. */
      readonly partialImages?: string;
    }
  | { readonly table: TableName; readonly obstacle: Finding };

/** Keys above `after` and up to `upTo`, in the server's own order. A missing end is open. */
export interface KeyRange {
  readonly after?: KeyBound;
  readonly upTo?: KeyBound;
}

/** Takes rows marked `Op.read`. Reading waits for it, and the batch is reused once it has resolved. */
export type RowConsumer = (batch: RowBatch) => Promise<void>;

export interface ReadOptions {
  /** About how much data each batch holds at most. */
  readonly batchBytes: number;
  readonly consume: RowConsumer;
  /** Has the server spell out each value, so that it passes through none of the decoders that other rows do. */
  readonly crossCheck?: boolean;
}

/**
 * A database and its log. It connects when first used, and again if used after `close`.
 * Reads may run side by side, each on a connection of its own. One that finds the table gone, or different from the
 * schema given, throws `CopyAgainError`.
 */
export interface Source {
  /** Debezium's name for the connector, such as `mysql`. */
  readonly connector: string;
  /** The database that the URL names. */
  readonly database: string;
  /** Where a table's name without a dot applies. It is settled once `catalog` has answered. */
  readonly defaultNamespace: string;
  /**
   * Its log holds all its rows, and it is never read. A table starts empty and live at once, and a stream that follows
   * it for the first time gives its log from the start. Whatever would call for a new copy stops the pipeline.
   */
  readonly logOnly?: boolean;
  /** Present if the user has asked for several processes to share the tables. */
  readonly team?: Team;
  /** Whether the user's selection includes a table. */
  selects(table: TableName): boolean;
  /** All that concerns the server, the user and the selection. The obstacles of single tables are in the catalog. */
  check(saved: Position | undefined): Promise<Finding[]>;
  /** The selected tables as they are now. */
  catalog(): Promise<CatalogEntry[]>;
  /** Why a table that was copied with this saved schema has to be copied again under today's configuration, if it has. */
  outdated?(schema: TableSchema): string | undefined;
  /** Comes before `catalog`: the schema with which each saved table was last followed, whether or not it still is. */
  recall?(schemas: readonly TableSchema[]): void;
  /** The very arrays or objects within `schema.native` that list values of this column, such as an ENUM's members. */
  valuesInNative?(schema: TableSchema, column: number): readonly object[];
  /** A position to start from, with the log kept from there on. `lost` is the pipeline's last, if its log is gone. */
  start(lost?: Position): Promise<Position>;
  /** Makes the log carry these tables' changes too: at least every commit past a `head` that is taken afterwards. */
  capture(position: Position, tables: readonly TableSchema[]): Promise<void>;
  /** What stays on the server for the pipeline's sake until `release`, such as `the replication slot x`. */
  retained(position: Position): string | undefined;
  /** How much log the server must keep for a pipeline that has saved this position. It may be asked at any moment. */
  retainedBytes?(position: Position): Promise<number | undefined>;
  /** Removes what `start` and `capture` made, also for a pipeline that never saved a position. Returns a name for each. */
  release(position: Position | undefined): Promise<string[]>;
  /** The end of the log: it covers every commit that a read has seen. */
  head(): Promise<Position>;
  reached(position: Position, head: Position): boolean;
  /** Waits until every commit up to the position is visible to a new read. */
  barrier(position: Position): Promise<void>;
  /**
   * Its first `commit` comes promptly even if the source is idle, and the position moves on past log that is not
   * captured. It fails with `LogLostError` if `from` has been purged.
   */
  stream(options: StreamOptions): Promise<ChangeStream>;
  /** The sink has made this position durable, so the log before it may go. */
  acknowledge(position: Position): void;
  /** The range that follows `after` (or starts the table) and holds about `rows` rows. The last one has no `upTo`. */
  nextRange(table: TableSchema, after: KeyBound | undefined, rows: number): Promise<KeyRange>;
  readRange(table: TableSchema, range: KeyRange, options: ReadOptions): Promise<void>;
  readKeys(table: TableSchema, keys: readonly KeyText[], options: ReadOptions): Promise<void>;
  /** Reads a table with no key in one go. Returns the exact cut between the changes it saw and those it did not. */
  readWhole(table: TableSchema, options: ReadOptions): Promise<Position>;
  /** Whether the `readWhole` that gave this cut saw a transaction of the stream. */
  saw(cut: Position, transaction: Transaction): boolean;
  /** Ends every connection at once, failing whatever is under way. Never throws. */
  close(): Promise<void>;
}

export interface SourceOptions {
  /** With the password in it, wherever that came from. */
  readonly url: URL;
  readonly selection: Selection;
  /** Tells this pipeline from every other, and is the same at each start. Absent if the sink keeps no state. */
  readonly pipelineKey: string | undefined;
}
