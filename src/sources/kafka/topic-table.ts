import type { Alter } from '../../model/alter.ts';
import type { ChangeBuffer } from '../../model/change-buffer.ts';
import type { Transaction } from '../../model/changes.ts';
import type { Column } from '../../model/column.ts';
import { TailraceError } from '../../model/errors.ts';
import { tableLabel } from '../../model/schema.ts';
import { evolve, keyChanged, type TopicSchema } from './evolve.ts';
import { type Change, columnNames, type Fields } from './messages/change.ts';
import { advanced, isCovered, isNoLater } from './messages/stamp.ts';
import { own } from './messages/wire.ts';
import { messagesLost } from './partition.ts';
import type { TableMarks } from './position.ts';
import { RowWriter } from './row-writer.ts';
import type { KafkaSourceSettings } from './settings.ts';
import { mayDouble, replacesRows, startsSnapshot } from './snapshots.ts';

/** Turns one topic's changes into the rows and schema changes of its table. */
export class TopicTable {
  readonly topic: string;
  readonly marks: TableMarks;
  /** Whether messages may be missing from what is being read, through retention, compaction or the dead letters. */
  hasGaps = false;
  tombstoneRetentionMs = Number.POSITIVE_INFINITY;
  readonly #settings: KafkaSourceSettings;
  #writer: RowWriter;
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
    this.#writer = new RowWriter(schema, this.#fills, marks, settings);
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
    this.#writer = new RowWriter(schema, this.#fills, this.marks, this.#settings);
  }

  /** Tailrace sends a truncation to every partition. */
  isKnownTruncation({ op, stamp }: Change): boolean {
    return op === 't' && isCovered(stamp, this.marks.truncated);
  }

  noteCompaction(): void {
    this.hasGaps = true;
    const { empty, drainedMs = Date.now() } = this.marks;
    if (empty || Date.now() - drainedMs <= this.tombstoneRetentionMs) return;
    throw messagesLost(
      `${this.topic} was not read to its end for longer than its delete.retention.ms, so compaction may have removed deletes`,
    );
  }

  noteDrained(): void {
    this.hasGaps = false;
    this.marks.drainedMs = Date.now();
  }

  apply(change: Change, partition: number, transaction: Transaction, buffer: ChangeBuffer): void {
    const { op, stamp } = change;
    const { marks } = this;
    if (this.#isVoid(change)) return;
    if (op === 't') {
      if (!marks.empty && isCovered(stamp, marks.latest)) throw this.#truncatedLate();
      this.#truncate(transaction, buffer);
      marks.truncated = stamp;
      return;
    }
    if (this.#schema.key.length === 0) this.#admitKeyless(change, partition, transaction, buffer);
    if (startsSnapshot(change, marks)) this.#startSnapshot(change, transaction, buffer);
    buffer.addRows(this.#schema, transaction, (batch) => this.#writer.add(batch, change));
    if (stamp.place && !isCovered(stamp, marks.latest)) marks.latest = advanced(marks.latest, stamp);
    if (change.snapshot !== 'within') marks.snapshotMs = undefined;
    // The row that ended the snapshot may be among those that are missing.
    if (this.hasGaps) marks.snapshotIsAll = false;
    marks.madeMs = Math.max(marks.madeMs, stamp.madeMs);
    marks.empty = false;
    marks.drainedMs ??= Date.now();
  }

  #isVoid({ stamp, isTombstone }: Change): boolean {
    const { truncated, replacedMs = -1 } = this.marks;
    return !isTombstone && (isNoLater(stamp, truncated) || stamp.madeMs <= replacedMs);
  }

  #admitKeyless(
    { op, stamp, source }: Change,
    partition: number,
    transaction: Transaction,
    buffer: ChangeBuffer,
  ): void {
    const { marks } = this;
    marks.partition ??= partition;
    if (marks.partition !== partition) throw this.#spread();
    if (source.snapshot === 'incremental' && this.#settings.snapshots !== 'add') throw mayDouble(this.#schema);
    // Tailrace may be set to leave out the truncation before a copy.
    const inCopy = op === 'r' && stamp.exact === true;
    if (inCopy && !marks.inCopy && replacesRows(this.#schema, marks, this.#settings))
      this.#truncate(transaction, buffer);
    marks.inCopy = inCopy;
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
