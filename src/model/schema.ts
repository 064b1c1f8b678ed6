import type { Mode } from './modes.ts';
import type { LogicalType } from './types.ts';

export interface TableName {
  /** The MySQL database or the PostgreSQL schema. */
  readonly namespace: string;
  readonly name: string;
}

export interface ColumnSchema {
  readonly name: string;
  readonly type: LogicalType;
  readonly declared?: Declaration;
}

/** A column as the source declares it, for the formats that tell more than a logical type does. */
export interface Declaration {
  /**
   * The source's own spelling in lower case, with domains resolved: `datetime(3)`, `bit(5)`, `mediumint unsigned`,
   * `timestamp(3) without time zone`, `integer[]`. A type that has members is just `enum` or `set` (or `enum[]`).
   */
  readonly type: string;
  readonly notNull?: true;
  readonly members?: readonly string[];
  /** As `cellText` gives it, if it is a constant other than NULL. */
  readonly default?: string;
  /** The default is an expression, such as the current time or a sequence's next value, or is not known for certain. */
  readonly computedDefault?: true;
}

export type ReferentialAction = 'cascade' | 'setNull' | 'none';

/**
 * Which of a parent's values a child's value refers to. `bytes`: those that are the same. The others are for text in a
 * collation, and hold only for plain text (see `NOT_PLAIN`). Of any other text, only the server can tell what it equals.
 */
export type Match = 'bytes' | 'plainText' | 'plainTextInAnyCase';

/** Finds what keeps text from being plain: anything but printable ASCII, or a space at its end. */
export const NOT_PLAIN = /[^ -~]| $/;

/** Listed only if a `Match` describes each of its columns. */
export interface ForeignKey {
  readonly name: string;
  /** Indexes into the child's columns. */
  readonly columns: readonly number[];
  readonly parent: TableName;
  readonly parentColumns: readonly string[];
  readonly onDelete: ReferentialAction;
  readonly onUpdate: ReferentialAction;
  /** One for each column. Absent if all are `bytes`. */
  readonly matches?: readonly Match[];
}

/** A column that says something about the change which last wrote its row. */
export interface AddedField {
  readonly name: string;
  /** `op` is `r`, `c`, `u` or `d`; `commitTimeMs` is a 64-bit integer; `deleted` is a boolean. */
  readonly value: 'op' | 'commitTimeMs' | 'deleted' | { readonly text: string };
}

/** How a table sink keeps one table, where that differs from the pipeline's defaults. */
export interface Placement {
  readonly mode?: Mode;
  /** The target's name, within the schema or database that it would go to anyway. */
  readonly name?: string;
  /** One that has the name of a column that the mode adds is that column. */
  readonly addedFields?: readonly AddedField[];
}

/** Plain data: it is saved in the sink as JSON and handed back to the source after a restart. */
export interface TableSchema<Native = unknown> extends TableName {
  readonly columns: readonly ColumnSchema[];
  /** Indexes into `columns`. With none, a row is identified by all its values, and may occur many times. */
  readonly key: readonly number[];
  /** Those whose changes to this table the log leaves out, and which the stream announces with trigger rows. */
  readonly foreignKeys?: readonly ForeignKey[];
  /** Present if these are not rows of the table, but triggers of its foreign key with this index. See `triggerSchema`. */
  readonly triggers?: number;
  readonly placement?: Placement;
  /** The source's columns that are left out or masked. A sink erases what it has kept of them from before. */
  readonly concealed?: readonly string[];
  /** The name of the column that holds the whole row as a JSON object, if one does. */
  readonly documentColumn?: string;
  /** What the source needs to decode this table. Nothing else looks inside. */
  readonly native: Native;
}

/**
 * The shape of a foreign key's triggers: the parent's referenced values, in the child's types. A parent that is deleted
 * gives a `delete` row. One whose referenced values change gives a `before` and an `after` row.
 */
export function triggerSchema(child: TableSchema, foreignKey: number): TableSchema {
  const columns = (child.foreignKeys?.[foreignKey].columns ?? []).map((index) => child.columns[index]);
  return { namespace: child.namespace, name: child.name, columns, key: [], triggers: foreignKey, native: undefined };
}

/** A map key. Unlike the label, it keeps `a.b`.`c` apart from `a`.`b.c`. */
export function tableId(table: TableName): string {
  return JSON.stringify([table.namespace, table.name]);
}

export function tableLabel(table: TableName): string {
  return `${table.namespace}.${table.name}`;
}

/** The tables that the user asked for. */
export interface Selection {
  /** The `--tables` globs; none means every table of `defaultNamespace`. */
  readonly patterns: readonly string[];
  /** `defaultNamespace` is where a glob without a dot applies: the URL's database. */
  includes(table: TableName, defaultNamespace: string): boolean;
  /** The globs that match none of these tables. */
  unmatched(tables: readonly TableName[], defaultNamespace: string): string[];
  /** The excluded names that match none of these tables, each with the selected one that it nearly spells. */
  misspeltExclusions?(tables: readonly TableName[], defaultNamespace: string): [pattern: string, meant: TableName][];
}
