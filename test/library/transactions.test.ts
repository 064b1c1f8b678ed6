import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { dropReader, plugSink, readStatus, readTransactions, runPipeline } from '../../src/index.ts';
import { scratchFolder } from '../support/child.ts';
import { SOURCES, useSource } from '../support/rig.ts';

async function changesOf(transaction) {
  const changes = [];
  for await (const { schema, table, ...change } of transaction) changes.push(change);
  return changes;
}

describe.each(SOURCES)('%s', (kind) => {
  const servers = useSource(kind);

  async function shop(columns = 'v TEXT') {
    const rig = await servers.rig('jsonl');
    await rig.source(`CREATE TABLE t (id INT PRIMARY KEY, ${columns})`);
    if (kind === 'postgres') await rig.source('ALTER TABLE t REPLICA IDENTITY FULL');
    const input = { source: rig.parts.sourceUrl, once: true };
    const stateFile = join(scratchFolder(), 'reader.json');
    const read = () => readTransactions(input, { stateFile });
    const drain = async () => {
      const transactions = [];
      for await (const transaction of read()) {
        transactions.push(await changesOf(transaction));
        transaction.ack();
      }
      return transactions;
    };
    return { rig, input, stateFile, read, drain };
  }

  test('a copy and the log give the same typed values, in whole transactions', async () => {
    const binary = kind === 'mysql' ? 'BLOB' : 'BYTEA';
    const { rig, input, stateFile, drain } = await shop(
      `big BIGINT, price DECIMAL(6,2), day DATE, b ${binary}, v TEXT`,
    );
    const values = `9007199254740993, 1.50, '2024-02-29', 'ab', NULL`;
    const row = { big: 9007199254740993n, price: '1.50', day: '2024-02-29', b: Buffer.from('ab'), v: null };
    const image = (id, v = null) => ({ id, ...row, v });
    await rig.source(`INSERT INTO t VALUES (1, ${values})`);
    expect(await drain()).toEqual([[{ op: 'truncate' }, { op: 'read', key: { id: 1 }, after: image(1) }]]);

    await rig.source(`BEGIN; INSERT INTO t VALUES (2, ${values}); UPDATE t SET v = 'é' WHERE id = 1; COMMIT`);
    await rig.source('UPDATE t SET id = 3 WHERE id = 2');
    await rig.source('TRUNCATE TABLE t');
    expect(await drain()).toEqual([
      [
        { op: 'insert', key: { id: 2 }, after: image(2) },
        { op: 'update', key: { id: 1 }, before: image(1), after: image(1, 'é') },
      ],
      [
        { op: 'delete', key: { id: 2 }, before: image(2) },
        { op: 'insert', key: { id: 3 }, after: image(3) },
      ],
      [{ op: 'truncate' }],
    ]);
    expect(await drain()).toEqual([]);

    expect(await dropReader(input, stateFile)).toMatchObject({ dropped: true });
    if (kind === 'postgres') expect(await rig.source('SELECT 1 FROM pg_replication_slots')).toEqual([]);
    expect(await drain()).toEqual([[{ op: 'truncate' }]]);
  });

  test('wherever the loop is left, just what was not acknowledged comes again', async () => {
    const { rig, read, drain } = await shop();
    await drain();
    const ids = Array.from({ length: 12 }, (_, id) => id);
    for (const id of ids) await rig.source(`INSERT INTO t VALUES (${id}, '')`);
    const acknowledged = [];
    for (let quota of fc.sample(fc.nat(3), { seed: 7, numRuns: 4 })) {
      for await (const transaction of read()) {
        const [{ key }] = await changesOf(transaction);
        if (quota-- === 0) break;
        acknowledged.push(key.id);
        transaction.ack();
      }
    }
    expect(acknowledged.length).toBeGreaterThan(0);
    expect([...acknowledged, ...(await drain()).map(([{ key }]) => key.id)]).toEqual(ids);
  });

  test.runIf(kind === 'mysql')('a transaction larger than memory holds is still one, and in order', async () => {
    const { rig, drain } = await shop();
    await drain();
    await rig.source(`INSERT INTO t WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 899)
      SELECT i, repeat(char(97 + i % 26 USING ascii), 20000) FROM n; INSERT INTO t VALUES (900, '')`);
    const [large, small] = await drain();
    const expected = Array.from({ length: 900 }, (_, id) => String.fromCharCode(97 + (id % 26)).repeat(20000));
    expect(large.map(({ after }) => after.v)).toEqual(expected);
    expect(small).toHaveLength(1);
  });

  test.runIf(kind === 'mysql')('the pipeline waits for the loop, and misuse is refused', async () => {
    const { rig, input, stateFile, read } = await shop();
    const stopping = new AbortController();
    let changes = 0;
    const observer = {
      log() {},
      progress(progress) {
        changes = progress.changes;
      },
    };
    const reader = readTransactions({ source: input.source }, { stateFile, observer, signal: stopping.signal });
    (await reader.next()).value.ack();
    const pending = reader.next();
    await rig.source("INSERT INTO t VALUES (1, '')");
    const { value: held } = await pending;
    await rig.source("INSERT INTO t VALUES (2, '')");
    await expect(read().next()).rejects.toMatchObject({ code: 'ALREADY_RUNNING' });
    expect(changes).toBe(0);
    held.ack();
    expect(await changesOf((await reader.next()).value)).toMatchObject([{ key: { id: 2 } }]);
    expect(changes).toBe(1);
    await expect(changesOf(held)).rejects.toThrow('a batch that has ended');
    stopping.abort();
    expect(await reader.next()).toMatchObject({ done: true });

    const careless = read();
    expect(await changesOf((await careless.next()).value)).toMatchObject([{ key: { id: 2 } }]);
    await expect(careless.next()).rejects.toThrow('without acknowledging');
    await expect(readTransactions({ ...input, tables: 'absent' }).next()).rejects.toThrow('absent');
    writeFileSync(stateFile, 'my notes');
    await expect(read().next()).rejects.toThrow("is not a reader's state");
  });

  test.runIf(kind === 'mysql')("a program's sink that fails a commit gets those changes again", async () => {
    const { rig, input } = await shop();
    let [saved, written, failing] = [{ state: null, ids: [] }, [], false];
    const config = plugSink(input, {
      id: 'test',
      load: async () => saved.state,
      write: async (runs) =>
        void written.push(...runs.flatMap(({ changes }) => changes.flatMap((c) => c.key?.id ?? []))),
      async commit(state) {
        if (failing) throw new Error('No room.');
        saved = { state, ids: [...saved.ids, ...written.splice(0)] };
      },
      abort: async () => void written.splice(0),
      async forget() {},
    });
    await runPipeline(config);
    await rig.source("INSERT INTO t VALUES (1, ''), (2, '')");
    failing = true;
    await expect(runPipeline(config)).rejects.toThrow('No room.');
    failing = false;
    await runPipeline(config);
    expect(saved.ids).toEqual([1, 2]);
    expect(await readStatus(config)).toMatchObject({ tables: [{ phase: 'live' }] });
  });
});
