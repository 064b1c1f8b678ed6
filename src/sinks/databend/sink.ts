import type { Finding } from '../../model/errors.ts';
import type { Pacing, QueryResult, Sink, SinkOptions } from '../../model/sink.ts';
import { TableSink } from '../sql/table-sink.ts';
import type { Dialect, Warehouse, Writer } from '../sql/warehouse.ts';
import { databaseOf } from './connect.ts';
import { databendDialect, literal } from './dialect.ts';
import { readOnlyQuery } from './query.ts';
import { CallLimit, Session } from './session.ts';
import { DatabendWriter } from './writer.ts';

export function createSink(options: SinkOptions): Sink {
  return new TableSink(new DatabendDatabase(new URL(options.url), options.name), options);
}

class DatabendDatabase implements Warehouse {
  readonly dialect: Dialect;
  /** Each commit is a stored snapshot, and keeps a billed warehouse awake. */
  readonly pacing: Pacing = {
    commitIntervalMs: 10_000,
    gatherMs: 10_000,
    idleSaveMs: 3_600_000,
    batchBytes: 32 * 1024 * 1024,
  };
  readonly #dsn: URL;
  readonly #database: string;
  readonly #limit = new CallLimit();
  #reading: Session | undefined;
  #writing: Session[] = [];

  constructor(dsn: URL, pipelineName: string) {
    this.#dsn = dsn;
    this.#database = databaseOf(dsn);
    this.dialect = databendDialect(this.#database, pipelineName);
  }

  async check(): Promise<Finding[]> {
    if (await this.exists()) return [];
    return [{ level: 'note', message: `The Databend database ${this.#database} does not exist, and will be created.` }];
  }

  async exists(): Promise<boolean> {
    return (await this.read(`SELECT 1 FROM system.databases WHERE name = ${literal(this.#database)}`)).length > 0;
  }

  async read(sql: string): Promise<unknown[][]> {
    this.#reading ??= new Session(this.#dsn, this.#limit);
    return this.#reading.query(sql);
  }

  async query(sql: string): Promise<QueryResult> {
    await this.read(`USE ${this.dialect.quote(this.#database)}`);
    return readOnlyQuery(await (this.#reading as Session).connection(), sql);
  }

  async openWriter(): Promise<Writer> {
    await this.close();
    if (!(await this.exists())) await this.read(`CREATE DATABASE IF NOT EXISTS ${this.dialect.quote(this.#database)}`);
    const [statements, uploads] = [new Session(this.#dsn, this.#limit), new Session(this.#dsn, this.#limit)];
    this.#writing = [statements, uploads];
    return new DatabendWriter(statements, uploads);
  }

  async close(): Promise<void> {
    const sessions = [this.#reading, ...this.#writing];
    this.#reading = undefined;
    this.#writing = [];
    await Promise.all(sessions.map((session) => session?.close()));
  }
}
