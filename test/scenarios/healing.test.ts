import { describe, expect, test } from 'vitest';
import { firstOf } from '../support/long.ts';
import { type Rig, useServers } from '../support/rig.ts';

const servers = useServers();

/** Runs the SQL, and then purges the log that holds it. */
async function lose(rig: Rig, sql: string) {
  await rig.source(`${sql}; FLUSH BINARY LOGS`);
  const [[newest]] = await rig.source('SHOW BINARY LOG STATUS');
  await purgeTo(rig, newest);
}

async function purgeTo(rig: Rig, newest: string | null) {
  await expect
    .poll(async () => (await rig.source(`PURGE BINARY LOGS TO '${newest}'`)) && rig.source('SHOW BINARY LOGS'))
    .toHaveLength(1);
}

async function copied(...[sink, mode]: Parameters<typeof servers.rig>) {
  const rig = await servers.rig(sink, mode);
  await rig.source('CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)');
  await rig.once();
  return rig;
}

test('log that holds only changes to other tables can be purged once the pipeline has passed it', async () => {
  const rig = await copied('duckdb');
  await rig.source('CREATE TABLE other (n INT); INSERT INTO other VALUES (1); FLUSH BINARY LOGS');
  await rig.source('INSERT INTO other VALUES (2)');
  await rig.once({ tables: 't' });
  const [[newest]] = await rig.source('SHOW BINARY LOG STATUS');
  await purgeTo(rig, newest);
  await rig.source('DELETE FROM t WHERE id = 1');
  await rig.once({ tables: 't' });
  await rig.expectEqual('t');
  expect(rig.log.join()).not.toContain('copied again');
});

describe('after lost log', () => {
  test.each(firstOf(1, ['duckdb', 'databend'] as const))('append in %s shows the gap as corrections', async (sink) => {
    const rig = await copied(sink, 'append');
    await lose(rig, 'DELETE FROM t WHERE id = 1; UPDATE t SET v = 0 WHERE id = 2');
    await rig.once();
    await rig.expectEqual('t');
    expect((await rig.query('SELECT __op, id FROM t ORDER BY __seq')).slice(3)).toEqual([
      ['r', 2],
      ['d', 1],
    ]);
    expect(rig.log.join()).toContain('Every table is copied again');
  });

  test('a second loss within a day stops with the setting to fix, until the user agrees', async () => {
    const rig = await copied('jsonl');
    await lose(rig, 'DELETE FROM t WHERE id = 1');
    await rig.once();
    await lose(rig, 'DELETE FROM t WHERE id = 2');
    await expect(rig.once()).rejects.toMatchObject({
      code: 'LOG_LOST_AGAIN',
      fix: expect.stringMatching(/binlog_expire_logs_seconds.*--reconcile/s),
    });
    await rig.once({ reconcile: true });
    await rig.expectEqual('t');
  });

  test('an empty source leaves the target as it is, until the user agrees', async () => {
    const rig = await copied('duckdb');
    await lose(rig, 'DELETE FROM t');
    await expect(rig.once()).rejects.toMatchObject({ code: 'SOURCE_EMPTY' });
    expect(await rig.query('SELECT count(*) FROM t')).toEqual([['3']]);
    await rig.once({ reconcile: true });
    await rig.expectEqual('t');
  });

  test('agreeing at the start does not cover a source that is emptied later', async () => {
    const rig = await copied('duckdb');
    const { ended } = rig.start({ reconcile: true });
    await rig.source('INSERT INTO t VALUES (4, 4)');
    await rig.awaitEqual('t');
    await rig.source('INSERT INTO t VALUES (5, 5)');
    await rig.awaitEqual('t');
    await rig.source('SET sql_log_bin = 0; DELETE FROM t; RESET BINARY LOGS AND GTIDS');
    await expect(ended).rejects.toMatchObject({ code: 'SOURCE_EMPTY' });
    expect(await rig.query('SELECT count(*) FROM t')).toEqual([['5']]);
  });

  test('a source whose log was reset is reconciled', async () => {
    const rig = await copied('duckdb');
    await rig.source('DELETE FROM t WHERE id = 1; RESET BINARY LOGS AND GTIDS; INSERT INTO t VALUES (4, 4)');
    await rig.once();
    await rig.expectEqual('t');
  });

  test('a small table waits for a large one, so that readers get both back at one commit', async () => {
    const rig = await servers.rig('duckdb');
    await rig.source(`CREATE TABLE small (id INT PRIMARY KEY); CREATE TABLE large (id INT PRIMARY KEY);
      INSERT INTO large VALUES ${Array.from({ length: 2000 }, (_, id) => `(${id})`)}; ANALYZE TABLE large`);
    await rig.once();
    await lose(rig, 'INSERT INTO small VALUES (0); DELETE FROM large WHERE id = 0');
    const pipeline = rig.start({ copyRate: 50 });
    const progress = `SELECT phase, detail ->> '$.state.copy.rangesDone' FROM _tailrace.tables WHERE source_table LIKE '%small'`;
    await expect.poll(() => rig.query(progress)).toEqual([['stale', 'true']]);
    expect(await rig.query('SELECT count(*) FROM small')).toEqual([['0']]);
    await pipeline.stop();
    await rig.source('INSERT INTO small VALUES (1)');
    await rig.once();
    await rig.expectEqual('small', 'large');
  });
});
