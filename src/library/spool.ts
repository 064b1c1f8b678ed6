import type { FileHandle } from 'node:fs/promises';
import { deserialize, serialize } from 'node:v8';
import { UsageError } from '../model/errors.ts';
import { openNamelessFile } from '../sinks/nameless-file.ts';
import type { Change, ChangeRun } from './changes.ts';

/** Each is one write, of about a megabyte at most. */
const CHUNKS_IN_MEMORY = 4;

type Stored = { readonly position: number; readonly length: number };
type Chunk = Change[] | Stored;

/** A transaction, and where its changes start. */
export interface Entry {
  readonly id: string;
  readonly timeMs: number;
  readonly chunk: number;
  readonly offset: number;
  size: number;
}

/** Keeps one commit's changes until it is whole: the first few in memory, and the rest in a file with no name. */
export class Spool {
  readonly entries: Entry[] = [];
  readonly #chunks: Chunk[] = [];
  #file: FileHandle | undefined;
  #fileBytes = 0;
  #lastRead: { readonly chunk: Chunk; readonly changes: Change[] } | undefined;
  #closed = false;

  async add(runs: readonly ChangeRun[]): Promise<void> {
    const chunk = this.#chunks.length;
    const all: Change[] = [];
    for (const { transactionId: id, timeMs, changes } of runs) {
      const last = this.entries.at(-1);
      if (last?.id === id) last.size += changes.length;
      else this.entries.push({ id, timeMs, chunk, offset: all.length, size: changes.length });
      for (const change of changes) all.push(change);
    }
    this.#chunks.push(chunk < CHUNKS_IN_MEMORY ? all : await this.#store(all));
  }

  /** An async generator would take several promises for each change, and so most of a reader's time. */
  read({ chunk, offset, size }: Entry): AsyncIterator<Change> {
    let changes: readonly Change[] = [];
    let [nextChunk, at, left] = [chunk, offset, size];
    const next = async (): Promise<IteratorResult<Change>> => {
      if (left === 0) return { done: true, value: undefined };
      while (at >= changes.length) {
        at -= changes.length;
        const stored = this.#chunks[nextChunk++];
        this.#assertOpen();
        changes = Array.isArray(stored) ? stored : await this.#load(stored);
      }
      left--;
      return { done: false, value: changes[at++] };
    };
    return { next };
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#file?.close();
  }

  async #store(changes: Change[]): Promise<Chunk> {
    this.#file ??= await openNamelessFile('ax+');
    const bytes = serialize(changes);
    await this.#file.appendFile(bytes);
    this.#fileBytes += bytes.length;
    return { position: this.#fileBytes - bytes.length, length: bytes.length };
  }

  #assertOpen(): void {
    if (!this.#closed) return;
    throw new UsageError('That transaction belongs to a batch that has ended.', 'Read it before the loop moves on.');
  }

  async #load(chunk: Stored): Promise<Change[]> {
    if (this.#lastRead?.chunk === chunk) return this.#lastRead.changes;
    const bytes = Buffer.allocUnsafe(chunk.length);
    await this.#file?.read(bytes, 0, chunk.length, chunk.position);
    this.#lastRead = { chunk, changes: deserialize(bytes) };
    return this.#lastRead.changes;
  }
}
