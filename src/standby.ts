import { setTimeout as sleep } from 'node:timers/promises';
import { fileHasWriter, loadPresence } from './adapters.ts';
import type { PipelineConfig } from './config/config.ts';
import { filePathOf } from './config/sink-place.ts';
import { backoffMs, isTransient } from './engine/retry-policy.ts';
import { CheckFailedError, isOvertaken, UsageError } from './model/errors.ts';
import type { Presence } from './model/presence.ts';
import type { Waiting } from './model/sink.ts';

const POLL_MS = 1000;
/** A running pipeline that has only lost its session has this long to take its lock again. */
const GRACE_MS = 3000;

/**
 * Runs the pipeline where a standby can see it, and with `standby` only while no other process does. A file's socket
 * shows its writer. For other sinks a lock in the source does, so that watching costs a warehouse nothing.
 */
export async function inTurn(config: PipelineConfig, waiting: Waiting, run: () => Promise<void>): Promise<void> {
  const { signal, observer } = waiting;
  const path = filePathOf(config);
  const presence = path === undefined && (config.standby || !config.once) ? await loadPresence(config) : undefined;
  if (!config.standby) return whilePresent(presence, run);
  const isFree = path ? async () => !(await fileHasWriter(path)) : presence && (() => staysFree(presence, signal));
  if (!isFree) throw new UsageError('A standby cannot watch this kind of pipeline.', 'Leave --standby out.');

  const leave = (): void => presence?.close();
  signal.addEventListener('abort', leave);
  try {
    while (await awaitTurn(isFree, waiting)) {
      try {
        return await whilePresent(presence, () => throughOutage(run, waiting));
      } catch (error) {
        if (!isOvertaken(error)) throw error;
        observer.log('warn', 'Another process has taken over this pipeline.');
        await pause(GRACE_MS, signal);
      }
    }
  } finally {
    signal.removeEventListener('abort', leave);
    leave();
  }
}

/** An outage fails the check at a start, where someone is watching. A takeover has nobody, and often comes with one. */
async function throughOutage(run: () => Promise<void>, { signal, observer }: Waiting): Promise<void> {
  for (let failures = 0; !signal.aborted; await pause(backoffMs(failures++), signal)) {
    try {
      return await run();
    } catch (error) {
      if (!(error instanceof CheckFailedError && error.mayPass)) throw error;
      const [{ message, code = error.code, fix }] = error.obstacles;
      observer.log('warn', `${message} Trying again.`, { code, ...(fix && { fix }) });
    }
  }
}

/** Returns false if it was stopped first. */
async function awaitTurn(isFree: () => Promise<boolean>, { signal, observer }: Waiting): Promise<boolean> {
  observer.log('info', 'Standing by until no other process runs this pipeline.', { role: 'standby' });
  for (let told = ''; !signal.aborted; await pause(POLL_MS, signal)) {
    try {
      if ((await isFree()) && !signal.aborted) {
        observer.log('info', 'Taking over.', { role: 'writer' });
        return true;
      }
      told = '';
    } catch (error) {
      if (signal.aborted) break;
      if (!isTransient(error)) throw error;
      if (error.code !== told) observer.log('warn', `${error.message} Trying again.`, { code: error.code });
      told = error.code;
    }
  }
  return false;
}

async function staysFree(presence: Presence, signal: AbortSignal): Promise<boolean> {
  if (!(await presence.hold())) return false;
  presence.close();
  await pause(GRACE_MS, signal);
  return !signal.aborted && presence.hold();
}

/** The lock only informs, and the sink's fence decides. So a failure to hold it never stops the pipeline. */
async function whilePresent(presence: Presence | undefined, run: () => Promise<void>): Promise<void> {
  if (!presence) return run();
  const ended = new AbortController();
  const holding = (async () => {
    for (; !ended.signal.aborted; await pause(POLL_MS, ended.signal)) await presence.hold().catch(() => {});
  })();
  try {
    await run();
  } finally {
    ended.abort();
    presence.close();
    await holding;
  }
}

function pause(ms: number, signal: AbortSignal): Promise<void> {
  return sleep(ms, undefined, { signal }).catch(() => {});
}
