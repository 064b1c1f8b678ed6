import { Op } from '../../model/row-batch.ts';
import { TEXT } from '../../model/types.ts';
import { currentRows } from './history.ts';
import { columnsOf, fingerprints, identityOf, needsStamps, sameKey, sameValues, type Target } from './layout.ts';
import { instantLiteral, nullImage } from './modes.ts';
import type { StagedChanges } from './staging.ts';
import { type Dialect, qualified, type Writer } from './warehouse.ts';

const BUCKETS = 4096;

/**
 * How a target differs from a copy with the same columns. One scan of each sums the rows' hashes in buckets, by key.
 * Only the buckets whose sums differ are then joined, value by value.
 */
export class TableDifference {
  readonly copyRows: number;
  readonly targetRows: number;
  readonly #dialect: Dialect;
  readonly #target: Target;
  readonly #copy: Target;
  readonly #buckets: readonly number[];
  /** Whether some of the target's rows repeat a key or have none, which only another writer can have caused. */
  #hasStrays = false;

  static async find(dialect: Dialect, writer: Writer, target: Target, copy: Target): Promise<TableDifference> {
    const hash = dialect.hash(
      target.layout.columns.flatMap(
        ({ type }, index) => dialect.hashInputs?.(`r.c${index}`, type) ?? dialect.fingerprint(`r.c${index}`, type),
      ),
    );
    const bucket = bucketOf(dialect, target, (index) => `r.c${index}`);
    const sums = async (table: Target): Promise<Map<number, unknown[]>> => {
      const rows = await writer.run(`SELECT h.bucket, count(*), sum(h.hashed)
        FROM (SELECT ${bucket} AS bucket, ${hash} AS hashed FROM ${currentRows(dialect, table)} r) h GROUP BY h.bucket`);
      return new Map(rows.map(([number, ...sum]) => [Number(number), sum]));
    };
    const difference = new TableDifference(dialect, target, copy, await sums(target), await sums(copy));
    await difference.#lookForStrays(writer);
    return difference;
  }

  private constructor(dialect: Dialect, target: Target, copy: Target, ...sums: Map<number, unknown[]>[]) {
    const [ofTarget, ofCopy] = sums;
    this.#dialect = dialect;
    this.#target = target;
    this.#copy = copy;
    [this.targetRows, this.copyRows] = sums.map((sum) =>
      [...sum.values()].reduce((all, [rows]) => all + Number(rows), 0),
    );
    this.#buckets = [...new Set([...ofTarget.keys(), ...ofCopy.keys()])].filter(
      (bucket) => String(ofTarget.get(bucket)) !== String(ofCopy.get(bucket)),
    );
  }

  get isEmpty(): boolean {
    return this.#buckets.length === 0;
  }

  /**
   * A relation of the rows that differ, as numbered columns. `kind` says how, `names` lists columns in JSON, and `op` is
   * the change that mends it.
   */
  get rows(): string {
    const dialect = this.#dialect;
    const { layout } = this.#target;
    const keyed = layout.key.length > 0;
    const [a, b] = ['a', 'b'].map((alias) => fingerprints(dialect, layout, alias));
    // Rows that are alike are numbered, which makes a key of sorts.
    const numbered = (table: Target, alike: readonly string[] | undefined): string =>
      `(SELECT r.*, ${alike ? `row_number() OVER (PARTITION BY ${alike.join(', ')} ORDER BY r.c0 IS NULL)` : '1'} AS nth
        FROM ${this.#suspects(table)})`;
    const whole = keyed ? undefined : fingerprints(dialect, layout, 'r');
    const wanted = numbered(this.#copy, whole);
    const present = numbered(this.#target, this.#hasStrays ? this.#key((index) => `r.c${index}`) : whole);
    const sameRow = keyed
      ? sameKey(
          dialect,
          layout,
          (index) => `a.c${index}`,
          (index) => `b.c${index}`,
        )
      : `a.nth = b.nth AND ${sameValues(dialect, a, b)}`;
    const repeated = keyed ? 'b.nth > 1' : 'FALSE';
    const names = layout.columns.map(
      ({ name }, index) =>
        `CASE WHEN b.nth IS NULL OR ${repeated} OR ${a[index]} ${dialect.sameOperator} ${b[index]} THEN '' ELSE ${dialect.literal(`,${JSON.stringify(name)}`)} END`,
    );
    return `(SELECT ${columnsOf('a', layout)}, ${Op.read} AS op,
        CASE WHEN b.nth IS NULL THEN 'missing' WHEN ${repeated} THEN 'extra' ELSE 'different' END AS kind,
        concat('[', substr(concat('', ${names.join(', ')}), 2), ']') AS names
      FROM ${wanted} a LEFT JOIN ${present} b ON ${sameRow}
      WHERE b.nth IS NULL${keyed ? ` OR ${repeated} OR NOT (${sameValues(dialect, a, b)})` : ''}
    UNION ALL
    SELECT ${columnsOf('b', layout)}, ${Op.delete} AS op, 'extra' AS kind, '[]' AS names
      FROM ${present} b LEFT JOIN ${wanted} a ON ${sameRow} WHERE a.nth IS NULL)`;
  }

  /** Changes go by key, so these rows must go first. In a history, the changes supersede them. */
  async removeStrays(writer: Writer): Promise<void> {
    const dialect = this.#dialect;
    const { layout, behaviour, name } = this.#target;
    if (!this.#hasStrays || behaviour === 'append') return;
    const table = qualified(dialect, name);
    const column = (index: number): string => `t.${dialect.quote(layout.columns[index].name)}`;
    const numbered = `SELECT ${layout.key.map((index) => `${column(index)} AS c${index}`).join(', ')}, t.${dialect.rowId} AS id,
        row_number() OVER (PARTITION BY ${this.#key(column).join(', ')} ORDER BY t.${dialect.rowId}) AS nth
      FROM ${table} t WHERE ${this.#inBuckets(column)}${behaviour === 'upsert' ? '' : ' AND NOT t.__deleted'}`;
    const keyless = layout.key.map((index) => `n.c${index} IS NULL`).join(' OR ');
    await writer.run(
      `DELETE FROM ${table} WHERE ${dialect.rowId} IN (SELECT n.id FROM (${numbered}) n WHERE n.nth > 1 OR ${keyless})`,
    );
    this.#hasStrays = false;
  }

  /** What makes the target equal to the copy: reads for new or different rows, and deletes. */
  changes(firstSequence: number): StagedChanges {
    const dialect = this.#dialect;
    const { layout } = this.#target;
    const timeMs = Date.now();
    const stamps = `, ${firstSequence - 1} + row_number() OVER (ORDER BY d.op) AS seq,
      CAST(NULL AS ${dialect.typeName(TEXT)}) AS txn, ${instantLiteral(dialect, timeMs)} AS "at", ${nullImage(dialect)} AS image`;
    return {
      relation: `(SELECT ${columnsOf('d', layout)}, d.op${needsStamps(layout) ? stamps : ''} FROM ${this.rows} d)`,
      omitted: [],
      misfit: [],
      anyAdded: true,
      anyRemoved: true,
      readsTarget: true,
      timeMs,
    };
  }

  async #lookForStrays(writer: Writer): Promise<void> {
    const key = this.#key((index) => `r.c${index}`);
    if (this.isEmpty || key.length === 0) return;
    const groups = `SELECT count(*) AS n, count(CASE WHEN ${key.map((value) => `${value} IS NULL`).join(' OR ')} THEN 1 END) AS keyless
      FROM ${this.#suspects(this.#target)} GROUP BY ${key.join(', ')}`;
    const found = await writer.run(`SELECT 1 FROM (${groups}) g WHERE g.n > 1 OR g.keyless > 0 LIMIT 1`);
    this.#hasStrays = found.length > 0;
  }

  #key(column: (index: number) => string): string[] {
    const { key, columns } = this.#target.layout;
    return key.map((index) => this.#dialect.keyValue(column(index), columns[index].type));
  }

  /** What follows FROM for a table's rows, as `r`, in the buckets that differ. */
  #suspects(table: Target): string {
    return `${currentRows(this.#dialect, table)} r WHERE ${this.#inBuckets((index) => `r.c${index}`)}`;
  }

  #inBuckets(column: (index: number) => string): string {
    if (this.#buckets.length > BUCKETS / 2) return 'TRUE';
    // Databend fails on a bare OR, which a short list becomes, in a scan that reads row ids.
    const listed = `${bucketOf(this.#dialect, this.#target, column)} IN (${this.#buckets.join(', ')})`;
    return `CASE WHEN ${listed} THEN 1 ELSE 0 END = 1`;
  }
}

/** Floats stay out. Databend prunes blocks by another spelling of them than it reads, and so would skip their rows. */
function bucketOf(dialect: Dialect, { layout }: Target, column: (index: number) => string): string {
  const identity = identityOf(layout).map((index) => {
    const { type } = layout.columns[index];
    return type.kind === 'float' ? "''" : dialect.fingerprint(column(index), type);
  });
  return `${dialect.hash(identity)} % ${BUCKETS}`;
}
