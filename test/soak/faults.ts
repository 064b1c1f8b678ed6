import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { FAILURES } from '../faults/statements.mjs';
import type { Occasion } from './occasions.ts';
import { TOUCHES_COPY, WRITES } from './pipeline.ts';
import type { Scene, TableSink } from './scene.ts';

export interface Fault {
  readonly name: string;
  /** Its share of the faults in a long run, by sink. */
  readonly weight: Partial<Record<TableSink, number>>;
  /** Which occasions it can strike on. By default, all. */
  fits?(occasion: Occasion): boolean;
  /** It returns only once it has made sure that it struck. */
  strike(scene: Scene, occasion: Occasion): Promise<void>;
}

type End = 'source' | 'sink';

/** Begins the occasion and, if that makes a copy, waits until the pipeline is at it. */
async function reach(scene: Scene, occasion: Occasion): Promise<void> {
  const isCopying = occasion.copies ? scene.pipeline.trap(TOUCHES_COPY, 0) : () => true;
  await occasion.begin();
  await scene.until('a copy started', isCopying, 1);
}

/** Does something at a random statement of the pipeline's. */
async function atStatement(
  scene: Scene,
  occasion: Occasion,
  at: RegExp,
  spring: (run: () => Promise<unknown>) => Promise<unknown>,
) {
  await reach(scene, occasion);
  await scene.until('the statement came', scene.pipeline.trap(at, scene.dice.below(at === WRITES ? 14 : 3), spring));
}

function network(
  end: End,
  what: string,
  weight: Fault['weight'],
  act: (scene: Scene, noticed: () => boolean) => Promise<void>,
): Fault {
  return {
    name: `${end} ${what}`,
    weight,
    async strike(scene, occasion) {
      await reach(scene, occasion);
      await sleep(scene.dice.below(40));
      const { failures } = scene.pipeline;
      await act(scene, () => scene.pipeline.failures > failures);
    },
  };
}

function impatiently(fault: Fault): Fault {
  return {
    ...fault,
    async strike(scene, occasion) {
      scene.impatient = true;
      // By then, no statement with a long timeout is still under way.
      await scene.recovered();
      await fault.strike(scene, occasion);
      scene.impatient = false;
    },
  };
}

function networkFaults(end: End, weight: (duckdb: number, databend: number) => Fault['weight']): Fault[] {
  return [
    network(end, 'cut', weight(60, 3), (scene, noticed) =>
      // Between two requests to Databend, a cut does no harm.
      scene.until('the cut was noticed', () => noticed() || scene.proxies[end].cut(), 50),
    ),
    network(end, 'down', weight(20, 2), async (scene, noticed) => {
      scene.proxies[end].refuse();
      await scene.until('the outage was noticed', noticed);
      await sleep(scene.dice.below(200));
      scene.proxies[end].restore();
    }),
    network(end, 'stalled', weight(45, 2), async (scene) => {
      scene.proxies[end].stall();
      await scene.until('something was held back', scene.proxies[end].isHolding);
      await sleep(scene.dice.below(300));
      scene.proxies[end].restore();
    }),
    impatiently(
      network(end, 'half-open', weight(2, 1), async (scene, noticed) => {
        // There may be no connection to Databend at first.
        await scene.until('the silence was noticed', () => noticed() || scene.proxies[end].strand(), 1500);
        scene.proxies[end].cutStranded();
      }),
    ),
  ];
}

function failing(
  name: string,
  weight: Fault['weight'],
  at: RegExp,
  when: 'before' | 'after',
  error?: [string, string],
): Fault {
  return {
    name,
    weight,
    async strike(scene, occasion) {
      const { pipeline, sink } = scene;
      const [message, code] = error ?? [FAILURES[sink], sink === 'duckdb' ? 'DUCKDB_IO' : undefined];
      let { failures } = pipeline;
      await atStatement(scene, occasion, at, async (run) => {
        if (when === 'after') await run();
        ({ failures } = pipeline);
        pipeline.mayEndWith = code;
        throw new Error(message);
      });
      await scene.until('the failure was noticed', () => pipeline.mayEndWith === code && pipeline.failures > failures);
    },
  };
}

function restart(how: 'cleanly' | 'by a crash'): Fault {
  return network('source', `restarted ${how}`, { duckdb: 1, databend: 1 }, async (scene, noticed) => {
    // The writers lose their connections, perhaps inside a transaction.
    await Promise.all([scene.stopTransfers().catch(() => {}), scene.source.restart(how)]);
    await scene.reconnect();
    await scene.until('the restart was noticed', noticed);
  });
}

const NO_SPACE = 'APIError: QueryFailed: [4000]No space left on device';

/** Faults that the long-lived pipeline meets itself. */
export const FAULTS: readonly Fault[] = [
  ...networkFaults('source', (duckdb, databend) => ({ duckdb, databend })),
  ...networkFaults('sink', (_, databend) => ({ databend })),
  restart('cleanly'),
  restart('by a crash'),
  failing('sink fails a statement', { duckdb: 12, databend: 3 }, WRITES, 'before'),
  failing('sink runs a statement, then fails', { duckdb: 12, databend: 3 }, WRITES, 'after'),
  failing('sink commits, then fails', { duckdb: 20, databend: 4 }, /^COMMIT$/, 'after'),
  failing('sink out of disk', { databend: 2 }, WRITES, 'before', [NO_SPACE, 'DATABEND_4000']),
  {
    name: 'sink slow',
    weight: { duckdb: 30, databend: 2 },
    async strike(scene, occasion) {
      const delayMs = 100 + scene.dice.below(200);
      await atStatement(scene, occasion, WRITES, (run) => sleep(delayMs).then(run));
      // The reader looks while the writer is held inside its work.
      await scene.read();
    },
  },
];

/** The pipeline is cut off first, so the replica has some transactions that it has not read, and many that it has. */
export const FAILOVER: Fault = {
  name: 'source failover',
  weight: {},
  fits: ({ name }) => name === 'streaming',
  async strike(scene) {
    const { source, proxies } = scene;
    const promote = await source.addReplica();
    proxies.source.refuse();
    await sleep(200);
    await scene.stopTransfers();
    await promote();
    await scene.reconnect();
    proxies.source.redirect(source.port);
    proxies.source.restore();
  },
};

/** The commit that saves the new position is left in doubt too, which must not pass for a second loss. */
export const LOST_LOG: Fault = {
  name: 'source loses log',
  weight: {},
  fits: ({ name }) => name === 'streaming',
  async strike(scene) {
    const { pipeline, sink } = scene;
    await pipeline.stop();
    await scene.source.loseLog();
    pipeline.mayEndWith = 'DUCKDB_IO';
    const struck = pipeline.trap(/^COMMIT$/, 1, (run) => run().then(() => Promise.reject(new Error(FAILURES[sink]))));
    const { failures } = pipeline;
    pipeline.start();
    await scene.until('the tables were frozen', () => struck() && pipeline.failures > failures);
    await scene.recovered();
    expect(pipeline.copiesAgain).toBe(1);
    pipeline.copiesAgain = 0;
  },
};
