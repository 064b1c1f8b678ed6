import type { Mode } from '../../model/modes.ts';
import type { AddedField, ColumnSchema, TableName, TableSchema } from '../../model/schema.ts';
import { BOOLEAN, INSTANT, INT32, INT64, JSON_DOCUMENT, type LogicalType, TEXT } from '../../model/types.ts';
import type { Dialect, ObjectName, TableDefinition } from './warehouse.ts';

/** How a source table lies in the warehouse. It is saved with the table's state. */
export interface Layout {
  readonly name: string;
  readonly mode: Mode;
  /** The source's. */
  readonly columns: readonly ColumnSchema[];
  readonly key: readonly number[];
  /** Columns that the source no longer has, kept for their history. */
  readonly kept: readonly ColumnSchema[];
  readonly added: readonly AddedField[];
  /** The source's columns that are left out or masked. */
  readonly concealed: readonly string[];
  /** The columns, kept ones too, that hold a whole row as a document. */
  readonly documents: readonly string[];
}

/** A table that changes are applied to. */
export interface Target {
  readonly name: ObjectName;
  readonly layout: Layout;
  readonly schemaVersion: number;
  /** A hidden copy has its mode's columns, so that it can be renamed into place, but keeps no history. */
  readonly behaviour: Mode;
}

const MODE_COLUMNS: Readonly<Record<Mode, readonly ColumnSchema[]>> = {
  upsert: [],
  'soft-delete': [{ name: '__deleted', type: BOOLEAN }],
  append: [
    { name: '__op', type: TEXT },
    { name: '__seq', type: INT64 },
    { name: '__transaction_id', type: TEXT },
    { name: '__committed_at', type: INSTANT },
    { name: '__before', type: JSON_DOCUMENT },
    { name: '__schema_version', type: INT32 },
  ],
};

export function layoutOf(schema: TableSchema, pipelineMode: Mode, textColumns: readonly string[] = []): Layout {
  const columns = schema.columns.map(({ name, type }) => ({ name, type: textColumns.includes(name) ? TEXT : type }));
  const { name = schema.name, mode = pipelineMode, addedFields = [] } = schema.placement ?? {};
  return {
    name,
    mode,
    columns,
    key: schema.key,
    kept: [],
    added: addedFields.filter((field) => !MODE_COLUMNS[mode].some((column) => column.name === field.name)),
    concealed: schema.concealed ?? [],
    documents: schema.documentColumn === undefined ? [] : [schema.documentColumn],
  };
}

export function targetName(dialect: Dialect, { namespace }: TableName, { name }: Pick<Layout, 'name'>): ObjectName {
  return dialect.targetOf({ namespace, name });
}

/** The columns that describe a change rather than a row: the mode's, then the added fields. */
export function ownColumns({ mode, added }: Layout): ColumnSchema[] {
  const typeOf = ({ value }: AddedField): LogicalType =>
    value === 'commitTimeMs' ? INT64 : value === 'deleted' ? BOOLEAN : TEXT;
  return [...MODE_COLUMNS[mode], ...added.map((field) => ({ name: field.name, type: typeOf(field) }))];
}

/** Whether the table's own columns need each change's number, transaction or time. */
export function needsStamps({ mode, added }: Layout): boolean {
  return mode === 'append' || added.some(({ value }) => value === 'commitTimeMs');
}

/** The columns that tell one row from another. */
export function identityOf(layout: Layout): readonly number[] {
  return layout.key.length > 0 ? layout.key : layout.columns.map((_, index) => index);
}

/** Names a row for people: a JSON object of its identity's texts, from the columns `<columnPrefix>0`, …. */
export function rowKey(dialect: Dialect, layout: Layout, columnPrefix: string): string {
  return dialect.jsonObject(
    identityOf(layout).flatMap((index) => {
      const { name, type } = layout.columns[index];
      return [dialect.literal(name), dialect.asText(`${columnPrefix}${index}`, type)];
    }),
  );
}

export function definitionOf(dialect: Dialect, { name, layout }: Target, comment: string): TableDefinition {
  const columns = [...layout.columns, ...ownColumns(layout)].map((column) => columnDefinition(dialect, column));
  return { name, columns: columns.join(', '), comment };
}

export function columnDefinition(dialect: Dialect, { name, type }: ColumnSchema): string {
  return `${dialect.quote(name)} ${dialect.typeName(type)}`;
}

/** The source's columns of a table as `c0`, `c1`, …, so that no name of a user's can clash with one of Tailrace's. */
export function numberedColumns(dialect: Dialect, layout: Layout): string {
  const taken = new Set([...layout.columns, ...layout.kept].map(({ name }) => name));
  const numbered = layout.columns.map(({ name }, index) => {
    const [column, alias] = [dialect.quote(name), `c${index}`];
    // In a join on a plain alias, Databend skips blocks by the table's own column of that name.
    return `${taken.has(alias) && alias !== name ? `CASE WHEN ${column} IS NOT NULL THEN ${column} END` : column} AS ${alias}`;
  });
  return numbered.join(', ');
}

/** The numbered columns of the relation `alias`, for a select list. */
export function columnsOf(alias: string, layout: Layout): string {
  return layout.columns.map((_, index) => `${alias}.c${index}`).join(', ');
}

/** A join condition on the key, given each side's expression for a column. */
export function sameKey(
  dialect: Dialect,
  layout: Layout,
  left: (column: number) => string,
  right: (column: number) => string,
): string {
  const side = (expression: string, column: number): string =>
    dialect.keyValue(expression, layout.columns[column].type);
  return layout.key.map((column) => `${side(left(column), column)} = ${side(right(column), column)}`).join(' AND ');
}

/** The fingerprint of each numbered column of `alias`. */
export function fingerprints(dialect: Dialect, layout: Layout, alias: string): string[] {
  return layout.columns.map(({ type }, index) => dialect.fingerprint(`${alias}.c${index}`, type));
}

export function sameValues(dialect: Dialect, left: readonly string[], right: readonly string[]): string {
  return left.map((value, index) => `${value} ${dialect.sameOperator} ${right[index]}`).join(' AND ');
}
