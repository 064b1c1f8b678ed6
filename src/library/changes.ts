import type { Transaction } from '../model/changes.ts';
import { Op, type RowBatch } from '../model/row-batch.ts';
import type { TableName, TableSchema } from '../model/schema.ts';
import type { SinkWrite } from '../model/sink.ts';
import { type Row, RowMaker } from './rows.ts';

/** The type of each table's rows, by the table's name. */
export type AnyTables = Record<string, Row>;

type RowChange<R> = { readonly key: Partial<R> } & (
  | { readonly op: 'read'; readonly after: R }
  /** An image lacks the columns that the log leaves out. A change of key is a delete and an insert. */
  | { readonly op: 'insert'; readonly after: Partial<R> }
  | { readonly op: 'update'; readonly before: Partial<R>; readonly after: Partial<R> }
  | { readonly op: 'delete'; readonly before: Partial<R> }
);

export type Change<Tables = AnyTables> = {
  [Name in keyof Tables & string]: { readonly schema: string; readonly table: Name } & (
    | RowChange<Tables[Name]>
    /** The table is empty from here on: it was truncated, or a copy of it starts. */
    | { readonly op: 'truncate' }
  );
}[keyof Tables & string];

/** Consecutive changes of one source transaction, or rows of a copy. */
export interface ChangeRun<Tables = AnyTables> {
  /** Empty for a copy. */
  readonly transactionId: string;
  readonly timeMs: number;
  readonly changes: readonly Change<Tables>[];
}

type Makers = Readonly<Record<'keys' | 'rows', RowMaker>>;
const makers = new WeakMap<TableSchema, Makers>();

/** The objects share no memory with the write. */
export function runsOf(write: SinkWrite): ChangeRun[] {
  if (write.kind !== 'rows') return [runOf(write.transaction, [truncation(write.table)])];
  return write.changes.runs.map(({ batch, transaction, start, end }) => {
    const changes: Change[] = [];
    for (let row = start; row < end; row += rowsOf(changes[changes.length - 1])) changes.push(changeAt(batch, row));
    return runOf(transaction, changes);
  });
}

export function truncation({ namespace, name }: TableName): Change {
  return { op: 'truncate', schema: namespace, table: name };
}

export function changeAt(batch: RowBatch, row: number): Change {
  const { columns } = batch;
  const { namespace: schema, name: table } = batch.schema;
  const { keys, rows } = makersOf(batch.schema);
  const op = batch.ops[row];
  const key = keys.make(columns, row);
  const image = rows.make(columns, row);
  if (op === Op.read) return { op: 'read', schema, table, key, after: image };
  if (op === Op.insert || op === Op.after) return { op: 'insert', schema, table, key, after: image };
  if (!isUpdate(batch, row)) return { op: 'delete', schema, table, key, before: image };
  return { op: 'update', schema, table, key, before: image, after: rows.make(columns, row + 1) };
}

/** How many rows of its batch a change was made from. */
export function rowsOf({ op }: Change): number {
  return op === 'update' ? 2 : 1;
}

export function countChanges(batch: RowBatch, start: number, end: number): number {
  let count = end - start;
  for (let row = start; row < end; row++) if (isUpdate(batch, row)) count--;
  return count;
}

function isUpdate(batch: RowBatch, row: number): boolean {
  return batch.ops[row] === Op.before && !batch.changesKey(row);
}

function runOf({ id, timeMs }: Transaction, changes: Change[]): ChangeRun {
  return { transactionId: id, timeMs, changes };
}

function makersOf(schema: TableSchema): Makers {
  let found = makers.get(schema);
  if (!found) {
    found = { keys: new RowMaker(schema, schema.key), rows: new RowMaker(schema, [...schema.columns.keys()]) };
    makers.set(schema, found);
  }
  return found;
}
