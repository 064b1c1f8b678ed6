import { type LogicalType, type Storage, storageOf } from './types.ts';

export const Cell = {
  value: 0,
  null: 1,
  /** The log left the value out because it did not change. */
  omitted: 2,
  /** The column's type cannot hold the value. Its source text is in `Column.misfits`. */
  misfit: 3,
} as const;

const TWO_TO_32 = 0x1_0000_0000;
/** Below this many bytes, a loop beats the call into `Buffer.copy`. */
const SHORT_COPY_BYTES = 128;

/**
 * One column of a batch, in Arrow's layout but for a state byte per cell in place of the validity bit.
 * Every row is set exactly once, in order.
 */
export class Column {
  readonly type: LogicalType;
  readonly storage: Storage;
  /** One `Cell` a row. */
  states: Uint8Array;
  /** The values (floats as their bits) or, for bytes, the offsets: row `r` is `bytes[words[r]..words[r + 1]]`. */
  words: Int32Array;
  bytes: Buffer;
  /** A view of `bytes`. */
  view: DataView;
  /** How many cells are not `Cell.value`. */
  absentCount = 0;
  omittedCount = 0;
  misfits: Map<number, string> | undefined = undefined;

  constructor(type: LogicalType, rowCapacity: number) {
    this.type = type;
    this.storage = storageOf(type);
    this.states = new Uint8Array(rowCapacity);
    this.words = new Int32Array(this.wordCount(rowCapacity));
    this.bytes = Buffer.allocUnsafe(this.storage === 'bytes' ? rowCapacity * 8 : 0);
    this.view = viewOf(this.bytes);
  }

  grow(rowCapacity: number): void {
    const states = new Uint8Array(rowCapacity);
    states.set(this.states);
    this.states = states;
    const words = new Int32Array(this.wordCount(rowCapacity));
    words.set(this.words);
    this.words = words;
  }

  /** Empties the first `rows` rows and keeps the memory. */
  clear(rows: number): void {
    if (this.absentCount > 0) this.states.fill(Cell.value, 0, rows);
    this.absentCount = 0;
    this.omittedCount = 0;
    this.misfits = undefined;
  }

  wordCount(rows: number): number {
    return this.storage === 'doubleWord' ? rows * 2 : rows + 1;
  }

  byteSize(rows: number): number {
    return rows + this.wordCount(rows) * 4 + (this.storage === 'bytes' ? this.words[rows] : 0);
  }

  setNull(row: number): void {
    this.#setAbsent(row, Cell.null);
  }

  setOmitted(row: number): void {
    this.#setAbsent(row, Cell.omitted);
    this.omittedCount++;
  }

  setMisfit(row: number, sourceText: string): void {
    if (this.storage === 'bytes') this.words[row + 1] = this.words[row];
    this.turnToMisfit(row, sourceText);
  }

  /** For a cell that has been set already. Its bytes stay, so that later rows keep their place. */
  turnToMisfit(row: number, sourceText: string): void {
    this.states[row] = Cell.misfit;
    this.absentCount++;
    this.misfits ??= new Map();
    this.misfits.set(row, sourceText);
  }

  setWord(row: number, value: number): void {
    this.words[row] = value;
  }

  setDoubleWord(row: number, low: number, high: number): void {
    this.words[row * 2] = low;
    this.words[row * 2 + 1] = high;
  }

  /**
   * Stores `whole * factor + rest` exactly, with no BigInt. All three are safe integers, and `factor` is below 2^31.
   * The low word comes from wrapping arithmetic; the rounded product is near enough to give the high word.
   */
  setScaled(row: number, whole: number, factor: number, rest: number): void {
    const low = (Math.imul(whole | 0, factor) + (rest | 0)) | 0;
    this.setDoubleWord(row, low, Math.round((whole * factor + rest - (low >>> 0)) / TWO_TO_32));
  }

  setBytes(row: number, source: DataView, start: number, length: number): void {
    const offset = this.reserveBytes(row, length);
    copyBytes(source, start, this.view, offset, length);
    this.words[row + 1] = offset + length;
  }

  setText(row: number, text: string): void {
    const offset = this.reserveBytes(row, Buffer.byteLength(text));
    this.words[row + 1] = offset + this.bytes.write(text, offset);
  }

  /** Makes room to write a value in place, and returns where it starts. Close it with `endBytes`. */
  reserveBytes(row: number, maxLength: number): number {
    const offset = this.words[row];
    if (offset + maxLength > this.bytes.length) {
      const bytes = Buffer.allocUnsafe(Math.max(offset + maxLength, this.bytes.length * 2));
      this.bytes.copy(bytes, 0, 0, offset);
      this.bytes = bytes;
      this.view = viewOf(bytes);
    }
    return offset;
  }

  endBytes(row: number, end: number): void {
    this.words[row + 1] = end;
  }

  /** Copies a cell from a column of the same type, which may be this one. */
  setFrom(row: number, source: Column, sourceRow: number): void {
    const state = source.states[sourceRow];
    const words = source.words;
    if (state === Cell.null) this.setNull(row);
    else if (state === Cell.omitted) this.setOmitted(row);
    else if (state === Cell.misfit) this.setMisfit(row, source.misfits?.get(sourceRow) ?? '');
    else if (this.storage === 'word') this.words[row] = words[sourceRow];
    else if (this.storage === 'doubleWord') this.setDoubleWord(row, words[sourceRow * 2], words[sourceRow * 2 + 1]);
    else this.setBytes(row, source.view, words[sourceRow], words[sourceRow + 1] - words[sourceRow]);
  }

  /** Whether two rows hold the same cell, byte for byte. */
  equalAt(a: number, b: number): boolean {
    const { states, words, bytes } = this;
    if (states[a] !== states[b]) return false;
    if (states[a] !== Cell.value) return this.misfits?.get(a) === this.misfits?.get(b);
    if (this.storage === 'word') return words[a] === words[b];
    if (this.storage === 'doubleWord') return words[a * 2] === words[b * 2] && words[a * 2 + 1] === words[b * 2 + 1];
    const length = words[a + 1] - words[a];
    if (length !== words[b + 1] - words[b]) return false;
    for (let i = 0; i < length; i++) if (bytes[words[a] + i] !== bytes[words[b] + i]) return false;
    return true;
  }

  #setAbsent(row: number, state: number): void {
    this.states[row] = state;
    this.absentCount++;
    if (this.storage === 'bytes') this.words[row + 1] = this.words[row];
  }
}

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

export function copyBytes(source: DataView, start: number, target: DataView, offset: number, length: number): void {
  if (length > SHORT_COPY_BYTES) {
    new Uint8Array(target.buffer, target.byteOffset + offset, length).set(
      new Uint8Array(source.buffer, source.byteOffset + start, length),
    );
    return;
  }
  let i = 0;
  for (; i + 4 <= length; i += 4) target.setInt32(offset + i, source.getInt32(start + i, true), true);
  for (; i < length; i++) target.setUint8(offset + i, source.getUint8(start + i));
}
