import { deserialize, serialize } from 'node:v8';
import type { Changes } from '../model/changes.ts';
import { viewOf } from '../model/column.ts';
import { RowBatch } from '../model/row-batch.ts';
import type { TableSchema } from '../model/schema.ts';

type Packed = ReturnType<typeof usedParts>;

export const RUN_WORDS = 3;

export interface UnpackedRows {
  /** They can only be read. */
  readonly batches: readonly RowBatch[];
  /** For each run: its batch's index, its start and its end. */
  readonly runs: Int32Array;
}

/** A copy of the rows and their order, without schemas or transactions. */
export function packRows({ batches, runs }: Changes): Buffer {
  const places = new Map(batches.map((batch, index) => [batch, index]));
  const words = new Int32Array(runs.length * RUN_WORDS);
  runs.forEach(({ batch, start, end }, run) => {
    words[run * RUN_WORDS] = places.get(batch) ?? 0;
    words[run * RUN_WORDS + 1] = start;
    words[run * RUN_WORDS + 2] = end;
  });
  return serialize([words, batches.map(usedParts)]);
}

export function unpackRows(bytes: Buffer, schemas: readonly TableSchema[]): UnpackedRows {
  const [runs, packed] = deserialize(bytes) as [Int32Array, Packed[]];
  const batches = packed.map(({ ops, columns }, index) => {
    const batch = Object.assign(new RowBatch(schemas[index]), { ops, length: ops.length });
    for (const [at, cells] of columns.entries()) Object.assign(batch.columns[at], cells, { view: viewOf(cells.bytes) });
    return batch;
  });
  return { batches, runs };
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
