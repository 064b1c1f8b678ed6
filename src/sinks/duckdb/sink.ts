import { stat } from 'node:fs/promises';
import { basename, resolve } from 'node:path';
import type { Finding } from '../../model/errors.ts';
import type { Pacing, QueryResult, Sink, SinkOptions, Waiting } from '../../model/sink.ts';
import { unless } from '../local-file.ts';
import { LocalMailbox } from '../local-mailbox.ts';
import { checkPlace } from '../local-place.ts';
import { type Claim, claim } from '../local-socket.ts';
import { TableSink } from '../sql/table-sink.ts';
import type { Dialect, Warehouse, Writer } from '../sql/warehouse.ts';
import { duckdbDialect } from './dialect.ts';
import { HeldFile } from './held-file.ts';
import { Queries, writtenHere } from './queries.ts';
import { checkNotRenamed } from './renamed.ts';
import { DuckdbWriter } from './writer.ts';

/** With commits this far apart, the file is left to other programs in between. */
const SHARING_INTERVAL_MS = 1000;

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
  readonly #queries: Queries;
  readonly #shared: boolean;
  readonly #waiting: Waiting | undefined;
  #claim: Claim | undefined;
  #writer: DuckdbWriter | undefined;

  constructor(path: string, { name, commitIntervalMs = 0, waiting }: SinkOptions) {
    this.#path = path;
    this.#shared = commitIntervalMs >= SHARING_INTERVAL_MS;
    this.#waiting = waiting;
    this.#queries = new Queries(path, waiting);
    this.pacing = {
      commitIntervalMs: 0,
      gatherMs: 2000,
      idleSaveMs: 5000,
      batchBytes: 16 * 1024 * 1024,
      shutsOutReaders: this.#shared,
    };
    this.mailbox = new LocalMailbox(path, () => this.#queries.stopReading());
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

  query(sql: string): Promise<QueryResult> {
    return this.#queries.run(sql);
  }

  async openWriter(): Promise<Writer> {
    if (this.#writer) return this.#writer;
    const queries = this.#queries;
    queries.stopReading();
    // The socket may take a question before `claim` has returned.
    queries.held = new HeldFile(this.#path, this.#shared);
    try {
      this.#claim ??= await claim(this.#path, (request) =>
        typeof request === 'string' ? queries.answer(request) : this.mailbox.receive(request),
      );
      writtenHere.add(this.#path);
      this.#writer = await DuckdbWriter.open(queries.held, this.#waiting, queries);
    } catch (error) {
      await this.close();
      throw error;
    }
    return this.#writer;
  }

  rest(): void {
    if (this.#shared) this.#writer?.rest();
  }

  close(): Promise<void> {
    const queries = this.#queries;
    // Otherwise the database would be checkpointed later, under whatever has opened the file since.
    return queries.shutOutFor(async () => {
      await this.#writer?.close().catch(() => {});
      const { held } = queries;
      queries.held = undefined;
      await held?.close();
      if (this.#claim) writtenHere.delete(this.#path);
      queries.stopReading();
      await this.#claim?.release().catch(() => {});
      this.#writer = this.#claim = undefined;
    });
  }
}
