import { expect, onTestFinished, test } from 'vitest';
import { interceptStatements } from '../../faults/statements.mjs';
import { useBatchSize } from '../../support/batches.ts';
import { type SinkKind, useServers } from '../../support/rig.ts';

const servers = useServers();

function watchMerges(sink: SinkKind): string[] {
  const merges: string[] = [];
  onTestFinished(
    interceptStatements(sink, (sql: string, run: () => unknown) => {
      if (/^(MERGE INTO|DELETE FROM) \S+\."t" t/.test(sql)) merges.push(sql);
      return run();
    }),
  );
  return merges;
}

test.each([
  ['duckdb', 'upsert'],
  ['duckdb', 'soft-delete'],
  ['databend', 'upsert'],
  ['databend', 'soft-delete'],
] as const)('the batches of a commit share one merge, where the last change wins (%s, %s)', async (sink, mode) => {
  const rig = await servers.rig(sink, mode);
  await rig.source(`CREATE TABLE t (a VARCHAR(9), b VARBINARY(9), v INT, doc JSON, PRIMARY KEY (a, b));
    INSERT INTO t VALUES ('a', 'bc', 1, '1'), ('ab', 'c', 2, '[]'), ('x', 'y', 3, NULL), ('gone', '', 4, NULL)`);
  await rig.once();
  await rig.source(`BEGIN;
    UPDATE t SET v = v + 10; UPDATE t SET v = v + 100, doc = '{"k": 1}' WHERE a = 'a';
    DELETE FROM t WHERE a IN ('x', 'gone'); INSERT INTO t VALUES ('x', 'y', 5, 'null'), ('brief', '', 6, NULL);
    UPDATE t SET b = 'moved' WHERE a = 'ab'; DELETE FROM t WHERE a = 'brief'; UPDATE t SET v = NULL WHERE a = 'x';
    COMMIT`);
  useBatchSize(() => 1);
  const merges = watchMerges(sink);
  await rig.once();
  await rig.expectEqual('t');
  expect(merges).toHaveLength(1);
  expect(merges[0]).toContain('.part');
});

test('inserts in many batches need no merge, in whatever order their keys come', async () => {
  const rig = await servers.rig('duckdb');
  await rig.source('CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)');
  await rig.once();
  useBatchSize(() => 1);
  const merges = watchMerges('duckdb');
  for (const [first, step] of [
    [2, 1],
    [300, -1],
  ]) {
    const inserts = Array.from({ length: 70 }, (_, at) => `INSERT INTO t VALUES (${first + at * step});`);
    await rig.source(`BEGIN; ${inserts.join(' ')} COMMIT`);
    await rig.once();
    await rig.expectEqual('t');
  }
  expect(merges).toEqual([]);
});
