import { Option, program } from 'commander';
import { CONTENDERS } from './contenders/index.ts';
import { runAll } from './jobs.ts';
import type { Dialect, Scenario, Source, Table } from './model.ts';
import { type Race, runRace } from './race.ts';
import { formatRaces } from './report.ts';
import { makeScratchFolder } from './scratch.ts';
import { SOURCES } from './sources/index.ts';
import { orderColumns } from './workloads/orders.ts';
import { createTable, inserts } from './workloads/sql.ts';

const LIMIT_MB = 500;

interface Options {
  readonly source: Dialect;
  readonly sinks: readonly string[];
  readonly rows: number;
}

async function runCases(source: Source, { sinks, rows }: Options): Promise<Race[]> {
  const table: Table = { name: 'orders', columns: orderColumns(source.sql), hasKey: true };
  const stage = { source, tables: [table], scratchFolder: makeScratchFolder() };
  const rounds = new Map(CONTENDERS.filter(({ name }) => sinks.includes(name)).map((contender) => [contender, 1]));
  const race = (scenario: Scenario): Promise<Race> => runRace(stage, scenario, rounds);
  const statements = [...inserts(source.sql, table, rows)];
  const [firstHalf, events] = [statements.splice(0, statements.length / 2), rows / 2];

  await runAll(source, [...createTable(source.sql, table), ...source.sql.logOldRows(table.name)]);
  const inserting = await race({
    name: 'One inserting transaction',
    kind: 'catch-up',
    events,
    write: () => ['BEGIN', ...firstHalf, 'COMMIT'],
  });
  await runAll(source, statements);
  const copy = await race({ name: 'A copy', kind: 'snapshot', events: rows });
  const updating = await race({
    name: 'One updating transaction',
    kind: 'catch-up',
    events,
    write: () => ["UPDATE orders SET amount = amount + 1, status = 'repriced' WHERE id % 2 = 0"],
    written: () => 'id % 2 = 0',
  });
  return [inserting, copy, updating];
}

async function benchmark(options: Options): Promise<void> {
  if (!(options.rows > 0 && options.rows % 2000 === 0)) throw new Error('--rows must be a multiple of 2000.');
  const source = await SOURCES[options.source]();
  const races = await runCases(source, options).finally(source.stop);
  console.log(formatRaces(races));
  const runs = races.flatMap(({ measurements }) => [...measurements.values()].flat());
  const highestMb = Math.ceil(Math.max(...runs.map((run) => run.peakRssBytes)) / 1e6);
  if (highestMb >= LIMIT_MB) throw new Error(`The highest peak, ${highestMb} MB, is not under ${LIMIT_MB} MB.`);
  console.log(`Every output matches the source. The highest peak is ${highestMb} MB.`);
}

await program
  .name('npm run bench:memory --')
  .description('Puts huge transactions and a huge table through the command, and prints its peak resident memory.')
  .addOption(new Option('--source <name>').choices(Object.keys(SOURCES)).default('mysql'))
  .addOption(new Option('--sinks <names...>').choices(['duckdb', 'jsonl', 'databend']).default(['duckdb', 'jsonl']))
  .option('--rows <count>', "the table's size; each transaction changes half as many", Number, 10_000_000)
  .action(benchmark)
  .parseAsync()
  .catch((error: Error) => program.error(error.message));
