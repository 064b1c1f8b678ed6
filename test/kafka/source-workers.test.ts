import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { assignTopics } from '../../src/sources/kafka/group.ts';
import { createBank, startTransfers } from '../support/bank.ts';
import { type Command, startCommand } from '../support/command.ts';
import { LONG } from '../support/long.ts';
import { Rig, useServers } from '../support/rig.ts';
import { startKafka } from '../support/servers/kafka.ts';

const TABLES = { checking: 'id, balance', savings: 'id, balance', journal: 'amount' };

test('each topic goes to one worker, evenly, and stays there while the group does', () => {
  const holders = fc.array(fc.nat(7), { maxLength: 20 });
  const property = fc.property(fc.integer({ min: 1, max: 5 }), holders, (count, holders) => {
    const topics = holders.map((_, index) => `t${index}`);
    const held = (member: number) => topics.filter((_, index) => holders[index] === member);
    const members = Array.from({ length: count }, (_, index) => ({ id: `m${index}`, topics, held: held(index) }));
    const shares = assignTopics(members);
    const sizes = [...shares.values()].map(({ length }) => length);
    expect([...shares.values()].flat().sort()).toEqual(topics.toSorted());
    expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThanOrEqual(1);
    expect(assignTopics(members.map((member) => ({ ...member, held: shares.get(member.id) ?? [] })))).toEqual(shares);
  });
  fc.assert(property, { seed: 8 });
});

describe.runIf(LONG)('three workers', () => {
  const servers = useServers();

  test('end equal to the source, though workers and the broker are killed', { timeout: 600_000 }, async () => {
    const [rig, kafka] = await Promise.all([servers.rig('databend'), startKafka({ settings: {} })]);
    onTestFinished(() => kafka.stop());
    await createBank(rig);
    const up = new Rig({ ...rig.parts, sinkUrl: kafka.url({ 'topic.partitions': 2 }) });
    await up.once();
    const producer = up.start({ commitInterval: '200ms' });
    const source = kafka.url({ 'group.id': 'workers', 'session.timeout.ms': 6000 });
    const workers: Command[] = [];
    const logs = () => workers.map(({ output }) => output.stderr).join('\n');
    onTestFinished(({ task }) => void (task.result?.state === 'fail' && console.error(logs(), up.log)));
    const patiently = { timeout: 120_000, interval: 500 };
    async function join(): Promise<void> {
      const worker = startCommand(['run', source, rig.parts.sinkUrl, '--commit-interval', '1s']);
      workers.push(worker);
      await expect.poll(() => worker.output.stderr, patiently).toContain('This worker takes');
    }
    /** So that each fault meets pipelines that are at work. */
    async function awaitMore(): Promise<void> {
      const sums = ['sum(balance) FROM checking', 'sum(balance) FROM savings', 'count(*) FROM journal'];
      for (const sum of sums) {
        const read = () => rig.query(`SELECT ${sum}`).then(String, () => 'no table');
        await expect.poll(read, patiently).not.toBe(await read());
      }
    }

    await Promise.all([join(), join(), join()]);
    const stopTransfers = await startTransfers(servers, rig, 1, 20);
    await awaitMore();
    await workers[0].end('SIGKILL');
    await awaitMore();
    await join();
    await kafka.restart();
    await awaitMore();
    // One that was only frozen comes back to a table that another has taken over.
    workers[1].signal('SIGSTOP');
    await awaitMore();
    workers[1].signal('SIGCONT');
    await awaitMore();
    await Promise.all([workers[2].end('SIGKILL'), kafka.restart()]);
    await join();
    expect((await workers[3].end('SIGTERM')).status).toBe(0);
    await awaitMore();
    await stopTransfers();

    for (const [table, columns] of Object.entries(TABLES)) {
      const read = `SELECT ${columns} FROM ${table} ORDER BY 1`;
      const expected = (await rig.source(read)).map(String);
      await expect.poll(async () => (await rig.query(read)).map(String), patiently).toEqual(expected);
    }
    const ends = await Promise.all([workers[1], workers[4]].map((worker) => worker.end('SIGTERM')));
    expect(ends.map(({ status }) => status)).toEqual([0, 0]);
    await producer.stop();
  });
});
