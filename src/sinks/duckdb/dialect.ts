import { DEFAULT_PIPELINE_NAME } from '../../model/sink.ts';
import { type Dialect, type ObjectName, qualified, quoteStandard as quote } from '../sql/warehouse.ts';
import { duckdbTypes } from './types.ts';

/** DuckDB's own catalogs. A file with one of these names is attached as `NAME_db`. */
const RESERVED_CATALOGS = ['main', 'system', 'temp'];

/** `catalog` is the name that DuckDB gives the file: its base name up to the first dot. */
export function duckdbDialect(catalog: string, pipelineName: string): Dialect {
  // With a schema of the same name as a catalog, `shop.orders` would be ambiguous.
  const ambiguous = new Set([fold(catalog), ...RESERVED_CATALOGS]);
  const schemaFor = (name: string): string => (ambiguous.has(fold(name)) ? 'main' : name);
  const ownSchema = schemaFor(pipelineName === DEFAULT_PIPELINE_NAME ? '_tailrace' : `_tailrace_${pipelineName}`);
  const renameTable = (from: ObjectName, to: ObjectName): string =>
    `ALTER TABLE ${qualified({ quote }, from)} RENAME TO ${quote(to.name)}`;
  return {
    ...duckdbTypes,
    title: 'DuckDB',
    quote,
    literal,
    fold,
    targetOf: ({ namespace, name }) => ({ schema: schemaFor(namespace), name }),
    ownTable: (role) => ({ schema: ownSchema, name: role }),
    refusesColumn: (name, hasKey) => !hasKey && fold(name) === 'rowid',
    jsonObject: (namesAndValues) => `CAST(json_object(${namesAndValues.join(', ')}) AS VARCHAR)`,
    jsonArray: (texts) => `CAST(json_array(${texts.join(', ')}) AS VARCHAR)`,
    hash: (fingerprints) => `CAST(hash(${fingerprints.join(', ')}) >> 24 AS BIGINT)`,
    withoutFields: (object, fields) =>
      `json_merge_patch(${object}, ${literal(JSON.stringify(Object.fromEntries(fields.map((field) => [field, null]))))})`,
    epochMs: (instant) => `epoch_ms(${instant})`,
    sameOperator: 'IS NOT DISTINCT FROM',
    rowId: 'rowid',
    readFiles(files) {
      // A path is a glob to DuckDB, and folders named like `a=b` would become columns.
      const paths = files.map((file) => literal(file.replace(/[*?[]/g, '[$&]')));
      const rows = `read_parquet([${paths.join(', ')}], hive_partitioning = false)`;
      // A limit keeps the scan on one thread. Each further one would fill a row group of its own in memory.
      return files.length > 1 ? `(FROM ${rows} LIMIT ${Number.MAX_SAFE_INTEGER})` : rows;
    },
    // A window would hold whole rows in memory, where this holds keys.
    latestRows(rows, keyOf) {
      const later = keyOf('l');
      const same = keyOf('r').map((value, index) => `${value} = ${later[index]}`);
      return `(SELECT r.* FROM ${rows} r ANTI JOIN ${rows} l ON ${same.join(' AND ')} AND l.part > r.part)`;
    },
    // Faster than MERGE, whose updates also stay in memory until the next checkpoint.
    merge: ({ table, columns, rows, sameKey }) => [
      `DELETE FROM ${table} t USING ${rows} s WHERE ${sameKey}`,
      `INSERT INTO ${table} (${columns.join(', ')}) SELECT * EXCLUDE (gone) FROM ${rows} s WHERE NOT gone`,
    ],
    rowsScannedPerChange: 32,
    createSchema: (schema) => [`CREATE SCHEMA IF NOT EXISTS ${quote(schema)}`],
    createTable: ({ name, columns, comment }) => [
      `CREATE TABLE ${qualified({ quote }, name)} (${columns})`,
      `COMMENT ON TABLE ${qualified({ quote }, name)} IS ${literal(comment)}`,
    ],
    renameTable,
    replaceTable: (from, to) => [
      'BEGIN',
      `DROP TABLE ${qualified({ quote }, to.name)}`,
      renameTable(from, to.name),
      'COMMIT',
    ],
    changeColumnType: (table, column, type) => `ALTER TABLE ${table} ALTER COLUMN ${column} TYPE ${type}`,
    addFilledColumn: (table, { column, type, value }) => [
      `ALTER TABLE ${table} ADD COLUMN ${column} ${type} DEFAULT (${value})`,
      `ALTER TABLE ${table} ALTER COLUMN ${column} DROP DEFAULT`,
    ],
    atomically: (statements) => (statements.length > 1 ? ['BEGIN', ...statements, 'COMMIT'] : statements),
    listObjects: `SELECT schema_name, table_name, comment, 'table' FROM duckdb_tables() WHERE database_name = current_database()
      UNION ALL SELECT schema_name, view_name, NULL, 'view' FROM duckdb_views() WHERE database_name = current_database() AND NOT internal`,
    listColumns: (table) => `SELECT column_name FROM (DESCRIBE ${qualified({ quote }, table)})`,
    upkeep: () => [],
  };
}

export function literal(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

/** DuckDB ignores the case of ASCII letters only. */
function fold(identifier: string): string {
  return identifier.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}
