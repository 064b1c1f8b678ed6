import { type Finding, obstacleFrom, TailraceError } from '../../../model/errors.ts';
import { hasCode } from '../../findings.ts';
import { type ConnectionPool, type PostgresConnection, quoteName } from '../connect.ts';
import { Code, poolerError } from '../errors.ts';
import { identify } from '../subscription.ts';

const OLDEST_VERSION = 130000;

export interface Settings {
  readonly walLevel: string;
  readonly keepSize: string;
  readonly standbyNames: string;
  readonly slots: number;
  readonly freeSlots: number;
  readonly standby: boolean;
  readonly onRds: boolean;
  readonly mayCreate: boolean;
}

export function checkVersion({ version }: PostgresConnection): Finding | undefined {
  if (version >= OLDEST_VERSION) return undefined;
  const message = `The server is PostgreSQL ${Math.floor(version / 10_000)}, and Tailrace reads 13 and later.`;
  return { level: 'obstacle', message, fix: 'Upgrade the server.' };
}

export async function readSettings(connection: PostgresConnection): Promise<Settings> {
  const [settings] = await connection.query<Settings>(`SELECT current_setting('wal_level') AS "walLevel",
    current_setting('max_slot_wal_keep_size') AS "keepSize", current_setting('synchronous_standby_names') AS "standbyNames",
    slots, slots - (SELECT count(*)::int FROM pg_replication_slots) AS "freeSlots", pg_is_in_recovery() AS standby,
    to_regrole('rds_replication') IS NOT NULL AS "onRds", has_database_privilege(current_database(), 'CREATE') AS "mayCreate"
    FROM CAST(current_setting('max_replication_slots') AS int) slots`);
  return settings;
}

export function checkSettings({ walLevel, keepSize, standbyNames, standby, onRds }: Settings): Finding[] {
  const findings: Finding[] = [];
  if (standby)
    findings.push({ level: 'obstacle', message: 'The server is a standby.', fix: 'Point the URL at the primary.' });
  if (walLevel !== 'logical') {
    findings.push({
      level: 'obstacle',
      message: `wal_level is ${walLevel}, so the log does not hold the changes of rows.`,
      fix: onRds
        ? 'Set rds.logical_replication = 1 in the parameter group, and reboot the instance.'
        : 'ALTER SYSTEM SET wal_level = logical; then restart the server.',
    });
  }
  if (keepSize === '-1') {
    findings.push({
      level: 'warning',
      message:
        "max_slot_wal_keep_size is unlimited, so a pipeline that stays stopped can fill the server's disk with log.",
      fix: "Set it to what the disk can spare: ALTER SYSTEM SET max_slot_wal_keep_size = '50GB'; SELECT pg_reload_conf();",
    });
  }
  if (standbyNames.includes('*')) {
    findings.push({
      level: 'obstacle',
      message: 'synchronous_standby_names has a *, so the server could take Tailrace for a synchronous standby.',
      fix: 'List the standbys by name in synchronous_standby_names.',
    });
  }
  return findings;
}

/** The privilege is tried, not looked up, since each managed service grants it in its own way. */
export async function checkReplication(
  pool: ConnectionPool,
  { onRds }: Settings,
): Promise<Finding | { cluster: string }> {
  let replication: PostgresConnection | undefined;
  try {
    replication = await pool.acquireReplication();
    return await identify(replication);
  } catch (error) {
    if (!(error instanceof TailraceError)) throw error;
    const user = quoteName(pool.address.user);
    if (hasCode(error, Code.syntax, Code.protocolViolation)) return obstacleFrom(poolerError(pool.address));
    if (hasCode(error, Code.denied)) {
      const fix = onRds ? `GRANT rds_replication TO ${user};` : `ALTER ROLE ${user} REPLICATION;`;
      return { level: 'obstacle', message: 'The user may not read the log.', fix };
    }
    return {
      ...obstacleFrom(error),
      ...(hasCode(error, Code.tooMany) && { fix: 'Raise max_wal_senders, and restart the server.' }),
    };
  } finally {
    replication?.end();
    if (replication) pool.discard(replication);
  }
}
