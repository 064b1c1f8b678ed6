import { DuckDBInstance } from '@duckdb/node-api';
import type { Mode } from '../../src/model/modes.ts';
import type { Job } from '../model.ts';
import { assertSame, type DigestDialect, digestTables } from './digest.ts';

type Ask = (sql: string) => Promise<readonly unknown[]>;

export const DUCKDB: DigestDialect = {
  text: (expression) => `CAST(${expression} AS VARCHAR)`,
  integer: (expression) => `CAST(${expression} AS BIGINT)`,
  datetime: (expression) => `strftime(${expression}, '%Y-%m-%d %H:%M:%S.%f')`,
  fromHex: (expression) => `CAST('0x' || ${expression} AS BIGINT)`,
};

export const DATABEND: DigestDialect = {
  text: (expression) => `to_string(${expression})`,
  integer: (expression) => `to_int64(${expression})`,
  datetime: (expression) => `to_string(${expression})`,
  fromHex: (expression) =>
    Array.from({ length: 8 }, (_, index) => {
      return `(locate(substr(${expression}, ${index + 1}, 1), '0123456789abcdef') - 1) * ${16 ** (7 - index)}`;
    }).join(' + '),
};

const CURRENT_ROWS: Record<Mode, string> = { upsert: '', 'soft-delete': ' WHERE NOT __deleted', append: '_current' };

export async function checkTables(job: Job, dialect: DigestDialect, schema: string, mode: Mode, ask: Ask) {
  const found = await digestTables(dialect, job.tables, ({ name }) => `${schema}.${name}${CURRENT_ROWS[mode]}`, ask);
  assertSame(found, await job.expected('all'));
}

export async function withDuckdb<Result>(file: string, use: (ask: Ask) => Promise<Result>): Promise<Result> {
  const instance = await DuckDBInstance.create(file);
  const connection = await instance.connect();
  try {
    return await use(async (sql) => (await connection.runAndReadAll(sql)).getRowsJson()[0]);
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
}
