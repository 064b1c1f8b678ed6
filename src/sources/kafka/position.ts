import type { Stamp } from './messages/stamp.ts';

export interface PartitionPosition {
  /** The next to read. */
  readonly offset: number;
  /** The last change that had a place in the source's log. */
  readonly mark?: Stamp;
  /** From here on, changes share their place, so a restart reads them again to know their repeats. */
  readonly tiesFrom?: number;
  /** A tombstone that comes next belongs to a delete that has been applied. */
  readonly afterDelete?: boolean;
  /** A topic that is made again under its name has another. */
  readonly topicId?: string;
}

/** What is known of a table beside its offsets. */
export interface TableMarks {
  latest?: Stamp;
  truncated?: Stamp;
  altered?: Stamp;
  /** Whether it has had no row since it was made or truncated. */
  empty: boolean;
  /** When the newest message that has been applied was made. */
  madeMs: number;
  /** When the snapshot began that has yet to end, and whether the table holds just what that has sent. */
  snapshotMs?: number;
  snapshotIsAll?: boolean;
  /** A snapshot has taken the place of the messages that were made up to here. */
  replacedMs?: number;
  /** For a table with no key, the partition that has its rows. */
  partition?: number;
  /** For a table with no key, whether its last row was from one of Tailrace's copies. */
  inCopy?: boolean;
  /** The columns that have had a value which `mayComeAsNull`. */
  longArrays?: readonly string[];
  /** When its topic was last found to have nothing more, or else gave its first row. */
  drainedMs?: number;
  /** When it was first followed, the transaction topic had been read up to this time. */
  readonly joinedMs: number;
}

export interface KafkaPosition {
  /** By `partitionId`. */
  readonly partitions: Readonly<Record<string, PartitionPosition>>;
  /** By topic. */
  readonly tables: Readonly<Record<string, Readonly<TableMarks>>>;
  /** The latest time of a transaction whose end has been read. */
  readonly endedMs: number;
}

export const START: KafkaPosition = { partitions: {}, tables: {}, endedMs: 0 };

export function partitionId(topic: string, partition: number): string {
  return `${topic}:${partition}`;
}

export function positionLabel({ partitions }: KafkaPosition): string {
  const all = Object.values(partitions);
  const sum = all.reduce((total, { offset }) => total + offset, 0);
  return all.length === 1 ? `offset ${sum}` : `offsets ${sum} over ${all.length} partitions`;
}
