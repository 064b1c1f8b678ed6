import type { KafkaRecord } from '../../kafka/read-committed.ts';
import { type Change, parseChange, parseTombstone } from './messages/change.ts';
import type { MessageDecoder } from './messages/decoder.ts';
import { Malformed } from './messages/wire.ts';
import type { Partition } from './partition.ts';
import type { PartitionPosition } from './position.ts';
import { Repeats } from './repeats.ts';
import { Tombstones } from './tombstones.ts';
import type { TopicTable } from './topic-table.ts';

/** The first record of a partition cannot be used. */
export class BadRecord extends Error {
  readonly partition: Partition;

  constructor(partition: Partition, { message }: Malformed) {
    super(message);
    this.partition = partition;
  }
}

/** A partition's changes, without repeats. */
export class ChangeQueue {
  readonly partition: Partition;
  readonly table: TopicTable;
  readonly #decoder: MessageDecoder;
  readonly #repeats: Repeats;
  readonly #tombstones: Tombstones;
  /** Records before this have been applied, and are read only to know their repeats. */
  readonly #appliedUpTo: number;
  #head: Change | undefined;
  /** The current record's key, if that is a delete, repeated or not. */
  #deletedKey: Buffer | null | undefined;
  #saved: PartitionPosition;

  constructor(partition: Partition, table: TopicTable, decoder: MessageDecoder, saved: PartitionPosition) {
    this.partition = partition;
    this.table = table;
    this.#decoder = decoder;
    this.#repeats = new Repeats(saved.mark);
    this.#tombstones = new Tombstones(saved.afterDelete ?? false);
    this.#appliedUpTo = saved.offset;
    this.#saved = saved;
  }

  get position(): PartitionPosition {
    const offset = this.partition.used;
    if (offset > this.#saved.offset)
      this.#saved = {
        offset,
        topicId: this.partition.topicId,
        afterDelete: this.#tombstones.afterDelete,
        ...this.#repeats.position,
      };
    return this.#saved;
  }

  /** Nothing if all that was fetched is used up. */
  peek(): Change | undefined {
    for (let record = this.partition.record; record && !this.#head; record = this.partition.record) {
      const change = this.#newChange(record);
      if (!change) this.skip();
      else {
        this.#head = change;
        if (record.offset < this.#appliedUpTo) this.shift();
      }
    }
    if (!this.#head && this.partition.afterHole) this.table.noteCompaction();
    return this.#head;
  }

  shift(): void {
    this.#repeats.note(this.#head as Change, this.partition.used);
    this.skip();
  }

  skip(): void {
    this.#tombstones.pass(this.#deletedKey);
    this.#head = this.#deletedKey = undefined;
    this.partition.shift();
  }

  #newChange(record: KafkaRecord): Change | undefined {
    const lacksDelete = !record.value && record.offset >= this.#appliedUpTo && this.#tombstones.standsAlone(record.key);
    const afterHole = this.partition.afterHole || lacksDelete;
    if (afterHole) this.table.noteCompaction();
    try {
      // A tombstone comes right after its delete, unless compaction has removed that.
      if (!record.value) return afterHole ? parseTombstone(record, this.#decoder) : undefined;
      const change = parseChange(record, record.value, this.#decoder);
      if (change?.op === 'd') this.#deletedKey = record.key;
      return change && !this.#repeats.isRepeat(change) ? change : undefined;
    } catch (error) {
      if (!(error instanceof Malformed)) throw error;
      if (record.offset < this.#appliedUpTo) return undefined;
      throw new BadRecord(this.partition, error);
    }
  }
}
