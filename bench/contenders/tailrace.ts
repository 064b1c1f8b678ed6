import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parseSinkConfig, querySink } from '../../src/index.ts';
import type { Mode } from '../../src/model/modes.ts';
import { CANAL, checkEvents, ENVELOPE, type EventFormat, PLAIN } from '../checks/events.ts';
import { watchLines } from '../checks/newest-line.ts';
import { checkTables, DUCKDB, withDuckdb } from '../checks/tables.ts';
import { measure } from '../measure.ts';
import type { Command, Contender, Job, Scenario, Trial } from '../model.ts';

const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
/** Each look is a query, which takes processor time from the pipeline. */
const QUERY_PAUSE_MS = 10;

export const isCatchUp = ({ kind }: Scenario): boolean => kind === 'catch-up';
const MAIN = { isMain: true, runsIn: () => true };

export const jsonl: Contender = {
  ...toLines('jsonl', 'Tailrace to JSON lines', '', ENVELOPE),
  ...MAIN,
  rivals: ['debezium', 'pg-logical-replication', 'recvlogical'],
};
export const canalLines = toLines('canal', "Tailrace to Canal's JSON lines", '?format=canal-json', CANAL);
export const plainLines = toLines('plain', 'Tailrace to plain JSON lines', '?format=plain-json', PLAIN);
export const duckdb: Contender = { ...toDuckdb('upsert'), ...MAIN };

export const verify: Contender = {
  name: 'verify',
  title: '`verify` of DuckDB',
  rivals: ['duckdb'],
  runsIn: ({ kind }) => kind === 'snapshot',
  async prepare(job) {
    const urls = [job.source.url, `duckdb:${duckdbFile(job)}`];
    await measure(tailrace('run', ...urls, '--once'));
    return {
      command: async () => tailrace('verify', ...urls, '--json'),
      async check(printed) {
        const rows = job.scenario.events;
        if (!printed.replaceAll(/\s/g, '').includes(`"rows":${rows},`)) throw new Error(`It printed ${printed}`);
      },
    };
  },
};

export function toDuckdb(mode: Mode): Contender {
  return {
    ...inMode('duckdb', 'Tailrace to DuckDB', mode),
    rivals: ['debezium'],
    runsIn: isCatchUp,
    async prepare(job) {
      const [file, schema] = [duckdbFile(job), job.source.schema.inDuckdb];
      return {
        command: await preparePipeline(job, `duckdb:${file}`, { mode }),
        check: () => withDuckdb(file, (ask) => checkTables(job, DUCKDB, schema, mode, ask)),
        watch: (column) => watchTable(file, `${schema}.${job.tables[0].name}`, column),
      };
    },
  };
}

export function inMode(name: string, title: string, mode: Mode): { name: string; title: string } {
  return mode === 'upsert' ? { name, title } : { name: `${name}-${mode}`, title: `${title}, \`${mode}\`` };
}

/** Saves a position for the timed run to go on from. A sink that has no `mode` is a stream, and starts with no rows. */
export async function preparePipeline(
  { source, scenario, folder }: Job,
  sink: string,
  settings: { mode?: Mode; name?: string } = {},
): Promise<Trial['command']> {
  if (scenario.kind !== 'snapshot') {
    const file = join(folder, 'start.yaml');
    await writeFile(
      file,
      JSON.stringify({ source: source.url, sink, ...settings, copyExistingRows: 'mode' in settings }),
    );
    await measure(tailrace('run', '-c', file, '--once'));
  }
  const options = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, value]);
  return async () => tailrace('run', source.url, sink, ...options, ...(scenario.kind === 'steady' ? [] : ['--once']));
}

export function tailrace(...args: string[]): Command {
  return { program: process.execPath, args: [CLI, ...args] };
}

export function duckdbFile({ folder }: Job): string {
  return join(folder, 'shop.duckdb');
}

function toLines(name: string, title: string, parameters: string, format: EventFormat): Contender {
  return {
    name,
    title,
    rivals: ['debezium'],
    runsIn: isCatchUp,
    async prepare(job) {
      const file = join(job.folder, 'events.jsonl');
      return {
        command: await preparePipeline(job, `jsonl:${file}${parameters}`),
        check: () => checkEvents(file, format, job),
        watch: (column) => watchLines(file, column),
      };
    },
  };
}

/** It asks the running pipeline, as `tailrace sql` does. Without the pipeline's socket it would open the file itself. */
function watchTable(file: string, table: string, column: string): () => Promise<number> {
  const sink = parseSinkConfig({ sink: `duckdb:${file}` });
  let highest = 0;
  return async () => {
    await sleep(QUERY_PAUSE_MS);
    if (!existsSync(`${file}.sock`)) return 0;
    // A scan of the whole table would take as long as the commit that it is to time.
    const query = `SELECT max(${column}) FROM ${table} WHERE ${column} >= ${highest}`;
    await querySink(sink, query, async ({ rows }) => {
      for await (const [value] of rows) highest = Number(value ?? highest);
    });
    return highest;
  };
}
