import type { ColumnSchema, Match, ReferentialAction, TableName, TableSchema } from '../../model/schema.ts';

export type MysqlTable = TableSchema<NativeTable>;

/**
 * What reading a table, decoding its log and following its DDL need. It is saved as JSON, so a flag is absent unless it
 * is set. Column names are spelled as their table spells them.
 */
export interface NativeTable extends TableFacts {
  /** One for each column of the schema. Sign, precision and scale are in the logical type. */
  readonly columns: readonly NativeColumn[];
  /** The index behind the schema's key. */
  readonly keyIndex?: KeyIndex;
  /** The columns behind functional indexes and MariaDB's long unique ones. Some servers log them, after all others. */
  readonly hiddenColumnCount: number;
}

export interface TableFacts {
  /** In lower case. */
  readonly engine: string;
  /** What a new column gets that names none. */
  readonly charset: string;
  /** Those that are unique or have hidden columns. */
  readonly indexes: readonly Index[];
  readonly references: readonly Reference[];
  /** The other tables whose changes can reach this one through foreign keys. */
  readonly ancestors: readonly Ancestor[];
  /** The server logs what foreign keys change. */
  readonly cascadesLogged?: true;
  /**
   * The names in its database, in lower case, through which a write can reach other tables: views, and tables that
   * have or had triggers. Absent if the user may not see triggers.
   */
  readonly relays?: readonly string[];
}

export type NativeColumn = NativeType & ColumnTraits;

export interface ColumnTraits {
  /** `SELECT *` leaves it out. */
  readonly invisible?: true;
  readonly notNull?: true;
  readonly autoIncrement?: true;
  /** The columns that a generated column's expression names. */
  readonly generatedFrom?: readonly string[];
  /** For a DECIMAL, FLOAT or DOUBLE. */
  readonly unsigned?: true;
  /** For an ENUM or a SET. */
  readonly memberCharset?: string;
  /** The M and D of FLOAT(M,D) and DOUBLE(M,D). */
  readonly digits?: readonly [number, number];
}

/** Both halves of what a table knows about one column. */
export interface TableColumn extends ColumnSchema {
  readonly native: NativeColumn;
}

export type NativeType =
  | { readonly type: 'tinyint' | 'smallint' | 'mediumint' | 'int' | 'bigint' | 'year' }
  /** `rounded` is for FLOAT(M,D) and DOUBLE(M,D). */
  | { readonly type: 'float' | 'double'; readonly rounded?: true }
  | { readonly type: 'decimal' | 'date' | 'geometry' | 'vector' }
  /** Only on MariaDB. */
  | { readonly type: 'uuid' | 'inet4' | 'inet6' }
  | { readonly type: 'bit'; readonly bits: number }
  | { readonly type: 'time' | 'datetime' | 'timestamp'; readonly fractionDigits: number }
  /** BINARY, VARBINARY and the BLOBs are these with the character set `binary`. */
  | { readonly type: 'char' | 'varchar' | 'text'; readonly charset: string; readonly maxBytes: number }
  /**
   * In the character set `binary`, each character of a member stands for one byte.
   * A member is null if the catalog may have garbled it and no row has shown it.
   */
  | { readonly type: 'enum' | 'set'; readonly members: readonly (string | null)[] }
  /** MySQL 5.7 prints some JSON values in another way than later versions. */
  | { readonly type: 'json'; readonly legacyText?: true };

export interface KeyIndex {
  readonly name: string;
  /** One for each key column. */
  readonly descending: readonly boolean[];
  /** It holds only the start of some column, so it cannot give rows in the order of their whole keys. */
  readonly prefixed?: true;
}

export interface Index {
  /** Empty if the server chose it in a statement that the log has. */
  readonly name: string;
  /** What the server's choice starts with. A number may follow. */
  readonly stem?: string;
  readonly parts: readonly IndexPart[];
  readonly unique?: true;
  readonly invisible?: true;
  /** MariaDB enforces it with a hidden column that holds a hash. */
  readonly hashed?: true;
}

export interface IndexPart {
  /** Null for an expression. */
  readonly column: string | null;
  readonly prefixed?: true;
  readonly descending?: true;
}

/** A foreign key that has an action. */
export interface Reference {
  /** Empty if the server chose it in a statement that the log has. */
  readonly name: string;
  readonly columns: readonly string[];
  readonly parent: TableName;
  readonly parentColumns: readonly string[];
  readonly onDelete: ReferentialAction;
  readonly onUpdate: ReferentialAction;
  /** It is known which of the parent's values each value refers to. Set only among a table's own `references`. */
  readonly exact?: true;
  /** With `exact`, as in `ForeignKey`. */
  readonly matches?: readonly Match[];
}

/** A table as far as cascades go. */
export interface Ancestor extends TableName {
  /** None if the table does not exist. */
  readonly columns: readonly string[];
  /** As of the last copy. It only serves to notice a row in the log that has other columns than expected. */
  readonly hiddenColumnCount: number;
  readonly references: readonly Reference[];
}
