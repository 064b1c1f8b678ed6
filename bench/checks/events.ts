import { literal } from '../../src/sinks/duckdb/dialect.ts';
import type { Column, Job, Table } from '../model.ts';
import { addUp, assertSame, rowHash } from './digest.ts';
import { DUCKDB, withDuckdb } from './tables.ts';

/** How to read one format's lines, as SQL over its fields. */
export interface EventFormat {
  /** The fields' types, given that of a row. */
  fields(row: string): Record<string, string>;
  readonly table: string;
  readonly isRowEvent: string;
  readonly isDelete: string;
  /** The new row, or the one deleted. */
  readonly row: string;
  /** The row that an update replaced. Only a table with no key needs it. */
  readonly replaced?: string;
  /** Values that are not spelled as SQL spells them. */
  readonly values?: Partial<Record<Column['kind'], (text: string) => string>>;
}

export const ENVELOPE: EventFormat = {
  fields: (row) => ({ before: row, after: row, source: 'STRUCT("table" VARCHAR)', op: 'VARCHAR' }),
  table: 'source.table',
  isRowEvent: "op <> 't'",
  isDelete: "op = 'd'",
  row: "if(op = 'd', before, after)",
  replaced: "if(op = 'u', before, NULL)",
};

export const DEBEZIUM_VALUES: EventFormat = {
  ...ENVELOPE,
  values: {
    // The unscaled value's bytes. No workload has a negative one.
    decimal: (text) => `CAST('0x' || hex(from_base64(${text})) AS BIGINT) * 0.01`,
    datetime: (text) => `make_timestamp(CAST(${text} AS BIGINT))`,
  },
};

export const CANAL: EventFormat = {
  fields: (row) => ({ data: `${row}[]`, table: 'VARCHAR', type: 'VARCHAR' }),
  table: '"table"',
  isRowEvent: "type <> 'TRUNCATE'",
  isDelete: "type = 'DELETE'",
  row: 'data[1]',
};

export const PLAIN: EventFormat = {
  fields: (row) => ({ payload: row, table: 'VARCHAR', op: 'VARCHAR' }),
  table: `split_part("table", '.', 2)`,
  isRowEvent: "op <> 't'",
  isDelete: "op = 'd'",
  row: 'payload',
};

const SQL_TYPES: Partial<Record<Column['kind'], string>> = { double: 'DOUBLE', datetime: 'TIMESTAMP' };

/** Replays a file of events, in DuckDB, and compares the outcome and the number of events with the source. */
export async function checkEvents(file: string, format: EventFormat, job: Job): Promise<void> {
  const parts = await withDuckdb(':memory:', async (ask) => {
    const answers: (readonly unknown[])[] = [];
    for (const columns of new Set(job.tables.map((table) => table.columns))) {
      const alike = job.tables.filter((table) => table.columns === columns);
      answers.push(await ask(replayQuery(file, format, alike)));
    }
    return answers;
  });
  const events = parts.reduce((sum, part) => sum + Number(part[2]), 0);
  if (events !== job.scenario.events) throw new Error(`It has ${events} row events, not ${job.scenario.events}.`);
  assertSame(addUp(parts), await job.expected('written'));
}

/** Gives the number of rows left, their hash, and the number of events. */
function replayQuery(file: string, format: EventFormat, tables: readonly Table[]): string {
  const [{ columns, hasKey }] = tables;
  const fields = format.fields(`STRUCT(${columns.map(({ name }) => `${name} VARCHAR`).join(', ')})`);
  const types = Object.entries(fields).map(([name, type]) => `'${name}': '${type}'`);
  const events = `(
    SELECT row_number() OVER () AS line, ${format.table} AS name, ${format.isDelete} AS gone,
      ${format.row} AS image, ${format.replaced ?? 'NULL'} AS replaced
    FROM read_ndjson(${literal(file)}, columns = {${types.join(', ')}})
    WHERE ${format.isRowEvent} AND ${format.table} IN (${tables.map(({ name }) => `'${name}'`).join(', ')}))`;
  const hashOf = (row: string): string =>
    rowHash(DUCKDB, 'name', columns, ({ name, kind }) => {
      const text = `${row}.${name}`;
      return format.values?.[kind]?.(text) ?? `CAST(${text} AS ${SQL_TYPES[kind] ?? 'VARCHAR'})`;
    });
  if (hasKey) {
    return `SELECT count(hash), sum(hash), sum(events) FROM (
      SELECT arg_max_null(if(gone, NULL, ${hashOf('image')}), line) AS hash, count(*) AS events
      FROM ${events} GROUP BY name, image.${columns[0].name})`;
  }
  return `SELECT sum(if(gone, -1, 1)) - count(replaced),
    sum(if(gone, -1, 1) * ${hashOf('image')} - if(replaced IS NULL, 0, ${hashOf('replaced')})), count(*) FROM ${events}`;
}
