import { devNull } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { cachedFolder, run } from '../../test/support/servers/install.ts';
import { findPostgres } from '../../test/support/servers/postgres.ts';
import { measure } from '../measure.ts';
import type { Command, Contender, Dialect, Job, Scenario } from '../model.ts';
import { POSTGRES_VERSION, PUBLICATION } from '../sources/postgres.ts';

// Readers that keep nothing. Those that make values print a tally of them, which the source has to confirm.

const PACKAGES = ['@vlasky/zongji@0.9.0', 'pg-logical-replication@2.7.0'];

export const iterator: Contender = {
  name: 'iterator',
  title: "Tailrace's library, reading every value",
  rivals: ['zongji', 'pg-logical-replication'],
  runsIn: ({ kind }) => kind === 'catch-up',
  async prepare(job) {
    const read = (events: number) => program('iterator', job.source.url, join(job.folder, 'reader.json'), events);
    await measure(read(0));
    return { command: async () => read(job.scenario.events), check: (printed) => checkTally(job, printed) };
  },
};

export const zongji = nodePeer('zongji', '`@vlasky/zongji` 0.9', 'mysql');
export const pgLogicalReplication = nodePeer('pg-logical-replication', '`pg-logical-replication` 2.7', 'postgres');

/** The floor for any tool that reads through a walsender: PostgreSQL's own client, which decodes nothing. */
export const pgRecvlogical: Contender = {
  name: 'recvlogical',
  title: '`pg_recvlogical` to nothing',
  rivals: ['debezium'],
  runsIn: catchUpOn('postgres'),
  async prepare(job) {
    const { source, name } = job;
    await markStart(job);
    return {
      async command() {
        const [end] = await source.run('SELECT pg_current_wal_flush_lsn()');
        const options = ['--option=proto_version=1', `--option=publication_names=${PUBLICATION}`];
        const output = [`--endpos=${end}`, `--file=${devNull}`, '--fsync-interval=0'];
        return {
          program: join(dirname(await findPostgres(POSTGRES_VERSION)), 'pg_recvlogical'),
          args: [`--dbname=${source.url}`, `--slot=${name}`, '--start', '--no-loop', ...output, ...options],
        };
      },
      async check() {
        const [sent] = await source.run(`SELECT total_txns FROM pg_stat_replication_slots WHERE slot_name = '${name}'`);
        if (!(Number(sent) > 0)) throw new Error('The server decoded nothing for it.');
      },
    };
  },
};

/** The server sends the log, or the table, in its fastest way to a reader that only counts the bytes. */
export const limit: Contender = {
  name: 'limit',
  title: 'The server alone',
  isMain: true,
  runsIn: ({ kind }) => kind !== 'steady',
  async prepare(job) {
    const { source, scenario, tables } = job;
    const what = scenario.kind === 'snapshot' ? ['table', tables[0].name] : ['log', ...(await markStart(job))];
    return {
      command: async () => program(`drain-${source.dialect}`, source.url, ...what),
      async check(printed) {
        // No row is sent in fewer bytes than it has columns.
        if (!(Number(printed) >= scenario.events * tables[0].columns.length))
          throw new Error(`It got ${printed} bytes.`);
      },
    };
  },
};

/** They are plain JavaScript, so that no compiler is timed. */
export function program(name: string, ...args: readonly unknown[]): Command {
  const file = fileURLToPath(new URL(`../programs/${name}.mjs`, import.meta.url));
  return { program: process.execPath, args: [file, ...args.map(String)] };
}

function nodePeer(name: string, title: string, dialect: Dialect): Contender {
  return {
    name,
    title: `${title}, reading every value`,
    rivals: ['debezium'],
    runsIn: catchUpOn(dialect),
    install: installPeers,
    async prepare(job) {
      const args = [await installPeers(), job.source.url, job.scenario.events, ...(await markStart(job))];
      return { command: async () => program(name, ...args), check: (printed) => checkTally(job, printed) };
    },
  };
}

function catchUpOn(only: Dialect): Contender['runsIn'] {
  return ({ kind }: Scenario, dialect) => kind === 'catch-up' && dialect === only;
}

function installPeers(): Promise<string> {
  return cachedFolder(`peers-${PACKAGES.join().replaceAll(/\W/g, '')}`, (folder) =>
    run('npm', ['install', '--prefix', folder, '--ignore-scripts', ...PACKAGES]),
  );
}

/** Where a reader is to start: the binlog's file and offset, or a slot and a publication. */
async function markStart({ source, name }: Job): Promise<unknown[]> {
  if (source.dialect === 'mysql') return (await source.run('SHOW BINARY LOG STATUS')).slice(0, 2);
  await source.run(`SELECT pg_create_logical_replication_slot('${name}', 'pgoutput')`);
  return [name, PUBLICATION];
}

async function checkTally({ source, scenario, tables: [table] }: Job, printed: string): Promise<void> {
  const sums = `count(*) * ${table.columns.length}, sum(id + customer_id + qty + length(note) + length(email))`;
  const expected = await source.run(`SELECT ${sums} FROM ${table.name} WHERE ${scenario.written?.(table) ?? 'TRUE'}`);
  if (printed.trim() !== expected.join(' ')) throw new Error(`Its tally is ${printed}, and the source's ${expected}.`);
}
