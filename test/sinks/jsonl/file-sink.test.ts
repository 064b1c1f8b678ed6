import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { UsageError } from '../../../src/model/errors.ts';
import type { Sink } from '../../../src/model/sink.ts';
import { DataFile, EMPTY } from '../../../src/sinks/jsonl/data-file.ts';
import { createSink } from '../../../src/sinks/jsonl/sink.ts';
import { SEEDED } from '../../support/cells.ts';
import { scratchFolder, startScript } from '../../support/child.ts';
import { commitInserts, idsIn, inserts, liveTables, optionsFor, range, stateAt } from './fixtures.ts';

const WRITER = new URL('./endless-writer.ts', import.meta.url);

const newPath = (): string => join(scratchFolder(), 'out.jsonl');
const ids = (path: string): number[] => idsIn(fs.readFileSync(path, 'utf8'));

function sinkAt(path: string, name?: string): Sink {
  const sink = createSink(optionsFor(path, name));
  onTestFinished(() => sink.close());
  return sink;
}

async function fileWithTenLines(): Promise<string> {
  const path = newPath();
  const sink = sinkAt(path);
  await sink.open();
  await commitInserts(sink, 1, 10);
  await sink.close();
  return path;
}

function contents(folder: string): Record<string, string> {
  return Object.fromEntries(fs.readdirSync(folder).map((name) => [name, fs.readFileSync(join(folder, name), 'utf8')]));
}

async function expectRefusal(path: string, message: RegExp, name?: string): Promise<void> {
  const before = contents(dirname(path));
  const sink = sinkAt(path, name);
  expect(await sink.check([])).toEqual([
    { level: 'obstacle', message: expect.stringMatching(message), fix: expect.any(String) },
  ]);
  await expect(sink.open()).rejects.toThrow(message);
  await sink.close();
  expect(contents(dirname(path))).toEqual(before);
}

test('a file opens again after commits that were shorter than the part by which it is recognised', async () => {
  const path = newPath();
  let committed = EMPTY;
  for (const lines of [['{"op":"c"}'.repeat(20)], ['{"op":"u"}', '{"op":"d"}'], ['{"op":"t"}']]) {
    const file = await DataFile.open(path, committed);
    for (const line of lines) await file.append(Buffer.from(`${line}\n`));
    committed = await file.seal();
    await file.append(Buffer.from('{"op":"never committed"}\n'));
    await file.close();
    expect(fs.statSync(path).size).toBe(committed.length);
  }
});

test('the file holds the committed lines, through any mix of commits, aborts and restarts', async () => {
  const steps = fc.array(fc.tuple(fc.constantFrom('commit', 'abort', 'restart'), fc.constantFrom(0, 1, 7, 5000)));
  const property = fc.asyncProperty(steps, async (drawn) => {
    const path = newPath();
    let sink = sinkAt(path);
    let saved = await sink.open();
    for (const [ending, count] of drawn) {
      const next = saved?.checkpoint.nextSequence ?? 1;
      await sink.begin(new Map());
      await sink.write(inserts(next, count));
      if (ending === 'commit') {
        saved = stateAt(next + count);
        await sink.commit(saved);
      } else {
        await (ending === 'abort' ? sink.abort() : sink.close());
        expect(ids(path)).toEqual(range(1, next - 1));
        if (ending === 'restart') sink = sinkAt(path);
        expect(await sink.open()).toEqual(saved);
      }
    }
    expect(ids(path)).toEqual(range(1, (saved?.checkpoint.nextSequence ?? 1) - 1));
  });
  await fc.assert(property, { ...SEEDED, numRuns: 15 });
});

test('after kill -9 at any moment, no line is lost, repeated or torn', async () => {
  const path = newPath();
  for (const delayMs of fc.sample(fc.noBias(fc.nat(80)), { ...SEEDED, numRuns: 10 })) {
    const writer = startScript(WRITER, [path]);
    const acknowledged = Number(await writer.line());
    await sleep(delayMs);
    await writer.kill();
    expect((await sinkAt(path).readState())?.checkpoint.nextSequence).toBeGreaterThanOrEqual(acknowledged);
  }
  const saved = await sinkAt(path).open();
  expect(ids(path)).toEqual(range(1, Number(saved?.checkpoint.nextSequence) - 1));
});

test('a full disk stops the writer, and leaves whole commits', async () => {
  const path = newPath();
  const writer = startScript(WRITER, [path], '-f 1500');
  expect([await writer.line(), await writer.line(), await writer.line()]).toEqual(['4', '7', 'DISK_FULL']);
  expect(ids(path)).toEqual(range(1, 6));
  await writer.kill();
  expect(await sinkAt(path).open()).toEqual(stateAt(7));
});

test('lines from before the first commit are ours to remove', async () => {
  const path = newPath();
  const first = sinkAt(path);
  await first.open();
  await first.close();
  fs.writeFileSync(path, '{"before":null,"aft');
  expect(await sinkAt(path).open()).toBeUndefined();
  expect(ids(path)).toEqual([]);
});

test.each([
  ['cut short', (line: string) => line.slice(0, -1)],
  ['missing its start', (line: string) => '\0'.repeat(20) + line.slice(20)],
])('a commit whose state a power cut left %s does not count', async (_, tear) => {
  const path = await fileWithTenLines();
  const sink = sinkAt(path);
  await sink.open();
  await commitInserts(sink, 11, 5);
  await sink.close();
  const [first, last] = fs.readFileSync(`${path}.state`, 'utf8').split(/(?<=\n)/);
  fs.writeFileSync(`${path}.state`, first + tear(last));
  expect(await sink.open()).toEqual(stateAt(11));
  await commitInserts(sink, 11, 1);
  expect(await sinkAt(path).readState()).toEqual(stateAt(12));
  expect(ids(path)).toEqual(range(1, 11));
});

test('the state is private, and a commit saves only the tables that changed', async () => {
  const path = newPath();
  const sink = sinkAt(path);
  await sink.open();
  let tables = liveTables(2000);
  const size = (): number => fs.statSync(`${path}.state`).size;
  for (let n = 1; n <= 2; n++) await sink.commit(stateAt(n, tables));
  const before = size();
  const [[changed, table], [removed]] = tables;
  tables = new Map(tables).set(changed, { ...table, phase: 'stale' });
  tables.delete(removed);
  await sink.commit(stateAt(3, tables));
  expect(size() - before).toBeLessThan(1000);
  expect(await sinkAt(path).readState()).toEqual(stateAt(3, tables));
  expect(fs.statSync(`${path}.state`).mode & 0o777).toBe(0o600);

  for (let n = 0; n < 6; n++) await sink.commit(stateAt(4, liveTables(2000)));
  expect(size()).toBeLessThan(3.1 * before);
});

test('a second writer is refused, and cannot drop the state', async () => {
  const path = await fileWithTenLines();
  await sinkAt(path).open();
  await expect(sinkAt(path).open()).rejects.toMatchObject({ code: 'ALREADY_RUNNING' });
  await expect(sinkAt(path).drop()).rejects.toMatchObject({ code: 'ALREADY_RUNNING' });
});

test('drop keeps the committed lines and nothing else', async () => {
  const path = await fileWithTenLines();
  fs.appendFileSync(path, '{"before":nu');
  const sink = sinkAt(path);
  expect([await sink.drop(), await sink.drop()]).toEqual([true, false]);
  await sink.close();
  expect(fs.readdirSync(dirname(path))).toEqual(['out.jsonl']);
  expect(ids(path)).toEqual(range(1, 10));
});

test('check creates nothing', async () => {
  const path = newPath();
  expect(await sinkAt(path).check([])).toEqual([]);
  expect(fs.readdirSync(dirname(path))).toEqual([]);
});

describe('what the user did to the files', () => {
  test.each<[string, (path: string) => void, RegExp]>([
    ['deleted the state', (path) => fs.rmSync(`${path}.state`), /has no Tailrace state/],
    ['deleted the file', (path) => fs.rmSync(path), /is gone/],
    ['cut the file', (path) => fs.truncateSync(path, 100), /not as Tailrace left it/],
    ['replaced the file', (path) => fs.writeFileSync(path, 'x'.repeat(9000)), /not as Tailrace left it/],
    ['added to the file', (path) => fs.appendFileSync(path, 'my notes\n'), /not as Tailrace left it/],
    ['overwrote the state', (path) => fs.writeFileSync(`${path}.state`, 'hello\n'), /damaged/],
    ['garbled the state', (path) => fs.appendFileSync(`${path}.state`, 'a\nb\n'), /damaged/],
    ['ran a newer version', (path) => fs.writeFileSync(`${path}.state`, '{"format":99}\n'), /format 99/],
  ])('%s', async (_, tamper, message) => {
    const path = await fileWithTenLines();
    tamper(path);
    await expectRefusal(path, message);
  });

  test('used another pipeline name', async () => {
    const path = await fileWithTenLines();
    await expectRefusal(path, /belongs to the pipeline "default"/, 'other');
    await expect(sinkAt(path, 'other').drop()).rejects.toBeInstanceOf(UsageError);
  });

  test('rotated the file between runs', async () => {
    const path = await fileWithTenLines();
    fs.renameSync(path, `${path}.1`);
    fs.writeFileSync(path, '');
    const sink = sinkAt(path);
    expect(await sink.check([])).toMatchObject([{ level: 'warning' }]);
    expect(await sink.open()).toEqual(stateAt(11));
    await commitInserts(sink, 11, 2);
    expect([...ids(`${path}.1`), ...ids(path)]).toEqual(range(1, 12));
  });

  test('rotated the file in the middle of a transaction', async () => {
    const path = await fileWithTenLines();
    const sink = sinkAt(path);
    await sink.open();
    await sink.write(inserts(11, 6000));
    fs.renameSync(path, `${path}.1`);
    fs.writeFileSync(path, '');
    await expect(sink.commit(stateAt(6011))).rejects.toMatchObject({ code: 'FILE_CHANGED' });
    await sink.abort();
    expect(ids(`${path}.1`)).toEqual(range(1, 10));
    expect(await sink.open()).toEqual(stateAt(11));
  });

  test('emptied the file under an idle writer', async () => {
    const path = await fileWithTenLines();
    const sink = sinkAt(path);
    await sink.open();
    fs.truncateSync(path);
    await expect(commitInserts(sink, 11, 1)).rejects.toMatchObject({ code: 'FILE_CHANGED' });
    expect(ids(path)).toEqual([]);
  });

  test('named a folder, or a file in a missing one', async () => {
    const folder = scratchFolder();
    await expect(sinkAt(folder).open()).rejects.toThrow(/not a regular file/);
    await expectRefusalOfPlace(join(folder, 'missing/out.jsonl'), /does not exist/);
  });

  test.skipIf(process.getuid?.() === 0)('named a folder that is not writable', async () => {
    const path = newPath();
    fs.chmodSync(dirname(path), 0o500);
    await expectRefusalOfPlace(path, /not writable/);
  });
});

async function expectRefusalOfPlace(path: string, message: RegExp): Promise<void> {
  expect(await sinkAt(path).check([])).toMatchObject([{ level: 'obstacle', message: expect.stringMatching(message) }]);
  await expect(sinkAt(path).open()).rejects.toBeInstanceOf(UsageError);
}
