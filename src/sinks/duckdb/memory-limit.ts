import { totalmem } from 'node:os';

/** Enough for ordinary tables, since DuckDB spills to disk. */
export const INITIAL_MEMORY_MB = 144;

/** DuckDB compresses this many rows at a time, and cannot spill those. It needs about twice their size. */
const VECTOR_ROWS = 2048;
const LARGE_ROW_BYTES = 16 * 1024;
/** About what it cannot spill of each table that a transaction writes to. */
const TABLE_BYTES = 256 * 1024;

/** What DuckDB may use. It only ever doubles. */
export class MemoryLimit {
  mb = INITIAL_MEMORY_MB;
  readonly #tables = new Set<string>();
  #largeRows = 0;
  #largeBytes = 0;

  /** Returns false if the machine or the container has no room for that. */
  double(): boolean {
    if (this.mb * 2 * 1e6 >= Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY))
      return false;
    this.mb *= 2;
    return true;
  }

  /** Running out costs a repeat of the whole commit, so what can be foreseen raises it first. */
  makeRoomFor(rows: number, bytes: number, table: string | undefined): void {
    if (table !== undefined) this.#tables.add(table);
    if (bytes >= rows * LARGE_ROW_BYTES && this.#largeRows < VECTOR_ROWS) {
      this.#largeRows += rows;
      this.#largeBytes += bytes;
    }
    while (this.mb * 1e6 < Math.max(this.#largeBytes * 2, this.#tables.size * TABLE_BYTES) && this.double());
  }

  noteCommit(): void {
    this.#tables.clear();
  }
}
