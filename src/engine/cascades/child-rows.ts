import { type ForeignKey, NOT_PLAIN, type TableSchema } from '../../model/schema.ts';

/** A row's cells as text, by column. Undefined: not known. */
export type Cells = readonly (string | null | undefined)[];

export function valuesOf(cells: Cells, columns: readonly number[]): Cells {
  return columns.map((index) => cells[index]);
}

/** The columns that tell a table's rows apart. Without a key, rows that are alike are interchangeable. */
export function identityColumns({ key, columns }: TableSchema): readonly number[] {
  return key.length > 0 ? key : [...columns.keys()];
}

export function mapKey(values: Cells): string {
  return JSON.stringify(values);
}

/** The form in which values are the same if they refer to the same. Nothing if only the server can tell. */
export function comparable(values: Cells, matches: ForeignKey['matches']): Cells | undefined {
  if (!matches) return values;
  if (values.some((value, i) => matches[i] !== 'bytes' && value && NOT_PLAIN.test(value))) return undefined;
  return values.map((value, i) => (value && matches[i] === 'plainTextInAnyCase' ? value.toLowerCase() : value));
}

interface Index extends Pick<ForeignKey, 'columns' | 'matches'> {
  /** Under `undefined` are those that are not `comparable`. */
  readonly rows: Map<string | undefined, Set<Cells>>;
}

/** Some of a child table's rows at one point in the log, found by identity or by what a foreign key refers to. */
export class ChildRows {
  readonly #indexes: readonly Index[];

  constructor(schema: TableSchema) {
    const keys = [{ columns: identityColumns(schema) }, ...(schema.foreignKeys ?? [])];
    this.#indexes = keys.map((key) => ({ ...key, rows: new Map() }));
  }

  add(row: Cells): void {
    for (const index of this.#indexes) {
      const key = keyIn(index, row);
      index.rows.set(key, (index.rows.get(key) ?? new Set()).add(row));
    }
  }

  remove(row: Cells): void {
    for (const index of this.#indexes) index.rows.get(keyIn(index, row))?.delete(row);
  }

  withIdentityOf(row: Cells): Cells | undefined {
    const [index] = this.#indexes;
    const [first] = index.rows.get(keyIn(index, row)) ?? [];
    return first;
  }

  /**
   * `values` are `comparable`. The set goes on changing with the rows. Nothing if some row's values are not
   * comparable, since that one may refer to them too.
   */
  referringTo(foreignKey: number, values: Cells): Iterable<Cells> | undefined {
    const { rows } = this.#indexes[foreignKey + 1];
    return rows.get(undefined)?.size ? undefined : (rows.get(mapKey(values)) ?? []);
  }
}

function keyIn({ columns, matches }: Index, row: Cells): string | undefined {
  const values = comparable(valuesOf(row, columns), matches);
  return values && mapKey(values);
}
