import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { PipelineConfig } from './config/config.ts';
import { backoffMs, isTransient } from './engine/retry-policy.ts';
import type { Ends } from './engine/settings.ts';
import { CheckFailedError, FencedError, type Finding, UsageError } from './model/errors.ts';
import type { Observer, Progress } from './model/progress.ts';
import { type TableName, tableId, tableLabel } from './model/schema.ts';
import type { Team } from './model/team.ts';

/** Longer than a worker takes to learn that a table is no longer its own. */
const RETRY_MS = 3000;
/** After this many failures to reach its group, a worker's tables are probably another's. */
const FAILURES_TO_LET_GO = 10;

type Run = (config: PipelineConfig, signal: AbortSignal, observer: Observer) => Promise<void>;

/** The pipeline of one table of a team. Its name is the same on every worker. */
export function configOfTable(config: PipelineConfig, table: TableName): PipelineConfig {
  const digest = createHash('sha256')
    .update(`${config.name} ${tableId(table)}`)
    .digest('hex');
  const readable = table.name.toLowerCase().replace(/[^a-z0-9]/g, '_');
  return {
    ...config,
    name: `${readable.slice(0, 12)}_${digest.slice(0, 10)}`,
    selection: { patterns: [], includes: (other) => tableId(other) === tableId(table), unmatched: () => [] },
    review: () => [],
  };
}

/** What concerns all tables together. Each table's own pipeline checks the rest. */
export async function checkTeam(config: PipelineConfig, { source, sink }: Ends): Promise<Finding[]> {
  if (!config.sink.startsWith('databend')) {
    throw new UsageError(
      'Workers need a sink that several can write to at once.',
      'Name a databend:// sink, or leave group.id out.',
    );
  }
  if (config.once)
    throw new UsageError('A worker cannot tell when the others have caught up.', 'Leave --once or group.id out.');
  const findings = await source.check(undefined);
  const catalog = await source.catalog();
  const typeName = sink.typeName?.bind(sink);
  return [...findings, ...config.review({ catalog, defaultNamespace: source.defaultNamespace, typeName })];
}

/** Runs a pipeline for each table of this process's share, until the signal aborts or one of them fails. */
export async function runWorker(
  config: PipelineConfig,
  team: Team,
  stop: AbortSignal,
  observer: Observer,
  run: Run,
): Promise<void> {
  const failing = new AbortController();
  const signal = AbortSignal.any([stop, failing.signal]);
  const running = new Map<string, AbortController>();
  const endings = new Map<string, Promise<void>>();
  const progress = new TeamProgress(observer);

  async function keepRunning(table: TableName, own: AbortSignal): Promise<void> {
    const { name } = configOfTable(config, table);
    const fields = { table: tableLabel(table), pipeline: name };
    observer.log('info', `This worker takes ${fields.table}, as the pipeline ${name}.`, fields);
    while (!own.aborted) {
      try {
        await run(configOfTable(config, table), own, progress.observerOf(table));
      } catch (error) {
        // A worker that has just lost the table may have fenced this one on its way out.
        const passes = error instanceof CheckFailedError && error.mayPass;
        if (!(error instanceof FencedError || passes || (own.aborted && isTransient(error)))) throw error;
        if (passes) {
          const [{ message, code = error.code }] = error.obstacles;
          observer.log('warn', `${message} Trying again.`, { ...fields, code });
        }
        await sleep(RETRY_MS, undefined, { signal: own }).catch(() => {});
      } finally {
        progress.end(table);
      }
    }
    if (!signal.aborted) observer.log('info', `This worker has handed ${fields.table} over.`, fields);
  }

  function adopt(share: readonly TableName[]): void {
    for (const [id, stopping] of running) {
      if (share.some((table) => tableId(table) === id)) continue;
      stopping.abort();
      running.delete(id);
    }
    for (const table of share) {
      const id = tableId(table);
      if (running.has(id)) continue;
      const stopping = new AbortController();
      running.set(id, stopping);
      const ending = Promise.resolve(endings.get(id)).then(() => keepRunning(table, stopping.signal));
      endings.set(
        id,
        ending.catch((error) => failing.abort(error)),
      );
    }
  }

  const stopped = new Promise<TableName[]>((resolve) => signal.addEventListener('abort', () => resolve([])));
  for (let failures = 0; !signal.aborted; ) {
    try {
      adopt(await Promise.race([team.nextShare(signal), stopped]));
      failures = 0;
    } catch (error) {
      if (signal.aborted) break;
      if (!isTransient(error)) failing.abort(error);
      else observer.log('warn', `${error.message} Trying again.`, { code: error.code, failures: failures + 1 });
      if (failures >= FAILURES_TO_LET_GO) adopt([]);
      await sleep(Math.min(backoffMs(failures++), RETRY_MS), undefined, { signal }).catch(() => {});
    }
  }
  adopt([]);
  await Promise.all(endings.values());
  await team.leave();
  if (failing.signal.aborted) throw failing.signal.reason;
}

/** Shows a worker's pipelines as one. */
class TeamProgress {
  readonly #observer: Observer;
  readonly #current = new Map<string, Progress>();
  #earlierChanges = 0;

  constructor(observer: Observer) {
    this.#observer = observer;
  }

  observerOf(table: TableName): Observer {
    return {
      log: (level, message, fields) => this.#observer.log(level, message, fields),
      progress: (progress) => {
        this.#current.set(tableId(table), progress);
        this.#report();
      },
    };
  }

  end(table: TableName): void {
    this.#earlierChanges += this.#current.get(tableId(table))?.changes ?? 0;
    this.#current.delete(tableId(table));
    this.#report();
  }

  #report(): void {
    const all = [...this.#current.values()];
    this.#observer.progress({
      tables: new Map(all.flatMap(({ tables }) => [...tables])),
      changes: all.reduce((sum, { changes }) => sum + changes, this.#earlierChanges),
      copiedRows: 0,
      positionLabel: `${all.length} of the group's pipelines`,
      byTable: new Map(all.flatMap(({ byTable }) => [...byTable])),
      retained: undefined,
      retainedBytes: async () => undefined,
      get lagMs() {
        return Math.max(0, ...all.map(({ lagMs }) => lagMs));
      },
    });
  }
}
