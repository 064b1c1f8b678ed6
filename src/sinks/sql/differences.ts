import type { Comparison, Difference } from '../../model/requests.ts';
import { type TableName, tableId, tableLabel } from '../../model/schema.ts';
import { TEXT } from '../../model/types.ts';
import type { TableDifference } from './difference.ts';
import { rowKey, type Target } from './layout.ts';
import type { WriterParts } from './parts.ts';
import { type Dialect, qualified, type Warehouse, type Writer } from './warehouse.ts';

// The pipeline's `differences` table holds what the last comparison of each table found.

const COLUMNS = ['table_id', 'source_table', 'kind', 'row_key', 'column_names'];

export async function createDifferences(dialect: Dialect, writer: Writer): Promise<void> {
  const columns = COLUMNS.map((name) => `${name} ${dialect.typeName(TEXT)}`);
  await writer.run(`CREATE TABLE IF NOT EXISTS ${ownTable(dialect)} (${columns.join(', ')})`);
}

export async function clearDifferences({ dialect, writer }: WriterParts, table: TableName): Promise<void> {
  await writer.run(`DELETE FROM ${ownTable(dialect)} WHERE ${ofTable(dialect, table)}`);
}

export async function recordDifferences(
  { dialect, writer, misfits }: WriterParts,
  table: TableName,
  [target, copy]: readonly [Target, Target],
  difference: TableDifference,
): Promise<Pick<Comparison, 'missing' | 'extra' | 'different'>> {
  const own = ownTable(dialect);
  const insert = `INSERT INTO ${own} SELECT ${dialect.literal(tableId(table))}, ${dialect.literal(tableLabel(table))}`;
  const key = rowKey(dialect, target.layout, 'd.c');
  if (!difference.isEmpty) await writer.run(`${insert}, d.kind, ${key}, d.names FROM ${difference.rows} d`);
  const unlike = misfits.unlike(target.name, copy.name);
  if (unlike) {
    await writer.run(`${insert}, 'different', m.row_key, ${dialect.jsonArray(['min(m.column_name)'])} FROM ${unlike} m
      WHERE m.row_key NOT IN (SELECT row_key FROM ${own} WHERE ${ofTable(dialect, table)}) GROUP BY m.row_key`);
  }
  const counts = await writer.run(`SELECT kind, count(*) FROM ${own} WHERE ${ofTable(dialect, table)} GROUP BY kind`);
  const count = (kind: Difference['kind']): number => Number(counts.find(([found]) => found === kind)?.[1] ?? 0);
  return { missing: count('missing'), extra: count('extra'), different: count('different') };
}

export async function readDifferences(warehouse: Warehouse, table: TableName, limit: number): Promise<Difference[]> {
  const { dialect } = warehouse;
  const rows = await warehouse.read(`SELECT kind, row_key, column_names FROM ${ownTable(dialect)}
    WHERE ${ofTable(dialect, table)} ORDER BY length(row_key), row_key, kind LIMIT ${limit}`);
  return rows.map(([kind, key, columns]) => ({
    kind: kind as Difference['kind'],
    key: JSON.parse(String(key)),
    columns: JSON.parse(String(columns)),
  }));
}

function ownTable(dialect: Dialect): string {
  return qualified(dialect, dialect.ownTable('differences'));
}

function ofTable(dialect: Dialect, table: TableName): string {
  return `table_id = ${dialect.literal(tableId(table))}`;
}
