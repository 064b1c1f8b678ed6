import { expect, test } from 'vitest';
import { parseConfig, resyncTables, verifyPipeline } from '../../src/index.ts';
import { startCommand } from '../support/command.ts';
import type { Servers } from '../support/rig.ts';
import { KAFKA_PASSWORD, KAFKA_USER } from '../support/servers/kafka.ts';
import { readTopic } from '../support/topics.ts';
import { downstream, type Letter, type Parameters, produce } from './source-support.ts';

export function messageCases(servers: Servers): void {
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

  test('TLS and SASL work, and a wrong password is named as the cause', async () => {
    const { down, database, insert, ids } = await setUp();
    await produce(servers.kafka, [insert(1)]);
    const { securePort, caFile } = servers.kafka;
    const parameters = `topic.prefix=${database}&sasl.mechanism=SCRAM-SHA-512&sslmode=verify-full&sslrootcert=${encodeURIComponent(caFile)}`;
    const once = (password: string) =>
      down.once({ source: `kafka://${KAFKA_USER}:${password}@127.0.0.1:${securePort}?${parameters}` });
    await expect(once('wrong')).rejects.toThrow('refused the login');
    await once(KAFKA_PASSWORD);
    expect(await ids()).toEqual([1]);
  });

  test("an unchanged value stays in Databend, also beside a column that has the name of the key's alias", async () => {
    const { down, topic } = await setUp();
    const sink = await servers.rig('databend');
    for (const [op, note] of [
      ['c', 'long'],
      ['u', '__debezium_unavailable_value'],
    ]) {
      const after = { id: 1, c0: op === 'c' ? 500 : 600, note };
      const value = JSON.stringify({ op, after, source: { connector: 'postgresql' } });
      await produce(servers.kafka, [{ topic: topic('t'), key: '{"id":1}', value }]);
      await sink.once({ source: down.parts.sourceUrl });
    }
    expect((await sink.query('SELECT c0, note FROM t')).map(String)).toEqual(['600,long']);
  });

  test('workers apply each change once, through a join, a kill and a leave', async () => {
    const { database, insert } = await setUp();
    const sink = await servers.rig('databend', 'append');
    const source = servers.kafka.url({ 'topic.prefix': database, 'group.id': database, 'session.timeout.ms': 3000 });
    const start = () => startCommand(['run', source, sink.parts.sinkUrl, '--mode', 'append', '--commit-interval', '0']);
    const sent: number[] = [];
    const send = () => {
      const id = sent.push(sent.length + 1);
      return produce(
        servers.kafka,
        ['t', 'u'].map((table) => insert(id, { table })),
      );
    };
    const arrive = async () => {
      await send();
      for (const table of ['t', 'u']) {
        const read = async () => (await sink.query(`SELECT id FROM ${table} ORDER BY id`)).map(Number);
        await expect.poll(read, { interval: 250 }).toEqual(sent);
      }
    };
    await send();
    const first = start();
    await arrive();
    const second = start();
    await first.printed('has handed');
    await arrive();
    await send();
    await first.end('SIGKILL');
    const third = start();
    await third.printed('This worker takes');
    await send();
    expect((await second.end('SIGTERM')).status).toBe(0);
    await arrive();
    expect((await third.end('SIGTERM')).status).toBe(0);
  });
}
