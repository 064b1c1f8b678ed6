import type { Transaction } from '../../model/changes.ts';
import { Op } from '../../model/row-batch.ts';
import type { AddedField } from '../../model/schema.ts';
import { INSTANT, JSON_DOCUMENT } from '../../model/types.ts';
import { currentRows } from './history.ts';
import { columnsOf, numberedColumns, ownColumns, sameKey, type Target } from './layout.ts';
import { pickRows } from './pick-rows.ts';
import { IS_REMOVED, type StagedChanges } from './staging.ts';
import { type Dialect, qualified, runAll, type Writer } from './warehouse.ts';

const OP_LETTER = `CASE s.op WHEN ${Op.read} THEN 'r' WHEN ${Op.insert} THEN 'c' WHEN ${Op.after} THEN 'u' ELSE 'd' END`;

/** What a change does to a table in each of the three modes. */
export class ModeWriter {
  readonly #dialect: Dialect;
  readonly #writer: Writer;

  constructor(dialect: Dialect, writer: Writer) {
    this.#dialect = dialect;
    this.#writer = writer;
  }

  /** `allNew` says that they are all inserts of keys that the target lacks. */
  async apply(target: Target, changes: StagedChanges, allNew = false): Promise<void> {
    if (allNew || target.behaviour === 'append') await this.#insert(target, changes, 'TRUE');
    else if (target.layout.key.length > 0) await this.#merge(target, changes);
    else await this.#applyKeyless(target, changes);
  }

  async truncate(target: Target, sequence: number, { id, timeMs }: Transaction): Promise<void> {
    const table = qualified(this.#dialect, target.name);
    const transactionId = id === '' ? 'NULL' : this.#dialect.literal(id);
    const { added } = target.layout;
    const addedNames = added.map(({ name }) => `, ${this.#dialect.quote(name)}`).join('');
    const addedValues = added
      .map((field) => `, ${this.#addedValue(field, "'t'", 'TRUE', `${Math.floor(timeMs)}`)}`)
      .join('');
    const statements = {
      upsert: `DELETE FROM ${table}`,
      'soft-delete': `UPDATE ${table} SET ${this.#flagDeleted(target, timeMs)} WHERE NOT __deleted`,
      append: `INSERT INTO ${table} (__op, __seq, __transaction_id, __committed_at, __schema_version${addedNames})
        SELECT 't', ${sequence}, ${transactionId}, ${instantLiteral(this.#dialect, timeMs)}, ${target.schemaVersion}${addedValues}`,
    };
    await this.#writer.run(statements[target.behaviour]);
  }

  async #merge(target: Target, changes: StagedChanges): Promise<void> {
    const dialect = this.#dialect;
    const { columns, values, from, readsTarget } = this.#wholeRows(target, changes);
    const anyGone = target.behaviour === 'upsert' && changes.anyRemoved;
    const rows = `(SELECT ${values.map((value, index) => `${value} AS v${index}`).join(', ')},
      ${anyGone ? IS_REMOVED : 'FALSE'} AS gone FROM ${from})`;
    const statements = dialect.merge({
      table: qualified(dialect, target.name),
      columns,
      rows: readsTarget ? await this.#writer.detach(rows) : rows,
      sameKey: sameKey(
        dialect,
        target.layout,
        (index) => `t.${columns[index]}`,
        (index) => `s.v${index}`,
      ),
      anyGone,
    });
    await runAll(this.#writer, statements);
  }

  /** Rows that are alike are interchangeable, so adding first and removing after gives the same table as log order. */
  async #applyKeyless(target: Target, changes: StagedChanges): Promise<void> {
    if (changes.anyAdded) await this.#insert(target, changes, `NOT ${IS_REMOVED}`);
    if (!changes.anyRemoved) return;
    const table = qualified(this.#dialect, target.name);
    const flagging = target.behaviour === 'soft-delete';
    const picked = (condition: string): string =>
      pickRows(this.#dialect, {
        table,
        where: flagging ? 'NOT t.__deleted' : 'TRUE',
        columns: target.layout.columns,
        wanted: `(SELECT ${columnsOf('s', target.layout)} FROM ${changes.relation} s WHERE ${condition})`,
      });
    await this.#writer.run(`DELETE FROM ${table} WHERE ${picked(flagging ? `s.op = ${Op.before}` : IS_REMOVED)}`);
    if (!flagging) return;
    const flags = this.#flagDeleted(target, changes.timeMs);
    await this.#writer.run(`UPDATE ${table} SET ${flags} WHERE ${picked(`s.op = ${Op.delete}`)}`);
  }

  async #insert(target: Target, changes: StagedChanges, condition: string): Promise<void> {
    const { columns, values, from } = this.#wholeRows(target, changes);
    await this.#writer.run(`INSERT INTO ${qualified(this.#dialect, target.name)} (${columns.join(', ')})
      SELECT ${values.join(', ')} FROM ${from} WHERE ${condition}`);
  }

  /** The value of every column to write. What a change does not carry comes from the row that it replaces. */
  #wholeRows(
    target: Target,
    changes: StagedChanges,
  ): { columns: string[]; values: string[]; from: string; readsTarget: boolean } {
    const dialect = this.#dialect;
    const { layout } = target;
    const kept = target.behaviour !== 'append' && layout.key.length > 0 ? layout.kept : [];
    const columns = [...layout.columns, ...kept, ...ownColumns(layout)].map(({ name }) => dialect.quote(name));
    const values = [
      ...layout.columns.map((_, index) =>
        changes.omitted.includes(index)
          ? `CASE WHEN s.o${index} = 1 THEN p.c${index} ELSE s.c${index} END`
          : `s.c${index}`,
      ),
      ...kept.map((_, index) => `p.kept${index}`),
      ...this.#modeValues(target),
      ...layout.added.map((field) => this.#addedValue(field, OP_LETTER, IS_REMOVED, dialect.epochMs('s."at"'))),
    ];
    if (changes.omitted.length === 0 && kept.length === 0) {
      return { columns, values, from: `${changes.relation} s`, readsTarget: changes.readsTarget };
    }

    const origin = (index: number): string => (changes.omitted.length > 0 ? `s.k${index}` : `s.c${index}`);
    const keptColumns = kept.map(({ name }, index) => `, ${dialect.quote(name)} AS kept${index}`).join('');
    const previous =
      target.behaviour === 'append'
        ? currentRows(dialect, target)
        : `(SELECT ${numberedColumns(dialect, layout)}${keptColumns} FROM ${qualified(dialect, target.name)})`;
    const from = `${changes.relation} s LEFT JOIN ${previous} p ON ${sameKey(dialect, layout, (index) => `p.c${index}`, origin)}`;
    return { columns, values, from, readsTarget: true };
  }

  #modeValues({ layout: { mode }, behaviour, schemaVersion }: Target): string[] {
    if (mode === 'upsert') return [];
    if (mode === 'soft-delete') return [IS_REMOVED];
    if (behaviour === 'append') return [OP_LETTER, 's.seq', 's.txn', 's."at"', 's.image', `${schemaVersion}`];
    return ["'r'", 's.seq', 's.txn', 's."at"', nullImage(this.#dialect), `${schemaVersion}`];
  }

  #flagDeleted({ layout }: Target, timeMs: number): string {
    const added = layout.added.map(
      (field) =>
        `${this.#dialect.quote(field.name)} = ${this.#addedValue(field, "'d'", 'TRUE', `${Math.floor(timeMs)}`)}`,
    );
    return ['__deleted = TRUE', ...added].join(', ');
  }

  #addedValue({ value }: AddedField, op: string, deleted: string, commitTimeMs: string): string {
    return typeof value === 'string' ? { op, deleted, commitTimeMs }[value] : this.#dialect.literal(value.text);
  }
}

export function instantLiteral(dialect: Dialect, timeMs: number): string {
  return `CAST('${new Date(timeMs).toISOString()}' AS ${dialect.typeName(INSTANT)})`;
}

export function nullImage(dialect: Dialect): string {
  return `CAST(NULL AS ${dialect.typeName(JSON_DOCUMENT)})`;
}
