import type { FileHandle } from 'node:fs/promises';
import type { Transaction } from '../model/changes.ts';
import { UsageError } from '../model/errors.ts';
import type { RowBatch } from '../model/row-batch.ts';
import type { TableSchema } from '../model/schema.ts';
import type { SinkWrite } from '../model/sink.ts';
import { openNamelessFile } from '../sinks/nameless-file.ts';
import { type Change, changeAt, countChanges, rowsOf, truncation } from './changes.ts';
import { packRows, unpackRows } from './packed-rows.ts';

/** Each chunk is one write, of a few megabytes at most. */
const CHUNKS_IN_MEMORY = 2;

interface Chunk {
  readonly schemas: readonly TableSchema[];
  readonly rows: Buffer | { readonly position: number; readonly length: number };
}

/** Rows of a chunk's batch. */
interface Stretch {
  readonly chunk: Chunk;
  readonly batch: number;
  readonly start: number;
  readonly end: number;
}

/** A transaction, and the first of its parts. */
export interface Entry {
  readonly id: string;
  readonly timeMs: number;
  readonly part: number;
  size: number;
}

/**
 * Keeps one commit's changes until it is whole: the first few in memory, and the rest in a file with no name. They stay
 * in columns until they are read, since objects that waited would outlive the cheap kind of garbage collection.
 */
export class Spool {
  readonly entries: Entry[] = [];
  readonly #parts: (Stretch | Change)[] = [];
  #chunks = 0;
  #file: FileHandle | undefined;
  #fileBytes = 0;
  #lastRead: { readonly chunk: Chunk; readonly batches: readonly RowBatch[] } | undefined;
  #closed = false;

  async add(write: SinkWrite): Promise<void> {
    if (write.kind !== 'rows') return this.#addPart(write.transaction, truncation(write.table), 1);
    const { batches, runs } = write.changes;
    const bytes = packRows(batches);
    const rows = this.#chunks++ < CHUNKS_IN_MEMORY ? bytes : await this.#store(bytes);
    const chunk = { schemas: batches.map(({ schema }) => schema), rows };
    const places = new Map(batches.map((batch, index) => [batch, index]));
    for (const { transaction, batch, start, end } of runs) {
      this.#addPart(transaction, { chunk, batch: places.get(batch) ?? 0, start, end }, countChanges(batch, start, end));
    }
  }

  /** An async generator would take several promises for each change, and so most of a reader's time. */
  read(entry: Entry): AsyncIterator<Change> {
    let { part: nextPart, size: left } = entry;
    let [row, end] = [0, 0];
    let batch: RowBatch;
    const next = async (): Promise<IteratorResult<Change>> => {
      if (left-- <= 0) return { done: true, value: undefined };
      if (row >= end) {
        this.#assertOpen();
        const part = this.#parts[nextPart++];
        if ('op' in part) return { done: false, value: part };
        const loaded = this.#lastRead?.chunk === part.chunk ? this.#lastRead.batches : await this.#load(part.chunk);
        [batch, row, end] = [loaded[part.batch], part.start, part.end];
      }
      const value = changeAt(batch, row);
      row += rowsOf(value);
      return { done: false, value };
    };
    return { next };
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#file?.close();
  }

  #addPart({ id, timeMs }: Transaction, part: Stretch | Change, size: number): void {
    const last = this.entries.at(-1);
    if (last?.id === id) last.size += size;
    else this.entries.push({ id, timeMs, part: this.#parts.length, size });
    this.#parts.push(part);
  }

  async #store(bytes: Buffer): Promise<Chunk['rows']> {
    this.#file ??= await openNamelessFile('ax+');
    await this.#file.appendFile(bytes);
    this.#fileBytes += bytes.length;
    return { position: this.#fileBytes - bytes.length, length: bytes.length };
  }

  #assertOpen(): void {
    if (!this.#closed) return;
    throw new UsageError('That transaction belongs to a batch that has ended.', 'Read it before the loop moves on.');
  }

  async #load(chunk: Chunk): Promise<readonly RowBatch[]> {
    const { rows, schemas } = chunk;
    const bytes = 'position' in rows ? Buffer.allocUnsafe(rows.length) : rows;
    if ('position' in rows) await this.#file?.read(bytes, 0, rows.length, rows.position);
    this.#lastRead = { chunk, batches: unpackRows(bytes, schemas) };
    return this.#lastRead.batches;
  }
}
