import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { slotValue, value } from '../sources/postgres/support.ts';
import { LONG } from '../support/long.ts';
import { type Rig, usePostgres, useServers } from '../support/rig.ts';
import { interceptStatements } from './statements.mjs';
import { expectEachOnce, insert, itemsRig, sabotage } from './support.ts';

const BLOCKED_MS = 10_000;

/** Runs a pipeline whose sink answers nothing while the SQL runs, and for a while after. It must go on where it was. */
async function expectToOutlastBlock(rig: Rig, statements: string[], rows: number) {
  let held = Promise.resolve();
  onTestFinished(interceptStatements('duckdb', (_sql: string, run: () => Promise<unknown>) => held.then(run)));
  await rig.source(`CREATE TABLE t (id INT PRIMARY KEY, s ${rig.pick({ mysql: 'LONGTEXT', postgres: 'text' })})`);
  rig.start();
  await rig.awaitEqual('t');
  held = (async () => {
    for (const sql of statements) await rig.source(sql);
    await sleep(BLOCKED_MS);
  })();
  await held;
  const counts = () => rig.query(`SELECT count(*), count(DISTINCT id) FROM ${rig.target('t')}`);
  await expect.poll(counts, { timeout: 200_000, interval: 1000 }).toEqual([[String(rows), String(rows)]]);
  expect(rig.log.join()).not.toMatch(/Trying again|copied again/);
}

describe.runIf(LONG)('a sink that is blocked for longer than the server waits', { timeout: 300_000 }, () => {
  describe('on PostgreSQL', () => {
    const servers = usePostgres({ settings: { wal_sender_timeout: '2s' } });

    test('keeps its connection through a large transaction', async () => {
      const fill = 'INSERT INTO t SELECT n, n FROM generate_series(1, 2000000) n';
      await expectToOutlastBlock(await servers.rig('duckdb', 'append'), [fill], 2_000_000);
    });

    test('and is then killed has had nothing confirmed that it did not commit', async () => {
      const rig = await itemsRig(servers, 'duckdb');
      await rig.once();
      const pipeline = sabotage(rig, { action: 'hang before', at: /^COMMIT/, after: /INTO \S+"items"/ });
      await expect.poll(() => slotValue(rig, 'active')).toBe('t');
      const end = await value(rig, 'INSERT INTO items VALUES (4, 0) RETURNING pg_current_wal_insert_lsn()');
      await pipeline.printed('Sabotaged');
      await insert(rig, 5);
      await sleep(BLOCKED_MS);
      expect(await slotValue(rig, `active AND confirmed_flush_lsn <= '${end}'`)).toBe('t');
      await pipeline.end('SIGKILL');
      await rig.once();
      await expectEachOnce(rig, 5);
    });
  });

  describe('on MySQL', () => {
    const servers = useServers({ flags: ['--net-write-timeout=2'] });

    test('keeps its connection through many large rows', async () => {
      const inserts = Array.from({ length: 100 }, (_, id) => `INSERT INTO t VALUES (${id}, REPEAT('x', 1000000))`);
      await expectToOutlastBlock(await servers.rig('duckdb', 'append'), inserts, 100);
    });
  });
});
