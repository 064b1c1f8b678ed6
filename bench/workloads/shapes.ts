import type { Column, Table, Workload } from '../model.ts';
import { orderColumns } from './orders.ts';
import { column, insertRows, inserts, type Spelling, scaled, transactions } from './sql.ts';

/** Each value of `qty` is in one row of fifty. */
const QUANTITIES = 50;

export function wideRows(sql: Spelling, scale: number): Workload {
  const [id, ...others] = orderColumns(sql).filter(({ name }) => name !== 'note');
  const columns = Array.from({ length: 199 }, (_, at) => ({ ...others[at % others.length], name: `c${at}` }));
  return inserted('wide', sql, [id, ...columns], scaled(20_000, scale), 100);
}

export function largeValues(sql: Spelling, scale: number): Workload {
  const line = `concat('A line of prose with a "quote" and ', md5(concat(n)), ' in it, as documents have them.', '\n')`;
  const element = `concat('{"id": ', n, ', "tag": "', md5(concat(n)), '", "sizes": [1, 25, 300], "open": true}, ')`;
  const columns = [
    column('id', 'integer', 'BIGINT', 'n'),
    column('body', 'text', sql.types.longText, `repeat(${line}, 1000)`),
    column('doc', 'json', sql.types.json, sql.json(`concat('[', repeat(${element}, 1100), 'null]')`)),
  ];
  return inserted('large', sql, columns, scaled(1000, scale), 10);
}

export function nonAscii(sql: Spelling, scale: number): Workload {
  const values: Record<string, string> = {
    status: "CASE n % 3 WHEN 0 THEN 'оплачен' WHEN 1 THEN '已发货' ELSE 'expédié' END",
    note: "concat('注文番号', n, ' を受け付けました。Ελέγξτε τη διεύθυνση 📦 Größe ', n % 97)",
  };
  const columns = orderColumns(sql).map((one) => ({ ...one, value: values[one.name] ?? one.value }));
  return inserted('non-ascii', sql, columns, scaled(200_000, scale));
}

export function uuidKeys(sql: Spelling, scale: number): Workload {
  const columns = orderColumns(sql).with(0, column('id', 'text', sql.types.uuid, sql.randomUuid));
  return churned('uuid', sql, { name: 'orders', columns, hasKey: true }, scale);
}

export function noKey(sql: Spelling, scale: number): Workload {
  return churned('no-key', sql, { name: 'orders', columns: orderColumns(sql), hasKey: false }, scale);
}

export function hotRows(sql: Spelling, scale: number): Workload {
  const table = { name: 'orders', columns: orderColumns(sql), hasKey: true };
  const [rows, count] = [100, scaled(2000, scale)];
  const write = () => transactions(count, () => [`UPDATE orders SET amount = amount + 1, updated_at = ${sql.now}`]);
  return {
    tables: [table],
    fill: () => inserts(sql, table, rows),
    scenarios: [{ name: 'hot', kind: 'catch-up', events: rows * count, write }],
  };
}

/** The tables take turns, five times over, with ten rows each. */
export function manyTables(sql: Spelling, scale: number): Workload {
  const [columns, length, turns, rows] = [orderColumns(sql), scaled(2000, scale), 5, 10];
  const tables = Array.from({ length }, (_, at) => ({ name: `orders${at}`, columns, hasKey: true }));
  const insert = (index: number) => [insertRows(sql, tables[index % length], Math.floor(index / length) * rows, rows)];
  const write = () => transactions(length * turns, insert);
  return {
    tables,
    scenarios: [{ name: 'tables', kind: 'catch-up', isSlow: true, events: length * turns * rows, write }],
  };
}

export function tenRows(sql: Spelling): Workload {
  const table = { name: 'orders', columns: orderColumns(sql), hasKey: true };
  return {
    tables: [table],
    fill: () => inserts(sql, table, 10),
    scenarios: [{ name: 'ten-rows', kind: 'snapshot', events: 10 }],
  };
}

function inserted(name: string, sql: Spelling, columns: readonly Column[], rows: number, atOnce?: number): Workload {
  const table = { name: 'orders', columns, hasKey: true };
  const write = () => inserts(sql, table, rows, atOnce);
  return { tables: [table], scenarios: [{ name, kind: 'catch-up', events: rows, write }] };
}

/** Rows are inserted, and then a fifth of them updated and a tenth deleted, from all over the table. */
function churned(name: string, sql: Spelling, table: Table, scale: number): Workload {
  const rows = scaled(200_000, scale, QUANTITIES);
  const [updates, deletes] = [QUANTITIES / 5, QUANTITIES / 10];
  function* write(): Iterable<string> {
    yield* inserts(sql, table, rows);
    for (let qty = 0; qty < updates; qty++) yield `UPDATE orders SET amount = amount + 1 WHERE qty = ${qty}`;
    for (let qty = 0; qty < deletes; qty++) yield `DELETE FROM orders WHERE qty = ${qty * 3}`;
  }
  const events = rows + (rows / QUANTITIES) * (updates + deletes);
  return { tables: [table], scenarios: [{ name, kind: 'catch-up', events, write }] };
}
