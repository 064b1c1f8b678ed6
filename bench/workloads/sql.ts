import type { Column, Table } from '../model.ts';

const ROWS_PER_INSERT = 1000;
const TRANSACTIONS_PER_ROUND_TRIP = 500;

/** Where the two servers' SQL differs. */
export interface Spelling {
  readonly types: Readonly<Record<'datetime' | 'longText' | 'json' | 'uuid', string>>;
  readonly now: string;
  /** From 0 up to 1. */
  readonly random: string;
  readonly randomUuid: string;
  /** A relation with the numbers `n` from `first` to `last`. */
  numbers(first: number, last: number): string;
  json(text: string): string;
  analyze(table: string): string;
  /** Statements that make the log carry a table's old rows whole. */
  logOldRows(table: string): string[];
}

export function column(name: string, kind: Column['kind'], type: string, value: string): Column {
  return { name, kind, type, value };
}

export function createTable(sql: Spelling, { name, columns, hasKey }: Table): string[] {
  const definitions = columns.map(({ name, type }, at) => `${name} ${type}${hasKey && at === 0 ? ' PRIMARY KEY' : ''}`);
  return [`CREATE TABLE ${name} (${definitions.join(', ')})`, ...(hasKey ? [] : sql.logOldRows(name))];
}

export function insertRows(sql: Spelling, { name, columns }: Table, first: number, count: number): string {
  const values = columns.map(({ value }) => value);
  return `INSERT INTO ${name} SELECT ${values.join(', ')} FROM ${sql.numbers(first, first + count - 1)}`;
}

export function* inserts(sql: Spelling, table: Table, rows: number, atOnce = ROWS_PER_INSERT): Iterable<string> {
  for (let first = 0; first < rows; first += atOnce)
    yield insertRows(sql, table, first, Math.min(atOnce, rows - first));
}

/** Each commits by itself. They only travel together. */
export function* transactions(count: number, statementsOf: (index: number) => readonly string[]): Iterable<string> {
  for (let first = 0; first < count; first += TRANSACTIONS_PER_ROUND_TRIP) {
    const length = Math.min(TRANSACTIONS_PER_ROUND_TRIP, count - first);
    yield Array.from({ length }, (_, at) => ['BEGIN', ...statementsOf(first + at), 'COMMIT'].join(';')).join(';');
  }
}

/** A size at some scale, as a whole number of steps. */
export function scaled(size: number, scale: number, step = 1): number {
  return Math.max(1, Math.round((size * scale) / step)) * step;
}

/** The stride is a prime, so keys scatter over the table and none comes twice before all have come. */
export function scatteredKey(index: number, rows: number): number {
  return (index * 7919) % rows;
}
