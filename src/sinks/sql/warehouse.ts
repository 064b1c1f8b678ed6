import type { Finding } from '../../model/errors.ts';
import type { Mailbox } from '../../model/requests.ts';
import type { TableName } from '../../model/schema.ts';
import type { Pacing, QueryResult } from '../../model/sink.ts';
import type { TypeDialect } from './type-dialect.ts';

/** A table or view in the warehouse. */
export interface ObjectName {
  readonly schema: string;
  readonly name: string;
}

/** Replaces rows by key. `rows` has a column `v0`, `v1`, … for each of `columns`, and the boolean `gone`. */
export interface Merge {
  readonly table: string;
  readonly columns: readonly string[];
  readonly rows: string;
  /** Compares the table as `t` with the rows as `s`. */
  readonly sameKey: string;
  readonly anyGone: boolean;
}

export interface TableDefinition {
  readonly name: ObjectName;
  /** The column list, without its brackets. */
  readonly columns: string;
  readonly comment: string;
}

/** A new column, quoted, and the expression that all existing rows get in it. */
export interface FilledColumn {
  readonly column: string;
  readonly type: string;
  readonly value: string;
}

/** How one warehouse spells what the shared SQL layer needs. */
export interface Dialect extends TypeDialect {
  readonly title: string;
  quote(identifier: string): string;
  literal(text: string): string;
  /** The form in which two names are the same name. */
  fold(identifier: string): string;
  targetOf(table: TableName): ObjectName;
  /** Where the pipeline keeps its `state`, `tables`, `misfits` and the like. */
  ownTable(role: string): ObjectName;
  refusesColumn(name: string, hasKey: boolean): boolean;
  /** The text of a JSON object, from its names and text values in turn. */
  jsonObject(namesAndValues: readonly string[]): string;
  jsonArray(texts: readonly string[]): string;
  /** A whole number below 2^40, from the fingerprints of some values. */
  hash(fingerprints: readonly string[]): string;
  /** A JSON object, less these fields. */
  withoutFields(object: string, fields: readonly string[]): string;
  /** An instant as milliseconds since 1970. */
  epochMs(instant: string): string;
  readonly sameOperator: string;
  /** Tells apart the rows of a table within one statement. */
  readonly rowId: string;
  /**
   * A relation with the rows of these staged files, which have the same columns. A statement may name only one such
   * relation, once: Databend confuses a second scan of files with the first.
   */
  readFiles(files: readonly string[]): string;
  /** Those of `rows` whose `part` is the highest for their key. `keyOf` gives the key's values in a row with that alias. */
  latestRows(rows: string, keyOf: (alias: string) => string[]): string;
  merge(merge: Merge): string[];
  /** A merge is worth its scan once that covers at most this many rows for each changed one. */
  readonly rowsScannedPerChange: number;
  createSchema(schema: string): string[];
  createTable(table: TableDefinition): string[];
  renameTable(from: ObjectName, to: ObjectName): string;
  /** Puts `from` in the place of an existing table, with no moment in between. Once done, a repeat fails harmlessly. */
  replaceTable(from: ObjectName, to: TableDefinition): string[];
  changeColumnType(table: string, column: string, type: string): string;
  /** The column is never seen part filled, and keeps no default. `scratchColumn` is a name that is free for use. */
  addFilledColumn(table: string, filled: FilledColumn, scratchColumn: string): string[];
  /** Makes DDL visible all at once, where the warehouse can. */
  atomically(statements: readonly string[]): readonly string[];
  /** A query for the schema, name, comment and kind (`table` or `view`) of all that could be in a target's place. */
  readonly listObjects: string;
  /** A query for the names of a table's columns. */
  listColumns(table: ObjectName): string;
  /** Statements that keep a much-written table small. They run between commits. */
  upkeep(table: string): string[];
}

/** The connection that writes. Its errors hold no row values. */
export interface Writer {
  /** Returns the rows of the answer as JSON values. */
  run(sql: string): Promise<unknown[][]>;
  /** Returns how many rows an UPDATE of the state row changed. */
  update(sql: string): Promise<number>;
  /**
   * Only where another process can take over. From now on, a change outside a transaction, DDL above all, is made only if
   * what `claim` writes just before it can be committed.
   */
  fence?(claim: () => Promise<void>): void;
  /** Returns the file's name for `readFiles`. It may run beside a statement. `table` is where its rows are to go, if anywhere. */
  stage(parquet: Buffer, rowCount: number, table?: string): Promise<string>;
  /** A relation with the same rows, fit for a `merge` into a table that it reads. */
  detach(relation: string): Promise<string>;
  /** Removes these files, or else all, and what was detached. */
  unstage(files?: readonly string[]): Promise<void>;
  /** Statements that remove the files now staged with a column of this name. */
  findLeftovers(markerColumn: string): Promise<string[]>;
}

export interface Warehouse {
  readonly dialect: Dialect;
  readonly pacing: Pacing;
  /** Only if other processes cannot write to the warehouse. Otherwise requests are rows. */
  readonly mailbox?: Mailbox;
  /** What stands in the way of writing at all. */
  check(): Promise<Finding[]>;
  /** Whether the file or database is there yet. */
  exists(): Promise<boolean>;
  /** One of Tailrace's own statements. It needs no writer, and changes nothing but requests. */
  read(sql: string): Promise<unknown[][]>;
  /** A user's query, refused unless it is one read-only statement. */
  query(sql: string): Promise<QueryResult>;
  /** Creates the file or database if need be. Called again after a failure, it gives a writer with nothing under way. */
  openWriter(): Promise<Writer>;
  /** The writer has nothing under way, and may let go of what it holds until its next statement. */
  rest?(): void;
  close(): Promise<void>;
}

export function qualified(dialect: Pick<Dialect, 'quote'>, { schema, name }: ObjectName): string {
  return `${dialect.quote(schema)}.${dialect.quote(name)}`;
}

export function objectLabel({ schema, name }: ObjectName): string {
  return `${schema}.${name}`;
}

export function quoteStandard(identifier: string): string {
  return `"${identifier.replaceAll('"', '""')}"`;
}

export async function runAll(writer: Writer, statements: readonly string[]): Promise<void> {
  for (const statement of statements) await writer.run(statement);
}
