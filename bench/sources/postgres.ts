import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Client } from 'pg';
import { startPostgres } from '../../test/support/servers/postgres.ts';
import type { Source } from '../model.ts';

export const POSTGRES_VERSION = '18';
/** The peers read through this one. */
export const PUBLICATION = 'bench';

/** Nothing runs in the background of a timed run, and each run has a slot. */
const SETTINGS = { autovacuum: 'off', checkpoint_timeout: '1d', max_wal_size: '16GB', max_replication_slots: 400 };

export async function startPostgresSource(): Promise<Source> {
  const server = await startPostgres({ version: POSTGRES_VERSION, settings: SETTINGS });
  await server.createDatabase('shop');
  const [root, owner] = [await server.connect('shop'), await server.connect('shop', 'tailrace')];
  const rowsOf = async (client: Client, text: string) => (await client.query({ text, rowMode: 'array' })).rows ?? [];
  const run = async (sql: string) => (await rowsOf(owner, sql))[0] ?? [];
  await root.query(`CREATE PUBLICATION ${PUBLICATION} FOR ALL TABLES`);

  async function runEach(statements: string): Promise<void> {
    for (const [sql] of await rowsOf(root, statements)) await root.query(sql);
  }

  return {
    dialect: 'postgres',
    title: `PostgreSQL ${(await run('SHOW server_version'))[0]}`,
    url: server.url('shop'),
    schema: { own: 'public', inDuckdb: 'public' },
    pid: Number.parseInt(await readFile(join(server.dataDir, 'postmaster.pid'), 'utf8'), 10),
    sql: {
      types: { datetime: 'timestamp', longText: 'text', json: 'jsonb', uuid: 'uuid' },
      now: 'now()',
      random: 'random()',
      randomUuid: 'gen_random_uuid()',
      numbers: (first, last) => `generate_series(${first}, ${last}) n`,
      json: (text) => `${text}::jsonb`,
      analyze: (table) => `ANALYZE ${table}`,
      logOldRows: (table) => [`ALTER TABLE ${table} REPLICA IDENTITY FULL`],
    },
    digestDialect: {
      text: (expression) => `${expression}::text`,
      integer: (expression) => `${expression}::bigint`,
      datetime: (expression) => `to_char(${expression}, 'YYYY-MM-DD HH24:MI:SS.US')`,
      fromHex: (expression) => `('x' || ${expression})::bit(32)::bigint`,
    },
    debeziumProperties: {
      'connector.class': 'io.debezium.connector.postgresql.PostgresConnector',
      'database.dbname': 'shop',
      'database.sslmode': 'disable',
      'plugin.name': 'pgoutput',
      'publication.name': PUBLICATION,
      'publication.autocreate.mode': 'disabled',
    },
    run,
    fetch: (sql) => rowsOf(root, sql),
    async forgetReaders() {
      while ((await run('SELECT bool_or(active), pg_sleep(0.02) FROM pg_replication_slots'))[0] === 't');
      await run('SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots');
      await runEach(`SELECT format('DROP PUBLICATION %I', pubname) FROM pg_publication WHERE NOT puballtables`);
    },
    async reset() {
      // One transaction could not hold the locks of thousands of tables.
      await runEach(`SELECT format('DROP TABLE %I', tablename) FROM pg_tables WHERE schemaname = 'public'`);
      for (const sql of ['VACUUM', 'CHECKPOINT']) await root.query(sql);
    },
    stop: () => server.stop(),
  };
}
