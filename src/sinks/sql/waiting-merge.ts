import { isVacant, type KeySpan } from './key-span.ts';
import type { Target } from './layout.ts';
import type { ModeWriter } from './modes.ts';
import type { WriterParts } from './parts.ts';
import type { StagedBatch, StagedChanges } from './staging.ts';
import { qualified } from './warehouse.ts';

/** Below this, most of the time would go into planning the statements. */
const LEAST_BYTES = 1024 * 1024;
/** Past these, a merge needs more memory than a second one would cost time. */
const MAX_ROWS = 500_000;
const MAX_BATCHES = 64;

/** Batches for one target that are merged as one. A merge of scattered keys scans the target, however few they are. */
export class WaitingMerge {
  byteCount = 0;
  readonly #parts: WriterParts;
  readonly #target: Target;
  readonly #batches: StagedBatch[] = [];
  #rowCount = 0;
  #targetRows: number | undefined;
  /** Present for as long as the rows may all be inserts of keys that the target lacks. */
  #newKeys: KeySpan | undefined = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  #areKnownNew = false;

  constructor(parts: WriterParts, target: Target) {
    this.#parts = parts;
    this.#target = target;
  }

  /** A batch that cannot wait has to be the only one. */
  add(batch: StagedBatch): void {
    this.#batches.push(batch);
    this.#rowCount += batch.rowCount;
    this.byteCount += batch.byteCount;
    const [span, more] = [this.#newKeys, batch.newKeys];
    this.#newKeys = span && more && [Math.min(span[0], more[0]), Math.max(span[1], more[1])];
    this.#areKnownNew = false;
  }

  async isDue(): Promise<boolean> {
    const { dialect, writer } = this.#parts;
    if (this.#batches.length >= MAX_BATCHES || this.#rowCount >= MAX_ROWS) return true;
    if (this.byteCount < LEAST_BYTES) return false;
    if (await this.#areAllNew()) return true;
    const count = `SELECT count(*) FROM ${qualified(dialect, this.#target.name)}`;
    this.#targetRows ??= Number((await writer.run(count))[0][0]);
    return this.#rowCount * dialect.rowsScannedPerChange >= this.#targetRows;
  }

  async apply(modes: ModeWriter): Promise<void> {
    const files = this.#batches.map(({ file }) => file);
    await modes.apply(this.#target, this.#lastOfEachKey(files), await this.#areAllNew());
    await this.#parts.writer.unstage(files);
  }

  async #areAllNew(): Promise<boolean> {
    if (this.#newKeys && !this.#areKnownNew) {
      this.#areKnownNew = await isVacant(this.#parts.dialect, this.#parts.writer, this.#target, this.#newKeys);
      if (!this.#areKnownNew) this.#newKeys = undefined;
    }
    return this.#areKnownNew;
  }

  #lastOfEachKey(files: readonly string[]): StagedChanges {
    const { dialect } = this.#parts;
    const batches = this.#batches;
    const last = batches[batches.length - 1];
    if (batches.length === 1) return last;
    const { key, columns } = this.#target.layout;
    const keyOf = (alias: string): string[] =>
      key.map((index) => dialect.keyValue(`${alias}.c${index}`, columns[index].type));
    const rows = last.relationOf(files);
    return {
      ...last,
      relation: areApart(batches) ? rows : dialect.latestRows(rows, keyOf),
      anyAdded: batches.some(({ anyAdded }) => anyAdded),
      anyRemoved: batches.some(({ anyRemoved }) => anyRemoved),
    };
  }
}

/** Whether each batch only has keys above all that came before, as inserts with counted keys do. */
function areApart(batches: readonly StagedBatch[]): boolean {
  let highest = Number.NEGATIVE_INFINITY;
  for (const { newKeys } of batches) {
    if (!newKeys || newKeys[0] <= highest) return false;
    highest = newKeys[1];
  }
  return true;
}
