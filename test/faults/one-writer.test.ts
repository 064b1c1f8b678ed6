import { describe, expect, test } from 'vitest';
import { startCommand, tailrace } from '../support/command.ts';
import { firstOf } from '../support/long.ts';
import { useServers } from '../support/rig.ts';
import { drop, EAGER, expectEachOnce, type Fault, insert, itemsRig, logOf, sabotage } from './support.ts';

const servers = useServers();

test.each(['duckdb', 'jsonl'] as const)('%s refuses a second writer, also while the first is paused', async (sink) => {
  const rig = await itemsRig(servers, sink);
  const first = startCommand(rig.args('run'));
  await first.printed('Copied');
  const refused = { status: 1, stderr: expect.stringContaining('Another Tailrace process is writing') };
  expect(await tailrace(rig.args('run', '--once'))).toMatchObject(refused);
  expect(await drop(rig)).toMatchObject(refused);

  first.signal('SIGSTOP');
  await insert(rig, 4);
  const second = await tailrace(rig.args('run', '--once'));
  expect(second.status).toBeGreaterThan(0);
  expect(second.stderr).toMatch(/Another Tailrace process is writing|If it is paused, resume it/);

  first.signal('SIGCONT');
  await rig.awaitEqual('items');
  expect(await first.end('SIGTERM')).toMatchObject({ status: 0 });
  await expectEachOnce(rig, 4);
});

describe('databend', () => {
  test('a second writer takes over, and the first stops at its next commit', async () => {
    const rig = await itemsRig(servers, 'databend');
    const first = startCommand(rig.args('run', ...EAGER));
    await first.printed('Copied');
    const owner = () => rig.query(`SELECT owner_id FROM ${rig.ownTable('state')}`);
    const firstOwner = await owner();
    const second = rig.start();
    await expect.poll(owner).not.toEqual(firstOwner);

    await insert(rig, 4);
    expect(await first.ended).toMatchObject({ status: 1 });
    expect(logOf(first).at(-1)).toMatchObject({ code: 'FENCED' });
    await rig.awaitEqual('items');
    await second.stop();
    await expectEachOnce(rig, 4);
  });

  test.each<[string, Omit<Fault, 'action'>]>([
    ['with a file staged', { at: /^(INSERT|MERGE) INTO.*@~/ }],
    ['about to commit', { at: /^COMMIT/, after: /@~/ }],
    ['about to publish its copy', { at: /RENAME TO/ }],
  ])('a writer that is paused %s, and wakes after a takeover, changes nothing', async (_, moment) => {
    const rig = await itemsRig(servers, 'databend');
    const sleeper = sabotage(rig, { action: 'pause before', ...moment });
    await sleeper.printed('Sabotaged');
    await insert(rig, 4);
    await rig.once();
    const state = () => rig.query(`SELECT * FROM ${rig.ownTable('state')}`);
    const before = await state();

    expect(await sleeper.end('SIGCONT')).toMatchObject({ status: 1 });
    expect(logOf(sleeper).at(-1)).toMatchObject({ code: 'FENCED' });
    expect(await state()).toEqual(before);
    await expectEachOnce(rig, 4);
  });

  const LATE_DDL: [string, string, string, RegExp][] = [
    ['a DROP COLUMN', 'DROP v', 'ADD v INT DEFAULT 7', /DROP COLUMN "v"/],
    ['a RENAME COLUMN', 'RENAME COLUMN v TO w', 'RENAME COLUMN w TO v', /RENAME COLUMN "v"/],
  ];

  test.each(firstOf(1, LATE_DDL))(
    '%s that a paused writer sends after a takeover is not run',
    async (_, change, undo, at) => {
      const rig = await servers.rig('databend');
      await rig.source('CREATE TABLE items (id INT PRIMARY KEY, v INT); INSERT INTO items VALUES (1, 1)');
      await rig.once();
      await rig.source(`ALTER TABLE items ${change}`);
      const sleeper = sabotage(rig, { action: 'pause before', at });
      await sleeper.printed('Sabotaged');
      await rig.source(`ALTER TABLE items ${undo}`);
      await rig.once();

      expect(await sleeper.end('SIGCONT')).toMatchObject({ status: 1 });
      expect(logOf(sleeper).at(-1)).toMatchObject({ code: 'FENCED' });
      await rig.expectEqual('items');
    },
  );

  test('drop fences a running pipeline out', async () => {
    const rig = await itemsRig(servers, 'databend');
    const pipeline = startCommand(rig.args('run', ...EAGER));
    await pipeline.printed('Copied');
    expect(await drop(rig)).toMatchObject({ status: 0 });
    await insert(rig, 4);
    expect(await pipeline.ended).toMatchObject({ status: 1 });
    expect(logOf(pipeline).at(-1)).toMatchObject({ code: 'FENCED' });
    expect(await rig.query('SELECT count(*) FROM items')).toEqual([['3']]);
    expect(await rig.phases()).toEqual({});
  });
});
