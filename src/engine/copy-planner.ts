import { CopyAgainError, describeFinding, type Finding } from '../model/errors.ts';
import { type TableName, tableId, tableLabel } from '../model/schema.ts';
import type { CatalogEntry } from '../model/source.ts';
import type { CopyProgress, TableState } from '../model/state.ts';
import { copyAgain } from './copy-again.ts';
import type { Ledger } from './ledger.ts';
import { checkTables } from './preflight.ts';
import { backoffMs } from './retry-policy.ts';
import { versionsWith } from './schema-history.ts';
import type { RunContext } from './settings.ts';
import { awaitsCopy, hasHadSchema, hasRowsToRead, isFollowed, needingCopy, unfollowed } from './table-phases.ts';

/** A round starts small tables together, up to these totals. A large table starts alone. */
const MAX_STARTS_PER_ROUND = 100;
const MAX_ROWS_STARTED_PER_ROUND = 1_000_000;
/** Each start reads the whole catalog, so with very many tables a round starts this share of them. */
const SHARE_STARTED_PER_ROUND = 0.25;
/** A table that needs a new copy again within this time waits longer each time, to spare the source. */
const REPEAT_WINDOW_MS = 120_000;
/** After so many spoiled copies, one that follows the log is not expected to get to its end. */
const MAX_SPOILED_COPIES = 3;
/** The other tables wait for a still copy. So a pipeline that runs on takes none that is larger or slower than this. */
const MAX_STILL = { rows: 1_000_000, seconds: 10 };

interface LastCopy {
  /** How often in a row the table's copy has started before. */
  readonly repeats: number;
  readonly notBeforeMs: number;
  /** If it is a still copy: the table's `copiedAtMs` until that is published. */
  readonly still?: { readonly replacesAtMs: number | undefined };
}

/** By `tableId`. It outlives a reconnection. */
export type CopyHistory = Map<string, LastCopy>;

/** Decides which tables are copied, and when. */
export class CopyPlanner {
  readonly #context: RunContext;
  readonly #ledger: Ledger;
  readonly #history: CopyHistory;

  constructor(context: RunContext, ledger: Ledger, history: CopyHistory) {
    this.#context = context;
    this.#ledger = ledger;
    this.#history = history;
  }

  /** Brings the saved tables in line with the configuration, and gives blocked tables another chance. */
  adoptSelection(catalog: readonly CatalogEntry[]): void {
    const { source, settings } = this.#context;
    const ledger = this.#ledger;
    for (const state of ledger.tables.values()) {
      const outdated = isFollowed(state) && state.schema && source.outdated?.(state.schema);
      if (state.phase !== 'excluded' && !source.selects(state.table)) {
        this.#retire(state, 'excluded', 'it is no longer selected');
      } else if (outdated) {
        copyAgain(this.#context, ledger, new CopyAgainError(state.table, outdated));
      }
    }
    for (const { table } of catalog) {
      const state = ledger.table(table);
      if (ledger.isNew && !settings.copy.existingRows) {
        ledger.setTable({ ...needingCopy(table, state), startsEmpty: true });
      } else if (!state || state.phase === 'blocked' || state.phase === 'excluded' || state.phase === 'dropped') {
        ledger.setTable(needingCopy(table, state));
      }
    }
  }

  get hasWork(): boolean {
    const { errand } = this.#context;
    for (const [id, state] of this.#ledger.tables) {
      const unfinished = state.wanted || state.copy || state.pendingKeys || this.#awaitsCopy(id, state);
      if (errand ? state.wanted && hasHadSchema(state) : unfinished) return true;
    }
    return false;
  }

  get hasWorkDue(): boolean {
    for (const [id, state] of this.#ledger.tables) if (hasRowsToRead(state) || this.#mayStart(id, state)) return true;
    return false;
  }

  /** Starts the next few copies with today's schemas, unless some are still under way. Returns those started. */
  async startCopies(): Promise<TableState[]> {
    const ledger = this.#ledger;
    const reading = [...ledger.tables.values()].filter(({ copy }) => copy?.rangesDone === false);
    if (reading.some(({ phase }) => phase !== 'live')) return [];
    const startable = [...ledger.tables].flatMap(([id, state]) => (this.#mayStart(id, state) ? [state] : []));
    // A table that is not live never waits for a side copy.
    const urgent = startable.filter((state) => !this.#getsSideCopy(state));
    if (urgent.length === 0 && (startable.length === 0 || reading.length > 0)) return [];

    // A source may log DDL before its catalog shows it.
    await this.#context.source.barrier(ledger.position);
    const catalog = new Map((await this.#context.source.catalog()).map((entry) => [tableId(entry.table), entry]));
    if (urgent.length === 0) return this.#startSideCopies(startable, catalog);
    for (const { table } of catalog.values()) if (!ledger.table(table)) ledger.setTable(needingCopy(table, undefined));
    const due: CatalogEntry[] = [];
    for (const [id, state] of ledger.tables) {
      if (!this.#mayStart(id, state) || this.#getsSideCopy(state)) continue;
      const entry = catalog.get(id);
      if (entry) due.push(entry);
      else this.#retire(state, 'dropped', 'the source no longer has it');
    }

    const entries = firstFew(due, rowsOf, catalog.size);
    const findings = await checkTables(this.#context, entries);
    return entries.flatMap((entry) => {
      const obstacle = findings.find(
        ({ level, table }) => level === 'obstacle' && table && tableId(table) === tableId(entry.table),
      );
      if (obstacle) this.#block(entry.table, obstacle);
      return obstacle || !('schema' in entry) ? [] : [this.#start(entry)];
    });
  }

  #mayStart(id: string, state: TableState): boolean {
    if (state.phase === 'live') return state.wanted !== undefined && !state.copy;
    if (this.#context.errand && !hasHadSchema(state)) return false;
    return this.#awaitsCopy(id, state) && performance.now() >= (this.#history.get(id)?.notBeforeMs ?? 0);
  }

  /** A still copy that this run has published holds all that was committed before the run, which is what `once` asks. */
  #awaitsCopy(id: string, state: TableState): boolean {
    const still = this.#history.get(id)?.still;
    const suffices = this.#context.settings.once && !state.wanted && still && still.replacesAtMs !== state.copiedAtMs;
    return awaitsCopy(state) && !suffices;
  }

  /** A stream sink has nothing to compare a copy with, so there the table starts afresh. */
  #getsSideCopy({ phase }: TableState): boolean {
    return phase === 'live' && this.#context.sink.publish !== undefined;
  }

  /** The tables stay live, in the schemas that the log has given them. */
  #startSideCopies(states: readonly TableState[], catalog: ReadonlyMap<string, CatalogEntry>): TableState[] {
    const estimate = ({ table }: TableState): number => rowsOf(catalog.get(tableId(table)));
    return firstFew(states, estimate, catalog.size).map((state) => {
      const started = { ...state, copy: { ...this.#newCopy(estimate(state)), serves: state.wanted?.action } };
      this.#ledger.setTable(started);
      return started;
    });
  }

  #newCopy(estimatedRows: number): CopyProgress {
    return { number: this.#ledger.takeCopyNumber(), rangesDone: false, rows: 0, estimatedRows };
  }

  #start({ table, schema, estimatedRows }: Extract<CatalogEntry, { schema: unknown }>): TableState {
    const previous = this.#ledger.table(table);
    const serves = previous?.wanted?.action === 'resync' ? previous.wanted.action : undefined;
    const rangesDone =
      this.#context.source.logOnly || (previous?.startsEmpty === true && !previous.published && !serves);
    const isOutrun = (previous?.spoiledCopies ?? 0) >= MAX_SPOILED_COPIES;
    const isStill = isOutrun && !rangesDone && this.#affordsStill(estimatedRows);
    const state: TableState = {
      ...needingCopy(table, previous, previous?.reason),
      // Neither a command nor the other tables wait for a copy that is not expected to end.
      ...(isOutrun && !isStill && { wanted: undefined, lostLog: undefined }),
      schema,
      lastSchema: undefined,
      versions: versionsWith(previous, schema, this.#ledger.checkpoint.positionLabel),
      copy: { ...this.#newCopy(estimatedRows), rangesDone, serves, ...(isStill && { isStill }) },
    };
    this.#ledger.setTable(state);

    const last = this.#history.get(tableId(table));
    const repeats = last && performance.now() - last.notBeforeMs < REPEAT_WINDOW_MS ? last.repeats + 1 : 0;
    const still = isStill ? { replacesAtMs: state.copiedAtMs } : undefined;
    this.#history.set(tableId(table), { repeats, notBeforeMs: performance.now() + backoffMs(repeats), still });
    return state;
  }

  #affordsStill(rows: number): boolean {
    const { once, copy } = this.#context.settings;
    return once || (rows <= MAX_STILL.rows && rows <= (copy.rowsPerSecond ?? MAX_STILL.rows) * MAX_STILL.seconds);
  }

  #block(table: TableName, obstacle: Finding): void {
    const reason = describeFinding(obstacle);
    this.#ledger.setTable(unfollowed(table, this.#ledger.table(table), 'blocked', reason));
    this.#context.observer.log('warn', `${tableLabel(table)} is blocked. ${reason}`, { table: tableLabel(table) });
  }

  #retire(state: TableState, phase: 'dropped' | 'excluded', reason: string): void {
    if (state.published) this.#ledger.setTable(unfollowed(state.table, state, phase, reason));
    else this.#ledger.forgetTable(state.table);
  }
}

function rowsOf(entry: CatalogEntry | undefined): number {
  return entry && 'schema' in entry ? entry.estimatedRows : 0;
}

/** Smallest first, so that most tables are live soon. */
function firstFew<T>(entries: readonly T[], rowsOf: (entry: T) => number, tableCount: number): T[] {
  let rows = 0;
  return entries
    .toSorted((a, b) => rowsOf(a) - rowsOf(b))
    .slice(0, Math.max(MAX_STARTS_PER_ROUND, tableCount * SHARE_STARTED_PER_ROUND))
    .filter((entry, index) => {
      rows += rowsOf(entry);
      return index === 0 || rows <= MAX_ROWS_STARTED_PER_ROUND;
    });
}
