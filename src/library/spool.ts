import type { FileHandle } from 'node:fs/promises';
import type { Transaction } from '../model/changes.ts';
import { UsageError } from '../model/errors.ts';
import type { RowBatch } from '../model/row-batch.ts';
import type { TableSchema } from '../model/schema.ts';
import type { SinkWrite } from '../model/sink.ts';
import { openNamelessFile } from '../sinks/nameless-file.ts';
import { type Change, changeAt, countChanges, rowsOf, truncation } from './changes.ts';
import { packRows, RUN_WORDS, type UnpackedRows, unpackRows } from './packed-rows.ts';

/** Each chunk is one write, of a few megabytes at most. */
const CHUNKS_IN_MEMORY = 2;

interface Chunk {
  readonly schemas: readonly TableSchema[];
  readonly rows: Buffer | { readonly position: number; readonly length: number };
}

interface Loaded {
  readonly chunk: Chunk;
  readonly rows: UnpackedRows;
}

/** A transaction, and the write and the run within it where it starts. */
export interface Entry {
  readonly id: string;
  readonly timeMs: number;
  readonly write: number;
  readonly run: number;
  size: number;
}

/**
 * Keeps one commit's changes until it is whole: the first few in memory, and the rest in a file with no name. They stay
 * in columns until they are read, since objects that waited would outlive the cheap kind of garbage collection.
 */
export class Spool {
  readonly entries: Entry[] = [];
  readonly #writes: (Chunk | Change)[] = [];
  #chunks = 0;
  #file: FileHandle | undefined;
  #fileBytes = 0;
  #lastRead: Loaded | undefined;
  #closed = false;

  async add(write: SinkWrite): Promise<void> {
    if (write.kind !== 'rows') {
      this.#count(write.transaction, 0, 1);
      this.#writes.push(truncation(write.table));
      return;
    }
    const { batches, runs } = write.changes;
    if (runs.length === 0) return;
    const bytes = packRows(write.changes);
    const rows = this.#chunks++ < CHUNKS_IN_MEMORY ? bytes : await this.#store(bytes);
    runs.forEach(({ transaction, batch, start, end }, run) => {
      this.#count(transaction, run, countChanges(batch, start, end));
    });
    this.#writes.push({ schemas: batches.map(({ schema }) => schema), rows });
  }

  /** An async generator would take several promises for each change, and so most of a reader's time. */
  read(entry: Entry): AsyncIterator<Change> {
    let { write, run, size: left } = entry;
    let row = 0;
    let end = 0;
    let batch: RowBatch;
    // Its own, since other transactions may be read at the same time.
    let loaded = this.#lastRead;
    const next = (): Promise<IteratorResult<Change>> => {
      if (left === 0) return Promise.resolve({ done: true, value: undefined });
      if (row >= end) {
        if (this.#closed) return Promise.reject(batchHasEnded());
        const chunk = this.#writes[write];
        if ('op' in chunk) {
          write++;
          left--;
          return Promise.resolve({ done: false, value: chunk });
        }
        if (loaded?.chunk !== chunk) {
          return this.#load(chunk).then((found) => {
            loaded = found;
            return next();
          });
        }
        const { batches, runs } = loaded.rows;
        batch = batches[runs[run * RUN_WORDS]];
        row = runs[run * RUN_WORDS + 1];
        end = runs[run * RUN_WORDS + 2];
        if (++run * RUN_WORDS === runs.length) [write, run] = [write + 1, 0];
      }
      const value = changeAt(batch, row);
      row += rowsOf(value);
      left--;
      return Promise.resolve({ done: false, value });
    };
    return { next };
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#file?.close();
  }

  #count({ id, timeMs }: Transaction, run: number, size: number): void {
    const last = this.entries[this.entries.length - 1];
    if (last?.id === id) last.size += size;
    else this.entries.push({ id, timeMs, write: this.#writes.length, run, size });
  }

  async #store(bytes: Buffer): Promise<Chunk['rows']> {
    this.#file ??= await openNamelessFile('ax+');
    await this.#file.appendFile(bytes);
    this.#fileBytes += bytes.length;
    return { position: this.#fileBytes - bytes.length, length: bytes.length };
  }

  async #load(chunk: Chunk): Promise<Loaded> {
    if (this.#lastRead?.chunk === chunk) return this.#lastRead;
    const { rows, schemas } = chunk;
    const bytes = 'position' in rows ? Buffer.allocUnsafe(rows.length) : rows;
    if ('position' in rows) await this.#file?.read(bytes, 0, rows.length, rows.position);
    this.#lastRead = { chunk, rows: unpackRows(bytes, schemas) };
    return this.#lastRead;
  }
}

function batchHasEnded(): UsageError {
  return new UsageError('That transaction belongs to a batch that has ended.', 'Read it before the loop moves on.');
}
