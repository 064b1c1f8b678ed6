import { homedir } from 'node:os';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { type PipelineInput, parseConfig } from '../../src/config/config.ts';
import { describeFinding, UsageError } from '../../src/model/errors.ts';
import { SEEDED } from '../support/cells.ts';

const BASE = { source: 'mysql://app:pw@db/shop', sink: 'duckdb:shop.duckdb' };

const parse = (input: object, environment = {}) => parseConfig({ ...BASE, ...input } as PipelineInput, environment);

function refusal(input: object): string {
  try {
    parse(input);
  } catch (error) {
    if (error instanceof UsageError) return describeFinding(error);
    throw error;
  }
  throw new Error('It was accepted.');
}

test('defaults', () => {
  expect(parse({})).toMatchObject({
    name: 'default',
    mode: undefined,
    commitIntervalMs: undefined,
    commitChanges: undefined,
    once: false,
    copy: { connections: 2, chunkRows: 250_000, rowsPerSecond: undefined },
    allowUnloggedCascades: false,
  });
});

test.each([
  ['DuckDB:Shop.duckdb', 'duckdb:Shop.duckdb'],
  ['jsonl:///var/a b#1%.jsonl', 'jsonl:/var/a b#1%.jsonl'],
  ['jsonl:~/out', `jsonl:${homedir()}/out`],
  ['JSONL:-', 'jsonl:-'],
  ['Databend+HTTPS://u:P%2F@host:443/Shop?warehouse=w', 'databend+https://u:P%2F@host:443/Shop?warehouse=w'],
])('the sink %s', (sink, expected) => expect(parse({ sink }).sink).toBe(expected));

test.each([
  ['0', 0],
  ['500ms', 500],
  ['1.5s', 1500],
  ['1m', 60_000],
  ['1d', 86_400_000],
])('the interval %s', (commitInterval, ms) => expect(parse({ commitInterval }).commitIntervalMs).toBe(ms));

test.each([
  [{ source: 'db/shop' }, /not a mysql:\/\/, postgres:\/\/ or kafka:\/\/ URL/],
  [{ source: 'mysql:app@db/shop' }, /lacks the \/\//],
  [{ source: 'mysql://app@db' }, /one database/],
  [{ source: 'mysql://db/shop' }, /no user/],
  [{ source: 'mysql://app@db:99999/shop' }, /host and port/],
  [{ source: 'mysql://app:12/34@db/shop' }, /%2F/],
  [{ source: 'mysql://app:50%@db/shop' }, /%25/],
  [{ source: BASE.sink, sink: BASE.source }, /source first/],
  [{ sink: BASE.source }, /is a source/],
  [{ sink: 'shop.duckdb' }, /duckdb:PATH/],
  [{ sink: 'duckdb://shop.duckdb' }, /takes a path/],
  [{ sink: 'duckdb::memory:' }, /path of a file/],
  [{ sink: 'jsonl:' }, /path of a file/],
  [{ sink: 'jsonl:-', mode: 'upsert' }, /mode is for table sinks/],
  [{ mode: 'merge' }, /upsert, soft-delete, append/],
  [{ name: 'My-Pipe' }, /lower-case/],
  [{ commitInterval: '10' }, /needs a unit/],
  [{ commitInterval: '-1s' }, /not a duration/],
  [{ commitInterval: '999h' }, /too long/],
  [{ verifyEvery: '366d' }, /Use 365d or less/],
  [{ copyConnections: '0' }, /copyConnections is not a valid count/],
  [{ copyChunkRows: 1.5 }, /copyChunkRows/],
  [{ copyRate: '10k' }, /copyRate/],
  [{ tables: ' , ' }, /names no table/],
  [{ once: 'maybe' }, /true or false/],
  [{ table: 'orders' }, /table is not a setting.*\n.*mean tables/],
])('%j is refused', (input, message) => expect(refusal(input)).toMatch(message));

describe('passwords', () => {
  test('any password comes from the environment intact, unless the URL has one', () => {
    const property = fc.property(fc.string({ unit: 'binary', minLength: 1 }), (password) => {
      const environment = { TAILRACE_SOURCE_PASSWORD: password, TAILRACE_SINK_PASSWORD: `${password}%` };
      const config = parse({ source: 'MySQL://app@db/shop', sink: 'databend://u@host/shop' }, environment);
      expect(decodeURIComponent(config.source.password)).toBe(password);
      expect(decodeURIComponent(new URL(config.sink).password)).toBe(`${password}%`);
      expect(parse({}, environment).source.password).toBe('pw');
    });
    fc.assert(property, SEEDED);
  });

  test('an unescaped password is read whole or refused, and is never repeated', () => {
    const passwords = fc.array(fc.constantFrom(...'#/@%?:\\ \t[', '77', 'hunter'), { minLength: 1 });
    const property = fc.property(passwords, (parts) => {
      const password = parts.join('');
      const source = `mysql://app:${password}@db/shop`;
      if (/[#/?\t]|%(?!77)/.test(password)) {
        expect(refusal({ source })).not.toMatch(/hunter|77/);
      } else {
        const url = parse({ source }).source;
        expect([url.host, decodeURIComponent(url.password)]).toEqual(['db', decodeURIComponent(password)]);
      }
    });
    fc.assert(property, { ...SEEDED, numRuns: 2000 });
  });
});

describe('the selection', () => {
  const names = ['shop/orders', 'shop/order_items', 'shop/a.b', 'shop/[x]+', 'shop/😀', 'crm/orders', 'shop.a/b'];
  const tables = names.map((label) => ({ namespace: label.split('/')[0], name: label.split('/')[1] }));

  test.each([
    [{}, names.slice(0, 5)],
    [{ tables: ' order* ,, ' }, ['shop/orders', 'shop/order_items']],
    [{ tables: '*.orders' }, ['shop/orders', 'crm/orders']],
    [{ tables: ['?', '[x]+'] }, ['shop/[x]+', 'shop/😀']],
    [{ tables: 'shop.a.b' }, ['shop/a.b', 'shop.a/b']],
    [{ tables: 'shop.*', exclude: 'order*,shop.?.?' }, ['shop/[x]+', 'shop/😀']],
    [{ tables: 'Orders,rders,s*s,{orders}' }, []],
  ])('%j', (input, expected) => {
    const { selection } = parse(input);
    expect(names.filter((_, index) => selection.includes(tables[index], 'shop'))).toEqual(expected);
  });

  test('names the globs that match nothing', () => {
    expect(parse({ tables: 'orders,oders,crm.*,hr.*' }).selection.unmatched(tables, 'shop')).toEqual(['oders', 'hr.*']);
  });
});
