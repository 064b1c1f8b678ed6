import { cellText } from '../../model/cell-text.ts';
import type { Run, Transaction } from '../../model/changes.ts';
import { Cell } from '../../model/column.ts';
import { setFromText } from '../../model/parse-cell.ts';
import { Op, RowBatch } from '../../model/row-batch.ts';
import type { KeyText } from '../../model/source.ts';
import { type Cells, ChildRows, comparable, mapKey, valuesOf } from './child-rows.ts';
import { type Child, type Family, type Link, referencedColumns } from './family.ts';

/**
 * Plays changes in log order over the child rows that have been looked up, and does at each trigger what the source
 * did. The result holds only if nothing is `missing`: until then, it tells what else to look up.
 */
export class Replay {
  /** The changes without their triggers, and with the cascades in their place. */
  readonly runs: Run[] = [];
  readonly missing = new Map<Link, Map<string, KeyText>>();
  /** The tables that cascades have changed, and the rows for that. */
  readonly changed = new Map<Child, RowBatch>();
  /** A table whose changes could not be worked out. */
  unclear: Child | undefined;
  readonly #rows = new Map<Child, ChildRows>();

  constructor(family: Family, runs: readonly Run[]) {
    for (const run of runs) {
      const { schema } = run.batch;
      const child = family.child(schema);
      if (schema.triggers === undefined) {
        this.runs.push(run);
        if (child) this.#playLogged(child, run);
      } else if (child) this.#playTriggers(child.links[schema.triggers], run);
    }
  }

  #playLogged(child: Child, { batch, start, end }: Run): void {
    const rows = this.#rowsOf(child);
    for (let row = start; row < end; row++) {
      const cells = cellsOf(batch, row, child.tracked);
      if (batch.ops[row] === Op.insert) {
        rows.add(cells);
        continue;
      }
      const known = rows.withIdentityOf(cells);
      if (known) rows.remove(known);
      if (batch.ops[row] === Op.delete) continue;
      const before = overlay(known ?? [], cells);
      const after = overlay(before, cellsOf(batch, ++row, child.tracked));
      // A row that was not looked up matters only if it comes to refer to something else.
      const halfKnown = ({ foreignKey: { columns } }: Link): boolean =>
        valuesOf(after, columns).includes(undefined) && columns.some((index) => after[index] !== before[index]);
      if (child.links.some(halfKnown)) this.unclear ??= child;
      rows.add(after);
    }
  }

  #playTriggers(link: Link, { batch, transaction, start, end }: Run): void {
    const columns = [...batch.columns.keys()];
    for (let row = start; row < end; row++) {
      const from = cellsOf(batch, row, columns);
      this.#fire(link, from, batch.ops[row] === Op.delete ? undefined : cellsOf(batch, ++row, columns), transaction);
    }
  }

  /** The referenced values `from` are deleted, or become `to`. */
  #fire(link: Link, from: Cells, to: Cells | undefined, transaction: Transaction): void {
    const { child, foreignKey } = link;
    const action = to ? foreignKey.onUpdate : foreignKey.onDelete;
    if (action === 'none' || from.includes(null)) return;
    const rows = this.#rowsOf(child);
    const wanted =
      from.includes(undefined) || to?.includes(undefined) ? undefined : comparable(from, foreignKey.matches);
    const referring = wanted && rows.referringTo(link.index, wanted);
    if (!wanted || !referring) {
      this.unclear ??= child;
      return;
    }
    if (!link.lookedUp.has(mapKey(wanted))) {
      this.missing.set(link, (this.missing.get(link) ?? new Map()).set(mapKey(wanted), wanted));
    }
    const assigned = action === 'setNull' ? from.map(() => null) : to;
    if (!child.level) this.#doubtCopy(link, assigned);

    // After a change of case alone, a row still refers to the same.
    const updated = new Set<Cells>();
    for (const before of referring) {
      if (updated.has(before)) continue;
      const after = assigned && [...before];
      for (const [position, index] of foreignKey.columns.entries()) {
        // A column that keeps its value in the parent keeps the child's own spelling of it.
        if (after && assigned[position] !== from[position]) after[index] = assigned[position];
      }
      rows.remove(before);
      if (after) {
        rows.add(after);
        updated.add(after);
      }
      this.#emit(child, before, after, transaction);
      for (const referrer of child.referrers) {
        const referenced = referencedColumns(child, referrer);
        const [was, is] = [valuesOf(before, referenced), after && valuesOf(after, referenced)];
        if (!is || mapKey(was) !== mapKey(is)) this.#fire(referrer, was, is, transaction);
      }
    }
  }

  /** Rows that a copy has yet to read may move to keys that it has passed, or set off cascades of their own. */
  #doubtCopy({ child, foreignKey }: Link, assigned: Cells | undefined): void {
    if (assigned?.some((value) => value !== null)) this.unclear ??= child;
    for (const referrer of child.referrers) {
      const { onDelete, onUpdate } = referrer.foreignKey;
      const touched = referencedColumns(child, referrer).some((index) => foreignKey.columns.includes(index));
      if (assigned ? touched && onUpdate !== 'none' : onDelete !== 'none') this.unclear ??= referrer.child;
    }
  }

  #emit(child: Child, before: Cells, after: Cells | undefined, transaction: Transaction): void {
    const batch = this.changed.get(child) ?? new RowBatch(child.schema);
    this.changed.set(child, batch);
    const start = batch.length;
    addRow(batch, after ? Op.before : Op.delete, before);
    if (after) addRow(batch, Op.after, after);
    const last = this.runs.at(-1);
    if (last?.batch === batch && last.transaction === transaction) last.end = batch.length;
    else this.runs.push({ batch, transaction, start, end: batch.length });
  }

  #rowsOf(child: Child): ChildRows {
    let rows = this.#rows.get(child);
    if (!rows) {
      rows = new ChildRows(child.schema);
      for (const alike of child.stored.values()) for (const row of alike) rows.add(row);
      this.#rows.set(child, rows);
    }
    return rows;
  }
}

function cellsOf({ columns }: RowBatch, row: number, wanted: readonly number[]): Cells {
  const cells: (string | null | undefined)[] = [];
  for (const index of wanted) {
    const state = columns[index].states[row];
    if (state !== Cell.omitted) cells[index] = state === Cell.null ? null : cellText(columns[index], row);
  }
  return cells;
}

function overlay(under: Cells, over: Cells): Cells {
  return Object.assign([], under, over);
}

function addRow(batch: RowBatch, op: Op, cells: Cells): void {
  const row = batch.addRow(op);
  for (const [index, column] of batch.columns.entries()) {
    const text = cells[index];
    if (text === undefined) column.setOmitted(row);
    else if (text === null) column.setNull(row);
    else setFromText(column, row, text);
  }
}
