import { deleteRecordsV2 } from '@platformatic/kafka';
import { expect, test } from 'vitest';
import { deleteTopic } from '../../src/kafka/topics.ts';
import { LONG } from '../support/long.ts';
import type { Servers } from '../support/rig.ts';
import { readTopic, withCluster } from '../support/topics.ts';
import { downstream, type Letter, type Parameters, produce } from './source-support.ts';

type Row = Record<string, number | null>;

interface Details {
  /** The message's time, and its place in the log unless `pos` gives that. */
  readonly at: number;
  readonly pos?: number;
  readonly snapshot?: string;
  readonly run?: string;
  /** More of the `source` block. */
  readonly more?: object;
  /** Gives the message a schema, with these of its columns required. */
  readonly required?: string[];
}

/** Messages as Debezium's MySQL connector makes them. A row with an `id` has that as its key. */
export function doubtCases(servers: Servers): void {
  async function setUp() {
    const rig = await servers.rig('kafka');
    const { database } = rig.parts;
    const topic = `${database}.${database}.t`;
    const down = downstream(rig, servers.kafka);
    const letter = (
      op: string,
      row: Row,
      { at, pos = at, snapshot = 'false', run, required, more }: Details,
    ): Letter => {
      const source = {
        version: '3',
        connector: 'mysql',
        ts_ms: pos,
        snapshot,
        file: 'log.000001',
        pos,
        row: 0,
        ...more,
      };
      const payload = { op, ts_ms: at, ts_us: at * 1000 + 1, source, [op === 'd' ? 'before' : 'after']: row };
      const fields = Object.keys(row).map((field) => ({ field, type: 'int32', optional: !required?.includes(field) }));
      const schema = { type: 'struct', fields: [{ field: 'after', type: 'struct', fields }] };
      return {
        topic,
        key: 'id' in row ? JSON.stringify({ id: row.id }) : null,
        value: JSON.stringify(required ? { schema, payload } : payload),
        headers: run ? { '__debezium.context.runId': run } : {},
      };
    };
    const snapshot = (at: number, rows: Row[], { ends = true } = {}): Letter[] =>
      rows.map((row, index) => {
        const mark = ends && index === rows.length - 1 ? 'last' : index === 0 ? 'first' : 'true';
        return letter('r', row, { at: at + index, snapshot: mark });
      });
    const rows = async (columns = '*') => (await down.query(`SELECT ${columns} FROM t ORDER BY ALL`)).map(String);
    async function read(letters: Letter[], parameters: Parameters = {}, settings = {}): Promise<string[]> {
      if (letters.length > 0) await produce(servers.kafka, letters, settings);
      await down.once({ source: servers.kafka.url({ 'topic.prefix': database, ...parameters }) });
      return rows();
    }
    return { topic, letter, snapshot, read, rows };
  }
  const ids = (...all: number[]): Row[] => all.map((id) => ({ id }));
  const values = (...all: number[]): Row[] => all.map((n) => ({ n }));

  test('a snapshot that was cut off gives way to the next, which a retry does not double', async () => {
    const { snapshot, read } = await setUp();
    const cutOff = snapshot(10, values(1, 1, 2), { ends: false });
    await read(cutOff);
    const whole = snapshot(20, values(1, 1, 3));
    expect(await read([...whole.slice(0, 2), ...whole, whole[2]])).toEqual(['1', '1', '3']);
    await expect(read(snapshot(30, values(1, 4)))).rejects.toThrow('t has no key, and its topic does not tell');
    expect(await read([], { snapshots: 'replace' })).toEqual(['1', '4']);
  });

  test('with a key, a later snapshot may be of some rows only, so the others stay', async () => {
    const { snapshot, read } = await setUp();
    const letters = [...snapshot(10, ids(1, 2, 3, 4), { ends: false }), ...snapshot(20, ids(2, 3, 4, 5))];
    expect(await read([...letters, ...snapshot(30, ids(5, 6))], {}, { partitions: 3 })).toEqual([
      '2',
      '3',
      '4',
      '5',
      '6',
    ]);
  });

  test('rows alike with no key are told from repeats by the run that sent them, or else refused', async () => {
    const { letter, read } = await setUp();
    const twins = (at: number, run?: string) =>
      [0, 1].map((gap) => letter('c', { n: 1 }, { at: at + gap, pos: 5, run }));
    expect(await read([...twins(10, 'a'), ...twins(5000, 'b'), ...twins(9000, 'c')])).toEqual(['1', '1']);
    await expect(read(twins(20_000))).rejects.toThrow('is either a repeat or a second row alike');
  });

  test('rows with no key in several partitions are refused', async () => {
    const { letter, read } = await setUp();
    const spread = [0, 1].map((partition) => ({ ...letter('c', { n: 1 }, { at: partition + 1, pos: 1 }), partition }));
    await expect(read(spread, {}, { partitions: 2 })).rejects.toThrow('its rows are in several partitions');
  });

  test('a change from a lower place is new if its GTID is, as after a failover', async () => {
    const { letter, read } = await setUp();
    const insert = (n: number, pos: number, gtid: string) =>
      letter('c', { n }, { at: n, pos, more: { ts_ms: 1, gtid } });
    const letters = [
      insert(1, 80, 'a:1'),
      insert(2, 90, 'a:2'),
      insert(1, 80, 'a:1'),
      insert(3, 20, 'a:3'),
      insert(4, 10, 'b:1'),
    ];
    expect(await read(letters)).toEqual(['1', '2', '3', '4']);
  });

  test("a copy of Tailrace's with no truncation before it does not double a table with no key", async () => {
    const { letter, read } = await setUp();
    const letters = [...'rrcrr'].map((op, at) =>
      letter(op, { n: at }, { at: at + 1, more: { sequence: String(at + 1) } }),
    );
    await expect(read(letters)).rejects.toThrow('t has no key');
    expect(await read([], { snapshots: 'replace' })).toEqual(['3', '4']);
  });

  test('a truncation in one partition counts for all, unless it comes after later rows', async () => {
    const { letter, read, rows } = await setUp();
    const insert = (id: number) => ({ ...letter('c', { id }, { at: id }), partition: 1 });
    const truncation = (at: number) => ({ ...letter('t', {}, { at }), partition: 0 });
    await read([insert(1), truncation(3)], {}, { partitions: 2 });
    expect(await read([insert(2), insert(4), truncation(3), insert(6)])).toEqual(['4', '6']);
    await expect(read([truncation(5)])).rejects.toThrow('after later rows');
    expect(await rows()).toEqual(['4', '6']);
  });

  test('with no schema, a column that goes and comes back has lost its values', async () => {
    const { letter, read } = await setUp();
    const rows: Row[] = [{ id: 1, n: 7 }, { id: 2 }, { id: 3, n: null }, { id: 4, n: 8 }];
    expect(await read(rows.map((row, at) => letter('c', row, { at: at + 1 })))).toEqual(['1,', '2,', '3,', '4,8']);
    await expect(read([letter('c', { id: 5, m: null }, { at: 5 })])).rejects.toThrow('may be a rename');
  });

  test('a column that may have been added again, or whose values the source computed, is refused', async () => {
    const { letter, read, rows } = await setUp();
    const insert = (row: Row, required: string[] = []) => letter('c', row, { at: Number(row.id), required });
    await expect(read([insert({ id: 1, a: 1, b: 2 }), insert({ id: 2, b: 3, a: 4 })])).rejects.toThrow('a has moved');
    await read([], { 'set.aside.columns': true });
    await expect(read([insert({ id: 3, b: 5, a: 6, c: 7 }, ['c'])])).rejects.toThrow('c was added with values');
    expect(await rows('id, a, b, a__old')).toEqual(['1,,2,1', '2,4,3,']);
  });

  test('a topic that is made again is noticed, though it has grown past the saved offset', async () => {
    const { topic, letter, read, rows } = await setUp();
    const inserts = (...all: number[]) => all.map((id) => letter('c', { id }, { at: id }));
    await read(inserts(1));
    await withCluster(servers.kafka, (cluster) => deleteTopic(cluster, topic));
    await expect(read(inserts(2, 3, 4, 5))).rejects.toThrow(`${topic} has been deleted and made again`);
    expect(await rows()).toEqual(['1']);
  });

  test('messages that retention has taken unread stop the pipeline', async () => {
    const { topic, letter, read, rows } = await setUp();
    await read([letter('c', { id: 1 }, { at: 1 })]);
    await produce(servers.kafka, [letter('d', { id: 1 }, { at: 2 }), letter('c', { id: 2 }, { at: 3 })]);
    await withCluster(servers.kafka, async (cluster) =>
      deleteRecordsV2.api.async(
        await cluster.any(),
        [{ name: topic, partitions: [{ partitionIndex: 0, offset: 3n }] }],
        9000,
      ),
    );
    await expect(read([])).rejects.toThrow('Kafka has removed messages that were not yet read');
    expect(await rows()).toEqual(['1']);
  });

  test('a tombstone deletes its row if no delete came before it, and otherwise changes nothing', async () => {
    const { letter, read } = await setUp();
    const insert = (id: number, at: number) => letter('c', { id, n: at }, { at });
    const tombstone = (id: number) => ({ ...insert(id, 0), value: null });
    expect(await read([insert(1, 1), insert(2, 2), tombstone(1)])).toEqual(['2,2']);
    const sentTwice = [tombstone(2), insert(2, 4)];
    expect(await read([letter('d', { id: 2, n: 2 }, { at: 3 }), ...sentTwice, ...sentTwice])).toEqual(['2,4']);
    expect(await read([tombstone(2)])).toEqual([]);
  });

  test.runIf(LONG).each([
    ['a tombstone stands for its delete', 3_600_000],
    ['a pause longer than tombstones last stops the pipeline', 1],
  ])('in a compacted topic, %s', async (_, retentionMs) => {
    const { topic, letter, read, rows } = await setUp();
    const eagerly = { 'segment.ms': 50, 'min.cleanable.dirty.ratio': 0, 'delete.retention.ms': retentionMs };
    const configs = Object.fromEntries(
      Object.entries({ 'cleanup.policy': 'compact', ...eagerly }).map((entry) => entry.map(String)),
    );
    await read(
      [1, 2].map((id) => letter('c', { id, n: 0 }, { at: id })),
      {},
      { configs },
    );
    const deletion = letter('d', { id: 1, n: 0 }, { at: 3 });
    await produce(servers.kafka, [deletion, { ...deletion, value: null }]);
    let n = 3;
    const stillHasDelete = async () => {
      await produce(servers.kafka, [letter('u', { id: 2, n: ++n }, { at: n })]);
      return (await readTopic(servers.kafka, topic)).some(({ value }) => String(value) === deletion.value);
    };
    await expect.poll(stillHasDelete, { interval: 300 }).toBe(false);
    if (retentionMs > 1) return expect(await read([])).toEqual([`2,${n}`]);
    await expect(read([])).rejects.toThrow('compaction may have removed deletes');
    expect(await rows()).toEqual(['1,0', '2,0']);
  });
}
