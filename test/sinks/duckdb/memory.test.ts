import { existsSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { parseSinkConfig, querySink } from '../../../src/index.ts';
import { INITIAL_MEMORY_MB, MemoryLimit } from '../../../src/sinks/duckdb/memory-limit.ts';
import { interceptStatements } from '../../faults/statements.mjs';
import { useServers } from '../../support/rig.ts';

const servers = useServers();

test('after a commit runs out of memory, the file is reloaded before anything is written', async () => {
  const rig = await servers.rig('duckdb');
  await rig.source('CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)');
  await rig.once();
  await rig.source('INSERT INTO t VALUES (2, 2)');
  const statements: string[] = [];
  let failed = false;
  const stop = interceptStatements('duckdb', (sql: string, run: () => unknown) => {
    if (failed) statements.push(sql);
    if (failed || sql !== 'COMMIT') return run();
    failed = true;
    return Promise.reject(new Error('TransactionContext Error: Failed to commit: could not allocate block'));
  });
  onTestFinished(stop);
  await rig.once();
  await rig.expectEqual('t');
  expect(rig.log.join()).toContain('may now use 288 MB');
  // DuckDB may have kept rows of that commit, if it failed at just the wrong step.
  const [reloaded, written] = [/^ATTACH 'duckdb:/, /^INSERT /].map((one) =>
    statements.findIndex((sql) => one.test(sql)),
  );
  expect([reloaded >= 0, written > reloaded, existsSync(`${rig.parts.path}.wal`)]).toEqual([true, true, false]);
});

test('a query that is left half read does not keep the file from being reloaded', async () => {
  const rig = await servers.rig('duckdb');
  await rig.source('CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)');
  await rig.once();
  const pipeline = rig.start();
  await expect.poll(() => existsSync(`${rig.parts.path}.scratch`)).toBe(true);
  const sink = parseSinkConfig({ sink: rig.parts.sinkUrl });
  await querySink(sink, `FROM ${rig.target('t')}, range(1000000000)`, async ({ rows }) => {
    await rows[Symbol.asyncIterator]().next();
    const stop = interceptStatements('duckdb', (sql: string, run: () => unknown) => {
      if (sql !== 'COMMIT') return run();
      stop();
      return Promise.reject(new Error('Out of Memory Error: could not allocate block'));
    });
    onTestFinished(stop);
    await rig.source('INSERT INTO t VALUES (2)');
    await expect.poll(() => rig.log.join(), { timeout: 20_000 }).toContain('may now use 288 MB');
  });
  await pipeline.stop();
  await rig.once();
  await rig.expectEqual('t');
});

test('the limit is raised for large rows and for many tables, and not for the length of a transaction', () => {
  const after = (files: number, rows: number, bytes: number, tableOf: (file: number) => string) => {
    const limit = new MemoryLimit();
    for (let file = 0; file < files; file++) limit.makeRoomFor(rows, bytes, tableOf(file));
    return limit.mb / INITIAL_MEMORY_MB;
  };
  expect(after(10_000, 100_000, 16e6, () => 't')).toBe(1);
  expect(after(1, 1, 1e6, () => 't')).toBe(1);
  expect([12, 10_000].map((files) => after(files, 80, 16e6, () => 't'))).toEqual([4, 8]);
  expect([500, 2000].map((files) => after(files, 10, 3000, String))).toEqual([1, 4]);
});
