import type { RowBatch } from '../../model/row-batch.ts';
import type { Target } from './layout.ts';
import type { ModeWriter } from './modes.ts';
import type { WriterParts } from './parts.ts';
import type { StagedChanges, Stager } from './staging.ts';
import type { Stamps } from './stamps.ts';

export interface BatchWrite {
  readonly batch: RowBatch;
  readonly target: Target;
  readonly stamps: Stamps | undefined;
  /** When the last of its changes was committed. */
  readonly timeMs: number;
  readonly sequence: number;
}

/** Lets the warehouse apply one batch while the next is read and encoded. */
export class BatchWriter {
  readonly #parts: WriterParts;
  readonly #stager: Stager;
  readonly #modes: ModeWriter;
  #applying: Promise<void> = Promise.resolve();

  constructor(parts: WriterParts, stager: Stager, modes: ModeWriter) {
    this.#parts = parts;
    this.#stager = stager;
    this.#modes = modes;
  }

  /** Resolves once the batch is staged. Until `finish` has resolved, nothing else may use the connection. */
  async write({ batch, target, stamps, timeMs, sequence }: BatchWrite): Promise<void> {
    const upload = this.#stager.encode(batch, target, stamps, timeMs);
    await this.#applying;
    this.#applying = this.#apply(target, await upload(), sequence);
    // A failure surfaces at the next call.
    this.#applying.catch(() => {});
  }

  finish(): Promise<void> {
    return this.#applying;
  }

  async #apply(target: Target, changes: StagedChanges, sequence: number): Promise<void> {
    await this.#parts.misfits.apply(target, changes, sequence);
    await this.#modes.apply(target, changes);
    await this.#parts.writer.unstage();
  }
}
