import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { PipelineConfig } from './config/config.ts';
import { selectTables } from './config/selection.ts';
import { checkAgainstSaved } from './engine/preflight.ts';
import { run } from './engine/run.ts';
import type { Ends, RunContext } from './engine/settings.ts';
import { CheckFailedError, isOvertaken, NoSavedStateError, TailraceError, UsageError } from './model/errors.ts';
import { type Action, type Comparison, type Difference, differenceCount, type Request } from './model/requests.ts';
import { type Selection, type TableName, tableId, tableLabel } from './model/schema.ts';
import type { PipelineState, TableState } from './model/state.ts';
import { NO_OBSERVER, type RunOptions, withEnds } from './pipeline.ts';

export interface VerifyOptions extends RunOptions {
  /** Rewrites the rows that differ. */
  readonly repair?: boolean;
  /** The most differences to list for each table. */
  readonly limit?: number;
}

export interface TableReport {
  readonly table: string;
  /** Why the work could not be done. */
  readonly failure?: string;
  /** Absent if there was no live table to compare with. */
  readonly comparison?: Comparison;
  readonly differences: readonly Difference[];
}

const DEFAULT_DIFFERENCE_LIMIT = 100;
const POLL_MS = 250;
/** Each look costs the writer a few queries, so a long wait takes fewer. */
const LONGEST_POLL_MS = 1000;

/** Compares every row of the selected tables with the source. */
export function verifyPipeline(config: PipelineConfig, options: VerifyOptions = {}): Promise<TableReport[]> {
  return runErrand(config, options.repair ? 'repair' : 'verify', config.selection, options);
}

/** Copies the tables that these globs match again, while the others keep streaming. */
export function resyncTables(
  config: PipelineConfig,
  tables: readonly string[],
  options: RunOptions = {},
): Promise<TableReport[]> {
  return runErrand(config, 'resync', selectTables(tables, []), { ...options, limit: 0 });
}

/** Hands the work to the running pipeline or, for as long as there is none, does it as the writer. */
function runErrand(
  config: PipelineConfig,
  action: Action,
  selection: Selection,
  options: VerifyOptions,
): Promise<TableReport[]> {
  const { signal = new AbortController().signal, observer = NO_OBSERVER, limit = DEFAULT_DIFFERENCE_LIMIT } = options;
  return withEnds(config, async (ends) => {
    const { source, sink } = ends;
    if (source.logOnly) {
      throw new UsageError(
        `This source has only a log, so it has no tables to ${action === 'resync' ? 'copy again' : 'compare with'}.`,
        'To fill the tables anew from the start of the log, run `tailrace drop`, then `tailrace run` with --take-over.',
      );
    }
    if (action !== 'resync' && !sink.differences) {
      throw new UsageError('That sink has no tables to compare.', 'Name a duckdb: or databend:// sink.');
    }
    const before = await savedState(ends, config);
    const tables = chooseTables(before, selection, ends.source.defaultNamespace);
    const request: Request = { id: randomUUID(), action, tables, rowsPerSecond: config.copy.rowsPerSecond };
    const statesIn = (state: PipelineState): (TableState | undefined)[] =>
      tables.map((table) => state.tables.get(tableId(table)));

    const startedAtMs = performance.now();
    let state = before;
    const isPending = (): boolean =>
      !state.checkpoint.requests?.includes(request.id) || statesIn(state).some((table) => table?.wanted);
    for (let didAllItCan = false; !didAllItCan && isPending(); ) {
      if (signal.aborted)
        throw new TailraceError('STOPPED', `Stopped. The pipeline goes on with any ${action} that it has begun.`);
      if (await sink.mailbox?.send(request)) {
        const { positionLabel, lagMs } = state.checkpoint;
        const copiedRows = statesIn(state).reduce((rows, table) => rows + (table?.copy?.rows ?? 0), 0);
        observer.progress({
          tables: state.tables,
          changes: 0,
          copiedRows,
          positionLabel,
          lagMs,
          retained: undefined,
          byTable: new Map(),
          retainedBytes: async () => undefined,
        });
        await sleep(Math.min(Math.max((performance.now() - startedAtMs) / 20, POLL_MS), LONGEST_POLL_MS));
      } else {
        await sink.close();
        didAllItCan = await standIn(asSaved(config, state), { signal, observer, errand: request });
      }
      state = await savedState(ends, config);
    }

    const reports: TableReport[] = [];
    for (const [index, after] of statesIn(state).entries()) {
      const table = tables[index];
      const earlier = before.tables.get(tableId(table));
      const comparison = after?.compared?.atMs !== earlier?.compared?.atMs ? after?.compared : undefined;
      const done = action === 'resync' ? after?.copiedAtMs !== earlier?.copiedAtMs : comparison;
      const listed = comparison && differenceCount(comparison) > 0 && limit > 0;
      reports.push({
        table: tableLabel(table),
        failure:
          after && done ? undefined : `It is ${after?.phase ?? 'dropped'}${after?.reason ? `: ${after.reason}` : '.'}`,
        comparison,
        differences: (listed && (await sink.differences?.(table, limit))) || [],
      });
    }
    return reports;
  });
}

/** Returns whether the run came to its end, and was neither stopped nor overtaken. */
async function standIn(config: PipelineConfig, context: Omit<RunContext, keyof Ends>): Promise<boolean> {
  try {
    await withEnds(config, (ends) => run({ ...ends, ...context }), 'errand');
    return !context.signal.aborted;
  } catch (error) {
    // A pipeline has started, or woken, while this command was the writer. The work is then left to it.
    if (!isOvertaken(error)) throw error;
    await sleep(POLL_MS);
    return false;
  }
}

async function savedState(ends: Ends, { name }: PipelineConfig): Promise<PipelineState> {
  const state = await ends.sink.readState();
  if (!state) throw new NoSavedStateError(name);
  const obstacles = checkAgainstSaved(ends, state);
  if (obstacles.length > 0) throw new CheckFailedError(obstacles);
  return state;
}

/** With no globs, every table of the pipeline counts, in whatever database or schema. */
function chooseTables({ tables }: PipelineState, selection: Selection, defaultNamespace: string): TableName[] {
  const current = [...tables.values()].flatMap(({ table, phase }) =>
    phase === 'excluded' || phase === 'dropped' ? [] : [table],
  );
  const unmatched = selection.unmatched(current, defaultNamespace);
  if (unmatched.length > 0) {
    throw new UsageError(`No table of the pipeline matches ${unmatched.join(', ')}.`, '`tailrace status` lists them.');
  }
  const chosen = current.filter((table) =>
    selection.includes(table, selection.patterns.length > 0 ? defaultNamespace : table.namespace),
  );
  if (chosen.length > 0) return chosen;
  throw new UsageError('No table of the pipeline is selected.', '`tailrace status` lists them.');
}

/** A command carries the pipeline on as it is. It never changes what is copied, or how. */
function asSaved(config: PipelineConfig, { tables, checkpoint }: PipelineState): PipelineConfig {
  const selected = new Map([...tables].filter(([, { phase }]) => phase !== 'excluded'));
  const selection: Selection = {
    patterns: [...selected.values()].map(({ table }) => tableLabel(table)),
    includes: (table) => selected.has(tableId(table)),
    unmatched: () => [],
  };
  const { schemaChanges } = checkpoint;
  return {
    ...config,
    selection,
    schemaChanges,
    once: true,
    verify: { ...config.verify, everyMs: undefined },
    reconcile: false,
    takeOver: false,
    allowUnloggedCascades: true,
    review: () => [],
  };
}
