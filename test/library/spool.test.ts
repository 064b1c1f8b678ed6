import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Spool } from '../../src/library/spool.ts';
import type { Run } from '../../src/model/changes.ts';
import { Op, RowBatch } from '../../src/model/row-batch.ts';
import { schemaOf } from '../sinks/jsonl/fixtures.ts';
import { SEEDED } from '../support/cells.ts';

const TABLES = [schemaOf('a'), schemaOf('b')];
const run = fc.record({ startsTransaction: fc.boolean(), table: fc.nat(1), rows: fc.integer({ min: 1, max: 3 }) });
/** A write with no runs stands for a truncation. */
const writes = fc.array(fc.array(run, { maxLength: 4 }), { minLength: 1, maxLength: 6 });

test('transactions read side by side each give their own changes in order, however writes cut them', async () => {
  const property = fc.asyncProperty(writes, async (drawn) => {
    const spool = new Spool();
    const expected: unknown[][] = [];
    let id = 0;
    const transactionOf = (isNew: boolean) => {
      if (isNew || expected.length === 0) expected.push([]);
      return { id: `${expected.length}`, timeMs: 0, origin: {} };
    };
    for (const planned of drawn) {
      if (planned.length === 0) {
        await spool.add({ kind: 'truncate', table: TABLES[0], transaction: transactionOf(false), sequence: 0 });
        expected.at(-1).push(['a', undefined]);
        continue;
      }
      const batches = TABLES.map((schema) => new RowBatch(schema));
      const runs = planned.map(({ startsTransaction, table, rows }): Run => {
        const [transaction, batch] = [transactionOf(startsTransaction), batches[table]];
        for (let count = 0; count < rows; count++) {
          const row = batch.addRow(Op.insert);
          batch.columns[0].setWord(row, ++id);
          batch.columns[1].setNull(row);
          expected.at(-1).push([batch.schema.name, id]);
        }
        return { batch, transaction, start: batch.length - rows, end: batch.length };
      });
      await spool.add({ kind: 'rows', changes: { batches, runs }, sequence: 0 });
    }
    const read = spool.entries.map(async (entry) => {
      const changes = [];
      for await (const { table, key } of { [Symbol.asyncIterator]: () => spool.read(entry) })
        changes.push([table, key?.id]);
      return changes;
    });
    expect(await Promise.all(read)).toEqual(expected);
    await spool.close();
  });
  await fc.assert(property, { ...SEEDED, numRuns: 200 });
});
