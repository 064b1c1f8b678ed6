import { jsonRowColumn } from '../../formats/json-row.ts';
import { ParquetEncoder, type ParquetField } from '../../formats/parquet.ts';
import { Cell, Column } from '../../model/column.ts';
import { Op, type RowBatch } from '../../model/row-batch.ts';
import { INT32 } from '../../model/types.ts';
import { RowHistory } from './collapse.ts';
import { fitColumns, misfitTexts } from './fit.ts';
import { type KeySpan, keySpanOf } from './key-span.ts';
import type { Target } from './layout.ts';
import type { Stamps } from './stamps.ts';
import { type Dialect, objectLabel, type Writer } from './warehouse.ts';

/**
 * Changes as a relation in the warehouse, with these columns:
 *
 * - `c0`, `c1`, …: the source's columns. `op`: an `Op`, where `before` is left only for a keyless row that is replaced.
 * - If the layout `needsStamps`: `seq`, `txn` and `at`. In append mode: `image`; and `latest`, 1 for a key's last change.
 * - For each of `omitted`: `o<column>`, 1 where the target has the value, in its row with the key `k<column>`, ….
 * - For each of `misfit`: `m<column>`, the source text.
 * - If the batch `canWait`: `part`, which is higher in a later batch.
 */
export interface StagedChanges {
  readonly relation: string;
  readonly omitted: readonly number[];
  readonly misfit: readonly number[];
  readonly anyAdded: boolean;
  readonly anyRemoved: boolean;
  readonly readsTarget: boolean;
  /** When the last of them was committed. */
  readonly timeMs: number;
}

export interface StagedBatch extends StagedChanges {
  readonly file: string;
  readonly rowCount: number;
  readonly byteCount: number;
  readonly span: KeySpan | undefined;
  readonly onlyInserts: boolean;
  /** Whether it holds whole rows that replace others by key, so that it can be merged together with later batches. */
  readonly canWait: boolean;
  /** The relation of several such batches for one target. */
  relationOf(files: readonly string[]): string;
}

export interface BatchToStage {
  readonly batch: RowBatch;
  readonly target: Target;
  readonly stamps: Stamps | undefined;
  /** When the last of its changes was committed. */
  readonly timeMs: number;
}

export const IS_REMOVED = `s.op IN (${Op.before}, ${Op.delete})`;

export class Stager {
  readonly #dialect: Dialect;
  readonly #writer: Writer;
  readonly markerColumn: string;
  readonly encoder = new ParquetEncoder();

  /** `markerColumn` is the file's name for `op`. By it, a later run knows this pipeline's files from others'. */
  constructor(dialect: Dialect, writer: Writer, markerColumn: string) {
    this.#dialect = dialect;
    this.#writer = writer;
    this.markerColumn = markerColumn;
  }

  async stage({ batch, target, stamps, timeMs }: BatchToStage, part: number): Promise<StagedBatch> {
    const columns = fitColumns(this.#dialect, batch, target.layout);
    const history = target.layout.key.length > 0 ? new RowHistory(batch) : undefined;
    const appending = target.behaviour === 'append';
    const ops = stagedOps(batch, appending);
    const rows = selectRows(batch.length, (row) => {
      if (appending) return ops.words[row] !== Op.before;
      return history === undefined || history.isLatest(row);
    });
    const fields: ParquetField[] = [{ name: this.markerColumn, column: ops, rows }];
    const omitted: number[] = [];
    const misfit: number[] = [];

    const removes = (row: number): boolean => ops.words[row] === Op.before || ops.words[row] === Op.delete;
    // Nothing of a row that is removed for good has to be looked up.
    const isKept = (at: number): boolean => target.behaviour !== 'upsert' || !removes(rows[at]);

    for (const [index, column] of columns.entries()) {
      const from = history && anyOmitted(column, rows, isKept) ? pick(history.valueRows(column), rows) : rows;
      fields.push({ name: `c${index}`, column, rows: from });
      if (column.misfits) {
        misfit.push(index);
        fields.push({ name: `m${index}`, column: misfitTexts(column, batch.length), rows: from });
      }
      if (anyOmitted(column, from, isKept)) {
        omitted.push(index);
        const isOmitted = (row: number): boolean => column.states[row] === Cell.omitted;
        fields.push({ name: `o${index}`, column: flags(batch.length, isOmitted), rows: from });
      }
    }
    if (history && omitted.length > 0) {
      const origins = pick(history.originRows(), rows);
      for (const index of target.layout.key) fields.push({ name: `k${index}`, column: columns[index], rows: origins });
    }
    if (stamps) for (const [name, column] of Object.entries(stamps)) fields.push({ name, column, rows });
    if (appending) {
      const images = jsonRowColumn(
        batch,
        rows.map((row) => beforeImageRow(ops.words[row], row)),
      );
      fields.push({ name: 'image', column: images, rows: rows.map((_, index) => index) });
      fields.push({ name: 'latest', column: flags(batch.length, (row) => history?.isLatest(row) ?? true), rows });
    }
    const canWait = history !== undefined && !appending && omitted.length + misfit.length === 0;
    if (canWait) {
      const column = new Column(INT32, 1);
      column.setWord(0, part);
      fields.push({ name: 'part', column, rows: new Int32Array(rows.length) });
    }

    const parquet = this.encoder.encode(fields);
    const selected = fields.map(({ name, column }, index) =>
      index === 0 ? `f.${name} AS op` : `${this.#dialect.fromParquet(`f."${name}"`, column.type)} AS "${name}"`,
    );
    const isNew = (row: number): boolean => ops.words[row] === Op.insert || ops.words[row] === Op.read;
    const file = await this.#writer.stage(parquet, rows.length, objectLabel(target.name));
    const relationOf = projection(this.#dialect, selected);
    return {
      relation: relationOf([file]),
      span: history && !appending ? keySpanOf(columns[target.layout.key[0]], rows) : undefined,
      onlyInserts: rows.every(isNew),
      omitted,
      misfit,
      anyAdded: !rows.every(removes),
      anyRemoved: rows.some(removes),
      readsTarget: false,
      timeMs,
      file,
      rowCount: rows.length,
      byteCount: parquet.length,
      canWait,
      relationOf,
    };
  }
}

/** It is made out here so that a waiting batch does not keep its rows in memory. */
function projection(dialect: Dialect, selected: readonly string[]): StagedBatch['relationOf'] {
  return (files) => `(SELECT ${selected.join(', ')} FROM ${dialect.readFiles(files)} f)`;
}

/** A key change is a delete and an insert. So is any update of a keyless row, where changes are kept as history. */
function stagedOps(batch: RowBatch, appending: boolean): Column {
  const ops = new Column(INT32, batch.length);
  ops.words.set(batch.ops.subarray(0, batch.length));
  const keyless = batch.schema.key.length === 0;
  for (let row = 0; row < batch.length; row++) {
    if (batch.ops[row] !== Op.before || !(keyless ? appending : batch.changesKey(row))) continue;
    ops.setWord(row, Op.delete);
    ops.setWord(row + 1, Op.insert);
  }
  return ops;
}

function beforeImageRow(op: number, row: number): number {
  if (op === Op.after) return row - 1;
  return op === Op.delete ? row : -1;
}

function selectRows(rowCount: number, wanted: (row: number) => boolean): Int32Array {
  const rows = new Int32Array(rowCount);
  let count = 0;
  for (let row = 0; row < rowCount; row++) if (wanted(row)) rows[count++] = row;
  return rows.subarray(0, count);
}

/** `matters` takes a place in `rows`. */
function anyOmitted({ omittedCount, states }: Column, rows: Int32Array, matters: (at: number) => boolean): boolean {
  if (omittedCount === 0) return false;
  for (let at = 0; at < rows.length; at++) if (states[rows[at]] === Cell.omitted && matters(at)) return true;
  return false;
}

function pick(values: Int32Array, rows: Int32Array): Int32Array {
  return rows.map((row) => values[row]);
}

function flags(rowCount: number, isSet: (row: number) => boolean): Column {
  const column = new Column(INT32, rowCount);
  for (let row = 0; row < rowCount; row++) column.setWord(row, isSet(row) ? 1 : 0);
  return column;
}
