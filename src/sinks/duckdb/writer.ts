import { closeSync, constants, ftruncateSync, openSync, writeFileSync } from 'node:fs';
import { mkdir, rm, rmdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { DuckDBConnection, DuckDBMaterializedResult } from '@duckdb/node-api';
import { TailraceError } from '../../model/errors.ts';
import type { Waiting } from '../../model/sink.ts';
import { explained } from '../file-errors.ts';
import type { Writer } from '../sql/warehouse.ts';
import { connect, isOutOfMemory, withoutValues } from './database.ts';
import { literal } from './dialect.ts';
import { type HeldFile, whenFree } from './held-file.ts';
import { INITIAL_MEMORY_MB, MemoryLimit } from './memory-limit.ts';
import { reload } from './reload.ts';

/** It holds the file from its first statement until it is told to `rest`. */
export class DuckdbWriter implements Writer {
  readonly #file: HeldFile;
  readonly #waiting: Waiting | undefined;
  readonly #stagedFile: string;
  readonly #memory = new MemoryLimit();
  #connection: DuckDBConnection | undefined;
  #detached = false;

  static async open(file: HeldFile, waiting: Waiting | undefined): Promise<DuckdbWriter> {
    const writer = new DuckdbWriter(file, waiting);
    await writer.#connect();
    await mkdir(dirname(writer.#stagedFile), { recursive: true, mode: 0o700 });
    return writer;
  }

  private constructor(file: HeldFile, waiting: Waiting | undefined) {
    this.#file = file;
    this.#waiting = waiting;
    this.#stagedFile = join(`${file.path}.scratch`, 'changes.parquet');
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
    if (this.#memory.makeRoomFor(rowCount, parquet.length, table)) await this.#execute(this.#memory.statement);
    const file = this.#stagedFile;
    await explained(file, async () => overwrite(file, parquet));
    // The path is a glob to DuckDB, and folders named like `a=b` would become columns.
    return `read_parquet(${literal(file.replace(/[*?[]/g, '[$&]'))}, hive_partitioning = false)`;
  }

  async detach(relation: string): Promise<string> {
    await this.#execute(`CREATE OR REPLACE TEMP TABLE _tailrace_detached AS FROM ${relation}`);
    this.#detached = true;
    return 'temp.main._tailrace_detached';
  }

  async unstage(): Promise<void> {
    if (this.#detached) await this.#execute('DROP TABLE IF EXISTS temp.main._tailrace_detached');
    this.#detached = false;
  }

  /** There is one staged file, and the next replaces it. */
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
    await rm(this.#stagedFile, { force: true });
    // This fails if someone else keeps files there.
    await rmdir(dirname(this.#stagedFile)).catch(() => {});
  }

  async #connect(): Promise<DuckDBConnection> {
    if (this.#connection) return this.#connection;
    this.#connection = await connect(await whenFree(this.#waiting, () => this.#file.acquire()));
    if (this.#memory.mb > INITIAL_MEMORY_MB) await this.#connection.run(this.#memory.statement);
    return this.#connection;
  }

  async #execute(sql: string): Promise<DuckDBMaterializedResult> {
    const connection = await this.#connect();
    try {
      return await connection.run(sql);
    } catch (error) {
      if (isOutOfMemory(error) && this.#memory.double()) throw await this.#raiseMemory(connection, error);
      // If this fails too, the first error says more.
      if (sql === 'COMMIT') await reload(connection, this.#file.path).catch(() => {});
      throw withoutValues(error);
    }
  }

  /** Returns an error that is retried only if the file could be reloaded. */
  async #raiseMemory(connection: DuckDBConnection, cause: unknown): Promise<TailraceError> {
    try {
      await connection.run('ROLLBACK').catch(() => {});
      await connection.run(this.#memory.statement);
      await reload(connection, this.#file.path);
    } catch {
      return withoutValues(cause);
    }
    return new TailraceError(
      'DUCKDB_MEMORY_RAISED',
      `DuckDB needed more memory, and may now use ${this.#memory.mb} MB.`,
    );
  }
}

/**
 * In one go, since each step of an asynchronous write would wait its turn behind the decoder. A file that is emptied
 * first is sent to the disk when it is closed.
 */
function overwrite(file: string, bytes: Buffer): void {
  const descriptor = openSync(file, constants.O_WRONLY | constants.O_CREAT);
  try {
    writeFileSync(descriptor, bytes);
    ftruncateSync(descriptor, bytes.length);
  } finally {
    closeSync(descriptor);
  }
}
