import { elementTexts } from '../../model/cell-text.ts';
import type { ColumnSchema } from '../../model/schema.ts';
import type { LogicalType } from '../../model/types.ts';
import { columnDefinition, type Layout, ownColumns } from './layout.ts';
import { type Dialect, type ObjectName, qualified, type Writer } from './warehouse.ts';

/** Holds a new column while it is filled, where the warehouse cannot add it full. */
const SCRATCH_COLUMN = '_tailrace_new';

/**
 * Plans changes to a table's columns. Each goes by the columns that the table has now, so the same plan can be made
 * and run again after a crash, as long as no column is renamed to a name that another had at the start.
 */
export class ColumnEdits {
  readonly statements: string[] = [];
  /** The table's columns before any of the statements, in their order. */
  readonly initial: readonly string[];
  readonly #dialect: Dialect;
  readonly #table: string;
  readonly #present: Set<string>;

  static async of(dialect: Dialect, writer: Writer, table: ObjectName): Promise<ColumnEdits> {
    const names = (await writer.run(dialect.listColumns(table))).map(([name]) => String(name));
    return new ColumnEdits(dialect, qualified(dialect, table), new Set(names));
  }

  private constructor(dialect: Dialect, table: string, present: Set<string>) {
    this.#dialect = dialect;
    this.#table = table;
    this.#present = present;
    this.initial = [...present];
  }

  /** `fill` is the text of the value that existing rows get, in place of NULL. */
  add(column: ColumnSchema, fill: string | null = null): void {
    const dialect = this.#dialect;
    if (this.#present.has(column.name)) return;
    this.#present.add(column.name);
    if (fill === null) {
      this.#alter(`ADD COLUMN ${columnDefinition(dialect, column)}`);
      return;
    }
    this.drop(SCRATCH_COLUMN);
    const filled = {
      column: dialect.quote(column.name),
      type: dialect.typeName(column.type),
      value: constant(dialect, fill, column.type),
    };
    this.statements.push(...dialect.addFilledColumn(this.#table, filled, SCRATCH_COLUMN));
  }

  drop(name: string): void {
    if (this.#present.delete(name)) this.#alter(`DROP COLUMN ${this.#dialect.quote(name)}`);
  }

  rename(from: string, to: string): void {
    if (this.#present.has(to)) return;
    this.#alter(`RENAME COLUMN ${this.#dialect.quote(from)} TO ${this.#dialect.quote(to)}`);
    this.#present.delete(from);
    this.#present.add(to);
  }

  /** Gives a column the name and the wider type of `to`. */
  carry(from: ColumnSchema, to: ColumnSchema): void {
    const dialect = this.#dialect;
    this.rename(from.name, to.name);
    const type = dialect.typeName(to.type);
    if (dialect.typeName(from.type) === type) return;
    this.statements.push(dialect.changeColumnType(this.#table, dialect.quote(to.name), type));
  }

  #alter(clause: string): void {
    this.statements.push(`ALTER TABLE ${this.#table} ${clause}`);
  }
}

/** An array is spelled out, because a DEFAULT cannot hold the lambda that `fromText` would use. */
function constant(dialect: Dialect, text: string, type: LogicalType): string {
  if (type.kind !== 'array') return dialect.fromText(dialect.literal(text), type);
  const elements = elementTexts(text).map((element) =>
    element === null ? 'NULL' : constant(dialect, element, type.element),
  );
  return `CAST([${elements.join(', ')}] AS ${dialect.typeName(type)})`;
}

/** The name under which a column keeps its values when a new one takes its place in this version of the schema. */
export function setAsideName(dialect: Dialect, name: string, version: number, layouts: readonly Layout[]): string {
  const columns = layouts.flatMap((layout) => [...layout.columns, ...layout.kept, ...ownColumns(layout)]);
  const taken = new Set(columns.map((column) => dialect.fold(column.name)));
  let suffix = Math.max(1, version - 1);
  while (taken.has(dialect.fold(`${name}__v${suffix}`))) suffix++;
  return `${name}__v${suffix}`;
}

export function nameBeforeSetAside(name: string): string {
  return name.replace(/__v\d+$/, '');
}
