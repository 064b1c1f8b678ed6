import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';
import { writePageHeader } from 'hyparquet-writer/src/datapage.js';
import { writeMetadata } from 'hyparquet-writer/src/metadata.js';
import { Cell, type Column, copyBytes, viewOf } from '../model/column.ts';
import { type LogicalType, storageOf } from '../model/types.ts';

type Metadata = Parameters<typeof writeMetadata>[1];
type SchemaElement = Metadata['schema'][number];
type RowGroup = Metadata['row_groups'][number];

/** One column of a file: the cells of `column` at `rows`, in that order. A cell that is not a value becomes NULL. */
export interface ParquetField {
  readonly name: string;
  readonly column: Column;
  readonly rows: Int32Array;
}

const MAGIC = Buffer.from('PAR1');
/** Readers share the work out by row group. */
const ROW_GROUP_ROWS = 32_768;

/**
 * Writes uncompressed Parquet, one PLAIN page for each column of a row group. A page is little more than the column's
 * own bytes, so it is filled here; the library writes the headers and the footer.
 *
 * Booleans are written as 32-bit integers, durations as 64-bit ones, and whatever a column holds as text (JSON, wide
 * decimals, UUIDs, intervals, arrays) as text.
 */
export class ParquetEncoder {
  #bytes: Buffer = Buffer.alloc(0);
  #view = viewOf(this.#bytes);
  #length = 0;

  /** The result is valid until the next call. */
  encode(fields: readonly ParquetField[]): Buffer {
    const rowCount = fields[0].rows.length;
    const elements = fields.map(schemaElement);
    const rowGroups: RowGroup[] = [];
    this.#length = 0;
    this.#append(MAGIC);
    for (let start = 0; start < rowCount; start += ROW_GROUP_ROWS) {
      rowGroups.push(this.#writeRowGroup(fields, elements, start, Math.min(start + ROW_GROUP_ROWS, rowCount)));
    }
    const footer = new ByteWriter();
    writeMetadata(footer, {
      version: 2,
      created_by: 'tailrace',
      schema: [{ name: 'root', num_children: fields.length }, ...elements],
      num_rows: BigInt(rowCount),
      row_groups: rowGroups,
      metadata_length: 0,
    });
    this.#append(footer.getBytes());
    this.#append(MAGIC);
    return this.#bytes.subarray(0, this.#length);
  }

  #writeRowGroup(fields: readonly ParquetField[], elements: SchemaElement[], start: number, end: number): RowGroup {
    const groupOffset = this.#length;
    const columns = fields.map(({ name, column, rows }, index): RowGroup['columns'][number] => {
      const offset = this.#length;
      this.#writePage(column, rows.subarray(start, end));
      const size = BigInt(this.#length - offset);
      return {
        file_offset: BigInt(offset),
        meta_data: {
          type: elements[index].type ?? 'BYTE_ARRAY',
          encodings: ['PLAIN', 'RLE'],
          path_in_schema: [name],
          codec: 'UNCOMPRESSED',
          num_values: BigInt(end - start),
          total_uncompressed_size: size,
          total_compressed_size: size,
          data_page_offset: BigInt(offset),
        },
      };
    });
    return { columns, num_rows: BigInt(end - start), total_byte_size: BigInt(this.#length - groupOffset) };
  }

  #writePage(column: Column, rows: Int32Array): void {
    const present = column.absentCount === 0 ? rows : rowsWithValues(column, rows);
    const levels = definitionLevels(column, rows, present.length === rows.length);
    const valuesSize = plainSize(column, present);
    const header = new ByteWriter(64);
    writePageHeader(header, {
      type: 'DATA_PAGE',
      uncompressed_page_size: levels.length + valuesSize,
      compressed_page_size: levels.length + valuesSize,
      data_page_header: {
        num_values: rows.length,
        encoding: 'PLAIN',
        definition_level_encoding: 'RLE',
        repetition_level_encoding: 'RLE',
      },
    });
    this.#append(header.getBytes());
    this.#append(levels);
    const offset = this.#advance(valuesSize);
    if (column.storage === 'word') writeWords(column.words, present, this.#view, offset);
    else if (column.storage === 'doubleWord') writeDoubleWords(column.words, present, this.#view, offset);
    else writeByteArrays(column, present, this.#view, offset);
  }

  #append(bytes: Uint8Array): void {
    const offset = this.#advance(bytes.length);
    this.#bytes.set(bytes, offset);
  }

  /** Makes room for `size` more bytes, and returns where they go. */
  #advance(size: number): number {
    const offset = this.#length;
    this.#length += size;
    if (this.#length > this.#bytes.length) {
      const bytes = Buffer.allocUnsafe(this.#length * 2);
      this.#bytes.copy(bytes, 0, 0, offset);
      this.#bytes = bytes;
      this.#view = viewOf(bytes);
    }
    return offset;
  }
}

function rowsWithValues({ states }: Column, rows: Int32Array): Int32Array {
  const found = new Int32Array(rows.length);
  let count = 0;
  for (let i = 0; i < rows.length; i++) if (states[rows[i]] === Cell.value) found[count++] = rows[i];
  return found.subarray(0, count);
}

/** Their byte length in 4 bytes, then one run: `count << 1` and the repeated level, or `bytes << 1 | 1` and a bit a row. */
function definitionLevels(column: Column, rows: Int32Array, allPresent: boolean): Uint8Array {
  const run = new Uint8Array(allPresent ? 1 : (rows.length + 7) >> 3);
  if (allPresent) run[0] = 1;
  else for (let i = 0; i < rows.length; i++) if (column.states[rows[i]] === Cell.value) run[i >> 3] |= 1 << (i & 7);
  const levels = new ByteWriter(run.length + 16);
  levels.appendUint32(0);
  levels.appendVarInt(allPresent ? rows.length << 1 : (run.length << 1) | 1);
  levels.appendBytes(run);
  levels.view.setUint32(0, levels.offset - 4, true);
  return levels.getBytes();
}

function plainSize({ storage, words }: Column, rows: Int32Array): number {
  let size = rows.length * (storage === 'doubleWord' ? 8 : 4);
  if (storage === 'bytes') for (let i = 0; i < rows.length; i++) size += words[rows[i] + 1] - words[rows[i]];
  return size;
}

function writeWords(words: Int32Array, rows: Int32Array, target: DataView, offset: number): void {
  for (let i = 0; i < rows.length; i++) target.setInt32(offset + i * 4, words[rows[i]], true);
}

function writeDoubleWords(words: Int32Array, rows: Int32Array, target: DataView, offset: number): void {
  for (let i = 0; i < rows.length; i++) {
    target.setInt32(offset + i * 8, words[rows[i] * 2], true);
    target.setInt32(offset + i * 8 + 4, words[rows[i] * 2 + 1], true);
  }
}

/** Each value is its length in 4 bytes, then its bytes. */
function writeByteArrays({ words, view }: Column, rows: Int32Array, target: DataView, start: number): void {
  let offset = start;
  for (let i = 0; i < rows.length; i++) {
    const from = words[rows[i]];
    const length = words[rows[i] + 1] - from;
    target.setInt32(offset, length, true);
    copyBytes(view, from, target, offset + 4, length);
    offset += 4 + length;
  }
}

function schemaElement({ name, column }: ParquetField): SchemaElement {
  return { name, repetition_type: 'OPTIONAL', ...parquetType(column.type) };
}

function parquetType(type: LogicalType): Omit<SchemaElement, 'name'> {
  if (type.kind === 'binary') return { type: 'BYTE_ARRAY' };
  if (type.kind === 'float') return { type: type.bits === 32 ? 'FLOAT' : 'DOUBLE' };
  const storage = storageOf(type);
  if (storage === 'bytes') return { type: 'BYTE_ARRAY', converted_type: 'UTF8', logical_type: { type: 'STRING' } };
  const physical = storage === 'word' ? 'INT32' : 'INT64';
  switch (type.kind) {
    case 'integer':
      return { type: physical, converted_type: `${type.signed ? 'INT' : 'UINT'}_${type.bits}` };
    case 'decimal': {
      const digits = { precision: type.precision, scale: type.scale };
      return { type: physical, converted_type: 'DECIMAL', ...digits, logical_type: { type: 'DECIMAL', ...digits } };
    }
    case 'date':
      return { type: physical, converted_type: 'DATE', logical_type: { type: 'DATE' } };
    case 'timestamp':
      return { type: physical, logical_type: { type: 'TIMESTAMP', isAdjustedToUTC: type.zoned, unit: 'MICROS' } };
    case 'time':
      return { type: physical, logical_type: { type: 'TIME', isAdjustedToUTC: false, unit: 'MICROS' } };
    default:
      return { type: physical };
  }
}
