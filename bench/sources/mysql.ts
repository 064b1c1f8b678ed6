import { readFile } from 'node:fs/promises';
import type { Connection, RowDataPacket } from 'mysql2/promise';
import { startMysql } from '../../test/support/servers/mysql.ts';
import type { Source } from '../model.ts';

/** These shorten the loading. The log's content is the same without. */
const QUICK_WRITES = [
  '--sync-binlog=0',
  '--innodb-flush-log-at-trx-commit=0',
  '--innodb-doublewrite=0',
  '--innodb-buffer-pool-size=2G',
  '--innodb-redo-log-capacity=2G',
];

export async function startMysqlSource(): Promise<Source> {
  const server = await startMysql({ flags: QUICK_WRITES });
  const root = await server.connect();
  await root.query('CREATE DATABASE shop CHARACTER SET utf8mb4; USE shop');
  const reader = await server.connect('shop');
  const rowsOf = async (connection: Connection, sql: string) =>
    (await connection.query<RowDataPacket[][]>({ sql, rowsAsArray: true }))[0];
  const run = async (sql: string) => (await rowsOf(root, sql))[0] ?? [];
  const [version, pidFile] = await run('SELECT VERSION(), @@pid_file');
  const url = new URL(server.url('shop'));

  return {
    dialect: 'mysql',
    title: `MySQL ${version}`,
    url: url.href,
    schema: { own: 'shop', inDuckdb: 'main' },
    pid: Number(await readFile(String(pidFile), 'utf8')),
    sql: {
      types: { datetime: 'DATETIME(6)', longText: 'MEDIUMTEXT', json: 'JSON', uuid: 'CHAR(36)' },
      now: 'NOW(6)',
      random: 'RAND()',
      randomUuid: 'BIN_TO_UUID(RANDOM_BYTES(16))',
      numbers: (first, last) =>
        `(WITH RECURSIVE s (n) AS (SELECT ${first} UNION ALL SELECT n + 1 FROM s WHERE n < ${last}) SELECT n FROM s) s`,
      json: (text) => text,
      analyze: (table) => `ANALYZE TABLE ${table}`,
      logOldRows: () => [],
    },
    digestDialect: {
      text: (expression) => `CAST(${expression} AS CHAR)`,
      integer: (expression) => `CAST(${expression} AS SIGNED)`,
      datetime: (expression) => expression,
      fromHex: (expression) => `CAST(conv(${expression}, 16, 10) AS UNSIGNED)`,
    },
    debeziumProperties: {
      'connector.class': 'io.debezium.connector.mysql.MySqlConnector',
      'database.server.id': '5400',
      'database.include.list': 'shop',
      'include.schema.changes': 'false',
      // Its default is TLS wherever the server offers it, which would only slow it down on loopback.
      'database.ssl.mode': 'disabled',
      'driver.allowPublicKeyRetrieval': 'true',
      // It logs in as the same user as Tailrace, who may not take locks.
      'snapshot.locking.mode': 'none',
    },
    run,
    fetch: (sql) => rowsOf(reader, sql),
    async forgetReaders() {},
    async reset() {
      await root.query('DROP DATABASE shop; CREATE DATABASE shop CHARACTER SET utf8mb4; USE shop; FLUSH BINARY LOGS');
      await root.query('PURGE BINARY LOGS TO ?', [(await run('SHOW BINARY LOG STATUS'))[0]]);
    },
    stop: () => server.stop(),
  };
}
