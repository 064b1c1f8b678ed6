import { describe, expect, onTestFinished, test } from 'vitest';
import { createBank, startTransfers, TOTAL } from '../support/bank.ts';
import { scratchFolder } from '../support/child.ts';
import { Rig, SOURCES, useServers } from '../support/rig.ts';
import { startRegistry } from '../support/servers/registry.ts';
import { startDebezium } from './debezium.ts';
import { doubtCases } from './source-doubts.ts';
import { messageCases } from './source-messages.ts';
import { downstream, type Parameters, produce } from './source-support.ts';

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

  test('a column that is dropped and added again between two rows loses its values', async () => {
    const rig = await servers.rig('kafka');
    const [up, down] = [upstream(rig), downstream(rig, servers.kafka)];
    await rig.source('CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 7)');
    await up.once();
    await rig.source('ALTER TABLE t DROP n; ALTER TABLE t ADD n INT; INSERT INTO t VALUES (2, 8)');
    await up.once();
    await down.once();
    await down.expectEqual('t');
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

describe('messages', () => messageCases(servers));

describe('what a topic does not say', () => doubtCases(servers));
