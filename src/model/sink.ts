import type { Alter } from './alter.ts';
import type { Changes, Transaction } from './changes.ts';
import type { Finding } from './errors.ts';
import type { Mode, SchemaPolicy } from './modes.ts';
import type { Observer } from './progress.ts';
import type { Difference, Mailbox } from './requests.ts';
import type { Match, TableName, TableSchema } from './schema.ts';
import type { KeyText } from './source.ts';
import type { PipelineState, TableState, TableStates } from './state.ts';
import type { LogicalType } from './types.ts';

/** By `tableId`, for tables that are live and have a copy: which of the two alone gets a write. */
export type Routes = ReadonlyMap<string, 'live' | 'copy'>;

/** `sequence` numbers changes in log order. Each row of `changes`, in the order of its runs, takes the next number. */
export type SinkWrite = { readonly sequence: number; readonly routes?: Routes } & (
  | { readonly kind: 'rows'; readonly changes: Changes }
  | { readonly kind: 'truncate'; readonly table: TableName; readonly transaction: Transaction }
  /** A copy of the table starts, and replaces all that came before. */
  | { readonly kind: 'copy'; readonly table: TableName; readonly transaction: Transaction }
);

/** What commits and writes cost in a sink. The engine paces itself by these. */
export interface Pacing {
  /** The default for the least time between commits once caught up. */
  readonly commitIntervalMs: number;
  /** How long a commit may keep gathering a backlog or a copy. */
  readonly gatherMs: number;
  /** With no captured changes, the position is saved after this long. */
  readonly idleSaveMs: number;
  readonly batchBytes: number;
  /** Readers are shut out while a transaction is open, so one that has begun does not wait for the commit interval. */
  readonly shutsOutReaders?: boolean;
  /** Readers see a write before its commit, so only the commit waits for the interval. */
  readonly showsWrites?: boolean;
}

/** How a run waits for what another program holds: until the signal aborts, and telling the observer. */
export interface Waiting {
  readonly signal: AbortSignal;
  readonly observer: Observer;
}

export interface QueryResult {
  readonly columns: readonly string[];
  /** JSON values, with 64-bit integers and decimals as strings. */
  readonly rows: AsyncIterable<readonly unknown[]>;
}

/** Cells as `cellText` gives them. */
export type TextRow = readonly (string | null)[];

/** Asks for the `select` columns of a table's rows that have one of `values` in the columns `by`. */
export interface Lookup {
  readonly schema: TableSchema;
  readonly by: readonly number[];
  /** As in `ForeignKey`. There is no answer if such a column holds any text that is not plain. */
  readonly matches?: readonly Match[];
  /** Each is different, and in lower case where the case does not count. */
  readonly values: readonly KeyText[];
  readonly select: readonly number[];
  readonly limit: number;
}

/**
 * Where changes go. One transaction is open at a time, and calls never overlap. A transaction holds whole source
 * transactions, and nothing of it may last unless its state does too.
 */
export interface Sink {
  readonly pacing: Pacing;
  /** Absent if commands cannot reach the writer. */
  readonly mailbox?: Mailbox;
  /** The saved state. It changes nothing, and works while another process is the writer. */
  readState(): Promise<PipelineState | undefined>;
  /** What stands in the way of writing at all, and of each of these tables. It changes nothing. */
  check(tables: readonly TableSchema[]): Promise<Finding[]>;
  /**
   * Becomes the one writer, and returns the saved state. After any failure the engine calls `abort`, then this again:
   * a commit in doubt is settled by the state returned. It throws `FencedError` if another writer came in between.
   */
  open(): Promise<PipelineState | undefined>;
  /** Until the commit, only tables that are live or have a copy in `tables` get writes. */
  begin(tables: TableStates): Promise<void>;
  /** The rows are reused once this has resolved. */
  write(write: SinkWrite): Promise<void>;
  commit(state: PipelineState): Promise<void>;
  /** Abandons the open transaction, if there is one. Never throws. */
  abort(): Promise<void>;
  /**
   * Table sinks only. A commit of its own: shows readers these finished copies and pending alters, and saves `state`.
   * A live table is compared with its copy, and changed only if the copy `serves` more than `verify`. Returns the state
   * as saved, with each such comparison and the sequence numbers that differences took. It is safe to repeat.
   */
  publish?(due: readonly TableState[], state: PipelineState): Promise<PipelineState>;
  /** Table sinks only. Whether `publish` can give a live table this change with the rows that it has. */
  canAlter?(alter: Alter, textColumns: readonly string[]): boolean;
  /** Table sinks only. Reads within the open transaction. Nothing if the sink cannot tell these values exactly. */
  lookup?(lookup: Lookup): Promise<TextRow[] | undefined>;
  /** Table sinks only. What the table's last comparison found. */
  differences?(table: TableName, limit: number): Promise<Difference[]>;
  /** Table sinks only. By `tableId`, how many rows differed from their before image since the last call. */
  takeDrift?(): ReadonlyMap<string, number>;
  /** Table sinks only. The type of a column that holds this one. */
  typeName?(type: LogicalType): string;
  /** Table sinks only. Runs one read-only statement, also while another process is the writer. */
  query?(sql: string): Promise<QueryResult>;
  /** Removes the saved state and unfinished copies, and keeps the data. Returns whether there was any state. */
  drop(): Promise<boolean>;
  /** Never throws. */
  close(): Promise<void>;
}

export interface SinkOptions {
  /** As the user typed it, with the password in it wherever that came from. */
  readonly url: string;
  /** The pipeline's name: lower-case letters, digits and underscores. */
  readonly name: string;
  /** Undefined: as saved, or else `upsert`. */
  readonly mode: Mode | undefined;
  readonly schemaChanges: SchemaPolicy;
  /** Whether a table in a target's place that this pipeline did not create is renamed to a backup, or is an obstacle. */
  readonly takeOver: boolean;
  readonly driftCheck?: boolean;
  readonly commitIntervalMs?: number;
  readonly waiting?: Waiting;
  /** The writer is a command. It does not end a pipeline that is running, which takes over again when it next writes. */
  readonly errand?: boolean;
  /** The source's. They are empty for a command that only reads the sink. */
  readonly connector: string;
  readonly database: string;
}

export const DEFAULT_PIPELINE_NAME = 'default';
