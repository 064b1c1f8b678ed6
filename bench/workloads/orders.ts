import type { Column, Table, Workload } from '../model.ts';
import { column, inserts, type Spelling, scaled, scatteredKey, transactions } from './sql.ts';

/** Ten columns, about 140 bytes a row. */
export function orderColumns({ random, now, types }: Spelling): Column[] {
  const status = "CASE n % 4 WHEN 0 THEN 'new' WHEN 1 THEN 'paid' WHEN 2 THEN 'shipped' ELSE 'done' END";
  return [
    column('id', 'integer', 'BIGINT', 'n'),
    column('customer_id', 'integer', 'INT NOT NULL', `floor(100000 * ${random})`),
    column('status', 'text', 'VARCHAR(16) NOT NULL', status),
    column('amount', 'decimal', 'DECIMAL(12, 2) NOT NULL', `CAST(10000 * ${random} AS DECIMAL(12, 2))`),
    column('qty', 'integer', 'SMALLINT', 'n % 50'),
    column('price', 'double', 'DOUBLE PRECISION', `100 * ${random}`),
    column('email', 'text', 'VARCHAR(80)', `concat('user', floor(1000000 * ${random}), '@example.com')`),
    column('note', 'text', 'VARCHAR(255)', "concat(md5(concat(n, 'a')), ' ', md5(concat(n, 'b')))"),
    column('created_at', 'datetime', types.datetime, now),
    column('updated_at', 'datetime', types.datetime, now),
  ];
}

/** The reference: large inserting transactions, a copy, single-row updates as a backlog, and those as they come. */
export function orders(sql: Spelling, scale: number): Workload {
  const table: Table = { name: 'orders', columns: orderColumns(sql), hasKey: true };
  const [rows, updates] = [scaled(1_000_000, scale, 1000), scaled(200_000, scale)];
  const update = (index: number): string =>
    `UPDATE orders SET amount = amount + 1, qty = qty + 1, updated_at = ${sql.now} WHERE id = ${scatteredKey(index, rows)}`;
  return {
    tables: [table],
    scenarios: [
      { name: 'bulk', kind: 'catch-up', isReference: true, events: rows, write: () => inserts(sql, table, rows) },
      { name: 'snapshot', kind: 'snapshot', isReference: true, events: rows },
      {
        name: 'small',
        kind: 'catch-up',
        isReference: true,
        events: updates,
        write: () => transactions(updates, (index) => [update(index)]),
        written: () => 'qty <> id % 50',
      },
      { name: 'steady', kind: 'steady', isReference: true, events: 0 },
    ],
  };
}
