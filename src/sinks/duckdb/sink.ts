import { stat } from 'node:fs/promises';
import { basename, resolve } from 'node:path';
import type { DuckDBInstance } from '@duckdb/node-api';
import { type Finding, TailraceError } from '../../model/errors.ts';
import type { Pacing, QueryResult, Sink, SinkOptions, Waiting } from '../../model/sink.ts';
import { unless } from '../local-file.ts';
import { LocalMailbox } from '../local-mailbox.ts';
import { checkPlace } from '../local-place.ts';
import { ask, type Claim, claim } from '../local-socket.ts';
import { TableSink } from '../sql/table-sink.ts';
import type { Dialect, Warehouse, Writer } from '../sql/warehouse.ts';
import { isLocked, openDatabase } from './database.ts';
import { duckdbDialect } from './dialect.ts';
import { HeldFile, whenFree } from './held-file.ts';
import { readOnlyQuery } from './query.ts';
import { checkNotRenamed } from './renamed.ts';
import { DuckdbWriter } from './writer.ts';

/** With commits this far apart, the file is left to other programs in between. */
const SHARING_INTERVAL_MS = 1000;
/** The files that this process writes. Closing a second descriptor of one would release the writer's lock. */
const writtenHere = new Set<string>();

export function createSink(options: SinkOptions): Sink {
  const { url } = options;
  return new TableSink(new DuckdbFile(resolve(url.slice(url.indexOf(':') + 1)), options), options);
}

/** One process holds a DuckDB file. While that is a pipeline, it answers the queries of others through its socket. */
class DuckdbFile implements Warehouse {
  readonly dialect: Dialect;
  readonly pacing: Pacing;
  readonly mailbox: LocalMailbox;
  readonly #path: string;
  readonly #queries = new Set<AsyncGenerator<unknown>>();
  #closing = new AbortController();
  readonly #shared: boolean;
  readonly #waiting: Waiting | undefined;
  #claim: Claim | undefined;
  #readOnly: DuckDBInstance | undefined;
  #held: HeldFile | undefined;
  #writer: DuckdbWriter | undefined;
  #unanswered: TailraceError | undefined;

  constructor(path: string, { name, commitIntervalMs = 0, waiting }: SinkOptions) {
    this.#path = path;
    this.#shared = commitIntervalMs >= SHARING_INTERVAL_MS;
    this.#waiting = waiting;
    this.pacing = {
      commitIntervalMs: 0,
      gatherMs: 2000,
      idleSaveMs: 5000,
      batchBytes: 16 * 1024 * 1024,
      shutsOutReaders: this.#shared,
    };
    this.mailbox = new LocalMailbox(path, () => this.#stopReading());
    this.dialect = duckdbDialect(basename(path).split('.').find(Boolean) ?? '', name);
  }

  async check(): Promise<Finding[]> {
    const obstacle = (await checkPlace(this.#path)) ?? (await checkNotRenamed(this));
    return obstacle ? [obstacle] : [];
  }

  async exists(): Promise<boolean> {
    const found = await unless(['ENOENT', 'ENOTDIR', 'EACCES'], stat(this.#path));
    return found?.isFile() === true && found.size > 0;
  }

  async read(sql: string): Promise<unknown[][]> {
    const rows: unknown[][] = [];
    for await (const row of (await this.query(sql)).rows) rows.push([...row]);
    return rows;
  }

  async query(sql: string): Promise<QueryResult> {
    const { columns, pages } = await whenFree(this.#waiting, () => this.#start(sql));
    async function* rows(): AsyncGenerator<readonly unknown[]> {
      for await (const page of { [Symbol.asyncIterator]: () => pages }) yield* page as unknown[][];
    }
    return { columns, rows: rows() };
  }

  async openWriter(): Promise<Writer> {
    if (this.#writer) return this.#writer;
    this.#stopReading();
    // The socket may take a question before `claim` has returned.
    this.#held = new HeldFile(this.#path, this.#shared);
    try {
      this.#claim ??= await claim(this.#path, (request) =>
        typeof request === 'string' ? this.#answer(request) : this.mailbox.receive(request),
      );
      writtenHere.add(this.#path);
      this.#writer = await DuckdbWriter.open(this.#held, this.#waiting, async () => {
        await this.#endQueries();
        this.#closing = new AbortController();
      });
    } catch (error) {
      await this.close();
      throw error;
    }
    return this.#writer;
  }

  rest(): void {
    if (this.#shared) this.#writer?.rest();
  }

  async close(): Promise<void> {
    // A query would keep the database open, and it would be checkpointed later, under whatever has opened the file since.
    await this.#endQueries();
    await this.#writer?.close().catch(() => {});
    const held = this.#held;
    this.#held = undefined;
    await held?.close();
    if (this.#claim) writtenHere.delete(this.#path);
    this.#readOnly?.closeSync();
    await this.#claim?.release().catch(() => {});
    this.#writer = this.#readOnly = this.#claim = this.#unanswered = undefined;
    this.#closing = new AbortController();
  }

  async #endQueries(): Promise<void> {
    this.#closing.abort();
    await Promise.all([...this.#queries].map((query) => query.return(undefined)));
  }

  #stopReading(): void {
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
    if (this.#held || this.#readOnly) return this.#answer(sql);
    const remote = await this.#ask(sql);
    if (remote) return remote;
    try {
      this.#readOnly = await openDatabase(this.#path, 'READ_ONLY');
      return this.#answer(sql);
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

  async *#answer(sql: string): AsyncGenerator<unknown> {
    const { signal } = this.#closing;
    const held = signal.aborted ? undefined : this.#held;
    const instance = (await held?.acquire()) ?? this.#readOnly;
    if (instance && !signal.aborted) {
      const query = readOnlyQuery(instance, sql, signal);
      this.#queries.add(query);
      try {
        yield* query;
      } catch (error) {
        if (!signal.aborted) throw error;
      } finally {
        this.#queries.delete(query);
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
