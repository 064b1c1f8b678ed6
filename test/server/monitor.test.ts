import { expect, onTestFinished, test, vi } from 'vitest';
import { parseConfig } from '../../src/index.ts';
import { Monitor } from '../../src/server/monitor.ts';

function monitorOf(settings) {
  const monitor = new Monitor(
    parseConfig({ source: 'mysql://app@db/shop', sink: 'duckdb:/a.duckdb', ...settings }, {}),
  );
  onTestFinished(() => monitor.close());
  return monitor;
}

test.each([
  ['databend://loader:secret@bend:443/shop?access_token=secret', 'databend://bend:443/shop'],
  ['kafka://app:secret@broker:9093?schema.registry.password=secret', 'kafka://broker:9093'],
  ['jsonl:out #1.jsonl?format=plain-json', `jsonl:${process.cwd()}/out #1.jsonl`],
  ['jsonl:-', 'jsonl:-'],
])('%s is shown with no login or parameter', (sink, shown) => {
  const monitor = monitorOf({ source: 'postgres://app:secret@db:5432/shop?sslpassword=secret', sink });
  expect([monitor.source, monitor.sink]).toEqual(['postgres://db:5432/shop', shown]);
});

test('a file that is free again ends the wait, though the next commit is an hour away', () => {
  const monitor = monitorOf({ commitInterval: '1h' });
  monitor.progress({ tables: new Map([['t', { phase: 'live' }]]), changes: 0, lagMs: 1_800_000 });
  monitor.log('warn', 'Waiting for it.', { code: 'DUCKDB_LOCKED' });
  expect(monitor.state).toBe('retrying');
  monitor.log('info', 'Free again.', { passed: 'DUCKDB_LOCKED' });
  expect(monitor.state).toBe('streaming');
});

test('a steady flow that commits every 10 seconds plots as its rate, and a lone burst as a peak', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const monitor = monitorOf({});
  const commit = (changes: number, thenSeconds: number) => {
    monitor.progress({ tables: new Map(), changes, copiedRows: 0, lagMs: 0, retainedBytes: async () => 0 });
    vi.advanceTimersByTime(thenSeconds * 1000);
  };
  commit(50, 10);
  commit(100, 10);
  commit(150, 30);
  commit(1150, 1);
  const rates = monitor.samples.map(({ changesPerSecond }) => changesPerSecond);
  expect(rates).toEqual([50, ...Array(20).fill(5), ...Array(29).fill(0), 1000]);
});
