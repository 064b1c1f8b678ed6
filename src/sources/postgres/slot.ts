import { setTimeout as sleep } from 'node:timers/promises';
import { TailraceError } from '../../model/errors.ts';
import { hasCode } from '../findings.ts';
import { type ConnectionPool, type PostgresConnection, quoteText, UNLIMITED_MS } from './connect.ts';
import { Code } from './errors.ts';
import { type Lsn, lsnText, parseLsn } from './position.ts';

export interface SlotState {
  readonly plugin: string | null;
  readonly database: string | null;
  readonly confirmed: Lsn;
  /** The log is kept from here on. */
  readonly restart: Lsn;
  /** How far the server has flushed its log. */
  readonly flushed: Lsn;
  /** The server has given up keeping log for it. */
  readonly invalid: boolean;
  readonly holder: number | null;
  readonly holderName: string | null;
  /** Tells one run of the server from another. */
  readonly serverStart: string;
}

/** How long the last reader may take to let go. */
const RELEASE_PATIENCE_MS = 3000;
const POLL_MS = 20;
const SILENCE_MS = 20_000;
const SERVER_START = 'extract(epoch FROM pg_postmaster_start_time())::text';

export async function readSlot(connection: PostgresConnection, name: string): Promise<SlotState | undefined> {
  const invalidated = connection.version >= 170000 ? 'invalidation_reason IS NOT NULL' : 'false';
  const [row] = await connection.query<
    Record<'confirmed' | 'restart' | 'flushed', string> & Omit<SlotState, 'confirmed' | 'restart' | 'flushed'>
  >(
    `SELECT plugin, database, coalesce(confirmed_flush_lsn, '0/0') AS confirmed, coalesce(restart_lsn, '0/0') AS restart,
      pg_current_wal_flush_lsn() AS flushed, wal_status IS NULL OR wal_status = 'lost' OR ${invalidated} AS invalid,
      active_pid AS holder, (SELECT application_name FROM pg_stat_activity WHERE pid = active_pid) AS "holderName",
      ${SERVER_START} AS "serverStart"
    FROM pg_replication_slots WHERE slot_name = ${quoteText(name)}`,
  );
  return (
    row && {
      ...row,
      confirmed: parseLsn(row.confirmed),
      restart: parseLsn(row.restart),
      flushed: parseLsn(row.flushed),
    }
  );
}

/**
 * The slot, once nobody holds it. A holder with the name `replaceable` is this pipeline's last reader, whose connection
 * was cut or which has been fenced out, and it is ended.
 */
export async function awaitFreeSlot(
  connection: PostgresConnection,
  name: string,
  replaceable?: string,
): Promise<SlotState | undefined> {
  const deadline = performance.now() + RELEASE_PATIENCE_MS;
  for (;;) {
    const slot = await readSlot(connection, name);
    if (!slot?.holder) return slot;
    if (performance.now() > deadline) {
      const message = `The replication slot ${name} is in use by PostgreSQL's process ${slot.holder}.`;
      throw new TailraceError(Code.inUse, message, 'Stop the program that reads it.');
    }
    if (slot.holderName === replaceable) {
      await connection.query(`SELECT pg_terminate_backend(${slot.holder})`).catch((error) => {
        if (!hasCode(error, Code.denied)) throw error;
      });
    }
    await sleep(POLL_MS);
  }
}

export async function readServerStart(connection: PostgresConnection): Promise<string> {
  return (await connection.query<{ start: string }>(`SELECT ${SERVER_START} AS start`))[0].start;
}

/** Whether the server still has this process, such as a slot's reader. */
export async function isRunning(pool: ConnectionPool, pid: number): Promise<boolean> {
  return (await pool.query(`SELECT FROM pg_stat_get_activity(${pid})`, SILENCE_MS)).length > 0;
}

export function createSlotSql(name: string, serverVersion: number, temporary = false): string {
  const failover = serverVersion >= 170000 ? ', failover => true' : '';
  return `pg_create_logical_replication_slot(${quoteText(name)}, 'pgoutput'${temporary ? ', true' : failover})`;
}

/** The server first waits for every open transaction. Unless `patient`, that fails after a while, to let the user know. */
export async function createSlot(
  connection: PostgresConnection,
  name: string,
  { temporary, patient }: { temporary: boolean; patient: boolean },
): Promise<Lsn> {
  const create = `SELECT lsn FROM ${createSlotSql(name, connection.version, temporary)}`;
  try {
    const sql = patient ? `SELECT set_config('lock_timeout', '0', true); ${create}` : create;
    return parseLsn((await connection.query<{ lsn: string }>(sql, UNLIMITED_MS))[0].lsn);
  } catch (error) {
    if (!hasCode(error, Code.lockTimeout)) throw error;
    throw new TailraceError(
      error.code,
      'PostgreSQL makes a replication slot only once all open transactions have ended.',
    );
  }
}

/** Returns the name of a copy that ends with this session. */
export async function copySlot(connection: PostgresConnection, name: string): Promise<string> {
  const copy = `tailrace_reader_${connection.pid}`;
  await connection.query(`SELECT pg_copy_logical_replication_slot(${quoteText(name)}, '${copy}', true)`);
  return copy;
}

export async function advanceSlot(connection: PostgresConnection, name: string, lsn: Lsn): Promise<void> {
  await connection.query(advanceSlotSql(name, lsn), UNLIMITED_MS);
}

export function advanceSlotSql(name: string, lsn: Lsn): string {
  const target = `'${lsnText(lsn)}'`;
  return `SELECT pg_replication_slot_advance(slot_name, ${target}) FROM pg_replication_slots
    WHERE slot_name = ${quoteText(name)} AND confirmed_flush_lsn < ${target}`;
}

export function dropSlotSql(name: string): string {
  return `SELECT pg_drop_replication_slot(${quoteText(name)});`;
}
