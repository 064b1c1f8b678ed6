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
    return new TableDifference(dialect, target, copy, await sums(target), await sums(copy));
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

  /** A relation of the rows that differ, as numbered columns. `kind` says how, and `names` lists columns, in JSON. */
  get rows(): string {
    const dialect = this.#dialect;
    const { layout } = this.#target;
    const keyed = layout.key.length > 0;
    const [a, b] = ['a', 'b'].map((alias) => fingerprints(dialect, layout, alias));
    // Rows that are alike are numbered, which makes a key of sorts.
    const alike = fingerprints(dialect, layout, 'r').join(', ');
    const nth = keyed ? '1' : `row_number() OVER (PARTITION BY ${alike} ORDER BY r.c0 IS NULL)`;
    const [wanted, present] = [this.#copy, this.#target].map(
      (table) =>
        `(SELECT r.*, ${nth} AS nth FROM ${currentRows(dialect, table)} r WHERE ${this.#inBuckets((index) => `r.c${index}`)})`,
    );
    const sameRow = keyed
      ? sameKey(
          dialect,
          layout,
          (index) => `a.c${index}`,
          (index) => `b.c${index}`,
        )
      : `a.nth = b.nth AND ${sameValues(dialect, a, b)}`;
    const names = layout.columns.map(
      ({ name }, index) =>
        `CASE WHEN b.nth IS NULL OR ${a[index]} ${dialect.sameOperator} ${b[index]} THEN '' ELSE ${dialect.literal(`,${JSON.stringify(name)}`)} END`,
    );
    return `(SELECT ${columnsOf('a', layout)}, CASE WHEN b.nth IS NULL THEN 'missing' ELSE 'different' END AS kind,
        concat('[', substr(concat('', ${names.join(', ')}), 2), ']') AS names
      FROM ${wanted} a LEFT JOIN ${present} b ON ${sameRow}
      WHERE b.nth IS NULL${keyed ? ` OR NOT (${sameValues(dialect, a, b)})` : ''}
    UNION ALL
    SELECT ${columnsOf('b', layout)}, 'extra' AS kind, '[]' AS names FROM ${present} b LEFT JOIN ${wanted} a ON ${sameRow}
      WHERE a.nth IS NULL)`;
  }

  /**
   * A relation of the target's rows that repeat a key or have none, which only another writer can have put there: their
   * key as numbered columns, `id`, and `nth`. Nothing if the table cannot have any.
   */
  get strays(): string | undefined {
    const dialect = this.#dialect;
    const { layout, behaviour, name } = this.#target;
    if (layout.key.length === 0 || behaviour === 'append') return undefined;
    const column = (index: number): string => `t.${dialect.quote(layout.columns[index].name)}`;
    const key = layout.key.map((index) => dialect.keyValue(column(index), layout.columns[index].type));
    const numbered = `SELECT ${layout.key.map((index) => `${column(index)} AS c${index}`).join(', ')}, t.${dialect.rowId} AS id,
        row_number() OVER (PARTITION BY ${key.join(', ')} ORDER BY t.${dialect.rowId}) AS nth
      FROM ${qualified(dialect, name)} t WHERE ${this.#inBuckets(column)}${behaviour === 'upsert' ? '' : ' AND NOT t.__deleted'}`;
    return `(SELECT * FROM (${numbered}) n WHERE n.nth > 1 OR ${layout.key.map((index) => `n.c${index} IS NULL`).join(' OR ')})`;
  }

  /** What makes the target equal to the copy: reads for new or different rows, and deletes. */
  changes(firstSequence: number): StagedChanges {
    const dialect = this.#dialect;
    const { layout } = this.#target;
    const timeMs = Date.now();
    const stamps = `, ${firstSequence - 1} + row_number() OVER (ORDER BY d.kind = 'extra') AS seq,
      CAST(NULL AS ${dialect.typeName(TEXT)}) AS txn, ${instantLiteral(dialect, timeMs)} AS "at", ${nullImage(dialect)} AS image`;
    const op = `CASE WHEN d.kind = 'extra' THEN ${Op.delete} ELSE ${Op.read} END AS op`;
    return {
      relation: `(SELECT ${columnsOf('d', layout)}, ${op}${needsStamps(layout) ? stamps : ''} FROM ${this.rows} d)`,
      omitted: [],
      misfit: [],
      anyAdded: true,
      anyRemoved: true,
      readsTarget: true,
      timeMs,
    };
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
