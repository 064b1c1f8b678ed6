import { cellText, elementTexts, maxWordTextBytes, wordWriter } from '../model/cell-text.ts';
import { Cell, type Column, viewOf } from '../model/column.ts';
import type { TableSchema } from '../model/schema.ts';
import type { LogicalType } from '../model/types.ts';

/** 64-bit integers are bigints. Decimals, times and JSON are their exact text, and so is a value that fits no type. */
export type Value = null | boolean | number | bigint | string | Uint8Array | readonly Value[];
export type Row = Record<string, Value>;

type ValueReader = (column: Column, row: number) => Value;

/** Two words, seen as each 64-bit type. */
const words = new Int32Array(2);
const [doubles, signed, unsigned] = [Float64Array, BigInt64Array, BigUint64Array].map((View) => new View(words.buffer));

/** Makes objects of some columns of a table's rows. */
export class RowMaker {
  readonly #fields: readonly { readonly index: number; readonly name: string; readonly read: ValueReader }[];
  /** A copy of it has all its fields at once, also one named `__proto__`. */
  readonly #blank: Row;

  constructor({ columns }: TableSchema, indexes: readonly number[]) {
    this.#fields = indexes.map((index) => ({ index, name: columns[index].name, read: readerOf(columns[index].type) }));
    this.#blank = Object.fromEntries(this.#fields.map(({ name }) => [name, null]));
  }

  make(columns: readonly Column[], row: number): Row {
    const made = { ...this.#blank };
    for (const { index, name, read } of this.#fields) {
      const column = columns[index];
      const state = column.states[row];
      if (state === Cell.omitted) return this.#makePart(columns, row);
      if (state !== Cell.null) made[name] = state === Cell.value ? read(column, row) : cellText(column, row);
    }
    return made;
  }

  #makePart(columns: readonly Column[], row: number): Row {
    const entries: [string, Value][] = [];
    for (const { index, name, read } of this.#fields) {
      const state = columns[index].states[row];
      if (state === Cell.omitted) continue;
      entries.push([name, state === Cell.null ? null : (state === Cell.value ? read : cellText)(columns[index], row)]);
    }
    return Object.fromEntries(entries);
  }
}

function readerOf(type: LogicalType): ValueReader {
  if (type.kind === 'integer' && type.bits === 64) return doubleWordAs(type.signed ? signed : unsigned);
  if (type.kind === 'integer')
    return type.signed ? ({ words }, row) => words[row] : ({ words }, row) => words[row] >>> 0;
  if (type.kind === 'float' && type.bits === 64) return doubleWordAs(doubles);
  if (['boolean', 'float', 'binary', 'array'].includes(type.kind)) {
    return (column, row) => fromText(type, cellText(column, row));
  }
  const write = wordWriter(type);
  if (!write) return ({ bytes, words }, row) => bytes.toString(undefined, words[row], words[row + 1]);
  const text = Buffer.alloc(maxWordTextBytes(type));
  const view = viewOf(text);
  return ({ words }, row) => text.toString('latin1', 0, write(view, 0, words, row));
}

function doubleWordAs(view: ArrayLike<number | bigint>): ValueReader {
  return (column, row) => {
    words[0] = column.words[row * 2];
    words[1] = column.words[row * 2 + 1];
    return view[0];
  };
}

function fromText(type: LogicalType, text: string): Value {
  switch (type.kind) {
    case 'boolean':
      return text === 'true';
    case 'integer':
      return type.bits === 64 ? BigInt(text) : Number(text);
    case 'float':
      return Number(text);
    case 'binary':
      return Buffer.from(text, 'base64');
    case 'array':
      return elementTexts(text).map((element) => (element === null ? null : fromText(type.element, element)));
    default:
      return text;
  }
}
