import { setTimeout as sleep } from 'node:timers/promises';
import { LogLostError } from '../../model/errors.ts';
import { hasCode } from '../findings.ts';
import type { ConnectionPool } from './connect.ts';
import { Code, connectionLost } from './errors.ts';
import { Message, parseBegin } from './log/messages.ts';
import { Walsender } from './log/walsender.ts';
import { type Lsn, lsnText, type PostgresPosition } from './position.ts';
import { awaitFreeSlot, isRunning, type SlotState } from './slot.ts';

// A cluster that is restored from its files keeps its identifier, its timeline and the slot, and writes other log at the
// same offsets. But its slot is as old as the backup, and all that a slot has confirmed is log that was read. So only the
// stretch from there to the position is in doubt. A crash leaves such a stretch too, and only reading it tells which.

const WATCH_INTERVAL_MS = 1000;

/** Throws unless the log that the slot has not confirmed is what was read: its last commit, and none after that. */
export async function assertSameHistory(
  pool: ConnectionPool,
  position: PostgresPosition,
  slot: SlotState,
): Promise<void> {
  const { lsn, subscription } = position;
  if (slot.confirmed >= lsn) return;
  if (slot.confirmed < subscription.start.lsn) {
    // An administrator's slot, which has yet to get to where the pipeline started. That log was never read.
    if (slot.serverStart === subscription.start.serverStart) return;
    throw new LogLostError(
      `The server has restarted, and the replication slot ${subscription.slot} is behind the pipeline's start. It may have been restored.`,
    );
  }
  if (slot.flushed >= lsn && (await hasSameCommits(pool, position, slot.confirmed))) return;
  throw new LogLostError(
    `The server's log before ${lsnText(lsn)} is not the one that the pipeline has read. It has been restored.`,
  );
}

async function hasSameCommits(pool: ConnectionPool, position: PostgresPosition, confirmed: Lsn): Promise<boolean> {
  const { slot, publication } = position.subscription;
  const from = Math.max(confirmed, position.lastCommit?.origin.lsn ?? 0);
  const connection = await pool.acquireReplication();
  const done = new AbortController();
  let walsender: Walsender | undefined;
  const read = async (): Promise<boolean> => {
    walsender = await Walsender.open(connection, slot, publication, from);
    return retrace(walsender, position, from);
  };
  let same: boolean;
  try {
    same = await Promise.race([read(), failOnceGone(pool, connection.pid, done.signal)]);
  } catch (error) {
    throw hasCode(error, Code.noFile, Code.noObject) ? new LogLostError(error.message) : error;
  } finally {
    done.abort();
    await walsender?.close();
    pool.discard(connection);
  }
  await pool.use((other) => awaitFreeSlot(other, slot, pool.address.applicationName));
  return same;
}

async function retrace(feed: Walsender, { lsn, lastCommit }: PostgresPosition, from: Lsn): Promise<boolean> {
  let expected = lastCommit?.origin.lsn === from ? lastCommit : undefined;
  for (;;) {
    while (!feed.next()) await feed.more();
    if (feed.passed >= lsn) return !expected;
    if (feed.passed > 0 || feed.view.getUint8(feed.start) !== Message.begin) continue;
    const { id, timeMs, origin } = parseBegin(feed);
    if (origin.lsn >= lsn) return !expected;
    if (id !== expected?.id || timeMs !== expected.timeMs) return false;
    expected = undefined;
  }
}

/** A walsender may rightly be silent for long, so only another connection can tell that it is no longer there. */
async function failOnceGone(pool: ConnectionPool, pid: number, signal: AbortSignal): Promise<never> {
  for (;;) {
    await sleep(WATCH_INTERVAL_MS, undefined, { signal });
    if (!(await isRunning(pool, pid))) throw connectionLost();
  }
}
