import fc from 'fast-check';
import { expect, test } from 'vitest';
import { RowMaker } from '../../src/library/rows.ts';
import { Op, RowBatch } from '../../src/model/row-batch.ts';
import { TEXT } from '../../src/model/types.ts';
import { anyText, SEEDED } from '../support/cells.ts';

test('each text of a row is its own, whatever its length, its characters and its neighbours', () => {
  const names = ['": throw 1, \\\n\u2028`', '__proto__', 'constructor', 'd'];
  const schema = {
    namespace: 'n',
    name: 't',
    key: [],
    native: null,
    columns: names.map((name) => ({ name, type: TEXT })),
  };
  const maker = new RowMaker(schema, [...names.keys()]);
  const cell = fc.oneof(
    anyText,
    fc.string({ maxLength: 400, size: 'max' }),
    fc.constantFrom(null, undefined, '\ufeffa'),
  );
  const property = fc.property(fc.tuple(cell, cell, cell, cell), (cells) => {
    const batch = new RowBatch(schema);
    const row = batch.addRow(Op.after);
    for (const [index, value] of cells.entries()) {
      if (value === undefined) batch.columns[index].setOmitted(row);
      else if (value === null) batch.columns[index].setNull(row);
      else batch.columns[index].setText(row, value);
    }
    const expected = names.flatMap((name, index) => (cells[index] === undefined ? [] : [[name, cells[index]]]));
    expect(Object.entries(maker.make(batch.columns, row))).toEqual(expected);
  });
  fc.assert(property, { ...SEEDED, numRuns: 500 });
});
