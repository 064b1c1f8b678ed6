import fc from 'fast-check';
import stringWidth from 'string-width';
import { expect, test } from 'vitest';
import { describeFailure } from '../../src/cli/failure.ts';
import { frameLines } from '../../src/cli/progress/frame.ts';
import { Meter } from '../../src/cli/progress/meter.ts';
import { jsonLines, tableLines } from '../../src/cli/query-lines.ts';
import { safeJson } from '../../src/cli/safe-text.ts';
import type { Progress } from '../../src/model/progress.ts';
import type { QueryResult } from '../../src/model/sink.ts';
import type { TableState } from '../../src/model/state.ts';
import { anyText, SEEDED } from '../support/cells.ts';

/** The last table is the one that moves. */
function copying(names: readonly string[], rows: number): Progress {
  const states = names.map((name, number): [string, TableState] => {
    const done = number === names.length - 1 ? rows : 0;
    const copy = { number, rangesDone: false, rows: done, estimatedRows: 1_000_000 };
    return [name, { table: { namespace: 'shop', name }, phase: 'copying', published: false, copy }];
  });
  return { tables: new Map(states), changes: rows / 100, copiedRows: rows, positionLabel: 'binlog.7:4', lagMs: 1200 };
}

function frameAfterTwoSeconds(names: readonly string[], columns: number, rows: number): string[] {
  const meter = new Meter();
  meter.read(copying(names, 0), 0);
  return frameLines(meter.read(copying(names, 250_000), 2000), columns, rows);
}

function resultOf(columns: string[], rows: Iterable<unknown[]>): QueryResult {
  async function* stream(): AsyncGenerator<unknown[]> {
    yield* rows;
  }
  return { columns, rows: stream() };
}

async function all(lines: AsyncIterable<string>): Promise<string[]> {
  const taken: string[] = [];
  for await (const line of lines) taken.push(line);
  return taken;
}

test('of 2,000 tables, the one that moves is shown first, with its rate and time left', () => {
  const names = Array.from({ length: 2000 }, (_, n) => `t${n}`);
  const lines = frameAfterTwoSeconds(names, 80, 24);
  expect(lines[0]).toMatch(/^shop\.t1999 █+░+ 25% +250k rows +125k rows\/s +6\.0s left$/);
  expect(lines.slice(-3)).toEqual([
    'and 1,990 more tables',
    'Tables     2,000 copying',
    'Streaming  2,500 changes  1.25k/s  lag 1.2s  binlog.7:4',
  ]);
});

test('the frame fits any window, and holds no control character', () => {
  const sizes = [fc.integer({ min: 2, max: 200 }), fc.integer({ min: 2, max: 40 })] as const;
  const property = fc.property(fc.array(anyText, { maxLength: 15 }), ...sizes, (names, columns, rows) => {
    const lines = frameAfterTwoSeconds(names, columns, rows);
    expect(lines.length).toBeLessThan(rows);
    expect(lines.filter((line) => stringWidth(line) >= columns || /\p{Cc}/u.test(line))).toEqual([]);
  });
  fc.assert(property, SEEDED);
});

test('a result is aligned, with control characters spelled out', async () => {
  const rows = [
    ['9007199254740993', '日本', null],
    [7, '\x1b[2J\n', { a: 1 }],
  ];
  expect(await all(tableLines(resultOf(['id', 'name', 'doc'], rows)))).toEqual([
    '              id  name         doc',
    '----------------  -----------  -------',
    '9007199254740993  日本         NULL',
    '               7  \\u001b[2J\\n  {"a":1}',
    '(2 rows)',
  ]);
});

test('a table starts before its result ends', async () => {
  let read = 0;
  function* many(): Generator<unknown[]> {
    while (read < 100_000) yield [read++];
  }
  const lines = tableLines(resultOf(['n'], many()));
  await lines.next();
  expect(read).toBeLessThan(2000);
  expect(await all(lines)).toHaveLength(100_002);
});

test('a JSON row keeps every column, in order', async () => {
  expect(await all(jsonLines(resultOf(['id', 'id', 'id_1', '1'], [[1, 2, 3, null]])))).toEqual([
    '{"id":1,"id_2":2,"id_1":3,"1":null}',
  ]);
});

test('JSON that is safe for a terminal means the same', () => {
  const text = 'a\x7f\x9b\u202e\\\n';
  expect(safeJson(text)).toMatch(/^[ -~]*$/);
  expect(JSON.parse(safeJson(text))).toBe(text);
});

test("a library's error does not repeat a URL's password", () => {
  expect(describeFailure(new Error('bad DSN databend://u:hunter2@host/db')).message).toContain('//u:***@host/db');
});

test('a copy is at 100% only once its last range is read', () => {
  const progress = copying(['t'], 2_000_000);
  const shown = (tables: typeof progress.tables) => frameLines(new Meter().read({ ...progress, tables }, 0), 80, 24)[0];
  const read = [...progress.tables].map(([id, state]) => [id, { ...state, copy: { ...state.copy, rangesDone: true } }]);
  expect(shown(progress.tables)).toContain(' 99%');
  expect(shown(new Map(read))).toContain(' 100%');
});
