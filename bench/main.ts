import { writeFile } from 'node:fs/promises';
import { InvalidArgumentError, Option, program } from 'commander';
import { drawChart } from './chart.ts';
import { CONTENDERS } from './contenders/index.ts';
import { runAll, type Stage } from './jobs.ts';
import type { Contender, Dialect, Scenario, Source, Workload } from './model.ts';
import { type Race, runRace } from './race.ts';
import { describeMachine, formatRaces, formatSteady } from './report.ts';
import { makeScratchFolder } from './scratch.ts';
import { SOURCES } from './sources/index.ts';
import { runSteady, type SteadyResult } from './steady.ts';
import { WORKLOADS } from './workloads/index.ts';
import { createTable } from './workloads/sql.ts';

const MAIN_ROUNDS = 3;

interface Options {
  readonly sources: readonly Dialect[];
  readonly scale: number;
  readonly seconds: number;
  readonly runs?: number;
  readonly cases?: readonly string[];
  readonly readers?: readonly string[];
  readonly chart?: string;
}

interface Results {
  readonly races: Race[];
  readonly steady: SteadyResult[];
}

async function benchmark(options: Options): Promise<void> {
  const scratchFolder = makeScratchFolder();
  console.log(`${describeMachine()}, with the servers on it too. Every output was checked against the source.\n`);
  const racesBySource = new Map<string, Race[]>();
  for (const dialect of options.sources) {
    const source = await SOURCES[dialect]();
    const results: Results = { races: [], steady: [] };
    racesBySource.set(source.title, results.races);
    try {
      for (const workload of await plan(source, options)) {
        await runWorkload({ source, tables: workload.tables, scratchFolder }, workload, options, results);
      }
    } finally {
      // What was measured before a failure is still worth having.
      console.log(`## ${source.title}\n`);
      if (results.races.length > 0) console.log(formatRaces(results.races));
      if (results.steady.length > 0) console.log(formatSteady(results.steady));
      await source.stop();
    }
  }
  if (options.chart) await writeFile(options.chart, drawChart(racesBySource));
}

/** The workloads, each cut off after its last wanted scenario. */
async function plan(source: Source, options: Options): Promise<Workload[]> {
  const workloads = WORKLOADS.map((workload) => workload(source.sql, options.scale));
  const all = workloads.flatMap(({ scenarios }) => scenarios);
  const names = all.map(({ name }) => name);
  const unknown = options.cases?.find((name) => !names.includes(name));
  if (unknown) throw new Error(`There is no case "${unknown}". Choose from ${names.join(', ')}.`);
  const wanted = (scenario: Scenario): Contender[] => contendersIn(scenario, source, options);
  for (const contender of new Set(all.flatMap(wanted))) await contender.install?.();
  return workloads.flatMap((workload) => {
    const last = workload.scenarios.findLastIndex((scenario) => wanted(scenario).length > 0);
    return last < 0 ? [] : [{ ...workload, scenarios: workload.scenarios.slice(0, last + 1) }];
  });
}

function contendersIn(scenario: Scenario, { dialect }: Source, { cases, readers }: Options): Contender[] {
  if (cases && !cases.includes(scenario.name)) return [];
  return CONTENDERS.filter(
    ({ name, isMain, runsIn }) =>
      (readers?.includes(name) ?? true) && (isMain || scenario.isReference) && runsIn(scenario, dialect),
  );
}

async function runWorkload(stage: Stage, workload: Workload, options: Options, results: Results): Promise<void> {
  const { source } = stage;
  for (const table of workload.tables) await runAll(source, createTable(source.sql, table));
  await runAll(source, workload.fill?.());
  for (const scenario of workload.scenarios) {
    const contenders = contendersIn(scenario, source, options);
    const rounds = new Map(
      contenders.map((one) => [one, options.runs ?? (one.isMain && !scenario.isSlow ? MAIN_ROUNDS : 1)]),
    );
    if (contenders.length === 0) await runAll(source, scenario.write?.());
    else if (scenario.kind === 'steady') await runSteady(stage, contenders, options.seconds, results.steady);
    else results.races.push(await runRace(stage, scenario, rounds));
  }
  await source.reset();
}

function positive(isValid: (value: number) => boolean, kind: string): (text: string) => number {
  return (text) => {
    const value = Number(text);
    if (value > 0 && isValid(value)) return value;
    throw new InvalidArgumentError(`It must be a positive ${kind}.`);
  };
}

await program
  .name('npm run bench --')
  .description('Times Tailrace and its peers side by side on throwaway servers, and prints Markdown tables.')
  .addOption(new Option('--sources <names...>').choices(Object.keys(SOURCES)).default(Object.keys(SOURCES)))
  .option('--cases <names...>', 'such as bulk, small, snapshot, steady or wide (default: all)')
  .addOption(new Option('--readers <names...>', '(default: all)').choices(CONTENDERS.map(({ name }) => name)))
  .option(
    '--runs <count>',
    `rounds (default: ${MAIN_ROUNDS} of the main readers)`,
    positive(Number.isInteger, 'whole number'),
  )
  .option(
    '--scale <factor>',
    'size of the cases; at 1, bulk has a million rows',
    positive(Number.isFinite, 'number'),
    1,
  )
  .option('--seconds <count>', 'how long steady is measured', positive(Number.isInteger, 'whole number'), 10)
  .option('--chart <file>', 'also draws the main ratios, as SVG')
  .action(benchmark)
  .parseAsync()
  .catch((error: Error) => program.error(error.message));
