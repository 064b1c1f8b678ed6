import { cellText, elementTexts, maxWordTextBytes, type WordWriter, wordWriter } from '../model/cell-text.ts';
import { Cell, type Column, copyBytes, viewOf } from '../model/column.ts';
import type { TableSchema } from '../model/schema.ts';
import type { LogicalType } from '../model/types.ts';

/** 64-bit integers are bigints. Decimals, times and JSON are their exact text, and so is a value that fits no type. */
export type Value = null | boolean | number | bigint | string | Uint8Array | readonly Value[];
export type Row = Record<string, Value>;

type Builder = (values: readonly Value[]) => Row;
type ValueReader = (column: Column, row: number) => Value;

/** Two words, seen as each 64-bit type. */
const words = new Int32Array(2);
const [doubles, signed, unsigned] = [Float64Array, BigInt64Array, BigUint64Array].map((View) => new View(words.buffer));

/** Longer text gets a string of its own, so that keeping one value of a row keeps little else. */
const MAX_JOINED_BYTES = 256;

interface Field {
  readonly index: number;
  readonly name: string;
  /** Absent if its values are their text. */
  readonly read: ValueReader | undefined;
  readonly write: WordWriter | undefined;
}

/** Makes objects of some columns of a table's rows. */
export class RowMaker {
  readonly #fields: readonly Field[];
  readonly #build: Builder;
  readonly #values: Value[];
  /** Making a string from bytes is a costly call, so a row's short texts are made as one and then cut apart. */
  readonly #texts: Buffer;
  readonly #view: DataView;
  /** The field of each text, and where it ends. */
  readonly #places: number[] = [];
  readonly #ends: number[] = [];

  constructor({ columns }: TableSchema, indexes: readonly number[]) {
    const types = indexes.map((index) => columns[index].type);
    this.#fields = indexes.map((index, at) => ({
      index,
      name: columns[index].name,
      read: readerOf(types[at]),
      write: wordWriter(types[at]),
    }));
    this.#build = builderOf(this.#fields.map(({ name }) => name));
    this.#values = this.#fields.map(() => null);
    this.#texts = Buffer.alloc(
      types.reduce((sum, type) => sum + Math.max(MAX_JOINED_BYTES, maxWordTextBytes(type)), 0),
    );
    this.#view = viewOf(this.#texts);
  }

  make(columns: readonly Column[], row: number): Row {
    const values = this.#values;
    let count = 0;
    let end = 0;
    for (let at = 0; at < values.length; at++) {
      const { index, read, write } = this.#fields[at];
      const column = columns[index];
      const { states, words } = column;
      if (states[row] === Cell.omitted) return this.#makePart(columns, row);
      if (states[row] !== Cell.value || read || (!write && words[row + 1] - words[row] > MAX_JOINED_BYTES)) {
        values[at] = cellValue(column, row, read);
        continue;
      }
      if (write) end = write(this.#view, end, words, row);
      else {
        copyBytes(column.view, words[row], this.#view, end, words[row + 1] - words[row]);
        end += words[row + 1] - words[row];
      }
      this.#places[count] = at;
      this.#ends[count++] = end;
    }
    if (count > 0) this.#cutTexts(count, end);
    return this.#build(values);
  }

  #cutTexts(count: number, byteCount: number): void {
    const joined = this.#texts.toString(undefined, 0, byteCount);
    const isAscii = joined.length === byteCount;
    for (let at = 0, start = 0; at < count; start = this.#ends[at++]) {
      const end = this.#ends[at];
      this.#values[this.#places[at]] = isAscii ? joined.slice(start, end) : this.#texts.toString(undefined, start, end);
    }
  }

  #makePart(columns: readonly Column[], row: number): Row {
    let made: Row = {};
    for (const { index, name, read } of this.#fields) {
      if (columns[index].states[row] === Cell.omitted) continue;
      const value = cellValue(columns[index], row, read);
      if (name === '__proto__') made = { ...made, [name]: value };
      else made[name] = value;
    }
    return made;
  }
}

/** A loop over the names takes several times as long as one literal. In brackets, `__proto__` is an ordinary field. */
function builderOf(names: readonly string[]): Builder {
  const keys = names.map((name) => (name === '__proto__' ? '["__proto__"]' : JSON.stringify(name)));
  return new Function('values', `return { ${keys.map((key, at) => `${key}: values[${at}]`).join(', ')} };`) as Builder;
}

function cellValue(column: Column, row: number, read: ValueReader | undefined): Value {
  const state = column.states[row];
  if (state === Cell.null) return null;
  return read && state === Cell.value ? read(column, row) : cellText(column, row);
}

function readerOf(type: LogicalType): ValueReader | undefined {
  if (type.kind === 'integer' && type.bits === 64) return doubleWordAs(type.signed ? signed : unsigned);
  if (type.kind === 'integer')
    return type.signed ? ({ words }, row) => words[row] : ({ words }, row) => words[row] >>> 0;
  if (type.kind === 'float' && type.bits === 64) return doubleWordAs(doubles);
  const isText = !['boolean', 'float', 'binary', 'array'].includes(type.kind);
  return isText ? undefined : (column, row) => fromText(type, cellText(column, row));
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
