import avro from 'avsc';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { cellText } from '../../src/model/cell-text.ts';
import { Column } from '../../src/model/column.ts';
import { avroDecoder } from '../../src/sources/kafka/messages/avro.ts';
import { readingOf } from '../../src/sources/kafka/messages/readings.ts';
import { jsonOf, Malformed } from '../../src/sources/kafka/messages/wire.ts';

const SCHEMA = {
  type: 'record',
  name: 'Row',
  fields: [
    { name: 'words', type: ['null', { type: 'array', items: ['null', 'string'] }] },
    { name: 'pairs', type: { type: 'map', values: 'int' } },
    { name: 'a_b', 'tailrace.name': 'a b', type: 'long' },
  ],
};
const decode = avroDecoder(JSON.stringify(SCHEMA));
const framed = (bytes: Uint8Array) => Buffer.concat([Buffer.alloc(5), bytes]);

test('Avro has exact longs, and the names that the columns have in the source', () => {
  const start = avro.Type.forSchema(SCHEMA as avro.Schema).toBuffer({ words: ['a', null], pairs: { x: 1 }, a_b: 0 });
  const leastLong = Buffer.from('ffffffffffffffffff01', 'hex');
  const { payload } = decode(framed(Buffer.concat([start.subarray(0, -1), leastLong])));
  expect(jsonOf(payload)).toBe('{"words":["a",null],"pairs":{"x":1},"a b":-9223372036854775808}');
});

test('damaged Avro is malformed, also if it claims more items than it has', () => {
  expect(() => decode(framed(Buffer.from('02feffffff07', 'hex')))).toThrow(Malformed);
  const property = fc.property(fc.uint8Array({ maxLength: 24 }), (bytes) => {
    try {
      expect(decode(framed(bytes)).payload).toHaveProperty('pairs');
    } catch (error) {
      expect(error).toBeInstanceOf(Malformed);
    }
  });
  fc.assert(property, { seed: 8, numRuns: 2000 });
});

test('a decimal has its value however many bytes it takes, or is a misfit if it has too many digits', () => {
  const property = fc.property(
    fc.uint8Array({ minLength: 1, maxLength: 9 }),
    fc.integer({ min: 1, max: 25 }),
    (bytes, digits) => {
      const parameters = { scale: '0', 'connect.decimal.precision': String(digits) };
      const reading = readingOf({ type: 'bytes', name: 'org.apache.kafka.connect.data.Decimal', parameters }, 'mysql');
      const column = new Column(reading.type, 1);
      reading.set(column, 0, Buffer.from(bytes));
      const text = String(BigInt.asIntN(bytes.length * 8, BigInt(`0x${Buffer.from(bytes).toString('hex')}`)));
      expect([cellText(column, 0), column.absentCount > 0]).toEqual([text, text.replace('-', '').length > digits]);
    },
  );
  fc.assert(property, { seed: 8, numRuns: 500 });
});
