import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { createPartitionsV3, endTxnV3, initProducerIdV4, ProtocolError } from '@platformatic/kafka';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { parseConfig, resyncTables } from '../../src/index.ts';
import { deleteTopic, ensureTopic } from '../../src/kafka/topics.ts';
import { createSink } from '../../src/sinks/kafka/sink.ts';
import * as stateTopic from '../../src/sinks/kafka/state-topic.ts';
import { commitInserts, inserts, liveTables, optionsFor, range, stateAt } from '../sinks/jsonl/fixtures.ts';
import { createBank, seededRandom, startTransfers } from '../support/bank.ts';
import { startCommand, tailrace } from '../support/command.ts';
import { LONG } from '../support/long.ts';
import { useServers } from '../support/rig.ts';
import { installJava, runJava } from '../support/servers/java.ts';
import { KAFKA_ARTIFACTS, startKafka } from '../support/servers/kafka.ts';
import { readTopic, withCluster } from '../support/topics.ts';

const servers = useServers();
const PARTITIONS = fileURLToPath(new URL('./java/Partitions.java', import.meta.url));

beforeAll(async () => {
  // Lower than the timeout that a producer asks for first.
  servers.kafka = await startKafka({ settings: { 'transaction.max.timeout.ms': 300_000 } });
});

function sinkNamed(name: string, parameters = {}) {
  const url = servers.kafka.url({ 'schemas.enable': false, ...parameters });
  const sink = createSink({ ...optionsFor('', name), url });
  onTestFinished(() => sink.close());
  return sink;
}

/** The `after` ids that Java's consumer gives from one partition, which must end with `count` of them. */
async function idsForJava(topic: string, isolation: string, count: number): Promise<number[]> {
  const options = [
    '--partition',
    '0',
    '--offset',
    'earliest',
    '--max-messages',
    String(count),
    '--timeout-ms',
    '60000',
  ];
  const text = await servers.kafka.tool(
    'consumer.ConsoleConsumer',
    '--topic',
    topic,
    '--isolation-level',
    isolation,
    ...options,
  );
  return text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line).after.id);
}

test("Java's consumer sees no event of an aborted or overtaken transaction", async () => {
  // So many events that some reach the broker before the transaction ends.
  const MANY = 3000;
  const [first, second] = [sinkNamed('judged'), sinkNamed('judged')];
  const commit = async (sink: typeof first, from: number) => {
    await sink.write(inserts(from, 2));
    await sink.commit(stateAt(from + 2));
  };
  await first.open();
  await commit(first, 1);
  for (const from of [10_000, 20_000]) {
    await first.write(inserts(from, MANY));
    await first.abort();
    expect((await first.open())?.checkpoint.nextSequence).toBe(3);
  }
  await commit(first, 3);
  await first.write(inserts(30_000, MANY));
  expect((await second.readState())?.checkpoint.nextSequence).toBe(5);

  expect((await second.open())?.checkpoint.nextSequence).toBe(5);
  await expect(first.commit(stateAt(40_000))).rejects.toMatchObject({ code: 'FENCED' });
  await first.abort();
  await expect(first.open()).rejects.toMatchObject({ code: 'FENCED' });
  await commit(second, 5);

  const topic = 'judged.shop.notes';
  const [committed, all] = await Promise.all([
    idsForJava(topic, 'read_committed', 6),
    idsForJava(topic, 'read_uncommitted', 3),
  ]);
  expect(committed).toEqual(range(1, 6));
  expect(all).toEqual([1, 2, 10_000]);
  expect((await readTopic(servers.kafka, topic)).map(({ value }) => JSON.parse(String(value)).after.id)).toEqual(
    committed,
  );
});

test("each key is in the partition that Java's producer picks, and a `t` is in all of them", async () => {
  const rig = await servers.rig('kafka');
  const sink = servers.kafka.url({
    'topic.prefix': rig.parts.database,
    'topic.partitions': 7,
    'schemas.enable': false,
  });
  const words = range(0, 200).map((n) => `('${'é😀aÿ'.repeat(n % 3)}${'x'.repeat(n % 5)}${n}')`);
  await rig.source(
    `CREATE TABLE words (word VARCHAR(30) COLLATE utf8mb4_bin PRIMARY KEY); INSERT INTO words VALUES ${words}`,
  );
  await rig.once({ sink });

  const messages = await readTopic(servers.kafka, rig.topic('words'));
  expect(messages.flatMap(({ key, partition, offset }) => (key ? [] : [[partition, offset]]))).toEqual(
    range(0, 7).map((n) => [n, 0]),
  );
  const keyed = messages.flatMap(({ key, partition }) => (key ? [{ key: key.toString('hex'), partition }] : []));
  const classPath = await installJava({ name: 'kafka', artifacts: KAFKA_ARTIFACTS, sources: [PARTITIONS] });
  const chosen = await runJava(classPath, ['Partitions', '7', ...keyed.map(({ key }) => key)]);
  expect(keyed).toHaveLength(200);
  expect(keyed.map(({ partition }) => partition)).toEqual(chosen.trim().split('\n').map(Number));
});

test.runIf(LONG)(
  'through kill -9 of the pipeline and of the broker, no event is lost or doubled',
  {
    timeout: 400_000,
  },
  async () => {
    const rig = await servers.rig('kafka');
    const random = seededRandom(1);
    await createBank(rig);
    const stopTransfers = await startTransfers(servers, rig, 2);
    const args = rig.args('run', '--commit-interval', '0', '--copy-chunk-rows', '200', '--copy-rate', '3000');
    const savedAt = async () =>
      JSON.parse((await tailrace(['status', rig.parts.sinkUrl, '--json'])).stdout || '{}').savedAt;
    const movesOn = async () => {
      const sinceMs = Date.now();
      await expect
        .poll(async () => (await rig.status())?.savedAt ?? '', { timeout: 120_000 })
        .toSatisfy((at) => Date.parse(at) > sinceMs);
    };

    for (let life = 0; life < 4; life++) {
      const pipeline = startCommand(args);
      await movesOn();
      if (life === 2) {
        await servers.kafka.restart();
        await movesOn();
      }
      await sleep(random() * 700);
      expect(await pipeline.end('SIGKILL')).toMatchObject({ status: null });
    }
    await stopTransfers();
    await rig.once();

    // The journal has no key, so a repeated event would be one row too many.
    await rig.expectEqual('checking', 'savings', 'journal');
    const events = await Promise.all(['checking', 'savings', 'journal'].map((table) => rig.events(table)));
    const sequences = events.flat().map(({ source }) => source.sequence);
    expect(new Set(sequences).size).toBe(sequences.length);
    expect(await savedAt()).toBeDefined();
  },
);

test('a second process takes over, and the first stops', async () => {
  const rig = await servers.rig('kafka');
  await rig.source('CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)');
  const first = rig.start();
  await rig.awaitEqual('t');
  await rig.once();
  await rig.source('INSERT INTO t VALUES (2)');
  await expect(first.ended).rejects.toMatchObject({ code: 'FENCED' });
  await rig.once();
  expect((await rig.events('t')).map(({ op }) => op)).toEqual(['t', 'r', 'c']);
});

test('`resync` reaches a running pipeline, and does the work itself if there is none', async () => {
  const rig = await servers.rig('kafka');
  const config = parseConfig({ source: rig.parts.sourceUrl, sink: rig.parts.sinkUrl });
  await rig.source('CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)');
  const pipeline = rig.start();
  await rig.awaitEqual('t');
  await resyncTables(config, ['t']);
  await rig.source('INSERT INTO t VALUES (2)');
  await rig.awaitEqual('t');
  await pipeline.stop();
  expect(rig.log.filter((line) => line.includes('Trying again'))).toEqual([]);
  await resyncTables(config, ['t']);
  expect((await rig.events('t')).map(({ op }) => op).join('')).toBe('trtrctrr');
});

test('a pipeline that a command has interrupted takes over again', async () => {
  const pipeline = sinkNamed('errand');
  const command = createSink({ ...optionsFor('', 'errand'), url: servers.kafka.url(), errand: true });
  onTestFinished(() => command.close());
  await pipeline.open();
  await command.open();
  await command.commit(stateAt(7));
  await expect(pipeline.commit(stateAt(2))).rejects.toMatchObject({ code: 'KAFKA_INTERRUPTED' });
  await pipeline.abort();
  expect((await pipeline.open())?.checkpoint.nextSequence).toBe(7);
  await expect(command.commit(stateAt(8))).rejects.toMatchObject({ code: 'FENCED' });
});

test('a broker that is behind cannot send the pipeline back to an earlier state', async () => {
  const [first, second] = [sinkNamed('behind'), sinkNamed('behind')];
  await first.open();
  await commitInserts(first, 1, 2);
  const earlier = await withCluster(servers.kafka, (cluster) =>
    stateTopic.readSaved(cluster, '_tailrace-behind-state', { awaitOpen: true }),
  );
  await commitInserts(first, 3, 2);

  const read = vi.spyOn(stateTopic, 'readSaved').mockResolvedValueOnce(earlier);
  onTestFinished(() => read.mockRestore());
  await expect(second.open()).rejects.toMatchObject({ code: 'KAFKA_INTERRUPTED' });
  await second.abort();
  expect((await second.open())?.checkpoint.nextSequence).toBe(5);
});

test('events after a retry have their own transaction in `source`, and not the abandoned one', async () => {
  const sink = sinkNamed('retried');
  for (const timeMs of [1000, 2000]) {
    await sink.abort();
    await sink.open();
    const write = inserts(1, 3);
    write.changes.runs[0].transaction.timeMs = timeMs;
    await sink.write(write);
  }
  await sink.commit(stateAt(4));
  const messages = await readTopic(servers.kafka, 'retried.shop.notes');
  expect(messages.map(({ value }) => JSON.parse(String(value)).source.ts_ms)).toEqual([2000, 2000, 2000]);
});

test("`ts_ms` does not go back when a writer's clock is behind that of the one before", async () => {
  const [first, second] = [sinkNamed('skewed'), sinkNamed('skewed')];
  const { checkpoint, tables } = stateAt(1);
  const savedAtMs = Date.now() + 3_600_000;
  await first.open();
  await first.commit({ checkpoint: { ...checkpoint, savedAtMs }, tables });
  await second.open();
  await commitInserts(second, 1, 1);
  const [{ value }] = await readTopic(servers.kafka, 'skewed.shop.notes');
  expect(JSON.parse(String(value)).ts_ms).toBe(savedAtMs);
});

test('a new writer that the coordinator calls fenced asks again', async () => {
  const start = vi.spyOn(initProducerIdV4.api, 'async').mockRejectedValueOnce(new ProtocolError('PRODUCER_FENCED'));
  onTestFinished(() => start.mockRestore());
  const sink = sinkNamed('raced');
  await sink.open();
  await commitInserts(sink, 1, 1);
  expect(start.mock.calls.length).toBeGreaterThan(1);
  expect(await readTopic(servers.kafka, 'raced.shop.notes')).toHaveLength(1);
});

test('a table is copied again if its topic gets more partitions, or is deleted', async () => {
  const rig = await servers.rig('kafka');
  const topic = rig.topic('t');
  const change = async () => {
    await rig.source('UPDATE t SET n = n + 1 WHERE id > 5');
    await rig.once();
    await rig.expectEqual('t');
  };
  await rig.source(
    `CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES ${range(1, 20).map((id) => `(${id}, 0)`)}`,
  );
  await rig.once();

  await withCluster(servers.kafka, async (cluster) => {
    const topics = [{ name: topic, count: 7, assignments: null }];
    await createPartitionsV3.api.async(await cluster.controller(), topics, 30_000, false);
    await expect.poll(async () => (await cluster.partitionCounts([topic])).get(topic)).toBe(7);
  });
  await change();
  await change();
  // A consumer of each partition, which knows nothing of the others, must end with each row in just one.
  const held = range(0, 7).map(() => new Set());
  for (const { partition, value } of await readTopic(servers.kafka, topic)) {
    const { op, after } = JSON.parse(String(value));
    if (op === 't') held[partition].clear();
    else held[partition].add(after.id);
  }
  expect(held.flatMap((ids) => [...ids]).sort((a, b) => a - b)).toEqual(range(1, 20));
  expect((await rig.events('t')).filter(({ op }) => op === 't')).toHaveLength(2);

  await withCluster(servers.kafka, (cluster) => deleteTopic(cluster, topic));
  await change();
});

test('the state of 2,000 tables is whole after compaction, with none that was removed or aborted', async () => {
  const topic = '_tailrace-compacted-state';
  const configs = { 'cleanup.policy': 'compact', 'segment.ms': '100', 'min.cleanable.dirty.ratio': '0' };
  await withCluster(servers.kafka, (cluster) => ensureTopic(cluster, topic, { partitions: 2, configs }));
  const sink = sinkNamed('compacted', { 'include.schema.changes': false });
  await sink.open();
  await sink.commit(stateAt(1, liveTables(2100)));
  const kept = stateAt(2, liveTables(2000));
  await sink.commit(kept);

  const end = vi.spyOn(endTxnV3.api, 'async').mockRejectedValueOnce(new Error('cut off'));
  onTestFinished(() => end.mockRestore());
  await expect(sink.commit(stateAt(3, liveTables(5)))).rejects.toThrow('cut off');
  await sink.abort();
  // Each claim may close a segment.
  const records = () => sink.open().then(() => readTopic(servers.kafka, topic));
  await expect.poll(async () => (await records()).length, { timeout: 60_000, interval: 300 }).toBeLessThan(3000);
  expect(await sinkNamed('compacted').open()).toEqual(kept);
});

test('a record that is too large stops the pipeline, and goes through once the fix is applied', async () => {
  const rig = await servers.rig('kafka');
  await rig.source('CREATE TABLE t (id INT PRIMARY KEY, s LONGTEXT)');
  await rig.once();
  await rig.source("INSERT INTO t VALUES (0, 'ok'), (1, REPEAT('x', 3000000)); INSERT INTO t VALUES (2, 'ok')");
  const error = await rig.once().catch((error) => error);
  expect(error).toMatchObject({ code: 'KAFKA_RECORD_TOO_LARGE', message: expect.stringContaining(rig.topic('t')) });
  expect((await rig.events('t')).map(({ op }) => op)).toEqual(['t']);

  await servers.kafka.tool('ConfigCommand', ...error.fix.split('HOST:PORT ')[1].split(' '));
  await rig.once();
  await rig.expectEqual('t');
});

test('a small limit on a topic only makes the batches smaller', async () => {
  const configs = { 'max.message.bytes': '2000' };
  await withCluster(servers.kafka, (cluster) => ensureTopic(cluster, 'small.shop.notes', { configs }));
  const sink = sinkNamed('small');
  await sink.open();
  await sink.write(inserts(1, 50));
  await sink.commit(stateAt(51));
  expect(await readTopic(servers.kafka, 'small.shop.notes')).toHaveLength(50);
});

test.each(['gzip', 'snappy', 'lz4', 'zstd'])(
  'records that the broker has compressed with %s can be read',
  async (codec) => {
    const topic = `${codec}.shop.notes`;
    await withCluster(servers.kafka, (cluster) =>
      ensureTopic(cluster, topic, { configs: { 'compression.type': codec } }),
    );
    const sink = sinkNamed(codec);
    await sink.open();
    await sink.write(inserts(1, 500));
    await sink.commit(stateAt(501));
    expect((await readTopic(servers.kafka, topic)).map(({ value }) => JSON.parse(String(value)).after.id)).toEqual(
      range(1, 500),
    );
  },
);

test('a copy that outlasts the transaction timeout stops the pipeline, with the setting to raise', async () => {
  const rig = await servers.rig('kafka');
  await rig.source(
    `CREATE TABLE keyless (s TEXT); INSERT INTO keyless VALUES ${range(0, 100).map(() => "(REPEAT('x', 30000))")}`,
  );
  await expect(
    rig.once({ sink: `${rig.parts.sinkUrl}&transaction.timeout.ms=1000`, copyRate: 25 }),
  ).rejects.toMatchObject({
    code: 'KAFKA_TRANSACTION_TOO_LONG',
    fix: expect.stringContaining('transaction.timeout.ms'),
  });
  await expect(rig.once({ sink: `${rig.parts.sinkUrl}&transaction.timeout.ms=300001` })).rejects.toMatchObject({
    fix: expect.stringContaining('transaction.max.timeout.ms'),
  });
  await rig.once();
  await rig.expectEqual('keyless');
});

test('`drop` removes the state and keeps the topics', async () => {
  const rig = await servers.rig('kafka', undefined, 'postgres');
  await rig.source('CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)');
  await rig.once();
  expect(await rig.phases()).toEqual({ t: 'live' });
  expect(await tailrace(rig.args('drop'))).toMatchObject({ status: 0 });
  expect(await rig.status()).toBeUndefined();
  await rig.expectEqual('t');
  await rig.once();
  expect((await rig.events('t')).map(({ op }) => op).join('')).toBe('trtr');
});
