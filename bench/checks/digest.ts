import type { Column, Table } from '../model.ts';

// Tables are compared by a row count and a sum of row hashes, which each engine works out for itself.

export interface Digest {
  readonly rows: bigint;
  readonly hash: bigint;
}

export interface DigestDialect {
  text(expression: string): string;
  /** A whole number that is held as a double, as one that prints with no exponent. */
  integer(expression: string): string;
  /** As `2020-01-02 03:04:05.000006`. */
  datetime(expression: string): string;
  /** The number that eight hexadecimal digits spell. */
  fromHex(expression: string): string;
}

/** A number from a table's name and every value of a row, all given as SQL. */
export function rowHash(
  dialect: DigestDialect,
  tableName: string,
  columns: readonly Column[],
  sqlOf: (column: Column) => string,
): string {
  const texts = columns.map((column) => {
    const value = sqlOf(column);
    // Engines print doubles differently, but multiply them alike.
    if (column.kind === 'double') return dialect.text(dialect.integer(`floor(${value} * 1e12)`));
    if (column.kind === 'datetime') return dialect.datetime(value);
    return column.kind === 'json' ? `replace(${dialect.text(value)}, ' ', '')` : dialect.text(value);
  });
  // PostgreSQL's functions take at most 100 arguments.
  const groups = Array.from({ length: Math.ceil(texts.length / 50) }, (_, at) => texts.slice(at * 50, at * 50 + 50));
  const joined = groups.map((group) => `concat_ws('|', ${group.join(', ')})`);
  return dialect.fromHex(`substr(md5(concat_ws('|', ${tableName}, ${joined.join(', ')})), 1, 8)`);
}

/** `ask` gives a query's first row. */
export async function digestTables(
  dialect: DigestDialect,
  tables: readonly Table[],
  relationOf: (table: Table) => string,
  ask: (sql: string) => Promise<readonly unknown[]>,
): Promise<Digest> {
  const parts: (readonly unknown[])[] = [];
  for (const table of tables) {
    const hash = rowHash(dialect, `'${table.name}'`, table.columns, ({ name }) => name);
    parts.push(await ask(`SELECT count(*), sum(${hash}) FROM ${relationOf(table)}`));
  }
  return addUp(parts);
}

/** Each part starts with a count and a hash. */
export function addUp(parts: readonly (readonly unknown[])[]): Digest {
  const total = (at: number): bigint => parts.reduce((sum, part) => sum + BigInt(String(part[at] ?? 0)), 0n);
  return { rows: total(0), hash: total(1) };
}

export function assertSame(found: Digest, expected: Digest): void {
  if (found.rows !== expected.rows) throw new Error(`It has ${found.rows} rows, and the source ${expected.rows}.`);
  if (found.hash !== expected.hash) throw new Error("Its values differ from the source's.");
}
