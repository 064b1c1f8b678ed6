import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Column } from '../../../src/model/column.ts';
import { setFromText } from '../../../src/model/parse-cell.ts';
import { keySpanOf } from '../../../src/sinks/sql/key-span.ts';
import { SEEDED } from '../../support/cells.ts';

test.each([
  [32, true],
  [32, false],
  [64, true],
  [64, false],
] as const)('the span of %i-bit keys (signed: %s) is exact, or absent if a number cannot hold it', (bits, signed) => {
  const wrap = (value: bigint) => (signed ? BigInt.asIntN : BigInt.asUintN)(bits, value);
  const key = fc.tuple(fc.bigInt(), fc.nat(255)).map(([value, shift]) => wrap(value >> BigInt(shift)));
  const property = fc.property(fc.array(key, { minLength: 1, maxLength: 3 }), (keys) => {
    const column = new Column({ kind: 'integer', bits, signed }, keys.length);
    for (const [row, value] of keys.entries()) setFromText(column, row, String(value));
    const numbers = keys.map(Number);
    const span = numbers.every(Number.isSafeInteger) ? [Math.min(...numbers), Math.max(...numbers)] : undefined;
    expect(keySpanOf(column, Int32Array.from(keys.keys()))).toEqual(span);
  });
  fc.assert(property, { ...SEEDED, numRuns: 500 });
});
