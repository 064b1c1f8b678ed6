import { countWithin, type KeySpan } from './key-span.ts';
import type { Target } from './layout.ts';
import type { ModeWriter } from './modes.ts';
import type { WriterParts } from './parts.ts';
import type { StagedBatch, StagedChanges } from './staging.ts';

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
  #span: KeySpan | undefined = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  /** How many rows of the target the merge would scan, if they have been counted since the last batch came. */
  #scannedRows: number | undefined;

  constructor(parts: WriterParts, target: Target) {
    this.#parts = parts;
    this.#target = target;
  }

  get batchCount(): number {
    return this.#batches.length;
  }

  /** A batch that cannot wait has to be the only one. */
  add(batch: StagedBatch): void {
    this.#batches.push(batch);
    this.#rowCount += batch.rowCount;
    this.byteCount += batch.byteCount;
    const [span, more] = [this.#span, batch.span];
    this.#span = span && more && [Math.min(span[0], more[0]), Math.max(span[1], more[1])];
    this.#scannedRows = undefined;
  }

  async isDue(): Promise<boolean> {
    if (this.#batches.length >= MAX_BATCHES || this.#rowCount >= MAX_ROWS) return true;
    if (this.byteCount < LEAST_BYTES) return false;
    const affordable = this.#rowCount * this.#parts.dialect.rowsScannedPerChange;
    this.#scannedRows = await countWithin(this.#parts, this.#target, this.#span, affordable + 1);
    return this.#scannedRows <= affordable;
  }

  async apply(modes: ModeWriter): Promise<void> {
    const files = this.#batches.map(({ file }) => file);
    await modes.apply(this.#target, this.#lastOfEachKey(files), await this.#areAllNew());
    await this.#parts.writer.unstage(files);
  }

  /** The log's word that a key is new is not enough. */
  async #areAllNew(): Promise<boolean> {
    if (!this.#batches.every(({ onlyInserts }) => onlyInserts)) return false;
    if (this.#span) this.#scannedRows ??= await countWithin(this.#parts, this.#target, this.#span, 1);
    return this.#scannedRows === 0;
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
  for (const { span } of batches) {
    if (!span || span[0] <= highest) return false;
    highest = span[1];
  }
  return true;
}
