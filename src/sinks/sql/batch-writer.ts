import type { Target } from './layout.ts';
import type { ModeWriter } from './modes.ts';
import type { WriterParts } from './parts.ts';
import type { BatchToStage, StagedBatch, Stager } from './staging.ts';
import { WaitingMerge } from './waiting-merge.ts';
import { qualified } from './warehouse.ts';

/** How much may be staged for merges that wait. */
const MAX_WAITING = { bytes: 256 * 1024 * 1024, batches: 10_000 };

/** Lets the warehouse apply one batch while the next is read and staged, and puts off merges that later batches can share. */
export class BatchWriter {
  readonly #parts: WriterParts;
  readonly #stager: Stager;
  readonly #modes: ModeWriter;
  /** By the target's qualified name. */
  readonly #waiting = new Map<string, WaitingMerge>();
  #waitingBytes = 0;
  #waitingBatches = 0;
  #batchCount = 0;
  #applying: Promise<void> = Promise.resolve();

  constructor(parts: WriterParts, stager: Stager, modes: ModeWriter) {
    this.#parts = parts;
    this.#stager = stager;
    this.#modes = modes;
  }

  /** Resolves once the batch is staged. Until `finish` or `halt` has resolved, nothing else may use the connection. */
  async write(batch: BatchToStage, sequence: number): Promise<void> {
    const staged = await this.#stager.stage(batch, this.#batchCount++);
    await this.#applying;
    this.#applying = this.#apply(batch.target, staged, sequence);
    // A failure surfaces at the next call.
    this.#applying.catch(() => {});
  }

  /** Brings all that has been written into its target. */
  async finish(): Promise<void> {
    await this.#applying;
    await this.#mergeAll();
    this.#batchCount = 0;
  }

  /** Waits for the statements under way, of a transaction that is abandoned. */
  async halt(): Promise<void> {
    await this.#applying.catch(() => {});
  }

  async #apply(target: Target, batch: StagedBatch, sequence: number): Promise<void> {
    await this.#parts.misfits.apply(target, batch, sequence);
    const name = qualified(this.#parts.dialect, target.name);
    if (!batch.canWait) await this.#merge(name);
    const merge = this.#waiting.get(name) ?? new WaitingMerge(this.#parts, target);
    this.#waiting.set(name, merge);
    merge.add(batch);
    this.#waitingBytes += batch.byteCount;
    this.#waitingBatches++;
    if (!batch.canWait || (await merge.isDue())) await this.#merge(name);
    if (this.#waitingBytes > MAX_WAITING.bytes || this.#waitingBatches > MAX_WAITING.batches) await this.#mergeAll();
  }

  async #mergeAll(): Promise<void> {
    for (const name of this.#waiting.keys()) await this.#merge(name);
  }

  async #merge(name: string): Promise<void> {
    const merge = this.#waiting.get(name);
    if (!merge) return;
    this.#waiting.delete(name);
    this.#waitingBytes -= merge.byteCount;
    this.#waitingBatches -= merge.batchCount;
    await merge.apply(this.#modes);
  }
}
