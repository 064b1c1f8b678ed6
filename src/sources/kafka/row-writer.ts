import { isDeepStrictEqual } from 'node:util';
import { cellText } from '../../model/cell-text.ts';
import { Column } from '../../model/column.ts';
import { setFromText } from '../../model/parse-cell.ts';
import { Op, type RowBatch } from '../../model/row-batch.ts';
import type { TableSchema } from '../../model/schema.ts';
import type { Change, Fields } from './messages/change.ts';
import { inferredReading, type Reading } from './messages/readings.ts';
import { own, type Struct } from './messages/wire.ts';
import type { TableMarks } from './position.ts';
import type { KafkaSourceSettings } from './settings.ts';
import { mayComeAsNull, nullInDoubt, Placeholder } from './unchanged.ts';

interface Slot {
  readonly name: string;
  readonly isKey: boolean;
  /** For a row that is older than the column. */
  readonly fill: Column | undefined;
  /** The message's field, for the schema that came last. */
  reading: Reading | undefined;
  /** The last reading that was found to have the column's type. */
  direct: Reading | undefined;
}

/** Sets the cells of one version of a table. */
export class RowWriter {
  readonly #schema: TableSchema;
  readonly #marks: TableMarks;
  readonly #settings: KafkaSourceSettings;
  readonly #placeholder: Placeholder;
  readonly #slots: readonly Slot[];
  #fields: Fields | undefined;

  constructor(
    schema: TableSchema,
    fills: ReadonlyMap<string, Column>,
    marks: TableMarks,
    settings: KafkaSourceSettings,
  ) {
    this.#schema = schema;
    this.#marks = marks;
    this.#settings = settings;
    this.#placeholder = new Placeholder(settings.placeholder);
    this.#slots = schema.columns.map(({ name, type }, index) => ({
      name,
      isKey: schema.key.includes(index),
      fill: isDeepStrictEqual(fills.get(name)?.type, type) ? fills.get(name) : undefined,
      reading: undefined,
      direct: undefined,
    }));
  }

  add(batch: RowBatch, change: Change): void {
    const { op, before, after, fields } = change;
    if (fields !== this.#fields) for (const slot of this.#slots) slot.reading = fields?.get(slot.name)?.reading;
    this.#fields = fields;
    if (op === 'u') this.#addRow(batch, Op.before, change, (before ?? after) as Struct, !before);
    if (op !== 'd') this.#addRow(batch, op === 'u' ? Op.after : Op.insert, change, after as Struct, false);
    else this.#addRow(batch, Op.delete, change, before as Struct, hasOnlyKey(change));
  }

  #addRow(batch: RowBatch, op: Op, change: Change, image: Struct, onlyKey: boolean): void {
    const { fields, misfits, omitted } = change;
    const row = batch.addRow(op);
    const isMain = op !== Op.before;
    const hasToast = !change.stamp.exact && change.source.connector !== 'mysql';
    for (let index = 0; index < this.#slots.length; index++) {
      const slot = this.#slots[index];
      const { name, isKey } = slot;
      const column = batch.columns[index];
      const value = own(image, name);
      const misfit = misfits && (isMain || isKey) ? own(misfits, name) : undefined;
      const isOmitted =
        onlyKey || (isMain && omitted.includes(name)) || (hasToast && this.#isUnchanged(value, name, column, change));
      if (misfit !== undefined) setFromText(column, row, String(misfit));
      else if (isOmitted && !isKey) {
        // A row under a new key has no earlier one to take the value from.
        if (op === Op.insert) column.setMisfit(row, this.#settings.placeholder);
        else column.setOmitted(row);
      } else if (value === undefined || (fields && !slot.reading)) this.#setMissing(column, row, slot, op);
      else if (value === null) column.setNull(row);
      else setCell(column, row, slot, slot.reading ?? inferredReading(value), value);
    }
  }

  #setMissing(column: Column, row: number, { fill }: Slot, op: Op): void {
    if (op !== Op.insert && this.#schema.key.length > 0) column.setOmitted(row);
    else if (fill) column.setFrom(row, fill, 0);
    else column.setNull(row);
  }

  #isUnchanged(value: unknown, name: string, { type }: Column, { op, before }: Change): boolean {
    const marks = this.#marks;
    if (value !== null) {
      if (mayComeAsNull(value, type) && !marks.longArrays?.includes(name)) {
        marks.longArrays = [...(marks.longArrays ?? []), name];
      }
      return op !== 'r' && this.#placeholder.is(value);
    }
    if (op !== 'u' || before || !marks.longArrays?.includes(name)) return false;
    if (!this.#settings.nullArrays) throw nullInDoubt(this.#schema, name);
    return this.#settings.nullArrays === 'unchanged';
  }
}

/** Unless its identity is FULL, Debezium fills the rest of a deleted PostgreSQL row with nulls and zeros. */
function hasOnlyKey({ isTombstone, keyNames, source, stamp }: Change): boolean {
  return isTombstone === true || (keyNames.length > 0 && source.connector === 'postgresql' && !stamp.exact);
}

function setCell(column: Column, row: number, slot: Slot, reading: Reading, value: unknown): void {
  if (slot.direct === reading || isDeepStrictEqual(reading.type, column.type)) {
    slot.direct = reading;
    reading.set(column, row, value);
  } else {
    const cell = new Column(reading.type, 1);
    reading.set(cell, 0, value);
    setFromText(column, row, cellText(cell, 0));
  }
}
