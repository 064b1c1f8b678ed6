import { execFileSync } from 'node:child_process';
import { rename, rm } from 'node:fs/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { firstOf, LONG } from '../support/long.ts';
import { Rig, SOURCES, useSource } from '../support/rig.ts';
import { startMysql } from '../support/servers/mysql.ts';
import { createMysqlDatabase, createPostgresDatabase } from '../support/source-database.ts';
import { FAILURES, interceptStatements } from './statements.mjs';

const T = 'CREATE TABLE t (id INT PRIMARY KEY, v INT)';

describe.each(SOURCES)('%s', (source) => {
  const servers = useSource(source);

  /** Table `t` and, once it has been copied or else `setUp` has run, a backup of the server's files. */
  async function backedUp(setUp?: string[]) {
    const { dataDir } = servers[source];
    const scene = {
      rig: await servers.rig('duckdb', 'append'),
      once: () => scene.rig.once({ tables: 't' }),
      restore: () => whileDown(() => rm(dataDir, { recursive: true }).then(() => rename(`${dataDir}.backup`, dataDir))),
    };
    async function whileDown(action: () => Promise<unknown>) {
      await servers[source].restart(undefined, action);
      const { parts } = scene.rig;
      const session =
        source === 'mysql'
          ? (await createMysqlDatabase(servers.mysql, parts.database)).database
          : await createPostgresDatabase({ ...servers.postgres, createDatabase: async () => {} }, parts.database);
      scene.rig = new Rig({ ...parts, source: session });
    }
    await scene.rig.source(`${T}; INSERT INTO t VALUES (1, 1), (2, 2)`);
    if (setUp) for (const sql of setUp) await scene.rig.source(sql);
    else await scene.once();
    // This keeps the files' owner.
    await whileDown(async () => execFileSync('cp', ['-pR', dataDir, `${dataDir}.backup`]));
    return scene;
  }

  const LOST = 'UPDATE t SET v = 0 WHERE id = 1; INSERT INTO t VALUES (3, 3)';
  const NEW = 'INSERT INTO t VALUES (4, 4)';
  const fill = (rows: number) =>
    `CREATE TABLE filler (id INT PRIMARY KEY); INSERT INTO filler VALUES ${Array.from({ length: rows }, (_, id) => `(${id})`)}`;
  /** What is written and read before the restore, what is written after it, and the corrections. */
  const HISTORIES: [string, string[], string[], string[]][] = [
    ['is shorter', [LOST, fill(2000)], [NEW], ['d,3', 'r,1', 'r,4']],
    ['has other commits', [LOST, fill(2000)], [NEW, fill(9000)], ['d,3', 'r,1', 'r,4']],
    ['lacks a commit', [LOST], [fill(9000)], ['d,3', 'r,1']],
    ['has a commit where there was none', [fill(2000)], [NEW, fill(9000)], ['r,4']],
  ];

  test.each(source === 'mysql' ? firstOf(1, HISTORIES) : HISTORIES)(
    'a server that is restored from its files is noticed and reconciled, if its log then %s',
    async (_, before, after, corrections) => {
      const scene = await backedUp();
      for (const sql of before) await scene.rig.source(sql);
      await scene.once();
      const history = async () =>
        (await scene.rig.query(`SELECT __op, id FROM ${scene.rig.target('t')} ORDER BY __seq`)).map(String);
      const { length } = await history();

      await scene.restore();
      for (const sql of after) await scene.rig.source(sql);
      await scene.once();
      expect(scene.rig.log.join()).toContain('Every table is copied again');
      await scene.rig.expectEqual('t');
      expect((await history()).slice(length).sort()).toEqual(corrections);
    },
  );

  test.runIf(source === 'postgres')('a crash just after a new slot is made does not hide the restore', async () => {
    const scene = await backedUp();
    for (const sql of [LOST, fill(4000)]) await scene.rig.source(sql);
    await scene.once();
    await scene.restore();
    // The new slot starts past the last commit that was read, and before the position.
    await scene.rig.source(fill(500));
    const slot = 'SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE database = current_database()';
    const old = String(await scene.rig.source(slot));
    const restore = interceptStatements('duckdb', async (sql: string, run: () => Promise<unknown>) => {
      if (sql === 'COMMIT' && String(await scene.rig.source(slot)) !== old) throw new Error(FAILURES.duckdb);
      return run();
    });
    await expect(scene.once().finally(restore)).rejects.toMatchObject({ code: 'DUCKDB_IO' });
    await scene.rig.source('INSERT INTO filler SELECT generate_series(1000, 20000)');
    await scene.once();
    await scene.rig.expectEqual('t');
  });

  test.runIf(source === 'postgres' && LONG)(
    "a restore to before the start is noticed on an administrator's slot",
    async () => {
      const scene = await backedUp([
        'CREATE PUBLICATION theirs FOR TABLE t',
        "SELECT pg_create_logical_replication_slot('theirs', 'pgoutput')",
      ]);
      const once = () =>
        scene.rig.once({ source: `${scene.rig.parts.sourceUrl}?slot=theirs&publication=theirs`, tables: 't' });
      await scene.rig.source(LOST);
      await once();
      await scene.restore();
      await scene.rig.source(fill(9000));
      await once();
      expect(scene.rig.log.join()).toContain("behind the pipeline's start");
      await scene.rig.expectEqual('t');
    },
  );

  test.runIf(source === 'postgres')('a slot that is behind the sink, on the same log, causes no new copy', async () => {
    const rig = await servers.rig('duckdb', 'append');
    await rig.source(`${T}; INSERT INTO t VALUES (1, 1)`);
    await rig.once();
    const slots = 'FROM pg_replication_slots WHERE database = current_database()';
    const [[slot]] = await rig.source(`SELECT slot_name ${slots}`);
    for (const sql of [NEW, 'SELECT pg_current_xact_id()']) {
      await expect.poll(() => rig.source(`SELECT slot_name ${slots} AND active`)).toEqual([]);
      await rig.source(`SELECT pg_copy_logical_replication_slot('${slot}', 'earlier')`);
      await rig.source(sql);
      await rig.once();
      await expect.poll(() => rig.source(`SELECT slot_name ${slots} AND active`)).toEqual([]);
      await rig.source(`SELECT pg_drop_replication_slot('${slot}')`);
      await rig.source(
        `SELECT pg_copy_logical_replication_slot('earlier', '${slot}'), pg_drop_replication_slot('earlier')`,
      );
      await rig.once();
    }
    expect(rig.log.join()).not.toContain('copied again');
    expect(await rig.query(`SELECT __op, id FROM ${rig.target('t')} ORDER BY __seq`)).toEqual([
      ['r', 1],
      ['c', 4],
    ]);
  });

  if (source !== 'mysql') return;

  test('another server behind the address leaves the target as it is, until the user agrees', async () => {
    const rig = await servers.rig('duckdb');
    await rig.source(`${T}; INSERT INTO t VALUES (1, 1)`);
    await rig.once();
    const other = await startMysql();
    onTestFinished(other.stop);
    const { database } = await createMysqlDatabase(other, rig.parts.database);
    await database.query(`${T}; INSERT INTO t VALUES (9, 9)`);
    await expect(rig.once({ source: database.url })).rejects.toMatchObject({ code: 'OTHER_SOURCE' });
    await rig.expectEqual('t');
    expect(await rig.phases()).toEqual({ t: 'live' });
    await rig.once({ source: database.url, reconcile: true });
    expect(await rig.query('SELECT id FROM t')).toEqual([[9]]);
  });
});
