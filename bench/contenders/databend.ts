import { join } from 'node:path';
import type { Mode } from '../../src/model/modes.ts';
import { literal } from '../../src/sinks/duckdb/dialect.ts';
import { type DatabendServer, startDatabend } from '../../test/support/servers/databend.ts';
import { checkTables, DATABEND, withDuckdb } from '../checks/tables.ts';
import { measure } from '../measure.ts';
import type { Contender, Job, Trial } from '../model.ts';
import { program } from './readers.ts';
import { duckdbFile, inMode, isCatchUp, preparePipeline, tailrace } from './tailrace.ts';

const ROWS_PER_FILE = 250_000;

/** It ends with this process. */
let server: Promise<DatabendServer> | undefined;

export function toDatabend(mode: Mode): Contender {
  return {
    ...inMode('databend', 'Tailrace to Databend', mode),
    rivals: ['databend-merge'],
    runsIn: isCatchUp,
    prepare: (job) => prepareDatabase(job, mode),
  };
}

/** What the warehouse can take if reading the log and encoding cost nothing. */
export const readyMerge: Contender = {
  name: 'databend-merge',
  title: 'Databend merging ready Parquet files',
  runsIn: isCatchUp,
  async prepare(job) {
    const { check, dsn } = await prepareDatabase(job, 'upsert');
    const [{ name, columns }] = job.tables;
    const command = async () => program('merge-parquet', dsn, name, columns[0].name, ...(await writeParquet(job)));
    return { command, check };
  },
};

async function prepareDatabase(job: Job, mode: Mode): Promise<Trial & { dsn: string }> {
  server ??= startDatabend();
  const databend = await server;
  const [database, dsn] = [job.name, databend.dsn(job.name)];
  return {
    dsn,
    command: await preparePipeline(job, dsn, { mode }),
    async check() {
      await checkTables(job, DATABEND, database, mode, async (sql) => (await databend.query(sql))[0]);
      await databend.query(`DROP DATABASE ${database}`);
    },
  };
}

/** The rows that the scenario has written, in the order of the log. */
async function writeParquet(job: Job): Promise<string[]> {
  const { source, scenario, tables } = job;
  await measure(tailrace('run', source.url, `duckdb:${duckdbFile(job)}`, '--once'));
  const rows = `FROM ${source.schema.inDuckdb}.${tables[0].name} WHERE ${scenario.written?.(tables[0]) ?? 'TRUE'}`;
  const files = Array.from({ length: Math.ceil(scenario.events / ROWS_PER_FILE) }, (_, at) =>
    join(job.folder, `${at}.parquet`),
  );
  await withDuckdb(duckdbFile(job), async (ask) => {
    for (const [at, file] of files.entries()) {
      const part = `${rows} ORDER BY updated_at, id LIMIT ${ROWS_PER_FILE} OFFSET ${at * ROWS_PER_FILE}`;
      await ask(`COPY (${part}) TO ${literal(file)} (COMPRESSION uncompressed)`);
    }
  });
  return files;
}
