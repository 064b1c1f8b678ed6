// Prints how many of Debezium's messages the built command takes into DuckDB in a second of its CPU time.
// Usage: npx tsx test/kafka/source-rate.ts [MESSAGES [FORMAT…]]
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import avro from 'avsc';
import { SchemaRegistry } from '../../src/kafka/registry.ts';
import { deleteTopic } from '../../src/kafka/topics.ts';
import { startKafka } from '../support/servers/kafka.ts';
import { startRegistry } from '../support/servers/registry.ts';
import { withCluster } from '../support/topics.ts';
import { type Letter, produce } from './source-support.ts';

const COUNT = Number(process.argv[2] ?? 300_000);
const FORMATS = process.argv.length > 3 ? process.argv.slice(3) : ['json', 'schemaless', 'avro'];
const CHUNK = 10_000;
const PRINT_CPU = 'data:text/javascript,process.on("exit",()=>console.log(JSON.stringify(process.cpuUsage())))';

interface Schema {
  readonly type: string;
  readonly name?: string;
  readonly parameters?: Record<string, string>;
  readonly members?: Record<string, Schema>;
}

const [int32, int64, string] = ['int32', 'int64', 'string'].map((type): Schema => ({ type }));
const struct = (name: string, members: Record<string, Schema>): Schema => ({ type: 'struct', name, members });
const row = (name: string) =>
  struct(name, {
    ...{ id: int64, customer: int32, quantity: int32, status: string, note: string, weight: { type: 'double' } },
    price: {
      type: 'bytes',
      name: 'org.apache.kafka.connect.data.Decimal',
      parameters: { scale: '2', 'connect.decimal.precision': '10' },
    },
    day: { type: 'int32', name: 'io.debezium.time.Date' },
    made: { type: 'int64', name: 'io.debezium.time.MicroTimestamp' },
    sent: { type: 'string', name: 'io.debezium.time.ZonedTimestamp' },
  });
const times = { ts_ms: int64, ts_us: int64, ts_ns: int64 };
const KEY = struct('Key', { id: int64 });
const ENVELOPE = struct('Envelope', {
  ...{ before: row('Before'), after: row('After') },
  source: struct('Source', {
    ...{ version: string, connector: string, name: string, snapshot: string, db: string, sequence: string, ...times },
    ...{
      table: string,
      server_id: int64,
      gtid: string,
      file: string,
      pos: int64,
      row: int32,
      thread: int64,
      query: string,
    },
  }),
  ...{ transaction: struct('block', { id: string, total_order: int64 }), op: string, ...times },
});

/** A third are a snapshot's rows, a third inserts and a third updates. */
function message(index: number, bytes: (value: Buffer) => unknown) {
  const op = index < COUNT / 3 ? 'r' : index % 2 === 0 ? 'c' : 'u';
  const id = op === 'u' ? index >> 2 : index;
  const image = (quantity: number) => ({
    ...{
      id,
      customer: id % 9973,
      quantity,
      status: 'shipped',
      note: `Leave parcel ${id} at the side door`,
      weight: id / 8,
    },
    ...{
      price: bytes(Buffer.from([1, id & 255, quantity])),
      day: 20_000,
      made: 1.8e15 + id,
      sent: '2026-01-02T03:04:05Z',
    },
  });
  const ts_us = 1.8e15 + index * 37;
  const now = { ts_ms: Math.floor(ts_us / 1000), ts_us, ts_ns: ts_us * 1000 };
  const source = {
    ...{
      version: '3.7.1.Final',
      connector: 'mysql',
      name: 'shop',
      snapshot: String(op === 'r'),
      db: 'shop',
      sequence: null,
      ...now,
    },
    ...{
      table: 'orders',
      server_id: 1,
      gtid: null,
      file: 'binlog.000001',
      pos: index * 400,
      row: 0,
      thread: 9,
      query: null,
    },
  };
  return {
    key: { id },
    value: { before: op === 'u' ? image(1) : null, after: image(2), source, transaction: null, op, ...now },
  };
}

function connectSchema({ members, ...rest }: Schema): object {
  const fields = members && Object.entries(members).map(([field, one]) => ({ ...connectSchema(one), field }));
  return { ...rest, fields, optional: true };
}

function avroSchema({ type, name, parameters, members }: Schema): object {
  if (!members)
    return {
      type: { int32: 'int', int64: 'long' }[type] ?? type,
      'connect.name': name,
      'connect.parameters': parameters,
    };
  return {
    type: 'record',
    name,
    fields: Object.entries(members).map(([name, one]) => ({ name, type: ['null', avroSchema(one)] })),
  };
}

async function encoder(format: string, schema: Schema): Promise<(payload: object) => Buffer | string> {
  const start = `{"schema":${JSON.stringify(connectSchema(schema))},"payload":`;
  if (format !== 'avro')
    return (payload) => (format === 'json' ? `${start}${JSON.stringify(payload)}}` : JSON.stringify(payload));
  const text = JSON.stringify(avroSchema(schema));
  const header = Buffer.alloc(5);
  const client = SchemaRegistry.from(new Map([['schema.registry.url', registry.url]])) as SchemaRegistry;
  header.writeUInt32BE(await client.register(String(schema.name), text), 1);
  // Times in nanoseconds are past the integers that avsc takes by default.
  const long = avro.types.LongType.__with({
    toBuffer: (value: number) => Buffer.from(BigInt64Array.of(BigInt(value)).buffer),
    ...{ fromBuffer: Number, fromJSON: Number, toJSON: Number, isValid: Number.isInteger, compare: () => 0 },
  });
  const type = avro.Type.forSchema(JSON.parse(text), {
    registry: { long },
    typeHook: (one) => ((one as Schema).type === 'long' ? long : undefined),
  });
  return (payload) => Buffer.concat([header, type.toBuffer(payload)]);
}

const [kafka, registry, folder] = await Promise.all([
  startKafka(),
  startRegistry(),
  mkdtemp(join(tmpdir(), 'tailrace-rate-')),
]);
try {
  for (const format of FORMATS) {
    const prefix = `rate-${randomBytes(4).toString('hex')}`;
    const topic = `${prefix}.shop.orders`;
    const [encodeKey, encodeValue] = [await encoder(format, KEY), await encoder(format, ENVELOPE)];
    const headers = { '__debezium.context.connectorName': 'mysql', '__debezium.context.runId': prefix };
    for (let start = 0; start < COUNT; start += CHUNK) {
      const letters = Array.from({ length: Math.min(CHUNK, COUNT - start) }, (_, at): Letter => {
        const { key, value } = message(start + at, (bytes) => (format === 'avro' ? bytes : bytes.toString('base64')));
        return { topic, key: encodeKey(key), value: encodeValue(value), headers };
      });
      await produce(kafka, letters, { partitions: 3 });
    }
    const source = kafka.url({ 'topic.prefix': prefix, 'schema.registry.url': registry.url });
    const command = ['dist/cli/main.js', 'run', source, `duckdb:${join(folder, `${format}.duckdb`)}`, '--once'];
    const { stdout } = await promisify(execFile)(process.execPath, ['--import', PRINT_CPU, ...command]);
    const { user, system } = JSON.parse(stdout);
    const seconds = (user + system) / 1e6;
    console.log(`${format}: ${seconds.toFixed(2)} s of CPU, ${Math.round(COUNT / seconds)} messages a second`);
    await withCluster(kafka, (cluster) => deleteTopic(cluster, topic));
  }
} finally {
  await Promise.all([kafka.stop(), registry.stop(), rm(folder, { recursive: true })]);
}
