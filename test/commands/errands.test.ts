import { writeFile } from 'node:fs/promises';
import { DuckDBInstance } from '@duckdb/node-api';
import { expect, onTestFinished, test } from 'vitest';
import { createSink } from '../../src/sinks/duckdb/sink.ts';
import { sabotage } from '../faults/support.ts';
import { startCommand, tailrace } from '../support/command.ts';
import { type Rig, usePostgres } from '../support/rig.ts';

const servers = usePostgres();

async function copied() {
  const rig = await servers.rig('duckdb');
  await rig.source(`CREATE TABLE a (id INT PRIMARY KEY, v INT); INSERT INTO a VALUES (1, 1), (2, 2), (3, 3);
    CREATE TABLE b (id INT PRIMARY KEY); INSERT INTO b VALUES (1)`);
  await rig.once();
  return rig;
}

async function tamper(rig: Rig, sql: string) {
  const instance = await DuckDBInstance.create(rig.parts.path);
  const connection = await instance.connect();
  await connection.run(sql);
  connection.closeSync();
  instance.closeSync();
}

test('verify prints what differs and exits with 3, through a running pipeline too, until it is repaired', async () => {
  const rig = await copied();
  await tamper(rig, 'UPDATE public.a SET v = 0 WHERE id = 1; UPDATE public.a SET id = 9 WHERE id = 2');
  expect(await tailrace(rig.args('verify', '--limit', '2'))).toMatchObject({
    status: 3,
    stdout: `public.a: 1 missing, 1 extra, 1 different of 3 rows
  different  {"id":"1"}  in v
  missing    {"id":"2"}
  and 1 more, which --limit lists
public.b: equal, 1 row
`,
  });

  const file = `${rig.parts.path}.yaml`;
  await writeFile(file, `source: ${rig.parts.sourceUrl}\nsink: ${rig.parts.sinkUrl}\n`);
  const pipeline = startCommand(['run', '-c', file]);
  await rig.source('INSERT INTO b VALUES (2)');
  await expect
    .poll(() => tailrace(['sql', '-c', file, 'FROM public.b WHERE id = 2']), { interval: 1000 })
    .toMatchObject({ stdout: expect.stringContaining('2') });
  const found = await tailrace(['verify', '-c', file, '--tables', 'a', '--json']);
  expect(found.status).toBe(3);
  expect(JSON.parse(found.stdout).tables).toEqual([
    {
      table: 'public.a',
      comparison: { atMs: expect.any(Number), repaired: false, rows: 3, missing: 1, extra: 1, different: 1 },
      differences: [
        { kind: 'different', key: { id: '1' }, columns: ['v'] },
        { kind: 'missing', key: { id: '2' }, columns: [] },
        { kind: 'extra', key: { id: '9' }, columns: [] },
      ],
    },
  ]);
  expect(await tailrace(['verify', '-c', file, '--repair'])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('1 different of 3 rows; repaired'),
  });
  expect(await tailrace(['resync', '-c', file, 'a'])).toMatchObject({ status: 0, stdout: 'public.a: equal, 3 rows\n' });
  expect(await pipeline.end('SIGTERM')).toMatchObject({ status: 0 });
  await rig.expectEqual('a', 'b');
});

test('a command that has read the file does not keep out the starting pipeline that it asks', async () => {
  const rig = await copied();
  const options = { url: rig.parts.sinkUrl, name: 'default', connector: '', database: '' };
  const sink = createSink({ ...options, mode: undefined, schemaChanges: 'evolve', takeOver: false });
  onTestFinished(() => sink.close());
  await sink.readState();
  await startCommand(rig.args('run')).printed('DUCKDB_LOCKED');
  expect(await sink.mailbox?.send({ id: 'first', action: 'verify', tables: [] })).toBe(true);
  await expect.poll(async () => (await sink.readState())?.checkpoint.requests).toEqual(['first']);
});

test('resync brings back a target that was dropped while no pipeline ran', async () => {
  const rig = await copied();
  await tamper(rig, 'DROP TABLE public.a');
  expect(await tailrace(rig.args('resync', 'a'))).toMatchObject({ status: 0, stdout: 'public.a: copied again\n' });
  await rig.expectEqual('a');
  expect(await tailrace(rig.args('resync', 'nothing'))).toMatchObject({ status: 2, stdout: '' });
});

test('a command says so if a table has yet to be copied for the first time, and does not wait for it', async () => {
  const rig = await copied();
  await rig.source('CREATE TABLE c (id INT PRIMARY KEY)');
  await sabotage(rig, { action: 'kill after', at: /^COMMIT/ }).ended;
  // As a pipeline leaves it that had taken up an earlier request.
  await tamper(
    rig,
    `UPDATE _tailrace.tables SET detail = json_merge_patch(detail, '{"state":{"wanted":{"action":"verify"}}}') WHERE phase = 'copying'`,
  );
  expect(await tailrace(rig.args('verify'))).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/public.a: equal.*public.c: not done. It is copying/s),
  });
});

test('a table that is added to the selection is copied while the rest stream', async () => {
  const rig = await servers.rig('duckdb', 'append');
  await rig.source(`CREATE TABLE a (id INT PRIMARY KEY); INSERT INTO a VALUES (1);
    CREATE TABLE large (id INT PRIMARY KEY); INSERT INTO large SELECT generate_series(1, 100000)`);
  await rig.once({ tables: 'a' });
  const pipeline = rig.start({ copyRate: 100 });
  const copiedRows = `SELECT detail ->> '$.state.copy.rows' FROM _tailrace.tables WHERE phase = 'copying'`;
  await expect.poll(async () => Number(await rig.query(copiedRows))).toBeGreaterThan(0);
  await rig.source('INSERT INTO a VALUES (2)');
  await rig.awaitEqual('a');
  expect(await rig.phases()).toEqual({ a: 'live', large: 'copying' });
  await pipeline.stop();
  await rig.once();
  expect(await rig.query('SELECT count(*), count(DISTINCT id) FROM public.large')).toEqual([['100000', '100000']]);
  expect((await rig.query('SELECT __op, id FROM public.a ORDER BY __seq')).map(String)).toEqual(['r,1', 'c,2']);
});
