import type { DuckDBInstance } from '@duckdb/node-api';
import { TailraceError } from '../../model/errors.ts';
import type { QueryResult, Waiting } from '../../model/sink.ts';
import { ask } from '../local-socket.ts';
import { isLocked, openDatabase } from './database.ts';
import { type HeldFile, whenFree } from './held-file.ts';
import { readOnlyQuery } from './query.ts';

/** The files that this process writes. Closing a second descriptor of one would release the writer's lock. */
export const writtenHere = new Set<string>();

/** Runs a file's queries where they can run: in this process if it is the writer, in the one that is, or on the file itself. */
export class Queries {
  /** Present while this process is the writer. */
  held: HeldFile | undefined;
  readonly #path: string;
  readonly #waiting: Waiting | undefined;
  readonly #running = new Set<AsyncGenerator<unknown>>();
  #ending = new AbortController();
  #readOnly: DuckDBInstance | undefined;
  #unanswered: TailraceError | undefined;

  constructor(path: string, waiting: Waiting | undefined) {
    this.#path = path;
    this.#waiting = waiting;
  }

  async run(sql: string): Promise<QueryResult> {
    const { columns, pages } = await whenFree(this.#waiting, () => this.#start(sql));
    async function* rows(): AsyncGenerator<readonly unknown[]> {
      for await (const page of { [Symbol.asyncIterator]: () => pages }) yield* page as unknown[][];
    }
    return { columns, rows: rows() };
  }

  /** A query keeps the database open. So those under way are ended, and new ones refused until the work is done. */
  async shutOutFor(work: () => Promise<void>): Promise<void> {
    this.#ending.abort();
    try {
      await Promise.all([...this.#running].map((query) => query.return(undefined)));
      await work();
    } finally {
      this.#unanswered = undefined;
      this.#ending = new AbortController();
    }
  }

  stopReading(): void {
    this.#readOnly?.closeSync();
    this.#readOnly = undefined;
  }

  async #start(sql: string): Promise<{ columns: string[]; pages: AsyncIterator<unknown> }> {
    const pages = (await this.#reach(sql))[Symbol.asyncIterator]();
    try {
      return { columns: (await pages.next()).value as string[], pages };
    } catch (error) {
      if (!isLocked(error) || writtenHere.has(this.#path)) throw error;
      // The program that keeps the pipeline out may only be reading, and then this one can too.
      this.#readOnly = await openDatabase(this.#path, 'READ_ONLY');
      return this.#start(sql);
    }
  }

  /** Asks the pipeline that holds the file or, if there is none, opens it. One may start between the two. */
  async #reach(sql: string): Promise<AsyncIterable<unknown>> {
    if (this.held || this.#readOnly) return this.answer(sql);
    const remote = await this.#ask(sql);
    if (remote) return remote;
    try {
      this.#readOnly = await openDatabase(this.#path, 'READ_ONLY');
      return this.answer(sql);
    } catch (error) {
      return (await this.#ask(sql)) ?? Promise.reject(error);
    }
  }

  /** A command waits only once for a pipeline that is paused. */
  async #ask(sql: string): Promise<AsyncIterable<unknown> | undefined> {
    if (this.#unanswered) throw this.#unanswered;
    return ask(this.#path, sql).catch((error) => {
      if (error instanceof TailraceError && error.code === 'NOT_ANSWERING') this.#unanswered = error;
      throw error;
    });
  }

  async *answer(sql: string): AsyncGenerator<unknown> {
    const { signal } = this.#ending;
    const held = signal.aborted ? undefined : this.held;
    const instance = (await held?.acquire()) ?? this.#readOnly;
    if (instance && !signal.aborted) {
      const query = readOnlyQuery(instance, sql, signal);
      this.#running.add(query);
      try {
        yield* query;
      } catch (error) {
        if (!signal.aborted) throw error;
      } finally {
        this.#running.delete(query);
        held?.release();
      }
    }
    if (!instance || signal.aborted) {
      throw new TailraceError(
        'WRITER_GONE',
        'The running pipeline stopped, or reloaded its file, before it had answered in full.',
        'Try again.',
      );
    }
  }
}
