import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Client } from 'databend-driver';
import { expect, test } from 'vitest';
import { type Rig, useServers } from '../support/rig.ts';
import { interceptStatements } from './statements.mjs';
import { drop, expectEachOnce, insert, itemsRig, sabotage } from './support.ts';

const servers = useServers();

async function savedState(rig: Rig) {
  const [[commits, checkpoint]] = await rig.query(`SELECT commits, checkpoint FROM ${rig.ownTable('state')}`);
  return { commits: Number(commits), savedAtMs: JSON.parse(String(checkpoint)).savedAtMs };
}

async function stagedFiles() {
  return (await servers.databend.query('LIST @~/client/load/')).map(([name]) => String(name)).sort();
}

test('once caught up, commits are 10 seconds apart by default', async () => {
  const rig = await itemsRig(servers, 'databend');
  rig.start({ commitInterval: undefined });
  await expect.poll(() => rig.log.join()).toContain('Copied');
  const copied = await savedState(rig);
  await insert(rig, 4);
  await insert(rig, 5);
  await expect.poll(async () => (await savedState(rig)).commits, { interval: 500 }).toBeGreaterThan(copied.commits);
  expect((await savedState(rig)).savedAtMs - copied.savedAtMs).toBeGreaterThanOrEqual(10_000);
  await rig.awaitEqual('items');
});

test('a target that is dropped under a running pipeline is copied again', async () => {
  const rig = await itemsRig(servers, 'databend');
  rig.start();
  await expect.poll(() => rig.log.join()).toContain('Copied');
  await servers.databend.query(`DROP TABLE ${rig.parts.database}.items`);
  await insert(rig, 4);
  await rig.awaitEqual('items');
});

test('a table of its state that stays gone ends the run', async () => {
  const rig = await itemsRig(servers, 'databend');
  const { ended } = rig.start();
  await expect.poll(() => rig.log.join()).toContain('Copied');
  await servers.databend.query(`DROP TABLE ${rig.parts.database}.${rig.ownTable('tables')}`);
  await rig.source('CREATE TABLE later (id INT PRIMARY KEY)');
  await expect(ended).rejects.toMatchObject({ code: 'DATABEND_1025', fix: expect.stringContaining('UNDROP') });
});

test('changes to other tables cause no commit', async () => {
  const rig = await itemsRig(servers, 'databend');
  await rig.source('CREATE TABLE other (v INT)');
  rig.start({ tables: ['items'] });
  await expect.poll(() => rig.log.join()).toContain('Copied');
  const { commits } = await savedState(rig);
  for (let round = 0; round < 5; round++) {
    await rig.source('INSERT INTO other VALUES (1)');
    await sleep(300);
  }
  await insert(rig, 4);
  await rig.awaitEqual('items');
  expect(await savedState(rig)).toMatchObject({ commits: commits + 1 });
});

test('small blocks are compacted and old snapshots purged', async () => {
  const rig = await itemsRig(servers, 'databend');
  const { database, sinkUrl } = rig.parts;
  await rig.once();
  // As if the pipeline had been running for a while.
  await servers.databend.query(`UPDATE ${database}.${rig.ownTable('state')} SET commits = 47`);
  const count = async (what: string, table: string) =>
    Number((await servers.databend.query(`SELECT count(*) FROM fuse_${what}('${database}', '${table}')`))[0][0]);
  const dsn = new URL(sinkUrl);
  dsn.searchParams.set('data_retention_time_in_days', '0');
  const pipeline = rig.start({ sink: dsn.href });
  const commit = async (id: number) => {
    await insert(rig, id);
    await rig.awaitEqual('items');
  };
  await commit(4);
  await commit(5);
  expect(await count('block', 'items')).toBe(3);
  expect(await count('snapshot', 'items')).toBeGreaterThanOrEqual(3);

  await commit(6);
  await pipeline.stop();
  expect(await count('block', 'items')).toBe(1);
  expect(await count('snapshot', 'items')).toBeLessThan(3);
  // A clean stop writes the state once more.
  expect(await count('snapshot', rig.ownTable('state'))).toBeLessThan(4);
  await expectEachOnce(rig, 6);
});

test("the files that a crash leaves in the stage are removed, and other clients' files stay", async () => {
  const [rig, neighbour] = [await itemsRig(servers, 'databend'), await itemsRig(servers, 'databend')];
  const leaveFile = async (owner: Rig) => {
    const before = await stagedFiles();
    await sabotage(owner, { action: 'kill before', at: /^SELECT \$tailrace_upload/ }).ended;
    expect(await stagedFiles()).toHaveLength(before.length + 1);
  };
  const stranger = await new Client(servers.databend.dsn('default')).getConn();
  await stranger.loadFile("SET VARIABLE file = '@_databend_load'", fileURLToPath(import.meta.url));
  await stranger.close();
  const ofStrangers = await stagedFiles();
  expect(ofStrangers.length).toBeGreaterThan(0);
  await leaveFile(neighbour);
  const ofOthers = await stagedFiles();

  await leaveFile(rig);
  await rig.once();
  expect(await stagedFiles()).toEqual(ofOthers);
  await expectEachOnce(rig, 3);

  expect(await drop(neighbour)).toMatchObject({ status: 0 });
  expect(await stagedFiles()).toEqual(ofStrangers);
});

test('uploads that keep getting lost are sent again', async () => {
  const rig = await itemsRig(servers, 'databend');
  await rig.once();
  await insert(rig, 4);
  let lost = 0;
  const stop = interceptStatements('databend', async (sql: string, run: () => unknown) => {
    const file = /^SELECT count.*FILES => \('(\d+)'\)/.exec(sql)?.[1];
    if (file && lost++ < 4) await servers.databend.query(`REMOVE @~/client/load/${file}`);
    return run();
  });
  await rig.once().finally(stop);
  expect(rig.log.filter((line) => line.includes('An upload did not reach'))).toHaveLength(4);
  await expectEachOnce(rig, 4);
});
