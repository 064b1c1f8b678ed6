import { type Finding, obstacleFrom, TailraceError } from '../../model/errors.ts';
import type { Selection } from '../../model/schema.ts';
import type { Address } from './address.ts';
import { FIRST_EVENT_OFFSET } from './binlog/events.ts';
import { checkRetention } from './check/retention.ts';
import { checkSelection, type LogStatus } from './check/selection.ts';
import { checkSettings, checkVersion, readSettings, type Settings } from './check/settings.ts';
import { type MysqlConnection, quoteAccount, quoteName } from './connect.ts';
import { hasCode, isUnreadableLog, translateLoginError } from './errors.ts';
import { askFileCreated } from './head.ts';
import type { ConnectionPool } from './pool.ts';
import { logStatusStatement, type Server, serverOf, storedName } from './server.ts';

const DENIED = 'ER_SPECIFIC_ACCESS_DENIED_ERROR';

/** Privileges are tried, not read from SHOW GRANTS, so that roles count. */
export async function check(pool: ConnectionPool, address: Address, selection: Selection): Promise<Finding[]> {
  try {
    return await pool.use((connection) => checkServer(pool, connection, address, selection));
  } catch (error) {
    if (!(error instanceof TailraceError)) throw error;
    return [obstacleFrom(error)];
  }
}

async function checkServer(
  pool: ConnectionPool,
  connection: MysqlConnection,
  address: Address,
  selection: Selection,
): Promise<Finding[]> {
  const settings = await readSettings(connection);
  const unsupported = checkVersion(settings);
  if (unsupported) return [unsupported];
  const server = await serverOf(connection);
  const findings = checkSettings(settings);

  const status = await probe<LogStatus>(connection, logStatusStatement(server));
  const missing = status ? [] : ['REPLICATION CLIENT'];
  if (!(await mayReadLog(pool, status?.[0]))) missing.unshift('REPLICATION SLAVE');
  if (missing.length > 0) {
    findings.push({
      level: 'obstacle',
      message: `The user lacks ${missing.join(' and ')}, which reading the binlog takes.`,
      fix: `GRANT ${missing.join(', ')} ON *.* TO ${quoteAccount(server.account)};`,
    });
  }
  findings.push(...(await checkReplica(connection, server, settings)));

  const noDatabase = await checkDatabase(connection, address, server);
  const database = storedName(server, address.database);
  findings.push(...(noDatabase ? [noDatabase] : await checkSelection(connection, database, selection, status?.[0])));
  if (settings.log_bin === 'ON') findings.push(await checkRetention(connection, settings));
  return findings;
}

async function checkDatabase(
  connection: MysqlConnection,
  address: Address,
  server: Server,
): Promise<Finding | undefined> {
  if (!address.database) {
    const fix = 'End it with one, as in mysql://user:password@host/shop.';
    return { level: 'obstacle', message: 'The MySQL URL names no database.', fix };
  }
  try {
    await connection.query(`USE ${quoteName(address.database)}`);
    return undefined;
  } catch (error) {
    if (!hasCode(error, 'ER_BAD_DB_ERROR', 'ER_DBACCESS_DENIED_ERROR', 'ER_WRONG_DB_NAME')) throw error;
    const finding = obstacleFrom(translateLoginError(error, address));
    const fix = `GRANT SELECT ON ${quoteName(address.database)}.* TO ${quoteAccount(server.account)};`;
    return error.code === 'ER_DBACCESS_DENIED_ERROR' ? { ...finding, fix } : finding;
  }
}

async function checkReplica(connection: MysqlConnection, server: Server, settings: Settings): Promise<Finding[]> {
  const setting = 'log_replica_updates' in settings ? 'log_replica_updates' : 'log_slave_updates';
  if (settings[setting] === 'ON') return [];
  if (!(await probe(connection, replicationStatement(server)))?.length) return [];
  const message = 'The server is a replica, and leaves the changes that it receives out of its binlog.';
  return [
    { level: 'obstacle', message, fix: `Set ${setting} = ON in my.cnf and restart it, or read from its source.` },
  ];
}

/** It gives rows on a replica. MariaDB's own statement takes another privilege. */
function replicationStatement({ mariadb, version }: Server): string {
  if (mariadb) return "SHOW GLOBAL STATUS WHERE Variable_name = 'Slaves_running' AND Value > 0";
  return version >= 80022 ? 'SHOW REPLICA STATUS' : 'SHOW SLAVE STATUS';
}

/** The server looks at the privilege before it looks for the file. */
async function mayReadLog(pool: ConnectionPool, status: LogStatus | undefined): Promise<boolean> {
  try {
    await askFileCreated(pool, { file: status?.File ?? '', offset: FIRST_EVENT_OFFSET });
  } catch (error) {
    if (hasCode(error, DENIED, 'ER_ACCESS_DENIED_ERROR')) return false;
    if (!isUnreadableLog(error)) throw error;
  }
  return true;
}

/** Undefined if the user lacks the privilege. */
async function probe<Row>(connection: MysqlConnection, sql: string): Promise<Row[] | undefined> {
  try {
    return await connection.query<Row>(sql);
  } catch (error) {
    if (hasCode(error, DENIED)) return undefined;
    throw error;
  }
}
