import type { Run, Transaction } from './changes.ts';
import { Op, RowBatch } from './row-batch.ts';
import type { TableSchema } from './schema.ts';
import type { ChangeStream, CommitEvent, SourceEvent, TableEvent, Until } from './source.ts';

/** What one run costs in memory beside its rows, with its transaction. */
const RUN_BYTES = 200;

export interface Decoder {
  /** Decode what has arrived, for as long as the buffer is `accepting`, and read on from the server if it still is. */
  resume(): void;
  close(): Promise<void>;
}

interface Waiter {
  readonly until: Until;
  readonly settle: () => void;
}

/**
 * Stands between a log decoder and the engine, and decides where batches end. The decoder fills it while the sink is
 * busy, so a batch is small when the pipeline is idle and grows with the load.
 *
 * A decoder checks `accepting` before each log event, and calls `drained` when it stops for any reason.
 */
export class ChangeBuffer implements ChangeStream {
  readonly #batchBytes: number;
  readonly #decoder: Decoder;
  #events: SourceEvent[] = [];
  #batches = new Map<TableSchema, RowBatch>();
  #runs: Run[] = [];
  #bytes = 0;
  #commit: CommitEvent | undefined;
  #inTransaction = false;
  /** The engine is waiting for the open transaction to end, so decoding stops there. */
  #stopAtCommit = false;
  #waiter: Waiter | undefined;
  #failure: Error | undefined;
  /** The batches that the engine holds, and those that it has finished with. */
  #lent = new Map<TableSchema, RowBatch>();
  #spare = new Map<TableSchema, RowBatch>();

  constructor(batchBytes: number, decoder: Decoder) {
    this.#batchBytes = batchBytes;
    this.#decoder = decoder;
  }

  get full(): boolean {
    if (this.#commit?.alters) return true;
    // A transaction gets some room past the budget, so that most batches end at a commit.
    return this.#bytes >= (this.#inTransaction ? this.#batchBytes * 1.25 : this.#batchBytes);
  }

  get accepting(): boolean {
    return !this.full && !(this.#stopAtCommit && !this.#inTransaction) && !this.#failure;
  }

  countWaiting(): number {
    const sealed = this.#events.flatMap((event) => (event.kind === 'rows' ? event.changes.batches : []));
    let count = 0;
    for (const { ops, length } of [...sealed, ...this.#batches.values()]) {
      for (let row = 0; row < length; row++) if (ops[row] !== Op.before) count++;
    }
    return count;
  }

  /** Appends the rows that `decode` adds to the table's batch. Both rows of an update go in one call. */
  addRows(schema: TableSchema, transaction: Transaction, decode: (batch: RowBatch) => void): RowBatch {
    const batch = this.#batchFor(schema);
    const start = batch.length;
    const bytesBefore = batch.byteSize;
    this.#inTransaction = true;
    decode(batch);
    if (batch.length === start) {
      // A decoder may refuse an event. Sinks never see an empty run or batch.
      if (start === 0) this.#batches.delete(schema);
      return batch;
    }
    this.#bytes += batch.byteSize - bytesBefore;
    const last = this.#runs.at(-1);
    if (last?.batch === batch && last.transaction === transaction) {
      last.end = batch.length;
    } else {
      this.#runs.push({ batch, transaction, start, end: batch.length });
      this.#bytes += RUN_BYTES;
    }
    return batch;
  }

  addEvent(event: TableEvent): void {
    if (event.kind === 'schema') this.#markLastCommit();
    this.#sealRows();
    this.#events.push(event);
    this.#bytes += RUN_BYTES;
    this.#inTransaction = true;
  }

  commit(event: CommitEvent): void {
    if (event.alters) this.#markLastCommit();
    this.#commit = event;
    this.#inTransaction = false;
  }

  drained(): void {
    const waiter = this.#waiter;
    if (!waiter) return;
    const { until } = waiter;
    const farEnough = this.#commit && until !== 'full' && (until === 'any' || until(this.#commit.position));
    if (this.#failure || this.full || (farEnough && !this.#inTransaction)) waiter.settle();
    else if (farEnough) this.#stopAtCommit = true;
  }

  fail(error: Error): void {
    this.#failure ??= error;
    this.drained();
  }

  async wait(until: Until, signal: AbortSignal): Promise<void> {
    if (!signal.aborted) {
      await new Promise<void>((resolve) => {
        const settle = (): void => {
          signal.removeEventListener('abort', settle);
          this.#waiter = undefined;
          resolve();
        };
        signal.addEventListener('abort', settle);
        this.#waiter = { until, settle };
        this.drained();
      });
    }
    if (this.#failure) throw this.#failure;
  }

  take(): SourceEvent[] {
    if (this.#failure) throw this.#failure;
    if (!this.#ready) return [];
    const batches = this.#batches;
    this.#sealRows();
    const events = this.#events;
    if (this.#commit && !this.#inTransaction) events.push(this.#commit);
    this.#spare = this.#lent;
    this.#lent = batches;
    this.#events = [];
    this.#bytes = 0;
    this.#commit = undefined;
    this.#stopAtCommit = false;
    // Later, so that the engine first gets the sink working on what it has taken.
    setImmediate(() => this.#decoder.resume());
    return events;
  }

  close(): Promise<void> {
    return this.#decoder.close();
  }

  get #ready(): boolean {
    return this.full || (this.#commit !== undefined && !this.#inTransaction);
  }

  /** Lets a pipeline that stops at a change of schema save all that came before it. */
  #markLastCommit(): void {
    if (!this.#commit || this.#inTransaction) return;
    this.#sealRows();
    this.#events.push(this.#commit);
    this.#commit = undefined;
  }

  #batchFor(schema: TableSchema): RowBatch {
    let batch = this.#batches.get(schema);
    if (!batch) {
      batch = this.#spare.get(schema) ?? new RowBatch(schema);
      this.#spare.delete(schema);
      batch.clear();
      this.#batches.set(schema, batch);
    }
    return batch;
  }

  #sealRows(): void {
    if (this.#runs.length > 0) {
      this.#events.push({ kind: 'rows', changes: { batches: [...this.#batches.values()], runs: this.#runs } });
      this.#runs = [];
    }
    this.#batches = new Map();
  }
}
