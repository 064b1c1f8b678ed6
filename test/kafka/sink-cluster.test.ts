import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { isTransient } from '../../src/engine/retry-policy.ts';
import { createSink } from '../../src/sinks/kafka/sink.ts';
import { commitInserts, optionsFor, range } from '../sinks/jsonl/fixtures.ts';
import { LONG } from '../support/long.ts';
import { startKafka } from '../support/servers/kafka.ts';
import { readTopic } from '../support/topics.ts';

const REPLICATED = {
  'default.replication.factor': 3,
  'min.insync.replicas': 2,
  'transaction.state.log.replication.factor': 3,
  'transaction.state.log.min.isr': 2,
};
const PARTITIONS = 6;
const EVENTS_A_COMMIT = 100;

test.runIf(LONG)(
  'on three brokers, with leaders killed, events arrive once and in order',
  { timeout: 400_000 },
  async () => {
    const first = await startKafka({ settings: REPLICATED });
    onTestFinished(() => first.stop());
    const others = await Promise.all(
      [2, 3].map((nodeId) => startKafka({ settings: REPLICATED, joins: { first, nodeId } })),
    );
    for (const broker of others) onTestFinished(() => broker.stop());
    // The URL names only a broker that will be killed.
    const url = others[0].url({ 'schemas.enable': false, 'topic.partitions': PARTITIONS });
    const sink = createSink({ ...optionsFor('', 'spread'), url });
    onTestFinished(() => sink.close());

    let next = 1;
    let done = false;
    async function write(): Promise<void> {
      try {
        next = (await sink.open())?.checkpoint.nextSequence ?? 1;
        for (; !done; next += EVENTS_A_COMMIT) await commitInserts(sink, next, EVENTS_A_COMMIT);
      } catch (error) {
        if (!isTransient(error)) throw error;
        await sink.abort();
        await sleep(200).then(write);
      }
    }
    async function movesOn(): Promise<void> {
      const from = next;
      await expect.poll(() => next, { timeout: 90_000 }).toBeGreaterThan(from + 5 * EVENTS_A_COMMIT);
    }
    async function killInTurn(): Promise<void> {
      await movesOn();
      for (const broker of others) {
        await broker.restart(movesOn);
        await movesOn();
      }
    }
    await Promise.all([write(), killInTurn().finally(() => (done = true))]);

    const ids = range(0, PARTITIONS).map((): number[] => []);
    for (const { partition, value } of await readTopic(first, 'spread.shop.notes'))
      ids[partition].push(JSON.parse(String(value)).after.id);
    for (const own of ids) expect(own).toEqual(own.toSorted((a, b) => a - b));
    expect(ids.flat().sort((a, b) => a - b)).toEqual(range(1, next - 1));
  },
);
