import { DuckDBInstance } from '@duckdb/node-api';
import { describe, expect, test } from 'vitest';
import { parseConfig, parseSinkConfig, readStatus, resyncTables, verifyPipeline } from '../../src/index.ts';
import { firstOf } from '../support/long.ts';
import { type Options, type Rig, SOURCES, TABLE_SINKS, TABLE_VARIANTS, useSource } from '../support/rig.ts';

const config = ({ parts }: Rig, options: Options = {}) =>
  parseConfig({ source: parts.sourceUrl, sink: parts.sinkUrl, ...options });
const counts = (reports: Awaited<ReturnType<typeof verifyPipeline>>) =>
  reports.map(({ comparison: found, failure }) => failure ?? [found?.missing, found?.extra, found?.different]);
const values = (count: number) => Array.from({ length: count }, (_, index) => `(${index + 1}, ${index + 1}, 'text')`);

describe.each(SOURCES)('%s', (source) => {
  const servers = useSource(source);

  /** Changes the sink behind the pipeline's back. */
  async function tamper(rig: Rig, ...statements: string[]) {
    if (rig.parts.sink === 'databend') {
      const table = (sql: string) => sql.replace(/"t"|"bag"|_tailrace_misfits/g, `${rig.parts.database}.$&`);
      for (const sql of statements) await servers.databend.query(table(sql));
      return;
    }
    const instance = await DuckDBInstance.create(rig.parts.path);
    const connection = await instance.connect();
    for (const sql of statements) await connection.run(sql);
    connection.closeSync();
    instance.closeSync();
  }

  async function createTables(rig: Rig, rows: number) {
    await rig.source(`CREATE TABLE t (id INT PRIMARY KEY, v INT, s TEXT); INSERT INTO t VALUES ${values(rows)};
      CREATE TABLE bag (id INT, v INT, s TEXT); INSERT INTO bag VALUES ${values(3)}, ${values(3)}
      ${rig.pick({ mysql: '', postgres: '; ALTER TABLE bag REPLICA IDENTITY FULL' })}`);
  }

  const variants = source === 'mysql' ? firstOf(4, TABLE_VARIANTS) : TABLE_VARIANTS.slice(0, 1);
  test.each(variants)('verify names what differs in %s, mode %s, and repair mends just that', async (sink, mode) => {
    const rig = await servers.rig(sink, mode);
    await createTables(rig, 50);
    await rig.once();
    const [t, bag] = [rig.target('t'), rig.target('bag')];
    await tamper(
      rig,
      `UPDATE ${t} SET v = NULL, s = 'Text' WHERE id = 3`,
      `UPDATE ${t} SET id = 99 WHERE id = 5`,
      `DELETE FROM ${bag} WHERE id = 2`,
    );
    await rig.source(
      'UPDATE t SET v = 0 WHERE id = 7; DELETE FROM t WHERE id = 8; INSERT INTO bag VALUES (1, 1, NULL)',
    );

    const found = await verifyPipeline(config(rig));
    expect(counts(found)).toEqual([
      [2, 0, 0],
      [1, 1, 1],
    ]);
    expect(found[1].differences).toEqual([
      { kind: 'different', key: { id: '3' }, columns: ['v', 's'] },
      { kind: 'missing', key: { id: '5' }, columns: [] },
      { kind: 'extra', key: { id: '99' }, columns: [] },
    ]);
    expect(counts(await verifyPipeline(config(rig), { repair: true }))).toEqual(counts(found));
    await rig.expectEqual('t', 'bag');
    if (mode === 'append') {
      const corrections = await rig.query(`SELECT __op, id FROM ${t} ORDER BY __seq DESC LIMIT 4`);
      expect(corrections.map(String).sort()).toEqual(['d,8', 'd,99', 'r,3', 'r,5']);
    }
  });

  test.each(firstOf(1, TABLE_SINKS))(
    'rows in flight are never reported, in %s, and the pipeline goes on',
    async (sink) => {
      const rig = await servers.rig(sink);
      await createTables(rig, 600);
      const pipeline = rig.start({ copyChunkRows: 100 });
      await rig.awaitEqual('t', 'bag');
      let writing = true;
      const writer = (async () => {
        for (let n = 1; writing; n++) {
          await rig.source(`UPDATE t SET v = v + 1 WHERE id % 50 = ${n % 50}; UPDATE t SET id = ${-n} WHERE id = ${n};
          INSERT INTO bag VALUES (${n % 3}, 0, 'x'); DELETE FROM bag WHERE id = ${n % 7}`);
          await new Promise((resolve) => setTimeout(resolve, 3));
        }
      })();
      for (let round = 0; round < (sink === 'duckdb' ? 3 : 1); round++) {
        expect(counts(await verifyPipeline(config(rig))).join(), rig.log.join(' | ')).toBe('0,0,0,0,0,0');
      }
      writing = false;
      await writer;
      await rig.awaitEqual('t', 'bag');
      expect(rig.log.filter((line) => line.includes('equals the source')).length).toBeGreaterThan(1);
      await pipeline.stop();
    },
  );

  test('a command stands in for an idle pipeline on Databend, which then takes over again', async () => {
    const rig = await servers.rig('databend');
    await createTables(rig, 5);
    const pipeline = rig.start();
    await rig.awaitEqual('t', 'bag');
    const state = `${rig.parts.database}._tailrace_state`;
    await servers.databend.query(
      `UPDATE ${state} SET checkpoint = replace(checkpoint, '"savedAtMs":1', '"savedAtMs":')`,
    );
    expect(counts(await resyncTables(config(rig), ['t']))).toEqual([[0, 0, 0]]);
    await rig.source('DELETE FROM t WHERE id = 1');
    await rig.awaitEqual('t');
    await pipeline.stop();
  });

  if (source === 'postgres') {
    test("values that DuckDB's own hash takes for the same are told apart", async () => {
      const rig = await servers.rig('duckdb');
      await rig.source(`CREATE TABLE t (id INT PRIMARY KEY, s TEXT, b BYTEA, d NUMERIC(30, 2), a INT[], f FLOAT8);
        INSERT INTO t SELECT n, 'abcdefg0abcdefg0', 'abcdefg0abcdefg0', 0, '{}', 0 FROM generate_series(1, 5) n`);
      await rig.once();
      const twin = `(SELECT arg_max(twin, hash(twin) = hash('abcdefg0abcdefg0'))
        FROM (SELECT 'abcdefg' || chr(CAST(49 + n // 64 AS INT)) || 'abcdefg' || chr(CAST(49 + n % 64 AS INT)) AS twin FROM range(4096) r (n)))`;
      const changes = [`s = ${twin}`, `b = encode(${twin})`, 'd = -0.01', 'a = NULL', "f = '-0'"];
      // DuckDB skips an update from 0 straight to -0.
      await tamper(
        rig,
        'UPDATE public.t SET f = 1 WHERE id = 5',
        ...changes.map((change, index) => `UPDATE public.t SET ${change} WHERE id = ${index + 1}`),
      );
      const [{ differences }] = await verifyPipeline(config(rig));
      expect(differences.map(({ columns }) => columns).join()).toBe('s,b,d,a,f');
    });
    return;
  }

  test.each(TABLE_SINKS)('a doubled change is found in the history in %s, and superseded', async (sink) => {
    const rig = await servers.rig(sink, 'append');
    await createTables(rig, 3);
    await rig.once({ tables: 't' });
    await tamper(rig, 'INSERT INTO "t" SELECT * FROM "t" WHERE id = 2');
    const [{ differences }] = await verifyPipeline(config(rig), { repair: true });
    expect(differences).toEqual([{ kind: 'extra', key: { id: '2' }, columns: [] }]);
    await rig.expectEqual('t');
  });

  test.each(TABLE_SINKS)('doubled rows, rows with no key and changed misfits are found in %s', async (sink) => {
    const rig = await servers.rig(sink);
    await rig.source(`SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, d DATE);
      INSERT INTO t VALUES (1, '2020-01-01'), (2, '2020-00-15')`);
    await rig.once();
    await tamper(
      rig,
      `INSERT INTO "t" VALUES (1, '2020-01-01'), (NULL, NULL)`,
      `UPDATE ${rig.ownTable('misfits')} SET source_text = '2020-00-16'`,
    );
    const [{ differences }] = await verifyPipeline(config(rig), { repair: true });
    expect(differences).toEqual([
      { kind: 'extra', key: { id: '1' }, columns: [] },
      { kind: 'different', key: { id: '2' }, columns: ['d'] },
      { kind: 'extra', key: { id: null }, columns: [] },
    ]);
    await rig.expectEqual('t');
  });

  test.each(['duckdb', 'jsonl'] as const)('resync brings in what the log never had, to %s', async (sink) => {
    const rig = await servers.rig(sink);
    await createTables(rig, 5);
    rig.start();
    await rig.awaitEqual('t', 'bag');
    await rig.source('SET sql_log_bin = 0; DELETE FROM t WHERE id = 1; UPDATE bag SET v = 9; SET sql_log_bin = 1');
    const reports = await resyncTables(config(rig), ['t', 'b*']);
    expect(reports.map(({ failure }) => failure)).toEqual([undefined, undefined]);
    await rig.expectEqual('t', 'bag');
    if (sink === 'duckdb') await expect(verifyPipeline(config(rig, { exclude: '*' }))).rejects.toThrow('No table');
    await expect(resyncTables(config(rig), ['nothing'])).rejects.toThrow('No table of the pipeline matches nothing');
  });

  test('a command keeps to the tables and the rules that the pipeline has', async () => {
    const rig = await servers.rig('duckdb');
    await createTables(rig, 5);
    const rules = [{ table: 't', redactColumns: ['s'] }];
    await rig.once({ tables: 't', rules });
    await expect(verifyPipeline(config(rig), { repair: true })).rejects.toThrow('this command has no rules');
    await expect(verifyPipeline(config(rig, { rules: [] }))).rejects.toThrow('was copied under other rules');
    expect(counts(await verifyPipeline(config(rig, { rules })))).toEqual([[0, 0, 0]]);
    expect(await rig.phases()).toEqual({ t: 'live' });
    expect(await rig.query('SELECT DISTINCT s FROM t')).toEqual([['***']]);
  });

  test('a schedule repairs a table by itself', async () => {
    const rig = await servers.rig('duckdb');
    await createTables(rig, 5);
    rig.start({ verifyEvery: '1s' });
    await rig.awaitEqual('t');
    await rig.source('SET sql_log_bin = 0; UPDATE t SET v = 0 WHERE id = 1; SET sql_log_bin = 1');
    await rig.awaitEqual('t');
    expect(rig.log.join()).toContain('t had 0 missing, 0 extra and 1 different rows, which are now repaired');
  });

  test.each(firstOf(4, TABLE_VARIANTS))('drift in %s, mode %s, is counted and starts a repair', async (sink, mode) => {
    const rig = await servers.rig(sink, mode);
    await rig.source(`CREATE TABLE t (id INT PRIMARY KEY, v INT, s TEXT); INSERT INTO t VALUES ${values(5)}`);
    await rig.once();
    await rig.source(`SET sql_log_bin = 0; UPDATE t SET s = NULL WHERE id < 3; SET sql_log_bin = 1;
      UPDATE t SET v = 0 WHERE id > 1; UPDATE t SET v = 1 WHERE id > 1; DELETE FROM t WHERE id = 5`);
    await rig.once({ driftCheck: true });
    await rig.expectEqual('t');
    const status = await readStatus(parseSinkConfig({ sink: rig.parts.sinkUrl }));
    expect(status?.tables).toMatchObject([{ drifted: 1, compared: { different: 1, repaired: true } }]);
  });
});
