import { setTimeout as sleep } from 'node:timers/promises';
import { CheckFailedError, CopyAgainError, describeFinding, ReadAgainError } from '../model/errors.ts';
import type { CatalogEntry } from '../model/source.ts';
import { Attempt } from './attempt.ts';
import type { CopyHistory } from './copy-planner.ts';
import { Ledger } from './ledger.ts';
import { preflight } from './preflight.ts';
import { backoffMs, isTransient } from './retry-policy.ts';
import { freezeTables, isSetback, type Setback } from './setbacks.ts';
import type { RunContext } from './settings.ts';
import { Tally } from './tally.ts';

/** After a stop is asked for, a source that has not answered in this time is cut off. */
const STOP_GRACE_MS = 1000;
/** An attempt that lasted this long was healthy, so the next failure starts the back-off afresh. */
const HEALTHY_AFTER_MS = 60_000;

/**
 * Checks, then runs until the signal aborts or, with `once`, until caught up. Every failure takes the same way back:
 * abandon the open commit, and start again from what the sink has saved.
 */
export async function run(context: RunContext): Promise<void> {
  const { source, signal } = context;
  const cutOffSource = (): void => void setTimeout(() => source.close(), STOP_GRACE_MS).unref();
  signal.addEventListener('abort', cutOffSource, { once: true });
  try {
    await attemptUntilDone(context);
  } finally {
    signal.removeEventListener('abort', cutOffSource);
  }
}

async function attemptUntilDone(context: RunContext): Promise<void> {
  const { source, sink, signal, observer } = context;
  const tally = new Tally();
  const history: CopyHistory = new Map();
  let retried = new Map<string, number>();
  let checked = false;
  let setback: { cause: Setback; atMs: number } | undefined;
  let mayReconcile = context.settings.reconcile;

  for (let failures = 0; !signal.aborted; failures++) {
    const startedAtMs = performance.now();
    let ledger: Ledger | undefined;
    let attempt: Attempt | undefined;
    try {
      const catalog = checked ? await source.catalog() : await passPreflight(context);
      checked = true;
      if (signal.aborted) break;
      ledger = await Ledger.open(context, tally);
      if (setback) await freezeTables(context, ledger, setback, mayReconcile);
      if (setback && !(setback.cause instanceof CopyAgainError)) mayReconcile = false;
      await ledger.publish();
      setback = undefined;
      attempt = new Attempt(context, ledger, history);
      await attempt.run(catalog);
      break;
    } catch (error) {
      if (signal.aborted) break;
      // The user has agreed to what there was at the start, and not to whatever the address leads to later.
      if (attempt?.recovered) mayReconcile = false;
      if (attempt?.recovered || performance.now() - startedAtMs > HEALTHY_AFTER_MS) {
        failures = 0;
        retried = new Map();
      }
      if (isSetback(error)) setback = { cause: error, atMs: Date.now() };
      else if (error instanceof ReadAgainError) failures = -1;
      else if (!isTransient(error, retried)) throw error;
      else {
        retried.set(error.code, (retried.get(error.code) ?? 0) + 1);
        observer.log('warn', `${error.message} Trying again.`, {
          code: error.code,
          failures: failures + 1,
          ...(error.fix && { fix: error.fix }),
        });
      }
    } finally {
      await source.close();
      await ledger?.close();
      await sink.abort();
    }
    await sleep(backoffMs(failures), undefined, { signal }).catch(() => {});
  }
}

async function passPreflight(context: RunContext): Promise<readonly CatalogEntry[]> {
  const { findings, catalog, underWay } = await preflight(context);
  // Once a pipeline is under way, one table's obstacle blocks only that table.
  const obstacles = findings.filter(({ level, table }) => level === 'obstacle' && !(underWay && table));
  if (obstacles.length > 0) throw new CheckFailedError(obstacles);
  for (const finding of findings)
    if (finding.level === 'warning') context.observer.log('warn', describeFinding(finding));
  return catalog;
}
