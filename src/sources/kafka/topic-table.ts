import { isDeepStrictEqual } from 'node:util';
import type { Alter } from '../../model/alter.ts';
import { cellText } from '../../model/cell-text.ts';
import type { ChangeBuffer } from '../../model/change-buffer.ts';
import type { Transaction } from '../../model/changes.ts';
import { Column } from '../../model/column.ts';
import { TailraceError } from '../../model/errors.ts';
import { setFromText } from '../../model/parse-cell.ts';
import { Op, type RowBatch } from '../../model/row-batch.ts';
import { tableLabel } from '../../model/schema.ts';
import { evolve, keyChanged, type TopicSchema } from './evolve.ts';
import { type Change, columnNames, type Fields } from './messages/change.ts';
import { bytesOf, inferredReading, type Reading } from './messages/readings.ts';
import { advanced, isCovered, isNoLater } from './messages/stamp.ts';
import { own, type Struct } from './messages/wire.ts';
import { messagesLost } from './partition.ts';
import type { TableMarks } from './position.ts';
import type { KafkaSourceSettings } from './settings.ts';
import { mayDouble, replacesRows, startsSnapshot } from './snapshots.ts';

/** Turns one topic's changes into the rows and schema changes of its table. */
export class TopicTable {
  readonly topic: string;
  readonly marks: TableMarks;
  /** Whether messages may be missing from what is being read, through retention, compaction or the dead letters. */
  hasGaps = false;
  /** Whether the topic went unread for longer than it keeps tombstones. */
  isOverdue = false;
  readonly #settings: KafkaSourceSettings;
  readonly #placeholderBytes: Buffer;
  #schema: TopicSchema;
  /** The fields that the schema is known to take. */
  #fitting: Fields | undefined;
  /** For a row that is older than a column. */
  readonly #fills = new Map<string, Column>();

  constructor(topic: string, schema: TopicSchema, marks: TableMarks, settings: KafkaSourceSettings) {
    this.topic = topic;
    this.marks = marks;
    this.#schema = schema;
    this.#settings = settings;
    this.#placeholderBytes = Buffer.from(settings.placeholder);
  }

  /** What has to be committed before the change. One from before the last alter is fitted to the table instead. */
  alterFor(change: Change, empty = this.marks.empty): Alter | undefined {
    if (change.op === 't' || change.isTombstone || this.#isVoid(change)) return undefined;
    const { columns, key } = this.#schema;
    const { keyNames, fields } = change;
    if (keyNames.length !== key.length || !key.every((index) => keyNames.includes(columns[index].name))) {
      throw keyChanged(this.#schema, keyNames.length > 0 ? `to ${keyNames.join(', ')}` : 'to none');
    }
    if (fields ? fields === this.#fitting : this.#holds(change)) return undefined;
    const { marks } = this;
    const isLate = isNoLater(change.stamp, marks.altered);
    if (fields && isLate) return undefined;
    const alter = evolve(this.#schema, change, {
      empty: empty || (startsSnapshot(change, marks) && replacesRows(this.#schema, marks, this.#settings)),
      setAsideColumns: this.#settings.setAsideColumns,
      isLate,
    });
    if (!alter && change.omitted.length === 0) this.#fitting = fields;
    return alter;
  }

  adopt({ schema, origins }: Alter, change: Change): void {
    this.#schema = schema as TopicSchema;
    this.#fitting = undefined;
    if (!isNoLater(change.stamp, this.marks.altered)) this.marks.altered = change.stamp;
    for (const [index, origin] of origins.entries())
      if ('fill' in origin) this.#fills.set(schema.columns[index].name, origin.fill);
  }

  /** Tailrace sends a truncation to every partition. */
  isKnownTruncation({ op, stamp }: Change): boolean {
    return op === 't' && isCovered(stamp, this.marks.truncated);
  }

  noteCompaction(): void {
    this.hasGaps = true;
    if (!this.isOverdue || this.marks.empty) return;
    throw messagesLost(
      `${this.topic} went unread for longer than its delete.retention.ms, so compaction may have removed deletes`,
    );
  }

  noteDrained(): void {
    this.hasGaps = this.isOverdue = false;
    this.marks.drainedMs = Date.now();
  }

  apply(change: Change, partition: number, transaction: Transaction, buffer: ChangeBuffer): void {
    const { op, stamp, before, after } = change;
    const { marks } = this;
    if (this.#isVoid(change)) return;
    if (op === 't') {
      if (!marks.empty && isCovered(stamp, marks.latest)) throw this.#truncatedLate();
      this.#truncate(transaction, buffer);
      marks.truncated = stamp;
      return;
    }
    if (this.#schema.key.length === 0) {
      marks.partition ??= partition;
      if (marks.partition !== partition) throw this.#spread();
      if (change.source.snapshot === 'incremental' && this.#settings.snapshots !== 'add') throw mayDouble(this.#schema);
    }
    if (startsSnapshot(change, marks)) this.#startSnapshot(change, transaction, buffer);
    buffer.addRows(this.#schema, transaction, (batch) => {
      if (op === 'u') this.#addRow(batch, Op.before, change, (before ?? after) as Struct, !before);
      if (op !== 'd') this.#addRow(batch, op === 'u' ? Op.after : Op.insert, change, after as Struct, false);
      else this.#addRow(batch, Op.delete, change, before as Struct, hasOnlyKey(change));
    });
    if (stamp.place && !isCovered(stamp, marks.latest)) marks.latest = advanced(marks.latest, stamp);
    if (change.snapshot !== 'within') marks.snapshotMs = undefined;
    // The row that ended the snapshot may be among those that are missing.
    if (this.hasGaps) marks.snapshotIsAll = false;
    marks.madeMs = Math.max(marks.madeMs, stamp.madeMs);
    marks.empty = false;
  }

  #isVoid({ stamp, isTombstone }: Change): boolean {
    const { truncated, replacedMs = -1 } = this.marks;
    return isCovered(stamp, truncated) || (stamp.madeMs <= replacedMs && !isTombstone);
  }

  #startSnapshot({ stamp }: Change, transaction: Transaction, buffer: ChangeBuffer): void {
    const { marks } = this;
    if (replacesRows(this.#schema, marks, this.#settings)) {
      if (stamp.madeMs <= marks.madeMs) throw this.#truncatedLate();
      this.#truncate(transaction, buffer);
      marks.replacedMs = marks.madeMs;
    }
    marks.snapshotMs = stamp.madeMs;
    marks.snapshotIsAll = marks.empty;
  }

  #truncate(transaction: Transaction, buffer: ChangeBuffer): void {
    const { namespace, name } = this.#schema;
    buffer.addEvent({ kind: 'truncate', table: { namespace, name }, transaction });
    this.marks.latest = undefined;
    this.marks.empty = true;
  }

  /** The quick look that most rows with no schema pass. */
  #holds(change: Change): boolean {
    const { before, after } = change;
    const [names, had] = [columnNames(change), this.#schema.native.names];
    if (names && (names.length !== had?.length || names.some((name, index) => name !== had[index]))) return false;
    const image = after ?? before ?? {};
    let values = 0;
    for (const name in image) if (image[name] !== null) values++;
    for (const { name, type } of this.#schema.columns) {
      const value = own(image, name) ?? null;
      if (type.kind === 'integer' && typeof value === 'number' && !Number.isSafeInteger(value)) return false;
      if (value !== null) values--;
    }
    return values === 0;
  }

  #addRow(batch: RowBatch, op: Op, change: Change, image: Struct, onlyKey: boolean): void {
    const { columns, key } = this.#schema;
    const row = batch.addRow(op);
    const isMain = op !== Op.before;
    for (const [index, { name }] of columns.entries()) {
      const column = batch.columns[index];
      const value = own(image, name);
      const isKey = key.includes(index);
      const misfit = change.misfits && (isMain || isKey) ? own(change.misfits, name) : undefined;
      const reading = change.fields ? change.fields.get(name)?.reading : inferredReading(value);
      const omitted =
        (isMain && change.omitted.includes(name)) || (!change.stamp.exact && this.#isPlaceholder(value, column));
      if (misfit !== undefined) setFromText(column, row, String(misfit));
      else if (!isKey && (onlyKey || omitted)) {
        // A row under a new key has no earlier one to take the value from.
        if (op === Op.insert) column.setMisfit(row, this.#settings.placeholder);
        else column.setOmitted(row);
      } else if (value === undefined || !reading) this.#setMissing(column, row, name, op);
      else if (value === null) column.setNull(row);
      else setCell(column, row, reading, value);
    }
  }

  #setMissing(column: Column, row: number, name: string, op: Op): void {
    const fill = this.#fills.get(name);
    if (op !== Op.insert && this.#schema.key.length > 0) column.setOmitted(row);
    else if (fill && isDeepStrictEqual(fill.type, column.type)) column.setFrom(row, fill, 0);
    else column.setNull(row);
  }

  #isPlaceholder(value: unknown, { type }: Column): boolean {
    if (Array.isArray(value) && value.length > 1) {
      return (
        value.length === this.#placeholderBytes.length && this.#placeholderBytes.every((byte, at) => value[at] === byte)
      );
    }
    const one = Array.isArray(value) ? value[0] : value;
    if (one === this.#settings.placeholder) return true;
    const isBinary = (type.kind === 'array' ? type.element : type).kind === 'binary';
    if (!isBinary || !(typeof one === 'string' || one instanceof Buffer)) return false;
    return one.length <= this.#placeholderBytes.length * 2 + 2 && bytesOf(one).equals(this.#placeholderBytes);
  }

  #spread(): TailraceError {
    return new TailraceError(
      'KAFKA_ROWS_SPREAD',
      `${tableLabel(this.#schema)} has no key and its rows are in several partitions of ${this.topic}, where neither their order nor their repeats can be told.`,
      "Have it sent again to a topic with one partition, or with Debezium's message.key.columns. Or leave it out with --exclude.",
    );
  }

  #truncatedLate(): TailraceError {
    return new TailraceError(
      'KAFKA_TRUNCATED_LATE',
      `A truncation or new snapshot of ${tableLabel(this.#schema)} reached ${this.topic} after later rows, which it would now remove.`,
      'Run `tailrace drop`, then `tailrace run` with --take-over, which reads the topics from their start in the right order.',
    );
  }
}

/** Unless its identity is FULL, Debezium fills the rest of a deleted PostgreSQL row with nulls and zeros. */
function hasOnlyKey({ isTombstone, keyNames, source, stamp }: Change): boolean {
  return isTombstone === true || (keyNames.length > 0 && source.connector === 'postgresql' && !stamp.exact);
}

function setCell(column: Column, row: number, reading: Reading, value: unknown): void {
  if (reading.type === column.type || isSameType(reading, column)) reading.set(column, row, value);
  else {
    const cell = new Column(reading.type, 1);
    reading.set(cell, 0, value);
    setFromText(column, row, cellText(cell, 0));
  }
}

const sameTypes = new WeakMap<Column, Reading>();

function isSameType(reading: Reading, column: Column): boolean {
  if (sameTypes.get(column) === reading) return true;
  if (!isDeepStrictEqual(reading.type, column.type)) return false;
  sameTypes.set(column, reading);
  return true;
}
