import avro from 'avsc';
import { describe, expect, onTestFinished, test } from 'vitest';
import { checkPipeline, parseConfig, parseSinkConfig, readStatus } from '../../src/index.ts';
import { SchemaRegistry } from '../../src/kafka/registry.ts';
import { ensureTopic } from '../../src/kafka/topics.ts';
import { type Rig, SOURCES, useServers } from '../support/rig.ts';
import { KAFKA_PASSWORD, KAFKA_USER } from '../support/servers/kafka.ts';
import { type Registry, startRegistry } from '../support/servers/registry.ts';
import { readTopic, withCluster } from '../support/topics.ts';
import { everyType, MYSQL_COLUMNS, POSTGRES_COLUMNS, POSTGRES_SETUP } from './every-type.ts';

const servers = useServers();

/** Debezium's values, where a rig's own URL has text. */
function urlOf(rig: Rig, parameters = {}): string {
  return servers.kafka.url({ 'topic.prefix': rig.parts.database, 'skipped.operations': 't', ...parameters });
}

async function messagesOf(rig: Rig, table: string) {
  const messages = await readTopic(servers.kafka, rig.topic(table));
  return messages.map(({ key, value, headers }) => ({
    key: JSON.parse(String(key)),
    ...JSON.parse(String(value)),
    headers,
  }));
}

async function obstacles(rig: Rig, sink: string): Promise<string> {
  const { findings } = await checkPipeline(parseConfig({ source: rig.parts.sourceUrl, sink }));
  return findings.flatMap(({ level, message, fix }) => (level === 'obstacle' ? `${message} ${fix}` : [])).join('\n');
}

describe('values that an event has no room for', () => {
  test('an unchanged TOAST value is marked, or else has no field', async () => {
    const rig = await servers.rig('kafka', undefined, 'postgres');
    await rig.source(`CREATE TABLE t (id INT PRIMARY KEY, n INT, s TEXT, b BYTEA, words TEXT[], numbers INT[] NOT NULL);
      ALTER TABLE t ${['s', 'b', 'words', 'numbers'].map((name) => `ALTER ${name} SET STORAGE EXTERNAL`)};
      INSERT INTO t VALUES (1, 1, repeat('s', 9000), repeat('b', 9000)::bytea, ARRAY[repeat('w', 9000)], array_fill(7, '{3000}'))`);
    await rig.once({ sink: urlOf(rig) });
    await rig.source('UPDATE t SET n = 2');
    await rig.once({ sink: urlOf(rig) });

    const [, { schema, payload, headers }] = await messagesOf(rig, 't');
    const mark = '__debezium_unavailable_value';
    expect([payload.before, payload.after]).toEqual([null, { id: 1, n: 2, s: mark, b: btoa(mark), words: [mark] }]);
    expect(schema.fields[1].fields.map(({ field }: { field: string }) => field)).toEqual(Object.keys(payload.after));
    expect(JSON.parse(headers['__tailrace.omitted'])).toEqual(['s', 'b', 'words', 'numbers']);
  });

  test('with values=text, a header tells an unchanged TOAST value from a dropped column', async () => {
    const rig = await servers.rig('kafka', undefined, 'postgres');
    const sink = urlOf(rig, { values: 'text' });
    await rig.source(`CREATE TABLE t (id INT PRIMARY KEY, n INT, s TEXT); ALTER TABLE t ALTER s SET STORAGE EXTERNAL;
      INSERT INTO t VALUES (1, 1, repeat('s', 9000))`);
    await rig.once({ sink });
    await rig.source('UPDATE t SET n = 2');
    await rig.once({ sink });

    const [copied, updated] = await messagesOf(rig, 't');
    expect(updated.after).toEqual({ id: 1, n: 2 });
    expect([copied, updated].map(({ headers }) => headers['__tailrace.omitted'])).toEqual([undefined, '["s"]']);
  });

  test('a zero date is null with its text in a header, and stays text in a key', async () => {
    const rig = await servers.rig('kafka');
    await rig.source(`SET sql_mode = ''; CREATE TABLE t (day DATE PRIMARY KEY, at DATETIME NOT NULL);
      INSERT INTO t VALUES ('0000-00-00', 0), ('1970-01-02', '1970-01-01 00:00:01')`);
    await rig.once({ sink: urlOf(rig) });
    const [zero, ordinary] = await messagesOf(rig, 't');
    expect([zero.key.payload, zero.payload.after]).toEqual([{ day: '0000-00-00' }, { day: null, at: null }]);
    expect(JSON.parse(zero.headers['__tailrace.misfits'])).toEqual({ day: '0000-00-00', at: '0000-00-00 00:00:00' });
    expect(zero.schema.fields[1].fields).toMatchObject([{ optional: true }, { optional: true }]);
    expect(ordinary.schema.fields[1].fields).toMatchObject([{ optional: false }, { optional: false }]);
    expect(ordinary.headers).toEqual({ '__tailrace.schema_version': '1' });
  });

  test('an unsigned integer past 63 bits stops the pipeline, with the mode that holds it', async () => {
    const rig = await servers.rig('kafka');
    await rig.source('CREATE TABLE t (n BIGINT UNSIGNED); INSERT INTO t VALUES (18446744073709551615)');
    await expect(rig.once({ sink: urlOf(rig) })).rejects.toMatchObject({
      fix: expect.stringContaining('mode=precise'),
    });
    await rig.once({ sink: urlOf(rig, { 'bigint.unsigned.handling.mode': 'precise' }) });
    expect((await messagesOf(rig, 't'))[0].payload.after.n).toBe(
      Buffer.from('00ffffffffffffffff', 'hex').toString('base64'),
    );
  });
});

test('a wider key, which moves rows to other partitions, has the table copied again', async () => {
  const rig = await servers.rig('kafka');
  const sink = urlOf(rig, { 'topic.partitions': 2 });
  await rig.source('CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)');
  await rig.once({ sink });
  await rig.source('ALTER TABLE t ADD note TEXT');
  await rig.once({ sink });
  expect(await messagesOf(rig, 't')).toHaveLength(1);
  await rig.source('ALTER TABLE t MODIFY id BIGINT');
  await rig.once({ sink });
  expect((await messagesOf(rig, 't')).map(({ key }) => key.schema.fields[0].type).sort()).toEqual(['int32', 'int64']);

  await rig.source('DROP TABLE t; CREATE TABLE other (id INT PRIMARY KEY)');
  await rig.once({ sink });
  const changes = (await readTopic(servers.kafka, rig.parts.database)).map(
    ({ value }) => JSON.parse(String(value)).payload,
  );
  expect(changes.flatMap(({ source, tableChanges }) => (source.table === 't' ? tableChanges[0].type : []))).toEqual([
    'CREATE',
    'ALTER',
    'ALTER',
    'DROP',
  ]);
});

test('a parameter that changes the bytes of keys has the table copied again, and no other does', async () => {
  const rig = await servers.rig('kafka');
  const change = async (parameters: object) => {
    await rig.source('UPDATE t SET n = n + 1');
    await rig.once({ sink: urlOf(rig, { 'topic.partitions': 2, ...parameters }) });
    return (await messagesOf(rig, 't')).filter((message) => (message.payload ?? message).op === 'r').length;
  };
  await rig.source('CREATE TABLE t (id INT PRIMARY KEY, n DECIMAL(5, 2)); INSERT INTO t VALUES (1, 0)');
  expect(await change({})).toBe(1);
  expect(await change({ 'decimal.handling.mode': 'string' })).toBe(1);
  expect(await change({ 'schemas.enable': false })).toBe(2);
  expect(await change({ 'schemas.enable': false })).toBe(2);
});

describe('Avro', () => {
  const long = avro.types.LongType.__with({
    fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
    toBuffer: (value: bigint) => Buffer.from(BigInt64Array.of(value).buffer),
    fromJSON: BigInt,
    toJSON: Number,
    isValid: (value: unknown) => typeof value === 'bigint',
    compare: (a: bigint, b: bigint) => Number(a - b),
  });

  /** As the same message is in JSON. */
  function decode(registry: Registry, bytes: Buffer | null) {
    if (!bytes) return null;
    expect(bytes[0]).toBe(0);
    const type = avro.Type.forSchema(JSON.parse(registry.schemas[bytes.readInt32BE(1) - 1]), { registry: { long } });
    const plain = (value: unknown): unknown => {
      if (Buffer.isBuffer(value)) return value.toString('base64');
      if (typeof value === 'bigint') return Number(value);
      if (typeof value !== 'object' || value === null) return Number.isNaN(value) ? 'NaN' : value;
      return Array.isArray(value)
        ? value.map(plain)
        : Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, plain(inner)]));
    };
    return plain(type.fromBuffer(bytes.subarray(5))) as Record<string, unknown>;
  }

  async function registryFor(rig: Rig, login?: string) {
    const registry = await startRegistry(login);
    onTestFinished(() => registry.stop());
    return { registry, sink: urlOf(rig, { format: 'avro', 'schema.registry.url': registry.url }) };
  }

  test.each(SOURCES)('every type of %s decodes to what JSON has', async (source) => {
    const rig = await servers.rig('kafka', undefined, source);
    const { registry, sink } = await registryFor(rig);
    const every = everyType(rig.pick({ mysql: MYSQL_COLUMNS, postgres: POSTGRES_COLUMNS }));
    const json = { sink: urlOf(rig, { 'topic.prefix': `${rig.parts.database}_json` }), name: rig.parts.database };
    const both = () => rig.once({ sink: `${sink}&provide.transaction.metadata=true` }).then(() => rig.once(json));
    await rig.source(`${rig.pick({ mysql: '', postgres: `${POSTGRES_SETUP};` })} ${every.create}; ${every.insert(1)}`);
    await both();
    await rig.source(`${every.update(1)}; DELETE FROM every WHERE id = 2`);
    await both();

    const shown = (key: unknown, value: Record<string, unknown> | null) => [
      key,
      value?.op,
      value?.before,
      value?.after,
    ];
    const encoded = await readTopic(servers.kafka, rig.topic('every'));
    const written = await readTopic(servers.kafka, rig.topic('every').replace('.', '_json.'));
    expect(encoded).toHaveLength(6);
    expect(encoded.map(({ key, value }) => shown(decode(registry, key), decode(registry, value)))).toEqual(
      written.map(({ key, value }) => shown(JSON.parse(String(key)).payload, JSON.parse(String(value))?.payload)),
    );
    expect(registry.subjects.get(`${rig.topic('every')}-value`)).toHaveLength(1);
    const end = (await readTopic(servers.kafka, `${rig.parts.database}.transaction`))[1];
    expect(decode(registry, end.value)).toMatchObject({
      status: 'END',
      data_collections: [{ data_collection: expect.stringContaining('.every') }],
    });
    for (const { value } of await readTopic(servers.kafka, rig.parts.database)) {
      expect(decode(registry, value)).toMatchObject({ tableChanges: [{ type: 'CREATE' }] });
    }
  });

  test('an omitted value that no placeholder fits has the table copied again', async () => {
    const rig = await servers.rig('kafka', undefined, 'postgres');
    const { registry, sink } = await registryFor(rig);
    await rig.source(`CREATE TABLE t (id INT PRIMARY KEY, n INT, numbers INT[]); ALTER TABLE t ALTER numbers SET STORAGE EXTERNAL;
      INSERT INTO t VALUES (1, 1, array_fill(7, '{3000}'))`);
    await rig.once({ sink });
    await rig.source('UPDATE t SET n = 2');
    await rig.once({ sink });
    const messages = await readTopic(servers.kafka, rig.topic('t'));
    expect(messages.map(({ value }) => decode(registry, value))).toMatchObject(
      [1, 2].map((n) => ({ op: 'r', after: { n, numbers: Array(3000).fill(7) } })),
    );

    const client = SchemaRegistry.from(new Map([['schema.registry.url', registry.url]]));
    expect([await client?.schema(1), await client?.schema(99)]).toEqual([registry.schemas[0], undefined]);
  });

  test('each version is registered, each message names its own, and a refusal says what to do', async () => {
    const rig = await servers.rig('kafka');
    const { registry, sink: anonymous } = await registryFor(rig, 'me:p@ss');
    const sink = `${anonymous}&schema.registry.user=me&schema.registry.password=p%40ss`;
    await rig.source(
      'CREATE TABLE `t-1` (id INT PRIMARY KEY, `1 a` INT, `1-a` INT); INSERT INTO `t-1` VALUES (1, 2, 3)',
    );
    expect(await obstacles(rig, anonymous)).toContain('schema.registry.user');
    const pipeline = rig.start({ sink });
    await expect.poll(() => rig.phases()).toEqual({ 't-1': 'live' });
    registry.failNext(1);
    await rig.source("ALTER TABLE `t-1` ADD note TEXT; INSERT INTO `t-1` VALUES (2, 0, 0, 'new')");
    await expect.poll(() => readTopic(servers.kafka, rig.topic('t-1'))).toHaveLength(2);

    const subject = `${rig.topic('t-1')}-value`;
    const messages = await readTopic(servers.kafka, rig.topic('t-1'));
    expect(messages.map(({ value }) => value?.readInt32BE(1))).toEqual(registry.subjects.get(subject));
    expect(messages.map(({ value }) => decode(registry, value)?.after)).toEqual([
      { id: 1, _1_a: 2, _1_a_: 3 },
      { id: 2, _1_a: 0, _1_a_: 0, note: 'new' },
    ]);

    await rig.source('ALTER TABLE `t-1` ADD needed INT NOT NULL');
    await expect(pipeline.ended).rejects.toMatchObject({ fix: expect.stringContaining(`/config/${subject}`) });
    const headers = { authorization: `Basic ${btoa('me:p@ss')}` };
    await fetch(`${registry.url}/config/${subject}`, { method: 'PUT', headers, body: '{"compatibility":"NONE"}' });
    await rig.once({ sink });
    expect(registry.subjects.get(subject)).toHaveLength(3);
  });
});

describe('check', () => {
  test('names the tables whose topics clash, are too long or are compacted', async () => {
    const rig = await servers.rig('kafka');
    await rig.source(
      'CREATE TABLE `a b` (id INT PRIMARY KEY); CREATE TABLE a_b LIKE `a b`; CREATE TABLE packed LIKE a_b',
    );
    const configs = { 'cleanup.policy': 'compact' };
    await withCluster(servers.kafka, (cluster) => ensureTopic(cluster, rig.topic('packed'), { configs }));
    const found = await obstacles(rig, rig.parts.sinkUrl);
    expect(found).toContain(`would share the topic ${rig.topic('a_b')}`);
    expect(found).toContain('skipped.operations=t');

    await rig.source(`DROP TABLE a_b; CREATE TABLE ${'n'.repeat(60)} LIKE packed`);
    expect(await obstacles(rig, urlOf(rig))).toBe('');
    expect(await obstacles(rig, urlOf(rig, { 'topic.prefix': 'p'.repeat(200) }))).toContain('longer than 249');
    expect(await obstacles(rig, urlOf(rig, { 'topic.replication.factor': 3 }))).toContain('number of brokers');
    expect(await readTopic(servers.kafka, rig.topic('a_b'))).toEqual([]);
  });

  test('refuses to carry a pipeline on in other topics or another format', async () => {
    const rig = await servers.rig('kafka');
    await rig.source('CREATE TABLE t (id INT PRIMARY KEY)');
    await rig.once();
    for (const sink of [servers.kafka.url(), urlOf(rig, { format: 'canal-json' })]) {
      await expect(rig.once({ sink })).rejects.toThrow(
        `writes with topic.prefix=${rig.parts.database}&format=debezium-json`,
      );
    }
  });
});

describe('TLS and SASL', () => {
  const secure = (query: string, password = KAFKA_PASSWORD) =>
    `kafka://${KAFKA_USER}:${password}@127.0.0.1:${servers.kafka.securePort}?${query}`;
  const trusting = (mechanism: string) =>
    `sslrootcert=${encodeURIComponent(servers.kafka.caFile)}&sasl.mechanism=${mechanism}`;

  test.each(['PLAIN', 'SCRAM-SHA-256', 'scram-sha-512'])(
    'a pipeline runs with %s, and a wrong password is refused',
    async (mechanism) => {
      const rig = await servers.rig('kafka');
      await rig.source('CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)');
      await rig.once({ sink: secure(`${trusting(mechanism)}&topic.prefix=${rig.parts.database}&values=text`) });
      await rig.expectEqual('t');
      const refusal = await obstacles(rig, secure(trusting(mechanism), 'wrong-secret'));
      expect(refusal).toContain('refused the login');
      expect(refusal).not.toContain('wrong-secret');
    },
  );

  test('each way to miss the port says what to change', async () => {
    await servers.rig('kafka');
    const { port, securePort } = servers.kafka;
    const fixFor = (sink: string) => readStatus(parseSinkConfig({ sink })).catch(({ fix }) => fix);
    expect(await fixFor(secure('sslmode=verify-full'))).toContain('sslrootcert=');
    expect(await fixFor(secure(''))).toContain('sslmode=verify-full');
    expect(await fixFor(secure('sslmode=require'))).toBeUndefined();
    expect(await fixFor(secure(trusting('PLAIN')).replace('127.0.0.1', 'localhost'))).toContain('sslmode=verify-ca');
    expect(await fixFor(`kafka://127.0.0.1:${securePort}?sslmode=require`)).toContain('USER:PASSWORD');
    expect(await fixFor(`kafka://127.0.0.1:${port}?sslmode=require`)).toContain('sslmode=disable');
    expect(await fixFor(`kafka://me:secret@127.0.0.1:${port}`)).toContain('leave the user out');
    expect(await fixFor(`kafka://127.0.0.1:${securePort}?bootstrap.servers=127.0.0.1:${port}`)).toBeUndefined();
  });
});
