import fc from 'fast-check';
import { describe, test } from 'vitest';
import { columnCases, propertySettings, tableCases } from '../sources/mysql/values-arbitraries.ts';
import { useBatchSize } from '../support/batches.ts';
import { LONG } from '../support/long.ts';
import { ALL_SINKS, SOURCES, type SourceKind, useServers } from '../support/rig.ts';
import { variantsFor } from './variants.ts';

const servers = useServers();
const RUNS = Number(process.env.TAILRACE_TEST_RUNS ?? 3);

const id = fc.integer({ min: 1, max: 6 });
const table = fc.constantFrom('keyed', 'bag');

/** `tolerant` makes a statement do nothing where it would break the key, and `partial` has the log leave values out. */
const DIALECTS = {
  mysql: {
    create:
      "SET sql_mode = ''; CREATE TABLE keyed (id INT PRIMARY KEY, v INT, d DATE, s TEXT); CREATE TABLE bag (id INT, v INT, d DATE, s TEXT)",
    days: ['0', "'2020-00-15'"],
    rebuild: 'ALTER TABLE $ FORCE',
    one: (_table: string, key: number) => `id = ${key} LIMIT 1`,
    tolerant: (sql: string) => sql.replace(' ', ' IGNORE '),
    partial: (sql: string) => `SET binlog_row_image = MINIMAL; ${sql}; SET binlog_row_image = FULL`,
  },
  postgres: {
    create: `CREATE TABLE keyed (id INT PRIMARY KEY, v INT, d DATE, s TEXT); ALTER TABLE keyed ALTER s SET STORAGE EXTERNAL;
      CREATE TABLE bag (LIKE keyed INCLUDING STORAGE); ALTER TABLE bag REPLICA IDENTITY FULL`,
    days: ["'infinity'", "'-infinity'"],
    rebuild: 'ALTER TABLE $ ALTER v TYPE INT USING v + 1',
    one: (name: string, key: number) => `ctid IN (SELECT ctid FROM ${name} WHERE id = ${key} LIMIT 1)`,
    tolerant: (sql: string) => `DO $$ BEGIN ${sql}; EXCEPTION WHEN unique_violation THEN END $$`,
    partial: (sql: string) => sql,
  },
};

function statements(source: SourceKind): fc.Arbitrary<string> {
  const { days, rebuild, one, tolerant, partial } = DIALECTS[source];
  const day = fc.constantFrom('NULL', "'2020-01-15'", ...days);
  const change = fc.oneof(
    id.map((k) => `id = ${k}`),
    id.map((v) => `v = ${v}`),
    day.map((d) => `d = ${d}`),
  );
  const kinds: [number, fc.Arbitrary<string>][] = [
    [
      6,
      fc
        .tuple(table, id, id, day)
        .map(([t, k, v, d]) => tolerant(`INSERT INTO ${t} VALUES (${k}, ${v}, ${d}, repeat('${v}', 2500))`)),
    ],
    [3, fc.tuple(table, id).map(([t, k]) => `UPDATE ${t} SET v = v % 3 + 1 WHERE id >= ${k}`)],
    [2, fc.tuple(table, id, day).map(([t, k, d]) => `UPDATE ${t} SET d = ${d} WHERE ${one(t, k)}`)],
    [3, fc.tuple(table, id, id).map(([t, from, to]) => tolerant(`UPDATE ${t} SET id = ${to} WHERE id = ${from}`))],
    [3, fc.tuple(table, id).map(([t, k]) => `DELETE FROM ${t} WHERE ${one(t, k)}`)],
    [4, fc.tuple(change, id).map(([set, k]) => partial(tolerant(`UPDATE keyed SET ${set} WHERE id = ${k}`)))],
    [1, fc.tuple(table, fc.constantFrom('TRUNCATE $', rebuild)).map(([t, ddl]) => ddl.replace('$', t))],
  ];
  return fc.oneof(...kinds.map(([weight, arbitrary]) => ({ weight, arbitrary })));
}

describe.each(SOURCES)('from %s', (source) => {
  test.each(variantsFor(source).filter(([sink]) => LONG || sink !== 'databend'))(
    'any run of changes ends equal in %s, in mode %s',
    { timeout: RUNS * 40_000 },
    async (sink, mode) => {
      const rig = await servers.rig(sink, mode, source);
      await rig.source(DIALECTS[source].create);
      await rig.once();
      const runs = fc.array(statements(source), { minLength: 20, maxLength: 40, size: 'max' });
      let runCount = 0;
      useBatchSize(() => [1, 10_000, undefined][runCount++ % 3]);
      const property = fc.asyncProperty(runs, async (run) => {
        for (const sql of run) await rig.source(sql);
        await rig.once();
        await rig.expectEqual('keyed', 'bag');
      });
      await fc.assert(property, propertySettings(RUNS));
    },
  );
});

test.each(ALL_SINKS)(
  'random MySQL columns and values reach %s as the server has them, by copy and by log',
  async (sink) => {
    const rig = await servers.rig(sink);
    const columnLists = fc.array(columnCases(['utf8mb4', 'latin1', 'gbk', 'utf16']), { minLength: 10, maxLength: 20 });
    let tables = 0;
    const property = fc.asyncProperty(tableCases(columnLists, 6), async ({ columns, rows }) => {
      const name = `t${tables++}`;
      const insert = (from: number, to: number) =>
        `INSERT IGNORE INTO ${name} VALUES ${rows.slice(from, to).map((row, index) => `(${from + index}, ${row})`)}`;
      // A warehouse may store a lone row in another way, so one comes alone.
      await rig.source(`SET sql_mode = 'ALLOW_INVALID_DATES';
      CREATE TABLE ${name} (id INT PRIMARY KEY, ${columns.map(({ type }, index) => `c${index} ${type} NULL`)}); ${insert(0, 1)}`);
      await rig.once();
      await rig.expectEqual(name);
      await rig.source(`${insert(1, 6)}; UPDATE ${name} SET id = 9 WHERE id = 0`);
      await rig.once();
      await rig.expectEqual(name);
    });
    await fc.assert(property, propertySettings(RUNS));
  },
);
