import { deserialize, serialize } from 'node:v8';
import { viewOf } from '../model/column.ts';
import { RowBatch } from '../model/row-batch.ts';
import type { TableSchema } from '../model/schema.ts';

type Packed = ReturnType<typeof usedParts>;

/** A copy of the batches' rows, without their schemas. */
export function packRows(batches: readonly RowBatch[]): Buffer {
  return serialize(batches.map(usedParts));
}

/** The batches can only be read. */
export function unpackRows(bytes: Buffer, schemas: readonly TableSchema[]): RowBatch[] {
  return (deserialize(bytes) as Packed[]).map(({ ops, columns }, index) => {
    const batch = Object.assign(new RowBatch(schemas[index]), { ops, length: ops.length });
    for (const [at, cells] of columns.entries()) Object.assign(batch.columns[at], cells, { view: viewOf(cells.bytes) });
    return batch;
  });
}

function usedParts({ ops, columns, length }: RowBatch): { ops: Uint8Array; columns: { bytes: Buffer }[] } {
  return {
    ops: ops.subarray(0, length),
    columns: columns.map((column) => ({
      misfits: column.misfits,
      states: column.states.subarray(0, length),
      words: column.words.subarray(0, column.wordCount(length)),
      bytes: column.bytes.subarray(0, column.storage === 'bytes' ? column.words[length] : 0),
    })),
  };
}
