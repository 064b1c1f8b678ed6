import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, onTestFailed, test } from 'vitest';
import type { Mode } from '../../src/model/modes.ts';
import type { Dice } from '../support/dice.ts';
import { LONG } from '../support/long.ts';
import type { SourceKind } from '../support/rig.ts';
import { FAILOVER, FAULTS, type Fault, LOST_LOG } from './faults.ts';
import { FIRST_COPY, Occasions } from './occasions.ts';
import { KILL, PROCESS_FAULTS } from './process-faults.ts';
import { BANK, Scene, type TableSink } from './scene.ts';

const SEED = Number(process.env.TAILRACE_TEST_SEED ?? 1);
/** About how many faults the long form injects in all. Without it, the quick form runs. */
const TOTAL_FAULTS = Number(process.env.TAILRACE_TEST_FAULTS ?? 0);
const MEMORY_SAMPLES = 8;
const FEWEST_FAULTS_TO_JUDGE_MEMORY = 200;

/** `percent` is its share of the long form. The quick form injects each fault that `quick` matches, once. */
const RUNS: { source: SourceKind; sink: TableSink; mode: Mode; percent: number; quick?: RegExp }[] = [
  { source: 'mysql', sink: 'duckdb', mode: 'upsert', percent: 20 },
  { source: 'mysql', sink: 'duckdb', mode: 'append', percent: 14, quick: /^(?!paused|.*cleanly)/ },
  { source: 'mysql', sink: 'duckdb', mode: 'soft-delete', percent: 14 },
  {
    source: 'mysql',
    sink: 'databend',
    mode: 'upsert',
    percent: 2,
    quick: LONG ? /^(paused|sink (cut|down|half|out))/ : /^sink cut/,
  },
  { source: 'postgres', sink: 'duckdb', mode: 'upsert', percent: 20 },
  { source: 'postgres', sink: 'duckdb', mode: 'append', percent: 14 },
  { source: 'postgres', sink: 'duckdb', mode: 'soft-delete', percent: 14, quick: /^(?!paused)/ },
  { source: 'postgres', sink: 'databend', mode: 'append', percent: 2, quick: /^paused|commits|stalled|loses/ },
];

test.each(
  RUNS.filter(
    ({ quick, source, sink }) => TOTAL_FAULTS > 0 || (quick && (LONG || sink === 'duckdb' || source === 'mysql')),
  ),
)(
  '$source to $sink in $mode: through every fault, readers see whole transactions and the end is equal',
  { timeout: TOTAL_FAULTS > 0 ? 0 : 400_000 },
  async (run) => {
    const scene = await Scene.start(run.source, run.sink, run.mode, SEED * RUNS.length + RUNS.indexOf(run));
    const { pipeline } = scene;
    onTestFailed(() => console.error([`Seed ${SEED}. The log ends:`, ...pipeline.log].join('\n')));
    const faults = deal(scene.dice, run);
    const occasions = new Occasions(scene);
    const counts = { faults: {}, occasions: {} };
    const memory: ReturnType<typeof measureMemory>[] = [];

    for (const [index, fault] of faults.entries()) {
      let occasion = index === 0 ? FIRST_COPY : occasions.pick();
      while (fault.fits?.(occasion) === false) occasion = occasions.pick();
      pipeline.note(`Fault ${index + 1}: ${fault.name}, during ${occasion.name}`);
      await fault.strike(scene, occasion);
      await occasion.finish?.();
      await scene.recovered();
      // A new copy would hide what the fault had done.
      expect({ wrongs: pipeline.wrongs, copiesAgain: pipeline.copiesAgain }).toEqual({ wrongs: [], copiesAgain: 0 });
      pipeline.mayEndWith = undefined;
      count(counts.faults, fault.name);
      count(counts.occasions, occasion.name);
      if (index + 1 >= (faults.length * (memory.length + 1)) / MEMORY_SAMPLES) memory.push(measureMemory());
    }

    await scene.stopTransfers();
    await scene.recovered();
    await pipeline.stop();
    await scene.rig.once();
    await expectNothingLostOrDoubled(scene);
    if (TOTAL_FAULTS === 0) return;
    const { source, sink, mode } = run;
    const { reads, straddled } = scene;
    console.log(JSON.stringify({ source, sink, mode, total: faults.length, reads, straddled, ...counts, memory }));
    if (faults.length < FEWEST_FAULTS_TO_JUDGE_MEMORY) return;
    const [warm, last] = [memory[1], memory[memory.length - 1]];
    expect(last.heapMb - warm.heapMb, 'growth of the heap').toBeLessThan(10);
    expect(last.residentMb / warm.residentMb, 'growth of the process').toBeLessThan(1.25);
  },
);

/** Every fault once, and then more by weight. A replica needs all of the log, so the failover comes before its loss. */
function deal(dice: Dice, { sink, percent, quick }: (typeof RUNS)[number]): Fault[] {
  const wanted = (fault: Fault) => TOTAL_FAULTS > 0 || quick?.test(fault.name);
  const kinds = [...FAULTS, ...PROCESS_FAULTS].filter((fault) => fault.weight[sink] && wanted(fault));
  const deck = [...kinds];
  while (deck.length + 3 < (TOTAL_FAULTS * percent) / 100) {
    deck.push(dice.weighted(kinds.map((fault) => [fault.weight[sink] ?? 0, () => fault])));
  }
  const shuffled = [...deck].map(() => deck.splice(dice.below(deck.length), 1)[0]);
  if (wanted(LOST_LOG)) shuffled.splice(Math.ceil(shuffled.length / 2), 0, LOST_LOG);
  if (wanted(FAILOVER)) shuffled.splice(Math.min(shuffled.length >> 2, 5), 0, FAILOVER);
  return [KILL, ...shuffled];
}

/** Each server prints its own values. Nothing here passes through `verify`. */
async function expectNothingLostOrDoubled({ rig }: Scene): Promise<void> {
  await rig.expectEqual(...BANK);
  // The journal only grows, so a row of history or a flagged row too many is one that was doubled and then removed.
  const [[entries]] = await rig.source('SELECT count(*) FROM journal');
  expect(await rig.query(`SELECT count(*) FROM ${rig.target('journal')}`)).toEqual([[String(entries)]]);
  const tables = await rig.query(`SELECT table_name FROM information_schema.tables`);
  expect(tables.flat().filter((name) => String(name).includes('_copy_'))).toEqual([]);
}

function count(counts: Record<string, number>, name: string): void {
  counts[name] = (counts[name] ?? 0) + 1;
}

function measureMemory() {
  setFlagsFromString('--expose-gc');
  runInNewContext('gc')();
  const { heapUsed, external, rss } = process.memoryUsage();
  return { heapMb: Math.round((heapUsed + external) / 1e6), residentMb: Math.round(rss / 1e6) };
}
