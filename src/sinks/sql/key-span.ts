import type { Column } from '../../model/column.ts';
import type { Target } from './layout.ts';
import type { WriterParts } from './parts.ts';
import { qualified } from './warehouse.ts';

/** The lowest and the highest value that some rows have in the first column of their key. */
export type KeySpan = readonly [least: number, greatest: number];

/** Nothing unless they are all integers that a number holds exactly. */
export function keySpanOf({ type, words, absentCount }: Column, rows: Int32Array): KeySpan | undefined {
  if (type.kind !== 'integer' || absentCount > 0) return undefined;
  let [least, greatest] = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  for (const row of rows) {
    const top = words[type.bits === 64 ? row * 2 + 1 : row];
    const signed = type.signed ? top : top >>> 0;
    const value = type.bits === 64 ? signed * 2 ** 32 + (words[row * 2] >>> 0) : signed;
    if (value < least) least = value;
    if (value > greatest) greatest = value;
  }
  return Number.isSafeInteger(least) && Number.isSafeInteger(greatest) ? [least, greatest] : undefined;
}

/** How many rows of the target lie within the span, up to `most`. A warehouse knows each block's span, so this reads little. */
export async function countWithin(
  { dialect, writer }: WriterParts,
  { name, layout }: Target,
  span: KeySpan | undefined,
  most: number,
): Promise<number> {
  const table = qualified(dialect, name);
  const key = dialect.quote(layout.columns[layout.key[0]].name);
  const rows = span
    ? `(SELECT 1 AS one FROM ${table} WHERE ${key} BETWEEN ${span[0]} AND ${span[1]} LIMIT ${most}) r`
    : table;
  return Number((await writer.run(`SELECT count(*) FROM ${rows}`))[0][0]);
}
