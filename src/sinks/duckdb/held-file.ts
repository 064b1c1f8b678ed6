import { stat } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { type DuckDBInstance, DuckDBInstanceCache } from '@duckdb/node-api';
import { TailraceError } from '../../model/errors.ts';
import type { Waiting } from '../../model/sink.ts';
import { unlessMissing } from '../local-file.ts';
import { isLocked, openForWriting } from './database.ts';

/** Work that follows at once, as in a copy or a backlog, is spared a checkpoint and a new open. */
const LINGER_MS = 30;
const RETRY_MS = 50;
/** A reader that is done within this time is not worth a warning. */
const QUIET_MS = 1000;

/** The writer's hold on its file. If the file is `shared`, it is closed whenever nobody here is using it. */
export class HeldFile {
  readonly path: string;
  readonly #shared: boolean;
  /** A result that is yet to be collected can keep a closed database alive. That one is then used, and never a second. */
  readonly #cache: DuckDBInstanceCache | undefined;
  #instance: Promise<DuckDBInstance> | undefined;
  #inode: bigint | undefined;
  #users = 0;
  #linger: NodeJS.Timeout | undefined;

  constructor(path: string, shared: boolean) {
    this.path = path;
    this.#shared = shared;
    this.#cache = shared ? new DuckDBInstanceCache() : undefined;
  }

  /** Each call that succeeds needs a `release`. */
  async acquire(): Promise<DuckDBInstance> {
    clearTimeout(this.#linger);
    this.#instance ??= this.#open().catch((error) => {
      this.#instance = undefined;
      throw error;
    });
    const instance = await this.#instance;
    this.#users++;
    return instance;
  }

  release(): void {
    if (--this.#users > 0 || !this.#shared) return;
    this.#linger = setTimeout(() => void (this.#users === 0 && this.close()), LINGER_MS).unref();
  }

  /** DuckDB would go on writing to a file that has no name, or put its log beside the wrong one. */
  async assertInPlace(): Promise<void> {
    if ((await unlessMissing(stat(this.path, { bigint: true })))?.ino === this.#inode) return;
    throw new TailraceError(
      'FILE_MOVED',
      `${this.path} was moved, replaced or deleted while the pipeline was writing it.`,
      'Put it back and run again, or run again to start afresh. Stop the pipeline before you move its file.',
    );
  }

  async close(): Promise<void> {
    clearTimeout(this.#linger);
    const instance = this.#instance;
    this.#instance = undefined;
    await instance?.then((open) => open.closeSync()).catch(() => {});
  }

  async #open(): Promise<DuckDBInstance> {
    if (this.#inode !== undefined) await this.assertInPlace();
    const instance = await openForWriting(this.path, this.#cache);
    this.#inode ??= (await stat(this.path, { bigint: true })).ino;
    return instance;
  }
}

/** Tries until no other program holds the file. Without `waiting`, it tries once. */
export async function whenFree<T>(waiting: Waiting | undefined, open: () => Promise<T>): Promise<T> {
  const startedAtMs = performance.now();
  let told: string | undefined;
  for (;;) {
    try {
      const opened = await open();
      if (told) waiting?.observer.log('info', 'The DuckDB file is free again.', { passed: 'DUCKDB_LOCKED' });
      return opened;
    } catch (error) {
      if (!waiting || waiting.signal.aborted || !isLocked(error)) throw error;
      if (error.message !== told && performance.now() - startedAtMs >= QUIET_MS) {
        told = error.message;
        waiting.observer.log('warn', `${told} Waiting for it.`, { code: error.code, fix: 'Close it there.' });
      }
      await sleep(RETRY_MS);
    }
  }
}
