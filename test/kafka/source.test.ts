import { describe, expect, onTestFinished, test } from 'vitest';
import { parseConfig, resyncTables, verifyPipeline } from '../../src/index.ts';
import { createBank, startTransfers, TOTAL } from '../support/bank.ts';
import { scratchFolder } from '../support/child.ts';
import { Rig, SOURCES, useServers } from '../support/rig.ts';
import { startRegistry } from '../support/servers/registry.ts';
import { readTopic } from '../support/topics.ts';
import { startDebezium } from './debezium.ts';
import { downstream, type Letter, type Parameters, produce } from './source-support.ts';

const servers = useServers();

/** Tailrace as the producer. */
function upstream(rig: Rig, parameters: Parameters = {}) {
  const sinkUrl = servers.kafka.url({ 'topic.prefix': rig.parts.database, 'topic.partitions': 3, ...parameters });
  const producer = new Rig({ ...rig.parts, sinkUrl });
  const options = { name: rig.parts.database };
  return { once: () => producer.once(options), start: () => producer.start(options) };
}

async function createItems(rig: Rig): Promise<void> {
  const [moment, instant, bytes, json] = rig.pick({
    mysql: ['DATETIME(6)', 'TIMESTAMP(6) NULL', 'VARBINARY(9)', 'JSON'],
    postgres: ['timestamp', 'timestamptz', 'bytea', 'jsonb'],
  });
  await rig.source(`CREATE TABLE items (id BIGINT PRIMARY KEY, n INT, price DECIMAL(12,3), wide DECIMAL(30,8),
      ratio DOUBLE PRECISION, label VARCHAR(20), day DATE, made ${moment}, sent ${instant}, raw ${bytes}, doc ${json});
    INSERT INTO items (id) VALUES (2), (3), (4);
    INSERT INTO items VALUES (9007199254740993, -7, -0.005, 1234567890123456789012.12345678, 0.1, 'né "x" 😀',
      '1969-12-31', '1969-12-31 23:59:59.999999', '2024-02-29 01:02:03.5', 'ab', '{"a": [1, null]}')`);
}

const CHANGES = `UPDATE items SET n = 5, price = 999999999.999 WHERE id = 2; UPDATE items SET n = 6 WHERE id = 2;
  DELETE FROM items WHERE id = 3; UPDATE items SET id = 40 WHERE id = 4; UPDATE items SET n = 8 WHERE n = -7`;

const typesOf = async (rig: Rig) =>
  Object.fromEntries(await rig.query("SELECT column_name, data_type FROM duckdb_columns() WHERE table_name = 'items'"));

describe('from Tailrace', () => {
  test.each([
    ['mysql', 'json', 'upsert'],
    ['postgres', 'avro', 'append'],
  ] as const)('%s as %s in %s mode has native types and follows schema changes', async (source, format, mode) => {
    const rig = await servers.rig('kafka', undefined, source);
    const registry = await startRegistry();
    onTestFinished(() => registry.stop());
    const access: Parameters = format === 'avro' ? { 'schema.registry.url': registry.url } : {};
    const up = upstream(rig, { ...access, ...(format === 'avro' && { format }), 'provide.transaction.metadata': true });
    const down = downstream(rig, servers.kafka, mode, access);
    await createItems(rig);
    await up.once();
    await rig.source(CHANGES);
    await up.once();
    await down.once();
    await down.expectEqual('items');
    expect(await typesOf(down)).toMatchObject({ id: 'BIGINT', price: 'DECIMAL(12,3)', day: 'DATE', made: 'TIMESTAMP' });

    await rig.source(
      `CREATE TABLE later (id INT PRIMARY KEY); ALTER TABLE items ADD extra INT; ALTER TABLE items DROP label`,
    );
    await up.once();
    await rig.source(`BEGIN; INSERT INTO later VALUES (1); INSERT INTO items (id, extra) VALUES (5, 1); COMMIT`);
    await up.once();
    await down.once();
    await down.expectEqual('items', 'later');
    await rig.source('TRUNCATE items; INSERT INTO items (id, n) VALUES (6, 1), (7, 1), (8, 1)');
    await up.once();
    await down.once();
    await down.expectEqual('items');
  });

  test('a reader sees only whole transactions', async () => {
    const rig = await servers.rig('kafka');
    await createBank(rig);
    const up = upstream(rig, { 'provide.transaction.metadata': true, 'schemas.enable': false });
    const down = downstream(rig, servers.kafka);
    await up.once();
    await down.once();
    const pipelines = [up.start(), down.start()];
    const stopTransfers = await startTransfers(servers, rig, 2, 20);
    const sizes = new Set();
    const sum = (column: string, table: string) => `(SELECT CAST(sum(${column}) AS BIGINT) FROM ${table})`;
    const look = async () => {
      const [[total, moved, size]] =
        await down.query(`SELECT ${sum('balance', 'checking')} + ${sum('balance', 'savings')},
        2 * (${sum('balance', 'checking')} + ${sum('amount', 'journal')}), (SELECT count(*) FROM journal)`);
      sizes.add(total === TOTAL && moved === TOTAL ? size : 'torn');
      return sizes.size;
    };
    await expect.poll(look, { interval: 10 }).toBeGreaterThan(8).finally(stopTransfers);
    expect(sizes).not.toContain('torn');
    await down.awaitEqual('checking', 'savings', 'journal');
    for (const pipeline of pipelines) await pipeline.stop();
  });
});

describe('from Debezium', () => {
  test.each(SOURCES)('%s arrives whole, and sending it all again changes nothing', async (source) => {
    const rig = await servers.rig('kafka', undefined, source);
    await createItems(rig);
    const settings = { 'topic.prefix': rig.parts.database, 'provide.transaction.metadata': true };
    const debezium = await startDebezium(rig.parts.sourceUrl, scratchFolder(), [settings]);
    onTestFinished(() => debezium.stop());
    const sent = async () => (await debezium.records(0)).filter(({ topic }) => /\.(items|transaction)$/.test(topic));
    await expect.poll(async () => (await sent()).length, { timeout: 90_000 }).toBeGreaterThanOrEqual(4);
    await rig.source(`BEGIN; ${CHANGES}; COMMIT`);
    await rig.source('ALTER TABLE items ADD extra INT DEFAULT 3');
    await rig.source('INSERT INTO items (id, extra) VALUES (50, 4), (51, 5)');
    await expect
      .poll(async () =>
        (await sent())
          .slice(-2)
          .map(({ key, value }) => `${key} ${value}`)
          .join(),
      )
      .toMatch(/"id":51.*"END"/s);
    const letters = await sent();
    await debezium.stop();

    const down = downstream(rig, servers.kafka, 'append');
    await produce(servers.kafka, [...letters.slice(0, 2), ...letters.slice(0, 8), ...letters.slice(5)], {
      partitions: 2,
    });
    await down.once();
    await down.expectEqual('items');
    expect(await typesOf(down)).toMatchObject({
      wide: 'DECIMAL(30,8)',
      sent: 'TIMESTAMP WITH TIME ZONE',
      extra: 'INTEGER',
    });
    const history = () => down.query(`SELECT count(*) FROM ${down.target('items')}`);
    expect(await history()).toEqual([['12']]);
    await produce(servers.kafka, letters);
    await down.once();
    expect(await history()).toEqual([['12']]);
    await down.expectEqual('items');
  });
});

describe('messages', () => {
  async function setUp(parameters: Parameters = {}) {
    const rig = await servers.rig('kafka');
    const { database } = rig.parts;
    const topic = (table: string) => `${database}.${database}.${table}`;
    const insert = (id: number, { table = 't', transaction = '', row = {} } = {}): Letter => ({
      topic: topic(table),
      key: JSON.stringify({ id }),
      value: JSON.stringify({
        ...{ op: 'c', ts_ms: id, before: null, after: { id, ...row } },
        source: { connector: 'mysql', ts_ms: id, file: 'log.000001', pos: id },
        transaction: transaction ? { id: transaction } : null,
      }),
    });
    const down = downstream(rig, servers.kafka, undefined, parameters);
    const ids = async (table = 't') => (await down.query(`SELECT id FROM ${table} ORDER BY id`)).map(Number);
    return { rig, down, database, topic, insert, ids };
  }

  test('one that was aborted is never applied, and a malformed one stops the pipeline or is set aside', async () => {
    const { rig, down, database, topic, insert, ids } = await setUp();
    await produce(servers.kafka, [insert(1)]);
    await produce(servers.kafka, [insert(2)], { abort: true });
    await produce(servers.kafka, [insert(3)], { abort: true });
    await produce(servers.kafka, [insert(4, { row: { ratio: 1 } }), insert(5, { row: { ratio: 0.5 } })]);
    await down.once();
    expect(await down.query('SELECT id, ratio FROM t ORDER BY id')).toEqual([
      ['1', null],
      ['4', 1],
      ['5', 0.5],
    ]);

    await produce(servers.kafka, [{ topic: topic('t'), key: null, value: '{"secret' }, insert(6)]);
    await expect(down.once()).rejects.toThrow(
      `The message at offset 9 of ${topic('t')}, partition 0, is not valid JSON.`,
    );
    const { sourceUrl } = downstream(rig, servers.kafka, undefined, { 'dead.letter.topic': `${database}-dead` }).parts;
    await down.once({ source: sourceUrl });
    expect(await ids()).toEqual([1, 4, 5, 6]);
    const dead = await readTopic(servers.kafka, `${database}-dead`);
    expect(dead.map(({ value, headers }) => [String(value), headers['__connect.errors.offset']])).toEqual([
      ['{"secret', '9'],
    ]);
  });

  test('a transaction is held back until its end and all its changes are there', async () => {
    const { down, database, insert, ids } = await setUp();
    const tables = ['t', 'u'].map((table) => ({ data_collection: `${database}.${table}`, event_count: 1 }));
    const mark = (status: string): Letter => ({
      topic: `${database}.transaction`,
      key: null,
      value: JSON.stringify({ status, id: 'x', ts_ms: 4, data_collections: status === 'END' ? tables : null }),
    });
    await produce(servers.kafka, [
      insert(1),
      insert(2, { table: 'u' }),
      mark('BEGIN'),
      insert(3, { transaction: 'x' }),
    ]);
    await down.once();
    expect(await ids()).toEqual([1]);
    await produce(servers.kafka, [insert(4, { table: 'u', transaction: 'x' }), mark('END')]);
    await down.once();
    expect([await ids(), await ids('u')]).toEqual([
      [1, 3],
      [2, 4],
    ]);
  });

  test('what needs a copy is refused, and the table stays as it is', async () => {
    const { down, insert, ids } = await setUp();
    await produce(servers.kafka, [insert(1, { row: { note: 'a' } })]);
    await down.once();
    const config = parseConfig({ source: down.parts.sourceUrl, sink: down.parts.sinkUrl });
    await expect(verifyPipeline(config)).rejects.toThrow('has only a log');
    await expect(resyncTables(config, ['t'])).rejects.toThrow('has only a log');
    await expect(down.once({ rules: [{ table: 't', excludeColumns: ['note'] }] })).rejects.toThrow('needs a new copy');
    await expect(down.once({ source: `${down.parts.sourceUrl}&group.id=g` })).rejects.toThrow('Workers need a sink');
    await down.once();
    expect([await ids(), await down.phases()]).toEqual([[1], { t: 'live' }]);
  });
});
