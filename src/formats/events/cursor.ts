import { copyTransaction, type Run, type Transaction } from '../../model/changes.ts';
import { Cell, type Column } from '../../model/column.ts';
import { Op } from '../../model/row-batch.ts';
import type { TableName, TableSchema } from '../../model/schema.ts';
import type { SinkWrite } from '../../model/sink.ts';
import type { EventSettings } from './settings.ts';

/** `blindUpdate` is an update whose old row the log does not have. `copy` is the `t` with which a copy starts. */
export const Kind = { read: 0, create: 1, update: 2, blindUpdate: 3, delete: 4, truncate: 5, copy: 6 } as const;
export type Kind = (typeof Kind)[keyof typeof Kind];

export const OP_LETTERS = 'rcuudtt';
export const NO_ROW = -1;

/** Shared by all cursors, since a template, which remembers its last run, can outlive one. */
let lastRunNumber = 0;

/** Steps through a write's events. It is itself the current one, so that none needs an object. */
export class EventCursor {
  kind: Kind = Kind.copy;
  table: TableName | TableSchema = { namespace: '', name: '' };
  columns: readonly Column[] = [];
  before = NO_ROW;
  after = NO_ROW;
  /** A change of key is a delete and a create. For each of those, the other's row. */
  counterpart = NO_ROW;
  transaction: Transaction = copyTransaction();
  sequence = 0;
  /** From 1, among the transaction's events, and among those for this table if anyone keeps count. */
  order = 0;
  tableOrder = 0;
  nowMs = 0;
  /** While this stays the same, so do the table, the transaction and `nowMs`. */
  runNumber = 0;

  readonly #settings: EventSettings;
  readonly #clock: () => number;
  #runs: readonly Run[] = [];
  #nextRun = 0;
  #run: Run | undefined;
  #row = 0;
  #nextSequence = 0;
  #tableEventDue = false;

  constructor(settings: EventSettings, clock: () => number = Date.now) {
    this.#settings = settings;
    this.#clock = clock;
  }

  /** The next event is the first of its transaction, even if that has been seen before. */
  rewind(): void {
    this.transaction = copyTransaction();
  }

  start(write: SinkWrite): void {
    this.nowMs = this.#clock();
    this.#runs = write.kind === 'rows' ? write.changes.runs : [];
    this.#nextRun = 0;
    this.#run = undefined;
    this.#nextSequence = write.sequence;
    this.#tableEventDue = write.kind !== 'rows' && this.#settings.truncates;
    if (write.kind === 'rows') return;
    this.#enter(write.table, write.transaction);
    this.#set(Kind[write.kind], NO_ROW, NO_ROW, NO_ROW);
    this.sequence = write.sequence;
  }

  next(): boolean {
    if (!this.#tableEventDue && !this.#nextRow()) return false;
    this.#tableEventDue = false;
    this.order++;
    return true;
  }

  #nextRow(): boolean {
    let run = this.#run;
    while (run === undefined || this.#row >= run.end) {
      if (this.#nextRun === this.#runs.length) return false;
      run = this.#runs[this.#nextRun++];
      this.#run = run;
      this.#row = run.start;
      this.columns = run.batch.columns;
      this.#enter(run.batch.schema, run.transaction);
    }
    const row = this.#row++;
    const op = run.batch.ops[row];
    if (op === Op.read) this.#set(Kind.read, NO_ROW, row, NO_ROW);
    else if (op === Op.insert) this.#set(Kind.create, NO_ROW, row, NO_ROW);
    else if (op === Op.delete) this.#set(Kind.delete, row, NO_ROW, NO_ROW);
    else if (op === Op.after) this.#set(Kind.create, NO_ROW, row, row - 1);
    else if (run.batch.changesKey(row)) this.#set(Kind.delete, row, NO_ROW, row + 1);
    else {
      // Debezium's images have every field, so one that is not whole is left out.
      if (this.#settings.values === 'debezium' && omitsAny(this.columns, row))
        this.#set(Kind.blindUpdate, NO_ROW, row + 1, NO_ROW);
      else this.#set(Kind.update, row, row + 1, NO_ROW);
      this.#row++;
      this.#nextSequence++;
    }
    this.sequence = this.#nextSequence++;
    return true;
  }

  #enter(table: TableName, transaction: Transaction): void {
    if (transaction.id !== this.transaction.id) this.order = 0;
    this.table = table;
    this.transaction = transaction;
    this.runNumber = ++lastRunNumber;
  }

  #set(kind: Kind, before: number, after: number, counterpart: number): void {
    this.kind = kind;
    this.before = before;
    this.after = after;
    this.counterpart = counterpart;
  }
}

export function omitsAny(columns: readonly Column[], row: number): boolean {
  for (const { states } of columns) if (states[row] === Cell.omitted) return true;
  return false;
}

export function isCopied(kind: Kind): boolean {
  return kind === Kind.read || kind === Kind.copy;
}

export function hasBefore(kind: Kind): boolean {
  return kind === Kind.update || kind === Kind.delete;
}

export function hasAfter(kind: Kind): boolean {
  return kind < Kind.delete;
}
