import { columnsOf, fingerprints, type Layout, numberedColumns, type Target } from './layout.ts';
import { type Dialect, type ObjectName, qualified } from './warehouse.ts';

export function viewNames({ schema, name }: ObjectName): [current: ObjectName, versions: ObjectName] {
  return [
    { schema, name: `${name}_current` },
    { schema, name: `${name}_versions` },
  ];
}

/** The rows of a target that the source has now, as numbered columns. */
export function currentRows(dialect: Dialect, target: Target, table = qualified(dialect, target.name)): string {
  const { layout, behaviour } = target;
  const columns = numberedColumns(dialect, layout);
  if (behaviour === 'upsert') return `(SELECT ${columns} FROM ${table})`;
  if (behaviour === 'soft-delete') return `(SELECT ${columns} FROM ${table} WHERE NOT __deleted)`;

  const lastEra = `${table} WHERE __seq > (SELECT coalesce(max(__seq), 0) FROM ${table} WHERE __op = 't')`;
  if (layout.key.length > 0) {
    // Only the key and the order pass through the grouping, however wide the rows are.
    const key = keyValues(dialect, layout, (index) => dialect.quote(layout.columns[index].name));
    return `(SELECT ${columns} FROM ${table} WHERE __op <> 'd' AND __seq IN (SELECT max(__seq) FROM ${lastEra} GROUP BY ${key}))`;
  }
  const sinceTruncate = `(SELECT ${columns}, __op AS op, __seq AS seq, 0 AS era FROM ${lastEra})`;
  const { changes, row } = identified(dialect, layout, sinceTruncate);
  return `(SELECT ${columnsOf('n', layout)}
    FROM (SELECT h.*, row_number() OVER (PARTITION BY ${row} ORDER BY h.seq DESC) AS newest FROM ${changes} h) n
    WHERE n.newest = 1 AND n.op <> 'd')`;
}

/** The same views over the table's columns by position, so that they go on answering while those are renamed. */
export function createBridgingViews(dialect: Dialect, target: Target, columnsInOrder: readonly string[]): string[] {
  const names = columnsInOrder.map((name) => dialect.quote(name)).join(', ');
  return createViews(dialect, target, `(SELECT * FROM ${qualified(dialect, target.name)}) AS bridged (${names})`);
}

export function createViews(dialect: Dialect, target: Target, table = qualified(dialect, target.name)): string[] {
  const { layout } = target;
  if (layout.mode !== 'append') return [];
  const [current, versions] = viewNames(target.name).map((name) => qualified(dialect, name));
  const named = layout.columns.map(({ name }, index) => `v.c${index} AS ${dialect.quote(name)}`).join(', ');
  const taken = new Set(layout.columns.map(({ name }) => dialect.fold(name)));
  const prefix = taken.has('valid_from') || taken.has('valid_to') ? '__' : '';

  // An era is named by the TRUNCATE that ends it.
  const eras = `(SELECT __seq AS era, __committed_at AS ended_at, coalesce(lag(__seq) OVER (ORDER BY __seq), 0) AS previous
    FROM ${table} WHERE __op = 't')`;
  const all = `(SELECT ${numberedColumns(dialect, layout)}, __op AS op, __seq AS seq, __committed_at AS started_at
    FROM ${table} WHERE __op <> 't')`;
  const inEras = `(SELECT a.*, e.era, e.ended_at FROM ${all} a LEFT JOIN ${eras} e ON a.seq > e.previous AND a.seq < e.era)`;
  const { changes, row } = identified(dialect, layout, inEras);
  return [
    `CREATE OR REPLACE VIEW ${current} AS SELECT ${named} FROM ${currentRows(dialect, target, table)} v`,
    `CREATE OR REPLACE VIEW ${versions} AS
      SELECT ${named}, v.started_at AS ${prefix}valid_from, coalesce(v.next_at, v.ended_at) AS ${prefix}valid_to, v.seq AS __seq
      FROM (SELECT h.*, lead(h.started_at) OVER (PARTITION BY ${row} ORDER BY h.seq) AS next_at FROM ${changes} h) v
      WHERE v.op <> 'd'`,
  ];
}

/**
 * Gives the expressions, over `h`, that tie together the changes of one row. Where there is no key, the nth delete of
 * some values is taken to remove their nth insert.
 */
function identified(dialect: Dialect, layout: Layout, changes: string): { changes: string; row: string } {
  if (layout.key.length > 0) return { changes, row: `h.era, ${keyValues(dialect, layout, (index) => `h.c${index}`)}` };
  const alike = `i.era, CASE WHEN i.op = 'd' THEN 1 ELSE 0 END, ${fingerprints(dialect, layout, 'i').join(', ')}`;
  return {
    changes: `(SELECT i.*, row_number() OVER (PARTITION BY ${alike} ORDER BY i.seq) AS nth FROM ${changes} i)`,
    row: ['h.era', 'h.nth', ...fingerprints(dialect, layout, 'h')].join(', '),
  };
}

function keyValues(dialect: Dialect, { key, columns }: Layout, column: (index: number) => string): string {
  return key.map((index) => dialect.keyValue(column(index), columns[index].type)).join(', ');
}
