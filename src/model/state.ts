import type { ColumnOrigin } from './alter.ts';
import { TailraceError } from './errors.ts';
import type { Mode, SchemaPolicy } from './modes.ts';
import type { Action, Comparison, Wanted } from './requests.ts';
import type { TableName, TableSchema } from './schema.ts';
import type { KeyBound, KeyText, Position } from './source.ts';

/** Raise it, and add a migration, when saved state changes in a way that older state does not satisfy. */
export const STATE_FORMAT = 1;

export function chooseMode(asked: Mode | undefined, saved: Checkpoint | undefined): Mode {
  return asked ?? saved?.mode ?? 'upsert';
}

/**
 * - `copying`: its first copy is not in yet.
 * - `live`: equal to the source at the pipeline's position.
 * - `stale`: frozen until a new copy is in.
 * - `blocked`: it cannot be captured until the user acts.
 * - `dropped`, `excluded`: gone from the source or from the selection. What was copied stays.
 */
export type Phase = 'copying' | 'live' | 'stale' | 'blocked' | 'dropped' | 'excluded';

export interface CopyProgress {
  /** Unique within the pipeline. */
  readonly number: number;
  /** What was `wanted` when it started, if this copy meets that. */
  readonly serves?: Action;
  /** Every key up to here has been read. */
  readonly after?: KeyBound;
  readonly rangesDone: boolean;
  /** It is read in one statement and the log is not applied to it, so the table is still stale afterwards. */
  readonly isStill?: boolean;
  readonly rows: number;
  readonly estimatedRows: number;
}

/** The table's schema is already the new one, and the sink has yet to follow. A fill is as `cellText` gives it. */
export interface PendingAlter {
  readonly origins: readonly ColumnOrigin<string | null>[];
}

export interface SchemaVersion {
  readonly version: number;
  /** When and where in the log the pipeline took it up. */
  readonly sinceMs: number;
  readonly position: string;
  /** How it differs from the version before. The first adds every column. */
  readonly changes: readonly string[];
}

/** Immutable, so a sink can tell by identity whether it has to save a table's state again. */
export interface TableState {
  readonly table: TableName;
  readonly phase: Phase;
  /** Whether readers have ever been given a whole copy. */
  readonly published: boolean;
  /** Why the table is not live and, if it is blocked, the fix. */
  readonly reason?: string;
  /** Present whenever the table is live or has a copy under way. */
  readonly schema?: TableSchema;
  /** In its place otherwise, if the table has ever had one. */
  readonly lastSchema?: TableSchema;
  readonly versions?: readonly SchemaVersion[];
  readonly alter?: PendingAlter;
  readonly copy?: CopyProgress;
  /** Rows moved to these keys without all their values, and must be read again. Never empty. */
  readonly pendingKeys?: readonly KeyText[];
  /** How many copies, since the last that was published or asked for, were abandoned at a change that the log does not tell. */
  readonly spoiledCopies?: number;
  /** When a copy was last published or compared with. */
  readonly copiedAtMs?: number;
  /** Its first copy reads no rows, and it has had no other. */
  readonly startsEmpty?: boolean;
  /** It is stale because log was lost, and is published together with the others that are. */
  readonly lostLog?: boolean;
  readonly wanted?: Wanted;
  readonly compared?: Comparison;
  /** How many rows have ever been found to differ from their before image in the log. */
  readonly drifted?: number;
  /** Columns kept as exact text in place of the sink's native type. */
  readonly textColumns?: readonly string[];
}

export function schemaVersion(state: TableState | undefined): number {
  return state?.versions?.at(-1)?.version ?? 1;
}

/** By `tableId`. Immutable, like the states in it. */
export type TableStates = ReadonlyMap<string, TableState>;

/** All that is saved with every commit, apart from the tables. Plain JSON. */
export interface Checkpoint {
  /** The connector and the database that this pipeline reads. */
  readonly source: string;
  readonly mode: Mode;
  readonly schemaChanges: SchemaPolicy;
  readonly position: Position;
  readonly positionLabel: string;
  /** The number that the next change gets. */
  readonly nextSequence: number;
  readonly nextCopyNumber: number;
  readonly savedAtMs: number;
  /** How far the position was behind the source at that time. */
  readonly lagMs: number;
  readonly hasCarriedRows?: boolean;
  readonly lostLogAtMs?: number;
  /** The ids of the last few requests. */
  readonly requests?: readonly string[];
}

export interface PipelineState {
  readonly checkpoint: Checkpoint;
  readonly tables: TableStates;
}

export function assertReadableFormat(format: number): void {
  if (format === STATE_FORMAT) return;
  throw new TailraceError(
    'STATE_FORMAT',
    `The saved state has format ${format}, and this version of Tailrace reads format ${STATE_FORMAT}.`,
    'Upgrade Tailrace.',
  );
}
