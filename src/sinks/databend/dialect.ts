import { DEFAULT_PIPELINE_NAME } from '../../model/sink.ts';
import { type Dialect, qualified, quoteStandard as quote, type TableDefinition } from '../sql/warehouse.ts';
import { databendTypes } from './types.ts';

/** The driver uploads into this folder of the user's stage, which other clients share, and never cleans up. */
export const UPLOAD_FOLDER = '@~/client/load/';
export const FILE_SCAN = `FROM ${UPLOAD_FOLDER} (FILE_FORMAT => 'parquet'`;

const INTERNAL_COLUMNS: ReadonlySet<string> = new Set([
  ...['_row_id', '_snapshot_name', '_segment_name', '_block_name', '_base_row_id', '_base_block_ids', '_predicate'],
  ...['_search_matched', '_search_score', '_vector_score', 'metadata$filename', 'metadata$file_row_number'],
  ...[
    'change$action',
    'change$is_update',
    'change$row_id',
    '_origin_version',
    '_origin_block_id',
    '_origin_block_row_num',
  ],
]);

export function databendDialect(database: string, pipelineName: string): Dialect {
  const ownPrefix = pipelineName === DEFAULT_PIPELINE_NAME ? '_tailrace' : `_tailrace_${pipelineName}`;
  return {
    ...databendTypes,
    title: 'Databend',
    quote,
    literal,
    fold: (identifier) => identifier,
    targetOf: ({ name }) => ({ schema: database, name }),
    ownTable: (role) => ({ schema: database, name: `${ownPrefix}_${role}` }),
    refusesColumn: (name) => INTERNAL_COLUMNS.has(name),
    jsonObject: (namesAndValues) => `to_string(json_object_keep_null(${namesAndValues.join(', ')}))`,
    jsonArray: (texts) => `to_string(json_array(${texts.join(', ')}))`,
    hash: (fingerprints) => `to_int64(siphash64(concat_ws(char(31), ${fingerprints.join(', ')})) % ${2 ** 40})`,
    withoutFields: (object, fields) => `json_object_delete(${object}, ${fields.map(literal).join(', ')})`,
    epochMs: (instant) => `(to_int64(${instant}) DIV 1000)`,
    sameOperator: '=',
    rowId: '_row_id',
    readFiles,
    latestRows: (rows, keyOf) => `(SELECT * FROM (SELECT r.*,
      row_number() OVER (PARTITION BY ${keyOf('r').join(', ')} ORDER BY r.part DESC) AS nth FROM ${rows} r) n WHERE n.nth = 1)`,
    // REPLACE INTO takes some different composite keys for the same.
    merge: ({ table, columns, rows, sameKey, anyGone }) => [
      `MERGE INTO ${table} t USING ${rows} s ON ${sameKey}${anyGone ? ' WHEN MATCHED AND s.gone THEN DELETE' : ''}
        WHEN MATCHED THEN UPDATE SET ${columns.map((column, index) => `${column} = s.v${index}`).join(', ')}
        WHEN NOT MATCHED${anyGone ? ' AND NOT s.gone' : ''}
          THEN INSERT (${columns.join(', ')}) VALUES (${columns.map((_, index) => `s.v${index}`).join(', ')})`,
    ],
    // It rewrites each block in which it finds a key.
    rowsScannedPerChange: 1,
    // There is one database, and opening the writer has made it.
    createSchema: () => [],
    createTable: (table) => [`CREATE TABLE ${definition(table)}`],
    renameTable: (from, to) => `ALTER TABLE ${qualified({ quote }, from)} RENAME TO ${quote(to.name)}`,
    // A late repeat of SWAP would bring the old table back.
    replaceTable: (from, to) => [
      `CREATE OR REPLACE TABLE ${definition(to)} AS SELECT * FROM ${qualified({ quote }, from)}`,
    ],
    changeColumnType: (table, column, type) => `ALTER TABLE ${table} MODIFY COLUMN ${column} ${type}`,
    // A DEFAULT would be worked out at each read of an old block, so it could never be dropped.
    addFilledColumn: (table, { column, type, value }, scratchColumn) => [
      `ALTER TABLE ${table} ADD COLUMN ${scratchColumn} ${type}`,
      `UPDATE ${table} SET ${scratchColumn} = ${value}`,
      `ALTER TABLE ${table} RENAME COLUMN ${scratchColumn} TO ${column}`,
    ],
    atomically: (statements) => statements,
    listObjects: `SELECT database, name, comment, 'table' FROM system.tables WHERE database = ${literal(database)}
      UNION ALL SELECT database, name, '', 'view' FROM system.views WHERE database = ${literal(database)}`,
    listColumns: ({ schema, name }) =>
      `SELECT name FROM system.columns WHERE database = ${literal(schema)} AND "table" = ${literal(name)}`,
    upkeep: (table) => [`OPTIMIZE TABLE ${table} COMPACT`, `OPTIMIZE TABLE ${table} PURGE`],
  };
}

export function literal(text: string): string {
  return `'${text.replace(/[\\']/g, '\\$&')}'`;
}

export function readFiles(files: readonly string[]): string {
  return `(SELECT * ${FILE_SCAN}, FILES => (${files.map(literal).join(', ')})))`;
}

function definition({ name, columns, comment }: TableDefinition): string {
  return `${qualified({ quote }, name)} (${columns}) COMMENT = ${literal(comment)}`;
}
