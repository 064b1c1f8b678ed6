import { existsSync, mkdirSync, readdirSync, renameSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { parseSinkConfig, querySink } from '../../src/index.ts';
import { type Rig, TABLE_SINKS, useServers } from '../support/rig.ts';
import { expectEachOnce, type Fault, insert, itemsRig, logOf, sabotage } from './support.ts';

const servers = useServers();
const WRITES_ROWS = /INTO \S+"items".*(read_parquet|@~)/;
const COMPARES_COPY = /^(?=.*_tailrace_copy_)(?=.*\."items")/;

async function crash(rig: Rig, fault: Fault) {
  const outcome = await sabotage(rig, fault, '--once').ended;
  expect(outcome, `${fault.action} ${fault.at}`).toMatchObject({
    status: null,
    stderr: expect.stringContaining('Sabotaged'),
  });
}

async function hiddenCopies(rig: Rig) {
  return (await rig.query('SHOW TABLES')).flat().filter((name) => String(name).includes('_copy_'));
}

test('a DuckDB file that is moved under a pipeline stops it, and loses nothing', async () => {
  const rig = await itemsRig(servers, 'duckdb');
  const { path } = rig.parts;
  mkdirSync(`${path}.scratch`);
  writeFileSync(`${path}.scratch/mine.txt`, 'kept');
  const pipeline = rig.start();
  await expect.poll(() => rig.log.join()).toContain('Copied');
  renameSync(path, `${path}.moved`);
  await insert(rig, 4);
  await expect(pipeline.ended).rejects.toMatchObject({ code: 'FILE_MOVED' });
  expect(readdirSync(`${path}.scratch`)).toEqual(['mine.txt']);

  renameSync(`${path}.moved`, path);
  await rig.once();
  await expectEachOnce(rig, 4);
});

test.each([
  ['is still being worked out', 'SELECT count(*) FROM range(1_000_000_000_000) WHERE hash(range) = 0'],
  ['is not being read', 'SELECT range FROM range(1_000_000_000)'],
])('a query whose answer %s does not keep a DuckDB file open after its pipeline', async (_, sql) => {
  const rig = await itemsRig(servers, 'duckdb');
  const pipeline = rig.start();
  await expect.poll(() => rig.log.join()).toContain('Copied');
  const answer = querySink(parseSinkConfig({ sink: rig.parts.sinkUrl }), sql, async ({ rows }) => {
    await pipeline.ended;
    for await (const _row of rows);
  }).catch((error) => error);
  await sleep(500);
  await pipeline.stop();
  // DuckDB folds its log into the file when the last connection has closed.
  expect(existsSync(`${rig.parts.path}.wal`)).toBe(false);
  expect(await answer).toMatchObject({ code: 'WRITER_GONE' });
});

describe.each(TABLE_SINKS)('%s', (sink) => {
  test('a commit that succeeds and then reports failure is not repeated', async () => {
    const rig = await itemsRig(servers, sink);
    await rig.once();
    await insert(rig, 4);
    const pipeline = sabotage(rig, { action: 'fail after', at: /^COMMIT/, after: WRITES_ROWS }, '--once');
    // A lost connection passes by itself. A failing disk does not.
    expect(await pipeline.ended).toMatchObject({ status: sink === 'databend' ? 0 : 1 });
    expect(logOf(pipeline).map(({ code }) => code)).toContain(
      sink === 'databend' ? 'DATABEND_UNREACHABLE' : 'DUCKDB_IO',
    );
    await expectEachOnce(rig, 4);
    await insert(rig, 5);
    await rig.once();
    await expectEachOnce(rig, 5);
  });

  test('kill -9 at each step of publishing a first copy', async () => {
    const rig = await itemsRig(servers, sink);
    await crash(rig, { action: 'kill before', at: /RENAME TO/ });
    await insert(rig, 4);
    await crash(rig, { action: 'kill after', at: /RENAME TO/ });
    await insert(rig, 5);
    await crash(rig, { action: 'kill after', at: /VIEW/ });
    await crash(rig, { action: 'kill before', at: /^COMMIT/, after: /VIEW/ });
    await crash(rig, { action: 'kill after', at: /^COMMIT/, after: /VIEW/ });
    await rig.once();
    await expectEachOnce(rig, 5);
    expect(await hiddenCopies(rig)).toEqual([]);
  });

  test('the views answer as before while columns are renamed and added, also after kill -9', async () => {
    const rig = await itemsRig(servers, sink);
    await rig.once();
    const views = async () => [
      await rig.query('SELECT id, v FROM items_current ORDER BY id'),
      await rig.query('SELECT id, v FROM items_versions ORDER BY id'),
    ];
    const before = await views();
    await rig.source('ALTER TABLE items RENAME COLUMN id TO k, RENAME COLUMN v TO w, ADD x INT DEFAULT 7');
    for (const at of [/RENAME COLUMN/, /ADD COLUMN/]) {
      await crash(rig, { action: 'kill after', at });
      expect(await views()).toEqual(before);
    }
    await rig.once();
    await rig.expectEqual('items');
    expect(rig.log.join()).not.toContain('copied again');
  });

  test('kill -9 at each step of publishing a new copy over a table with history', async () => {
    const rig = await itemsRig(servers, sink);
    await rig.once();
    await insert(rig, 4);
    await rig.source('FLUSH BINARY LOGS');
    const [[current]] = await rig.source('SHOW BINARY LOG STATUS');
    // MySQL keeps a file while it believes that a reader is still there.
    const purge = async () => {
      await rig.source('PURGE BINARY LOGS TO ?', [current]).catch(() => {});
      return (await rig.source('SHOW BINARY LOGS')).length;
    };
    await expect.poll(purge).toBe(1);

    await crash(rig, { action: 'kill before', at: /^COMMIT/, after: COMPARES_COPY });
    expect(await rig.phases()).toEqual({ items: 'stale' });
    expect(await rig.query('SELECT count(*) FROM items')).toEqual([['3']]);
    await insert(rig, 5);
    await crash(rig, { action: 'kill after', at: /^COMMIT/, after: COMPARES_COPY });
    expect(await rig.phases()).toEqual({ items: 'live' });
    await rig.once();
    await expectEachOnce(rig, 5);
    expect(await hiddenCopies(rig)).toEqual([]);
  });
});
