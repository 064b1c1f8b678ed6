import { chmod, stat, unlink } from 'node:fs/promises';
import { type DuckDBConnection, DuckDBInstance, type DuckDBInstanceCache } from '@duckdb/node-api';
import { TailraceError, UsageError } from '../../model/errors.ts';
import { realFile, unlessMissing } from '../local-file.ts';
import { INITIAL_MEMORY_MB } from './memory-limit.ts';

const SETTINGS = {
  autoinstall_known_extensions: 'false',
  // Staged files are read once or twice and then replaced.
  enable_external_file_cache: 'false',
};

/** The classes of error whose text names only files and objects. Others may quote a value. */
const PRINTABLE_CLASSES = [
  'IO',
  'Catalog',
  'Binder',
  'Permission',
  'Out of Memory',
  'TransactionContext',
  'Dependency',
];

export async function openDatabase(
  path: string,
  access: 'READ_ONLY' | 'READ_WRITE',
  cache?: DuckDBInstanceCache,
): Promise<DuckDBInstance> {
  const limits = access === 'READ_WRITE' ? { memory_limit: `${INITIAL_MEMORY_MB}MB` } : undefined;
  // The default is made from the path with its prefix, which names no folder.
  const spill = { temp_directory: `${path}.tmp` };
  try {
    // Without the prefix, a CSV or Parquet file would open as a view in a database that is only in memory.
    const location = `duckdb:${path}`;
    const options = { ...SETTINGS, ...limits, ...spill, access_mode: access };
    return await (cache ? cache.getOrCreateInstance(location, options) : DuckDBInstance.create(location, options));
  } catch (error) {
    const { message } = error as Error;
    // DuckDB has no code for this.
    if (message.includes('Could not set lock')) throw locked(path, message);
    const problem = message.includes('not a valid DuckDB database')
      ? 'is not a DuckDB file.'
      : `cannot be opened. ${message}`;
    throw new UsageError(`${path} ${problem}`, 'Name a DuckDB file, or one that does not exist yet.');
  }
}

/** DuckDB refuses an empty file, such as `mktemp` or a kill leaves. The new one gets its permissions. */
export async function openForWriting(path: string, cache?: DuckDBInstanceCache): Promise<DuckDBInstance> {
  const found = await unlessMissing(stat(path));
  if (found?.size !== 0) return openDatabase(path, 'READ_WRITE', cache);
  await unlink(await realFile(path));
  const instance = await openDatabase(path, 'READ_WRITE', cache);
  await chmod(path, found.mode);
  return instance;
}

export async function connect(instance: DuckDBInstance): Promise<DuckDBConnection> {
  const connection = await instance.connect();
  await connection.run("SET TimeZone = 'UTC'");
  return connection;
}

/** DuckDB's errors start with their class, as in `Conversion Error: …`, which is the nearest it has to a code. */
export function errorClass(error: unknown): string {
  return /([A-Za-z ]+) Error: /.exec((error as Error).message)?.[1].trim() ?? 'Unknown';
}

/** A COMMIT that runs out of memory reports it as a failed transaction. */
export function isOutOfMemory(error: unknown): boolean {
  const name = errorClass(error);
  if (name !== 'TransactionContext') return name === 'Out of Memory';
  return /failed to (pin|allocate)|could not allocate/.test((error as Error).message);
}

export function withoutValues(error: unknown): TailraceError {
  const name = errorClass(error);
  const detail = PRINTABLE_CLASSES.includes(name) ? (error as Error).message.split('\n')[0] : `${name} Error.`;
  return new TailraceError(`DUCKDB_${name.toUpperCase().replaceAll(' ', '_')}`, `DuckDB failed: ${detail}`);
}

export function isLocked(error: unknown): error is TailraceError {
  return error instanceof TailraceError && error.code === 'DUCKDB_LOCKED';
}

function locked(path: string, message: string): TailraceError {
  const holder = /held in (.+? \(PID \d+\))/.exec(message)?.[1] ?? 'another program';
  return new TailraceError(
    'DUCKDB_LOCKED',
    `${path} is open in ${holder}, and DuckDB lets only one process use a file that is being written.`,
    'Close it there, and try again.',
  );
}
