import type { DuckDBConnection, DuckDBMaterializedResult } from '@duckdb/node-api';
import { TailraceError } from '../../model/errors.ts';
import type { Waiting } from '../../model/sink.ts';
import type { Writer } from '../sql/warehouse.ts';
import { connect, isOutOfMemory, withoutValues } from './database.ts';
import { type HeldFile, whenFree } from './held-file.ts';
import { INITIAL_MEMORY_MB, MemoryLimit } from './memory-limit.ts';
import type { Queries } from './queries.ts';
import { reload } from './reload.ts';
import { Scratch } from './scratch.ts';

/** It holds the file from its first statement until it is told to `rest`. */
export class DuckdbWriter implements Writer {
  readonly #file: HeldFile;
  readonly #waiting: Waiting | undefined;
  readonly #queries: Queries;
  readonly #scratch: Scratch;
  readonly #memory = new MemoryLimit();
  #connection: DuckDBConnection | undefined;
  #limitMb = INITIAL_MEMORY_MB;
  #detached = false;

  static async open(file: HeldFile, waiting: Waiting | undefined, queries: Queries): Promise<DuckdbWriter> {
    const writer = new DuckdbWriter(file, waiting, queries);
    await writer.#connect();
    await writer.#scratch.open();
    return writer;
  }

  private constructor(file: HeldFile, waiting: Waiting | undefined, queries: Queries) {
    this.#queries = queries;
    this.#file = file;
    this.#waiting = waiting;
    this.#scratch = new Scratch(file.path);
  }

  async run(sql: string): Promise<unknown[][]> {
    if (sql === 'ROLLBACK' && !this.#connection) return [];
    if (sql === 'COMMIT') {
      await this.#file.assertInPlace();
      this.#memory.noteCommit();
    }
    return (await this.#execute(sql)).getRowsJson();
  }

  async update(sql: string): Promise<number> {
    return (await this.#execute(sql)).rowsChanged;
  }

  async stage(parquet: Buffer, rowCount: number, table?: string): Promise<string> {
    this.#memory.makeRoomFor(rowCount, parquet.length, table);
    return this.#scratch.add(parquet);
  }

  async detach(relation: string): Promise<string> {
    await this.#execute(`CREATE OR REPLACE TEMP TABLE _tailrace_detached AS FROM ${relation}`);
    this.#detached = true;
    return 'temp.main._tailrace_detached';
  }

  async unstage(files?: readonly string[]): Promise<void> {
    this.#scratch.remove(files);
    if (this.#detached) await this.#execute('DROP TABLE IF EXISTS temp.main._tailrace_detached');
    this.#detached = false;
  }

  /** Opening has removed them. */
  async findLeftovers(): Promise<string[]> {
    return [];
  }

  /** Only between transactions. */
  rest(): void {
    if (!this.#connection) return;
    this.#connection.closeSync();
    this.#connection = undefined;
    this.#detached = false;
    this.#file.release();
  }

  async close(): Promise<void> {
    this.rest();
    await this.#scratch.close();
  }

  async #connect(): Promise<DuckDBConnection> {
    if (this.#connection) return this.#connection;
    this.#connection = await connect(await whenFree(this.#waiting, () => this.#file.acquire()));
    this.#limitMb = INITIAL_MEMORY_MB;
    return this.#connection;
  }

  async #applyLimit(connection: DuckDBConnection): Promise<void> {
    this.#limitMb = this.#memory.mb;
    await connection.run(`SET memory_limit = '${this.#limitMb}MB'`);
  }

  #reload(connection: DuckDBConnection): Promise<void> {
    return this.#queries.shutOutFor(() => reload(connection, this.#file.path));
  }

  async #execute(sql: string): Promise<DuckDBMaterializedResult> {
    const connection = await this.#connect();
    try {
      if (this.#memory.mb > this.#limitMb) await this.#applyLimit(connection);
      return await connection.run(sql);
    } catch (error) {
      if (isOutOfMemory(error) && this.#memory.double()) throw await this.#raiseMemory(connection, error);
      // If this fails too, the first error says more.
      if (sql === 'COMMIT') await this.#reload(connection).catch(() => {});
      throw withoutValues(error);
    }
  }

  /** Returns an error that is retried only if the file could be reloaded. */
  async #raiseMemory(connection: DuckDBConnection, cause: unknown): Promise<TailraceError> {
    try {
      await connection.run('ROLLBACK').catch(() => {});
      await this.#applyLimit(connection);
      await this.#reload(connection);
    } catch {
      return withoutValues(cause);
    }
    return new TailraceError(
      'DUCKDB_MEMORY_RAISED',
      `DuckDB needed more memory, and may now use ${this.#memory.mb} MB.`,
    );
  }
}
