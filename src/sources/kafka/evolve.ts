import { isDeepStrictEqual } from 'node:util';
import { type Alter, type ColumnOrigin, holdsAll } from '../../model/alter.ts';
import { Cell, Column } from '../../model/column.ts';
import { TailraceError } from '../../model/errors.ts';
import { type ColumnSchema, type TableName, type TableSchema, tableLabel } from '../../model/schema.ts';
import { type LogicalType, typeLabel } from '../../model/types.ts';
import { type Change, columnNames, type Field, knownFields } from './messages/change.ts';

export type TopicSchema = TableSchema<{
  /** The columns that hold old rows' values, and that messages no longer have. */
  readonly setAside: readonly string[];
  /** The source's columns in its own order, with those that have yet to show a type. */
  readonly names?: readonly string[];
}>;

export interface Circumstances {
  /** A table with no rows can take any columns. */
  readonly empty: boolean;
  readonly setAsideColumns: boolean;
  /** The row is from before the table's last change, so it says nothing of which columns there are now. */
  readonly isLate: boolean;
}

export function firstSchema({ namespace, name }: TableName, change: Change): TopicSchema {
  const columns = [...knownFields(change)].map(([name, { reading }]) => ({ name, type: reading.type }));
  const key = change.keyNames.map((name) => columns.findIndex((column) => column.name === name));
  return { namespace, name, columns, key, native: { setAside: [], names: columnNames(change) } };
}

/** How the table has to change to take this row, if it has. A topic has no DDL, so columns are matched by name. */
export function evolve(
  schema: TopicSchema,
  change: Change,
  { empty, setAsideColumns, isLate }: Circumstances,
): Alter | undefined {
  const fields = knownFields(change);
  const names = isLate ? undefined : columnNames(change);
  const had = schema.native.names;
  const setAside = [...schema.native.setAside];
  const columns: ColumnSchema[] = [];
  const origins: ColumnOrigin[] = [];
  const add = (name: string, type: LogicalType, origin: ColumnOrigin): void => {
    columns.push({ name, type });
    origins.push(origin);
  };
  const putAside = (from: number, what: string): void => {
    const { name, type } = schema.columns[from];
    if (!setAsideColumns) throw cannotFollow(schema, what);
    let aside = `${name}__old`;
    while (fields.has(aside) || schema.columns.some((column) => column.name === aside)) aside += '_';
    setAside.push(aside);
    add(aside, type, { from });
  };

  const added = [...fields.keys()].filter((name) => !schema.columns.some((column) => column.name === name));
  // Tailrace sends a new copy after a rename, or a new column that earlier rows have a value in.
  const isPlain = change.stamp.exact === true;
  const isInDoubt = !empty && !isPlain;
  const fresh = added.map((name) => ({ name, hasDefault: isInDoubt }));
  const newcomers = names && had ? names.filter((name) => !had.includes(name)) : added;
  const moved = names && had && isInDoubt ? movedToEnd(schema, had, names) : [];
  for (const [from, { name, type }] of schema.columns.entries()) {
    const wanted = fields.get(name)?.reading.type;
    const common = wanted && (change.fields ? commonType(type, wanted) : inferredType(type, wanted));
    const isListed = change.fields ? change.omitted.includes(name) : (names?.includes(name) ?? true);
    if (moved.includes(name)) {
      putAside(from, `${name} has moved, and may have been dropped and added again`);
      if (wanted) fresh.push({ name, hasDefault: false });
    } else if (common || (!wanted && (isListed || setAside.includes(name)))) add(name, common ?? type, { from });
    else if (wanted) {
      const what = `the type of ${name} changed from ${typeLabel(type)} to ${typeLabel(wanted)}`;
      if (schema.key.includes(from)) throw keyChanged(schema, what);
      if (!empty) putAside(from, what);
      fresh.push({ name, hasDefault: false });
    } else if (newcomers.length > 0 && isInDoubt) {
      putAside(from, `${name} went as ${newcomers.join(', ')} came, which may be a rename`);
    }
  }
  for (const { name, hasDefault } of fresh) {
    const field = fields.get(name) as Field;
    const fill = fillOf(field, hasDefault);
    const isUnknown = hasDefault && fill.states[0] === Cell.null && (field.isRequired || isComputed(field));
    if (isUnknown && !setAsideColumns)
      throw cannotFollow(schema, `${name} was added with values that the source computed`);
    add(name, field.reading.type, { fill });
  }
  const native = { setAside, names: names ?? had };
  if (isDeepStrictEqual([columns, native.names], [schema.columns, had])) return undefined;
  const key = schema.key.map((from) => origins.findIndex((origin) => 'from' in origin && origin.from === from));
  return { schema: { ...schema, columns, key, native }, origins };
}

/** A column that is dropped and added again between two rows shows only by coming last. No key can do that. */
function movedToEnd({ columns, key }: TopicSchema, had: readonly string[], names: readonly string[]): string[] {
  const kept = names.filter((name) => had.includes(name));
  const start = kept.findIndex((name, index) => had.indexOf(name) < had.indexOf(kept[index - 1]));
  const moved = start < 0 ? [] : kept.slice(start);
  return key.some((index) => moved.includes(columns[index].name)) ? [] : moved;
}

export function keyChanged(table: TableName, what: string): TailraceError {
  return new TailraceError(
    'KAFKA_KEY_CHANGED',
    `The key of ${tableLabel(table)} changed (${what}), and its topic does not tell what became of the earlier rows.`,
    'Have the producer send the table again under another topic.prefix and read that, or leave the table out with --exclude.',
  );
}

function cannotFollow(table: TableName, what: string): TailraceError {
  return new TailraceError(
    'KAFKA_COLUMN_CHANGED',
    `In ${tableLabel(table)}, ${what}, and its topic does not tell what became of the earlier rows.`,
    'Add set.aside.columns=true to the source URL, which gives them NULL and keeps any old value in a column that ends in __old. Then have the producer snapshot the table.',
  );
}

function commonType(had: LogicalType, wanted: LogicalType): LogicalType | undefined {
  if (holdsAll(had, wanted)) return had;
  if (holdsAll(wanted, had)) return wanted;
  if (had.kind !== 'decimal' || wanted.kind !== 'decimal') return undefined;
  const scale = Math.max(had.scale, wanted.scale);
  const both = {
    ...had,
    scale,
    precision: Math.max(had.precision - had.scale, wanted.precision - wanted.scale) + scale,
  };
  return holdsAll(both, had) ? both : undefined;
}

/** JSON writes some floats as whole numbers. Any other value that the column cannot hold is a misfit. */
function inferredType(had: LogicalType, wanted: LogicalType): LogicalType {
  return had.kind === 'integer' && wanted.kind === 'float' ? wanted : had;
}

function fillOf(field: Field, hasDefault: boolean): Column {
  const { reading, default: value = null } = field;
  const fill = new Column(reading.type, 1);
  if (hasDefault && value !== null && reading.accepts(value) && !isComputed(field)) reading.set(fill, 0, value);
  else fill.setNull(0);
  return fill;
}

/** Debezium gives a zero as the default of a column that takes the current time or a random UUID. */
function isComputed({ reading: { type }, default: value }: Field): boolean {
  return ['timestamp', 'date', 'uuid'].includes(type.kind) && /^(1970-01-01.*|[0-]+)$/.test(String(value));
}
