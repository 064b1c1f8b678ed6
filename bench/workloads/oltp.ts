import type { Table, Workload } from '../model.ts';
import { column, inserts, type Spelling, scaled, scatteredKey, transactions } from './sql.ts';

// The tables and transactions of two standard benchmarks, written so that both servers can run each.

/** sysbench's `oltp_write_only`: two updates, and a row deleted and inserted again. */
export function sysbench(sql: Spelling, scale: number): Workload {
  const [rows, count] = [scaled(100_000, scale), scaled(20_000, scale)];
  const filler = (seed: string | number, length: number): string => `left(repeat(md5(concat(${seed})), 4), ${length})`;
  const table: Table = {
    name: 'sbtest1',
    hasKey: true,
    columns: [
      column('id', 'integer', 'INT', 'n'),
      column('k', 'integer', 'INT NOT NULL', 'n'),
      column('c', 'text', 'VARCHAR(120) NOT NULL', filler('n', 119)),
      column('pad', 'text', 'VARCHAR(60) NOT NULL', filler('-n', 59)),
    ],
  };
  const statements = (index: number): string[] => {
    const [first, second, third] = [0, 1, 2].map((at) => scatteredKey(index * 3 + at, rows));
    return [
      `UPDATE sbtest1 SET k = k + 1 WHERE id = ${first}`,
      `UPDATE sbtest1 SET c = ${filler(index, 118)} WHERE id = ${second}`,
      `DELETE FROM sbtest1 WHERE id = ${third}`,
      `INSERT INTO sbtest1 VALUES (${third}, ${third + 1}, ${filler(index, 119)}, ${filler(-index, 59)})`,
    ];
  };
  return {
    tables: [table],
    fill: () => inserts(sql, table, rows),
    scenarios: [
      {
        name: 'sysbench',
        kind: 'catch-up',
        events: count * 4,
        write: () => transactions(count, statements),
        written: () => 'k <> id OR length(c) = 118',
      },
    ],
  };
}

/** pgbench's default, after TPC-B: three balances change, and a table with no key gets a row. */
export function pgbench(sql: Spelling, scale: number): Workload {
  const count = scaled(20_000, scale);
  const sizes = { accounts: scaled(100_000, scale), tellers: 10, branches: 1 };
  const integer = (name: string, value = '0') => column(name, 'integer', 'INT', value);
  const balances = Object.entries(sizes).map(([name, rows]) => {
    const filler = column('filler', 'text', 'VARCHAR(88)', "repeat('.', 84)");
    const columns = [integer('id', 'n'), integer('bid'), integer('balance'), filler];
    return { table: { name, hasKey: true, columns }, rows };
  });
  const time = column('mtime', 'datetime', sql.types.datetime, sql.now);
  const history = {
    name: 'history',
    hasKey: false,
    columns: [...['tid', 'bid', 'aid', 'delta'].map((name) => integer(name)), time],
  };
  const statements = (index: number): string[] => {
    const delta = 1 + (index % 5000);
    const [account, teller, branch] = balances.map(({ rows }) => scatteredKey(index, rows));
    return [
      `UPDATE accounts SET balance = balance + ${delta} WHERE id = ${account}`,
      `UPDATE tellers SET balance = balance + ${delta} WHERE id = ${teller}`,
      `UPDATE branches SET balance = balance + ${delta} WHERE id = ${branch}`,
      `INSERT INTO history VALUES (${teller}, ${branch}, ${account}, ${delta}, ${sql.now})`,
    ];
  };
  return {
    tables: [...balances.map(({ table }) => table), history],
    fill: () => balances.flatMap(({ table, rows }) => [...inserts(sql, table, rows)]),
    scenarios: [
      {
        name: 'pgbench',
        kind: 'catch-up',
        events: count * 4,
        write: () => transactions(count, statements),
        written: ({ hasKey }) => (hasKey ? 'balance <> 0' : 'TRUE'),
      },
    ],
  };
}
