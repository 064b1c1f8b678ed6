import type { Alter } from '../../model/alter.ts';
import type { ChangeBuffer } from '../../model/change-buffer.ts';
import type { Transaction } from '../../model/changes.ts';
import { ReadAgainError } from '../../model/errors.ts';
import type { ChangeQueue } from './change-queue.ts';
import type { Change } from './messages/change.ts';
import { compareMade } from './messages/stamp.ts';
import type { TopicTable } from './topic-table.ts';
import type { Transactions } from './transactions.ts';

const CHANGES_PER_COMMIT = 200;

/** A change that showed a new schema in the middle of a transaction. When that is read again, the alter comes first. */
export interface EarlyAlter {
  readonly transactionId: string;
  readonly topic: string;
  readonly change: Change;
  readonly empty: boolean;
}

export interface MergerParts {
  readonly buffer: ChangeBuffer;
  readonly queues: readonly ChangeQueue[];
  readonly tables: ReadonlyMap<string, TopicTable>;
  readonly transactions: Transactions | undefined;
  /** It outlives the stream. */
  readonly earlyAlters: EarlyAlter[];
  commit(alter?: Alter): void;
}

/** Why no more could be applied: the buffer is full, a fetch has to show what comes next, or there is nothing to do. */
export type Halt = 'full' | 'fetch' | 'drained' | 'unended';

/** Applies the changes of all partitions in the order in which their producer made them. */
export class Merger {
  /** When the source committed the last change that was applied. */
  timeMs: number | undefined;
  applied = 0;
  readonly #parts: MergerParts;
  readonly #earlyAlters: EarlyAlter[];
  #uncommitted = 0;
  #firstOpenId = '';
  #transaction: Transaction = { id: '', timeMs: 0, origin: {} };

  constructor(parts: MergerParts) {
    this.#parts = parts;
    this.#earlyAlters = [...parts.earlyAlters];
  }

  get atBoundary(): boolean {
    return !this.#parts.transactions?.anyOpen;
  }

  run(): Halt {
    const { buffer, queues, transactions } = this.#parts;
    const active: ChangeQueue[] = [];
    // A change waits until each partition with nothing at hand has been found at its end since the change was fetched.
    let settledRound = Number.POSITIVE_INFINITY;
    for (const queue of queues) {
      if (queue.peek()) active.push(queue);
      else settledRound = Math.min(settledRound, queue.partition.endRound);
    }
    while (buffer.accepting) {
      const queue = earliest(active);
      const change = queue?.peek();
      if (queue && queue.partition.round >= settledRound) return 'fetch';
      if (!this.atBoundary) this.#writeOffGaps(change, settledRound);
      if (!queue || !change) return 'drained';
      if (this.atBoundary) {
        this.#firstOpenId = change.transaction?.id ?? '';
        if (this.#alterAhead(queue.table, change)) continue;
      }
      if (queue.table.isKnownTruncation(change)) queue.shift();
      else if (transactions && !transactions.admit(change, queue.table)) return 'unended';
      else this.#apply(queue, change);
      if (queue.peek()) continue;
      active.splice(active.indexOf(queue), 1);
      settledRound = Math.min(settledRound, queue.partition.endRound);
    }
    return 'full';
  }

  commit(alter?: Alter): void {
    this.#uncommitted = 0;
    this.#parts.commit(alter);
  }

  #apply(queue: ChangeQueue, change: Change): void {
    const { table } = queue;
    const { buffer, transactions, earlyAlters } = this.#parts;
    if (table.alterFor(change)) {
      earlyAlters.push({ transactionId: this.#firstOpenId, topic: table.topic, change, empty: table.marks.empty });
      throw new ReadAgainError();
    }
    const id = change.transaction?.id ?? String(change.source.gtid ?? change.source.txId ?? '');
    const timeMs = Number(change.source.ts_ms) || Date.now();
    if (id !== this.#transaction.id || timeMs !== this.#transaction.timeMs)
      this.#transaction = { id, timeMs, origin: {} };
    table.apply(change, queue.partition.partition, this.#transaction, buffer);
    if (change.transaction) transactions?.count(id, table.topic);
    queue.shift();
    this.timeMs = timeMs;
    this.applied++;
    if (++this.#uncommitted >= CHANGES_PER_COMMIT && this.atBoundary) this.commit();
  }

  /** An alter is a commit, so it can only come between transactions. Returns whether one was made. */
  #alterAhead(table: TopicTable, change: Change): boolean {
    for (;;) {
      const index = this.#earlyAlters.findIndex(({ transactionId }) => transactionId === this.#firstOpenId);
      const [early] = index < 0 ? [] : this.#earlyAlters.splice(index, 1);
      // The table's own change goes first, since it is the older.
      if (this.#alter(table, change, undefined)) {
        if (early) this.#earlyAlters.splice(index, 0, early);
        return true;
      }
      if (!early) return false;
      const other = this.#parts.tables.get(early.topic);
      if (other && this.#alter(other, early.change, early.empty)) return true;
    }
  }

  #alter(table: TopicTable, change: Change, empty: boolean | undefined): boolean {
    const alter = table.alterFor(change, empty);
    if (!alter) return false;
    // The position saved before a stop at this alter must not know of it.
    this.commit();
    table.adopt(alter, change);
    this.commit(alter);
    return true;
  }

  /** Changes that a topic has lost never come. That is certain once all that it holds of their transaction is applied. */
  #writeOffGaps(next: Change | undefined, settledRound: number): void {
    const { transactions, tables } = this.#parts;
    const open = [...(transactions?.open ?? [])];
    if (next && (!next.transaction || open.some(({ id }) => id === next.transaction?.id))) return;
    for (const { id, round, missing } of open) {
      if (round >= settledRound) continue;
      for (const topic of missing.keys()) if (tables.get(topic)?.hasGaps) transactions?.count(id, topic, true);
    }
  }
}

function earliest(queues: readonly ChangeQueue[]): ChangeQueue | undefined {
  let first: ChangeQueue | undefined;
  for (const queue of queues) {
    if (!first || compareMade((queue.peek() as Change).stamp, (first.peek() as Change).stamp) < 0) first = queue;
  }
  return first;
}
