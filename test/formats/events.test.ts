import avro from 'avsc';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { loadSink } from '../../src/adapters.ts';
import { pipelineKey } from '../../src/config/sink-place.ts';
import { AvroOutput } from '../../src/formats/events/avro-values.ts';
import { writeBigInt } from '../../src/formats/events/value-output.ts';
import { parseSinkConfig } from '../../src/index.ts';
import { setFromText } from '../../src/model/parse-cell.ts';
import { Op, RowBatch } from '../../src/model/row-batch.ts';
import type { ColumnSchema } from '../../src/model/schema.ts';
import { INT32, type LogicalType, TEXT } from '../../src/model/types.ts';
import { splitOptions } from '../../src/model/url-options.ts';
import { LineWriter } from '../../src/sinks/jsonl/line-writer.ts';
import { optionsFor } from '../sinks/jsonl/fixtures.ts';
import { parseExact } from '../support/canonical.ts';
import { SEEDED, samplesOf } from '../support/cells.ts';

const COLUMNS: ColumnSchema[] = [
  { name: 'id', type: INT32, declared: { type: 'int', notNull: true } },
  { name: 'note', type: TEXT, declared: { type: 'varchar(9)' } },
  { name: 'at', type: { kind: 'timestamp', zoned: false }, declared: { type: 'datetime(3)' } },
  { name: '2', type: { kind: 'binary' }, declared: { type: 'blob' } },
];
const AT = '2020-01-02T03:04:05.600000';
/** Undefined is a cell that the log left out. */
const CHANGES: [Op, ...(string | null | undefined)[]][] = [
  [Op.insert, '1', 'a', AT, 'AP8='],
  [Op.before, '1', 'a', AT, undefined],
  [Op.after, '1', null, AT, undefined],
  [Op.delete, '1', null, AT, 'AP8='],
];

async function linesOf(query: string, batch: RowBatch): Promise<string[]> {
  const writer = new LineWriter(optionsFor(`-?${query}`), 1 << 30, async () => {});
  const transaction = { id: 't', timeMs: 1000, origin: { pos: 4 } };
  const runs = [{ batch, transaction, start: 0, end: batch.length }];
  await writer.write({ kind: 'rows', sequence: 1, changes: { batches: [batch], runs } });
  await writer.write({ kind: 'truncate', sequence: 9, table: batch.schema, transaction });
  return String(await writer.finish())
    .trimEnd()
    .split('\n');
}

async function sample(query: string) {
  const batch = new RowBatch({ namespace: 'shop', name: 't', columns: COLUMNS, key: [0], native: null });
  for (const [op, ...cells] of CHANGES) {
    const row = batch.addRow(op);
    for (const [index, text] of cells.entries()) {
      const column = batch.columns[index];
      if (text === undefined) column.setOmitted(row);
      else if (text === null) column.setNull(row);
      else setFromText(column, row, text);
    }
  }
  return (await linesOf(query, batch)).map((line) => JSON.parse(line));
}

test("Canal's messages have every value as a string, and the old values of changed columns", async () => {
  const [insert, update, remove, truncate] = await sample('format=canal-json');
  const row = { id: '1', note: 'a', at: '2020-01-02 03:04:05.600', 2: '\x00\xff' };
  expect(insert).toEqual({
    ...{ data: [row], database: 'shop', table: 't', type: 'INSERT', old: null, pkNames: ['id'] },
    ...{ es: 1000, id: 1, isDdl: false, sql: '', ts: expect.any(Number) },
    mysqlType: { id: 'int', note: 'varchar(9)', at: 'datetime(3)', 2: 'blob' },
    sqlType: { id: 4, note: 12, at: 93, 2: 2004 },
  });
  expect([update.type, update.data, update.old]).toEqual([
    'UPDATE',
    [{ ...row, note: null, 2: '__debezium_unavailable_value' }],
    [{ note: 'a' }],
  ]);
  expect([remove.type, remove.data]).toEqual(['DELETE', [{ ...row, note: null }]]);
  expect(truncate).toMatchObject({ type: 'TRUNCATE', isDdl: true, data: null, sql: 'TRUNCATE TABLE `shop`.`t`' });
});

test('the plain form has the row that the event is about', async () => {
  const line = (op: string, payload: object | null) => ({
    op,
    table: 'shop.t',
    event_time: '1970-01-01T00:00:01.000Z',
    payload,
  });
  expect(await sample('format=plain-json')).toEqual([
    line('c', { id: 1, note: 'a', at: AT, 2: 'AP8=' }),
    line('u', { id: 1, note: null, at: AT }),
    line('d', { id: 1, note: null, at: AT, 2: 'AP8=' }),
    line('t', null),
  ]);
  expect((await sample('format=plain-json&skipped.operations=t')).map(({ op }) => op)).toEqual(['c', 'u', 'd']);
});

test('the flattened form is the row, with `__deleted` and the fields asked for', async () => {
  const added = { __db: 'shop', __table: 't' };
  expect(await sample('flatten=true')).toEqual([
    { id: 1, note: 'a', at: AT, 2: 'AP8=', __deleted: 'false', ...added },
    { id: 1, note: null, at: AT, __deleted: 'false', ...added },
    { id: 1, note: null, at: AT, 2: 'AP8=', __deleted: 'true', ...added },
  ]);
  const [{ payload }] = await sample('flatten=true&schemas.enable=true&add.fields=op, source.pos');
  expect(payload).toEqual({
    id: 1,
    note: 'a',
    at: 1577934245600,
    2: 'AP8=',
    __deleted: 'false',
    __op: 'c',
    __source_pos: 4,
  });
});

describe("Debezium's numbers are exact", () => {
  const unscaled = (base64: string) => {
    const bytes = Buffer.from(base64, 'base64');
    const value = BigInt.asIntN(bytes.length * 8, BigInt(`0x${bytes.toString('hex')}`));
    expect(bytes.length === 1 || BigInt.asIntN(bytes.length * 8 - 8, value) !== value, 'no byte is spare').toBe(true);
    return value;
  };
  const milliseconds = (text: string) => BigInt(Date.parse(`${text.slice(0, -3)}Z`));
  const digits = (text: string) => BigInt(text.replace('.', ''));
  const cases: [LogicalType, string, (shown: string) => bigint, (text: string) => bigint][] = [
    [{ kind: 'decimal', precision: 18, scale: 9 }, 'values=debezium', unscaled, digits],
    [{ kind: 'decimal', precision: 65, scale: 30 }, 'values=debezium', unscaled, digits],
    [{ kind: 'integer', bits: 64, signed: false }, 'bigint.unsigned.handling.mode=precise', unscaled, digits],
    [{ kind: 'integer', bits: 64, signed: false }, 'values=debezium', BigInt, digits],
    [{ kind: 'integer', bits: 32, signed: false }, 'values=debezium', BigInt, digits],
    [{ kind: 'timestamp', zoned: false }, 'time.precision.mode=connect', BigInt, milliseconds],
  ];
  test.each(cases)('%o with %s', (type, query, read, expected) => {
    const property = fc.asyncProperty(samplesOf(type), async ({ set, text }) => {
      const batch = new RowBatch({
        namespace: 'shop',
        name: 't',
        columns: [{ name: 'v', type }],
        key: [],
        native: null,
      });
      set(batch.columns[0], batch.addRow(Op.insert));
      expect(read(parseExact((await linesOf(query, batch))[0]).after.v)).toBe(expected(text));
    });
    return fc.assert(property, SEEDED);
  });
});

test("Avro's integers read back as they were", () => {
  const long = avro.Type.forSchema('long');
  const property = fc.property(fc.integer({ min: -(2 ** 52), max: 2 ** 52 }), fc.nat(52), (drawn, shift) => {
    const value = Math.floor(drawn / 2 ** shift);
    const [first, second] = [new AvroOutput(0), new AvroOutput(0)];
    first.integer(value);
    writeBigInt(second, BigInt(value));
    expect([long.fromBuffer(first.written), long.fromBuffer(second.written)]).toEqual([value, value]);
  });
  fc.assert(property, SEEDED);
  const out = new AvroOutput(0);
  for (const extreme of [2n ** 63n - 1n, -(2n ** 63n)]) writeBigInt(out, extreme);
  expect(out.written.toString('hex')).toBe('feffffffffffffffff01ffffffffffffffffff01');
});

test.each([
  ['a.jsonl?format=canal-json', 'a.jsonl'],
  ['what?.jsonl', 'what?.jsonl'],
  ['a?b=c/d.jsonl', 'a?b=c/d.jsonl'],
  ['a?b=c?format=debezium-json', 'a?b=c'],
])('the path in jsonl:%s is %s', (location, path) => {
  expect(splitOptions(location).path).toBe(path);
});

test('options change neither what a pipeline is called nor whether it keeps state', () => {
  const keyOf = (sink: string) => pipelineKey(parseSinkConfig({ sink }));
  expect(keyOf('jsonl:a?format=canal-json')).toBe(keyOf('jsonl:a'));
  expect(keyOf('jsonl:-?format=canal-json')).toBeUndefined();
  expect(keyOf('KAFKA://localhost:9092/?flatten=true')).toBe(keyOf('kafka://localhost:9092'));
});

test.each([
  ['jsonl:-?fromat=canal-json', "unknown parameter 'fromat'"],
  ['jsonl:-?format=avro', "format cannot be 'avro'"],
  ['jsonl:?format=canal-json', 'needs the path'],
  ['jsonl:-?format=canal-json&flatten=true', 'flatten has no effect with format=canal-json'],
  ['jsonl:-?values=text&decimal.handling.mode=string', 'has no effect with values=text'],
  ['jsonl:-?values=text&schemas.enable=true', 'Inline schemas'],
  ['jsonl:-?flatten=true&add.fields=nope', "unknown field 'nope'"],
  ['kafka://localhost?add.fields=op', 'without flatten=true'],
  ['kafka://localhost?format=avro', 'needs a schema registry'],
  ['kafka://localhost?schema.registry.url=http://localhost', 'uses no schema registry'],
  ['kafka://localhost?format=avro&schema.registry.url=http://me:secret%40localhost', 'not a plain'],
  ['kafka://localhost?topic.partitions=0', "topic.partitions cannot be '0'"],
  ['kafka://localhost?topic.prefix=a/b', 'topic.prefix cannot be'],
  ['kafka://localhost?sasl.mechanism=plain', 'needs a user'],
  ['kafka://localhost/orders', 'has a path'],
  ['kafka://localhost:1,localhost:2', 'names several brokers'],
])('%s is refused', async (sink, message) => {
  const load = async () => loadSink({ ...optionsFor(''), url: parseSinkConfig({ sink }).sink });
  await expect(load()).rejects.toMatchObject({ code: 'USAGE', message: expect.stringContaining(message) });
});
