import { deepStrictEqual } from 'node:assert';
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Option, program } from 'commander';
import { withDuckdb } from './checks/tables.ts';
import { tailrace } from './contenders/tailrace.ts';
import { runAll } from './jobs.ts';
import { startCpuMeter } from './measure.ts';
import type { Dialect, Source } from './model.ts';
import { makeScratchFolder } from './scratch.ts';
import { SOURCES } from './sources/index.ts';
import { orderColumns } from './workloads/orders.ts';
import { createTable, inserts, scatteredKey, transactions } from './workloads/sql.ts';

/** Makes what a process has used its last line on standard error. */
const PRINT_USAGE =
  'data:text/javascript,process.on("exit",()=>console.error(JSON.stringify(process.resourceUsage())))';
/** Updates leave the rows below this id alone, so that they do not mend the planted differences. */
const FIRST_UPDATED_ID = 100;
const PLANTED = [
  { kind: 'different', key: { id: '10' }, columns: ['qty'] },
  { kind: 'missing', key: { id: '20' }, columns: [] },
  { kind: 'extra', key: { id: '-30' }, columns: [] },
];

interface Outcome {
  readonly status: number | string;
  readonly stdout: string;
  readonly seconds: number;
  readonly cpuSeconds: number;
  readonly peakMb: number;
  /** The last progress line. */
  readonly totals: { readonly changes?: number; readonly copiedRows?: number };
}

/** One table of ten columns, at a source and in DuckDB. */
class Orders {
  readonly #source: Source;
  readonly #rows: number;
  readonly #file = join(makeScratchFolder(), 'shop.duckdb');
  updates = 0;

  constructor(source: Source, rows: number) {
    this.#source = source;
    this.#rows = rows;
  }

  /** The same source, and a file that is yet to be made. */
  elsewhere(): Orders {
    return new Orders(this.#source, this.#rows);
  }

  get hasWriter(): boolean {
    return existsSync(`${this.#file}.sock`);
  }

  async create(): Promise<void> {
    const { sql } = this.#source;
    const table = { name: 'orders', columns: orderColumns(sql), hasKey: true };
    // With whole old rows in the log, the drift check has the most to compare.
    await runAll(this.#source, [...createTable(sql, table), ...sql.logOldRows(table.name)]);
    await runAll(this.#source, inserts(sql, table, this.#rows));
  }

  async update(count: number): Promise<void> {
    const { sql } = this.#source;
    const update = (): string[] => {
      const id = FIRST_UPDATED_ID + scatteredKey(this.updates++, this.#rows - FIRST_UPDATED_ID);
      return [`UPDATE orders SET qty = qty + 1, updated_at = ${sql.now} WHERE id = ${id}`];
    };
    await runAll(this.#source, transactions(count, update));
  }

  async plantDifferences(): Promise<void> {
    await this.#inSink(`UPDATE orders SET qty = -1 WHERE id = 10; DELETE FROM orders WHERE id = 20;
      INSERT INTO orders (id) VALUES (-30)`);
  }

  /** A check that owes nothing to `verify`. */
  async assertSameSums(): Promise<void> {
    const sql = 'SELECT count(*), sum(id), sum(qty), sum(id * qty) FROM orders';
    deepStrictEqual(String(await this.#inSink(sql)), String(await this.#source.run(sql)));
  }

  start(command: string, ...options: string[]): { pid: number; ended: Promise<Outcome>; stop(): void } {
    const args = [
      '--import',
      PRINT_USAGE,
      ...tailrace(command, this.#source.url, `duckdb:${this.#file}`, ...options).args,
    ];
    const startedAtMs = performance.now();
    let stop = (): void => {};
    let pid = 0;
    const ended = new Promise<Outcome>((resolve, reject) => {
      const child = execFile(process.execPath, args, { maxBuffer: Infinity }, (error, stdout, stderr) => {
        process.off('exit', stop);
        if (error && error.code !== 3) return reject(error);
        const [usage, totals] = stderr.trim().split('\n').reverse();
        const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(usage) as NodeJS.ResourceUsage;
        resolve({
          status: error?.code ?? 0,
          stdout,
          seconds: (performance.now() - startedAtMs) / 1000,
          cpuSeconds: (userCPUTime + systemCPUTime) / 1e6,
          peakMb: (maxRSS * 1024) / 1e6,
          totals: JSON.parse(totals ?? '{}'),
        });
      });
      stop = () => void child.kill();
      pid = child.pid as number;
    });
    process.once('exit', stop);
    return { pid, ended, stop };
  }

  #inSink(sql: string): Promise<readonly unknown[]> {
    return withDuckdb(this.#file, (ask) => ask(`USE ${this.#source.schema.inDuckdb}; ${sql}`));
  }
}

function print(title: string, { seconds, cpuSeconds, peakMb }: Partial<Outcome>, baseline?: Outcome): void {
  const time = (value?: number, base?: number): string =>
    value === undefined ? '' : `${value.toFixed(1)} s${base ? ` (${(value / base).toFixed(2)}×)` : ''}`;
  const memory = peakMb === undefined ? '' : `${peakMb.toFixed(0)} MB`;
  console.log(
    `| ${title} | ${time(seconds, baseline?.seconds)} | ${time(cpuSeconds, baseline?.cpuSeconds)} | ${memory} |`,
  );
}

async function measureVerify(orders: Orders, rows: number, firstCopy: Outcome): Promise<void> {
  const verify = async (status: number, differences: unknown[], ...options: string[]): Promise<Outcome> => {
    const outcome = await orders.start('verify', '--json', ...options).ended;
    const [report] = JSON.parse(outcome.stdout).tables;
    deepStrictEqual([outcome.status, report.comparison.rows, report.differences], [status, rows, differences]);
    return outcome;
  };

  await orders.plantDifferences();
  const pipeline = orders.start('run');
  const startedAtMs = performance.now();
  let writing = true;
  const writer = (async () => {
    for (; writing; await sleep(10)) await orders.update(10);
  })();
  while (!orders.hasWriter) await sleep(100);
  const underWrites = async (title: string, ...expected: Parameters<typeof verify>): Promise<void> => {
    const busyShare = startCpuMeter(pipeline.pid);
    const { seconds, cpuSeconds } = await verify(...expected);
    // The pipeline does the work, and its CPU time includes that of streaming meanwhile.
    print(title, { seconds, cpuSeconds: cpuSeconds + busyShare() * seconds }, firstCopy);
  };
  await underWrites('`verify` under writes, finding the three rows', 3, PLANTED);
  await underWrites('`--repair` under writes', 0, PLANTED, '--repair');
  const rate = Math.round((orders.updates / (performance.now() - startedAtMs)) * 1000);
  pipeline.stop();
  print(`The pipeline that did both, under ${rate} updates a second`, await pipeline.ended);
  print('A first copy under the same writes', await orders.elsewhere().start('run', '--once').ended, firstCopy);
  writing = false;
  await writer;
  await orders.start('run', '--once').ended;
  await orders.assertSameSums();
  print('`verify` of the idle source, finding none', await verify(0, []), firstCopy);
}

/** Runs with and without the check take turns, and the one with the median CPU time stands for each. */
async function measureDriftCheck(orders: Orders, updates: number, rounds: number): Promise<void> {
  const [without, checked]: Outcome[][] = [[], []];
  for (let turn = 0; turn < rounds * 2; turn++) {
    await orders.update(updates);
    const checks = turn % 2 === 1;
    const outcome = await orders.start('run', '--once', ...(checks ? ['--drift-check'] : [])).ended;
    deepStrictEqual([outcome.totals.changes, outcome.totals.copiedRows], [updates, 0]);
    (checks ? checked : without).push(outcome);
  }
  await orders.assertSameSums();
  const median = (outcomes: Outcome[]): Outcome =>
    outcomes.toSorted((a, b) => a.cpuSeconds - b.cpuSeconds)[rounds >> 1];
  print(`Catching up with ${updates.toLocaleString('en')} updates`, median(without));
  print('The same with the drift check', median(checked), median(without));
}

await program
  .name('npm run bench:verify --')
  .description('Times verify, a repair under writes and the drift check, into DuckDB. Fails on a wrong report.')
  .addOption(new Option('--source <name>').choices(Object.keys(SOURCES)).default('mysql'))
  .addOption(new Option('--only <part>').choices(['verify', 'drift']))
  .option('--rows <count>', "the table's size", Number, 5_000_000)
  .option('--updates <count>', 'the backlog that the drift check is timed on', Number, 200_000)
  .option('--rounds <count>', 'how often that is timed', Number, 3)
  .action(async (options: { source: Dialect; only?: string; rows: number; updates: number; rounds: number }) => {
    const { only, rows, updates, rounds } = options;
    const source = await SOURCES[options.source]();
    try {
      const orders = new Orders(source, rows);
      await orders.create();
      console.log(
        `| ${rows.toLocaleString('en')} rows | Time | CPU time | Peak memory |\n| --- | ---: | ---: | ---: |`,
      );
      const firstCopy = await orders.start('run', '--once').ended;
      print('The first copy', firstCopy);
      if (only !== 'drift') await measureVerify(orders, rows, firstCopy);
      if (only !== 'verify') await measureDriftCheck(orders, updates, rounds);
    } finally {
      await source.stop();
    }
  })
  .parseAsync()
  .catch((error: Error) => program.error(error.message));
