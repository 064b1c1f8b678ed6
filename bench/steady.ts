import { rm } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { fail, jobsFor, log, runAll, type Stage } from './jobs.ts';
import { launch, startCpuMeter } from './measure.ts';
import type { Contender, Scenario, Source } from './model.ts';
import { scatteredKey, transactions } from './workloads/sql.ts';

const PER_SECOND = 1000;
/** A JVM needs some time to compile its hot paths. */
const WARM_UP = 5 * PER_SECOND;
const SETTLE_MS = 2000;
const IDLE_MS = 10_000;
/** Each update numbers its row in this column, above all values so far, so the highest shows how far a reader is. */
const COUNTER = 'customer_id';

export interface SteadyResult {
  readonly title: string;
  /** The share of a core that the server used under the load. */
  readonly sourceCpu: number;
  /** From the sending of each transaction to the moment that it was seen, in rising order. */
  readonly delaysMs?: readonly number[];
  readonly reader?: {
    readonly firstEventMs: number;
    readonly cpu: number;
    readonly idleCpu: number;
  };
}

/** Single-row updates of scattered keys of `orders`, at a fixed rate, with one reader at a time. */
export async function runSteady(
  stage: Stage,
  contenders: readonly Contender[],
  seconds: number,
  results: SteadyResult[],
): Promise<void> {
  const { source } = stage;
  const plan = (): Promise<Load> => Load.plan(source, WARM_UP + seconds * PER_SECOND);
  const runs = [
    ...contenders.map((contender) => async () => follow(stage, contender, await plan())),
    async () => withoutReader(await plan()),
    async () => ({ title: 'Polling an indexed `updated_at` each second', sourceCpu: await poll(source, await plan()) }),
  ];
  for (const run of runs) {
    await run().then(
      (result) => results.push(result),
      (error) => fail('steady', error),
    );
  }
}

async function follow(stage: Stage, contender: Contender, load: Load): Promise<SteadyResult> {
  log(`steady:${contender.name}`);
  const written = () => `${COUNTER} >= ${load.first}`;
  const scenario: Scenario = { name: 'steady', kind: 'steady', events: load.updates + 1, written };
  const job = jobsFor(stage, scenario)();
  const trial = await contender.prepare(job);
  const newest = trial.watch?.(COUNTER);
  if (!newest) throw new Error(`${contender.name} has no output to watch.`);

  await load.send(1);
  const command = await trial.command();
  const launchedMs = performance.now();
  const { child, ended } = launch(command);
  const countShown = async (): Promise<number> => {
    if (child.exitCode !== null || child.signalCode !== null) throw new Error('It ended too soon.');
    return (await newest()) - load.first + 1;
  };
  const observe = async (): Promise<number[]> => {
    await load.watch(countShown, 1);
    const busy = startCpuMeter(child.pid as number);
    const [sourceCpu] = await Promise.all([load.run(), load.watch(countShown, load.updates + 1)]);
    const cpu = busy();
    await sleep(SETTLE_MS);
    const idle = startCpuMeter(child.pid as number);
    await sleep(IDLE_MS);
    return [sourceCpu, cpu, idle()];
  };
  const [[sourceCpu, cpu, idleCpu], { printed }] = await Promise.all([observe().finally(() => child.kill()), ended]);
  await trial.check(printed);
  await stage.source.forgetReaders();
  await rm(job.folder, { recursive: true });

  const reader = { firstEventMs: load.seenMs[0] - launchedMs, cpu, idleCpu };
  return { title: contender.title, sourceCpu, delaysMs: load.delaysMs, reader };
}

/** The least delay that can be measured: the watcher looks for the server's own answer to each commit. */
async function withoutReader(load: Load): Promise<SteadyResult> {
  const [sourceCpu] = await Promise.all([load.run(), load.watch(async () => load.answered, load.updates)]);
  return { title: 'No reader', sourceCpu, delaysMs: load.delaysMs };
}

async function poll(source: Source, load: Load): Promise<number> {
  await source.run('CREATE INDEX recent ON orders (updated_at)');
  await source.run(source.sql.analyze('orders'));
  const polling = async (): Promise<void> => {
    while (load.sentMs.length < load.updates) {
      const [[since]] = (await source.fetch('SELECT max(updated_at) FROM orders')) as string[][];
      await sleep(1000);
      await source.fetch(`SELECT * FROM orders WHERE updated_at > '${since}'`);
    }
  };
  return (await Promise.all([load.run(), polling()]))[0];
}

class Load {
  readonly first: number;
  readonly updates: number;
  readonly sentMs: number[] = [];
  readonly seenMs: number[] = [];
  answered = 0;
  readonly #source: Source;
  readonly #rows: number;

  static async plan(source: Source, updates: number): Promise<Load> {
    const [rows, highest] = await source.run(`SELECT count(*), max(${COUNTER}) FROM orders`);
    return new Load(source, Number(rows), Number(highest) + 1, updates);
  }

  private constructor(source: Source, rows: number, first: number, updates: number) {
    this.updates = updates;
    this.#source = source;
    this.#rows = rows;
    this.first = first;
  }

  /** Each commits by itself. Several travel together only if the sender has fallen behind. */
  async send(count: number): Promise<void> {
    const first = this.first + this.sentMs.length;
    const update = (number: number): string =>
      `UPDATE orders SET ${COUNTER} = ${number}, updated_at = ${this.#source.sql.now} WHERE id = ${scatteredKey(number, this.#rows)}`;
    this.sentMs.push(...Array<number>(count).fill(performance.now()));
    await runAll(
      this.#source,
      transactions(count, (index) => [update(first + index)]),
    );
    this.answered += count;
  }

  async watch(countShown: () => Promise<number>, until: number): Promise<void> {
    while (this.seenMs.length < until) {
      for (const shown = await countShown(); this.seenMs.length < shown; ) this.seenMs.push(performance.now());
      await sleep(1);
    }
  }

  get delaysMs(): number[] {
    const all = this.sentMs.map((at, index) => Math.max(0, this.seenMs[index] - at));
    return all.slice(WARM_UP + 1).sort((a, b) => a - b);
  }

  /** Returns the share of a core that the server used. */
  async run(): Promise<number> {
    const [startedMs, meter] = [performance.now(), startCpuMeter(this.#source.pid)];
    for (let sent = 0; sent < this.updates; ) {
      const due = Math.min(this.updates, Math.ceil(((performance.now() - startedMs) * PER_SECOND) / 1000));
      await (due > sent ? this.send(due - sent) : sleep(1));
      sent = due;
    }
    const rate = Math.round(this.updates / ((performance.now() - startedMs) / 1000));
    if (rate < 0.95 * PER_SECOND) throw new Error(`The source took only ${rate} transactions a second.`);
    return meter();
  }
}
