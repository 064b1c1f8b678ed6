import { loadSink, loadSource } from './adapters.ts';
import type { PipelineConfig, SinkConfig } from './config/config.ts';
import { pipelineKey } from './config/sink-place.ts';
import { savedLag } from './engine/lag.ts';
import { preflight, sourceIdentity } from './engine/preflight.ts';
import { run } from './engine/run.ts';
import type { Ends } from './engine/settings.ts';
import { CheckFailedError, type Finding, UsageError } from './model/errors.ts';
import type { Mode } from './model/modes.ts';
import type { Observer } from './model/progress.ts';
import type { Comparison } from './model/requests.ts';
import { type TableName, tableId, tableLabel } from './model/schema.ts';
import type { QueryResult, Sink, Waiting } from './model/sink.ts';
import type { Phase, SchemaVersion } from './model/state.ts';
import { withRules } from './shaping/source.ts';
import { inTurn } from './standby.ts';
import { checkTeam, configOfTable, runWorker } from './workers.ts';

export interface RunOptions {
  /** Aborting it stops the pipeline cleanly. */
  readonly signal?: AbortSignal;
  readonly observer?: Observer;
}

export interface CheckReport {
  readonly findings: Finding[];
  /** The selected tables that have no obstacle of their own. */
  readonly tables: TableName[];
}

export interface TableStatus {
  readonly table: string;
  readonly phase: Phase;
  readonly reason?: string;
  readonly copiedRows?: number;
  readonly estimatedRows?: number;
  readonly compared?: Comparison;
  /** Rows that the drift check has found to differ. */
  readonly drifted?: number;
  readonly schemaVersions: readonly (Omit<SchemaVersion, 'sinceMs'> & { readonly since: string })[];
}

/** The pipeline as of its last commit. */
export interface PipelineStatus {
  readonly name: string;
  readonly source: string;
  readonly mode: Mode;
  readonly position: string;
  readonly savedAt: string;
  /** If it is `overdue`, this includes the time since. */
  readonly lagMs: number;
  /** A running pipeline would have saved again by now, so this one is stopped, stalled or in one long step. */
  readonly overdue: boolean;
  readonly tables: TableStatus[];
}

export interface Dropped {
  /** Whether there was any saved state. */
  readonly dropped: boolean;
  /** What was removed from the source. */
  readonly released: string[];
}

export const NO_OBSERVER: Observer = { log: () => {}, progress: () => {} };

/** Checks, copies, then streams. Resolves after a clean stop or, with `once`, when caught up. */
export function runPipeline(config: PipelineConfig, options: RunOptions = {}): Promise<void> {
  const { signal = new AbortController().signal, observer = NO_OBSERVER } = options;
  const waiting = { signal, observer };
  return inTurn(config, waiting, () => withEnds(config, (ends) => runEnds(config, ends, waiting), 'pipeline', waiting));
}

async function runEnds(config: PipelineConfig, ends: Ends, { signal, observer }: Waiting): Promise<void> {
  const { team } = ends.source;
  if (!team) return run({ ...ends, signal, observer });
  if (config.plugged) throw new UsageError("Several workers cannot share a program's sink.", 'Leave group.id out.');
  const obstacles = (await checkTeam(config, ends)).filter(({ level }) => level === 'obstacle');
  if (obstacles.length > 0) throw new CheckFailedError(obstacles);
  return runWorker(config, team, signal, observer, (own, signal, observer) =>
    withEnds(own, (ends) => run({ ...ends, signal, observer })),
  );
}

export function checkPipeline(config: PipelineConfig): Promise<CheckReport> {
  return withEnds(config, async (ends) => {
    const { team } = ends.source;
    if (!team) return checkEnds(ends);
    const report: CheckReport = { findings: await checkTeam(config, ends), tables: [] };
    for (const table of report.findings.some(({ level }) => level === 'obstacle') ? [] : await team.tables()) {
      const { findings, tables } = await withEnds(configOfTable(config, table), checkEnds);
      report.findings.push(
        ...findings.filter(({ message }) => !report.findings.some((one) => one.message === message)),
      );
      report.tables.push(...tables);
    }
    return report;
  });
}

async function checkEnds(ends: Ends): Promise<CheckReport> {
  const { findings, catalog } = await preflight(ends);
  const blocked = new Set(
    findings.flatMap(({ level, table }) => (level === 'obstacle' && table ? [tableId(table)] : [])),
  );
  return {
    findings: [...findings],
    tables: catalog.map(({ table }) => table).filter((table) => !blocked.has(tableId(table))),
  };
}

export function readStatus(config: SinkConfig): Promise<PipelineStatus | undefined> {
  return withSink(config, async (sink) => {
    const state = await sink.readState();
    if (!state) return undefined;
    const { source, mode, positionLabel, savedAtMs } = state.checkpoint;
    const tables = [...state.tables.values()].map(
      ({ table, phase, reason, copy, compared, drifted, versions = [] }) => ({
        table: tableLabel(table),
        phase,
        reason,
        copiedRows: copy?.rows,
        estimatedRows: copy?.estimatedRows,
        compared,
        drifted,
        schemaVersions: versions.map(({ sinceMs, ...version }) => ({
          ...version,
          since: new Date(sinceMs).toISOString(),
        })),
      }),
    );
    const savedAt = new Date(savedAtMs).toISOString();
    const lag = savedLag(state.checkpoint, sink.pacing);
    return { name: config.name, source, mode, position: positionLabel, savedAt, ...lag, tables };
  });
}

/** Runs one read-only query. The rows can be read until `use` resolves. */
export function querySink(config: SinkConfig, sql: string, use: (result: QueryResult) => Promise<void>): Promise<void> {
  return withSink(config, async (sink) => {
    if (!sink.query) throw new UsageError('That sink has no tables to query.', 'Name a duckdb: or databend:// sink.');
    await use(await sink.query(sql));
  });
}

/** Removes the saved state, and what the pipeline made on the source. The copied tables stay. */
export function dropPipeline(config: PipelineConfig): Promise<Dropped> {
  return withEnds(config, async (ends) => {
    const { team } = ends.source;
    if (!team) return dropEnds(ends);
    const all: Dropped[] = [];
    for (const table of await team.tables()) all.push(await withEnds(configOfTable(config, table), dropEnds));
    return { dropped: all.some(({ dropped }) => dropped), released: all.flatMap(({ released }) => released) };
  });
}

async function dropEnds({ source, sink }: Ends): Promise<Dropped> {
  const saved = (await sink.readState())?.checkpoint;
  if (saved && saved.source !== sourceIdentity(source)) {
    throw new UsageError(
      `The sink's saved pipeline reads ${saved.source}, not ${sourceIdentity(source)}.`,
      'Correct the source URL, or name the pipeline with --name.',
    );
  }
  // The state names what is on the source, so it goes last.
  const released = await source.release(saved?.position);
  return { dropped: await sink.drop(), released };
}

export async function withEnds<T>(
  config: PipelineConfig,
  use: (ends: Ends) => Promise<T>,
  role: 'pipeline' | 'errand' = 'pipeline',
  waiting?: Waiting,
): Promise<T> {
  const { selection, name, mode, schemaChanges, takeOver, driftCheck } = config;
  const source = withRules(
    await loadSource({ url: config.source, selection, pipelineKey: pipelineKey(config) }),
    config.rules,
  );
  const sink =
    config.plugged?.sink ??
    (await loadSink({
      url: config.sink,
      name,
      mode,
      schemaChanges,
      takeOver,
      driftCheck,
      commitIntervalMs: config.commitIntervalMs,
      waiting,
      errand: role === 'errand',
      connector: source.connector,
      database: source.database,
    }));
  try {
    return await use({ source, sink, settings: config });
  } finally {
    await Promise.all([source.close(), sink.close()]);
  }
}

async function withSink<T>({ sink: url, name, plugged }: SinkConfig, use: (sink: Sink) => Promise<T>): Promise<T> {
  const sink =
    plugged?.sink ??
    (await loadSink({
      url,
      name,
      mode: undefined,
      schemaChanges: 'evolve',
      takeOver: false,
      connector: '',
      database: '',
    }));
  try {
    return await use(sink);
  } finally {
    await sink.close();
  }
}
