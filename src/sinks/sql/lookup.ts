import { cellText } from '../../model/cell-text.ts';
import { Column } from '../../model/column.ts';
import { setFromText } from '../../model/parse-cell.ts';
import { NOT_PLAIN } from '../../model/schema.ts';
import type { Lookup, TextRow } from '../../model/sink.ts';
import type { LogicalType } from '../../model/types.ts';
import { fitColumn } from './fit.ts';
import { currentRows } from './history.ts';
import { sameKey, type Target } from './layout.ts';
import type { WriterParts } from './parts.ts';
import type { Stager } from './staging.ts';

/** The kinds of value whose text in every warehouse reads back exactly. */
const READABLE_KINDS: ReadonlySet<LogicalType['kind']> = new Set([
  ...(['boolean', 'integer', 'decimal', 'date', 'timestamp', 'text', 'binary', 'uuid'] as const),
]);

/** See `Sink.lookup`. */
export async function lookUp(
  { dialect, writer, misfits }: WriterParts,
  { encoder, markerColumn }: Stager,
  target: Target,
  { schema, by, matches, values, select, limit }: Lookup,
): Promise<TextRow[] | undefined> {
  const { layout } = target;
  const typeOf = (index: number): LogicalType => layout.columns[index].type;
  const unreadable = (index: number): boolean =>
    !READABLE_KINDS.has(typeOf(index).kind) ||
    typeOf(index).kind !== schema.columns[index].type.kind ||
    misfits.columnsOf(target.name).has(layout.columns[index].name);
  if (by.some(unreadable)) return undefined;
  const current = currentRows(dialect, target);
  // Databend's patterns ignore case unless told not to, and then take the Kelvin sign for a K.
  const notPlain = by
    .filter((_, position) => matches && matches[position] !== 'bytes')
    .map((index) => `regexp_replace(t.c${index}, ${dialect.literal(`(?-i)${NOT_PLAIN.source}`)}, '') <> t.c${index}`);
  const odd =
    notPlain.length > 0 ? await writer.run(`SELECT 1 FROM ${current} t WHERE ${notPlain.join(' OR ')} LIMIT 1`) : [];
  if (odd.length > 0) return undefined;

  const rows = Int32Array.from(values.keys());
  const fields = by.map((index, position) => {
    const column = new Column(typeOf(index), values.length);
    for (const row of rows) setFromText(column, row, values[row][position]);
    // A misfit is staged as NULL and matches no row, which is right: the table has none in this column.
    fitColumn(dialect, column, values.length);
    return { name: position === 0 ? markerColumn : `c${index}`, column, rows };
  });
  const file = dialect.readFiles([await writer.stage(encoder.encode(fields), values.length)]);
  const refers = sameKey(
    dialect,
    { ...layout, key: by },
    (index) => (matches?.[by.indexOf(index)] === 'plainTextInAnyCase' ? `lower(t.c${index})` : `t.c${index}`),
    (index) => dialect.fromParquet(`f.${fields[by.indexOf(index)].name}`, typeOf(index)),
  );
  const texts = select.map((index) => dialect.asText(`t.c${index}`, typeOf(index)));
  const found = await writer.run(
    `SELECT ${texts.join(', ')} FROM ${current} t JOIN ${file} f ON ${refers} LIMIT ${limit}`,
  );
  await writer.unstage();
  if (found.length > 0 && select.some(unreadable)) return undefined;

  const cells = select.map((index) => new Column(typeOf(index), 1));
  return found.map((row) =>
    row.map((text, position) => {
      if (text === null) return null;
      setFromText(cells[position], 0, String(text));
      return cellText(cells[position], 0);
    }),
  );
}
