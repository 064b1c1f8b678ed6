import type { ParquetField } from '../../formats/parquet.ts';
import { Cell } from '../../model/column.ts';
import { Op, type RowBatch } from '../../model/row-batch.ts';
import { RowHistory } from './collapse.ts';
import { fitColumns } from './fit.ts';
import { currentRows } from './history.ts';
import { sameKey, sameValues, type Target } from './layout.ts';
import type { WriterParts } from './parts.ts';
import type { Stager } from './staging.ts';

/** How many rows of a keyed target are not as the log says they were before this batch. It comes before the batch is applied. */
export async function countDrift(
  { dialect, writer }: WriterParts,
  { encoder, markerColumn }: Stager,
  target: Target,
  batch: RowBatch,
): Promise<number> {
  const { layout } = target;
  const ops = batch.ops.subarray(0, batch.length);
  if (layout.key.length === 0 || !(ops.includes(Op.before) || ops.includes(Op.delete))) return 0;
  const history = new RowHistory(batch);
  const rows = Int32Array.from(ops.keys()).filter(
    (row) => (ops[row] === Op.before || ops[row] === Op.delete) && history.isFirst(row),
  );
  if (rows.length === 0) return 0;

  const columns = fitColumns(dialect, batch, layout);
  const logged = [...columns.keys()].filter(
    (index) => columns[index].omittedCount === 0 || !rows.some((row) => columns[index].states[row] === Cell.omitted),
  );
  const nameOf = (index: number): string => (index === logged[0] ? markerColumn : `c${index}`);
  const fields = logged.map((index): ParquetField => ({ name: nameOf(index), column: columns[index], rows }));
  const file = dialect.readFiles([await writer.stage(encoder.encode(fields), rows.length)]);
  const images = logged.map(
    (index) => `${dialect.fromParquet(`f.${nameOf(index)}`, columns[index].type)} AS c${index}`,
  );
  const [logs, holds] = ['s', 'p'].map((alias) =>
    logged.map((index) => dialect.fingerprint(`${alias}.c${index}`, layout.columns[index].type)),
  );
  const matches = sameKey(
    dialect,
    layout,
    (index) => `s.c${index}`,
    (index) => `p.c${index}`,
  );
  const [[agreeing]] = await writer.run(`SELECT count(*) FROM ${currentRows(dialect, target)} p
    JOIN (SELECT ${images.join(', ')} FROM ${file} f) s ON ${matches}
    WHERE CASE WHEN ${sameValues(dialect, logs, holds)} THEN TRUE ELSE FALSE END`);
  await writer.unstage();
  return Math.abs(rows.length - Number(agreeing));
}
