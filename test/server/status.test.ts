import { readFileSync } from 'node:fs';
import { get } from 'node:http';
import { chromium } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
import { startCommand, tailrace } from '../support/command.ts';
import { firstOf } from '../support/long.ts';
import { useServers } from '../support/rig.ts';
import { findSuitable } from '../support/servers/install.ts';
import { startProxy } from '../support/servers/proxy.ts';

const servers = useServers();
const NAME = '<script>document.title="x"</script>\\';
const SECRET = 'a-private-value';

async function startServing(args: string[]) {
  const command = startCommand([...args, '--http', '0']);
  await command.printed('http://127.0.0.1:');
  const [url] = /http:\/\/127[\d.:]+\//.exec(command.output.stderr);
  return { command, url, read: async (path: string) => (await fetch(url + path)).text() };
}

async function openPage(url: string) {
  const tool = { program: 'chromium', variable: 'TAILRACE_TEST_CHROMIUM', isSuitable: async () => true };
  const executablePath = await findSuitable(tool);
  if (!executablePath) throw new Error(`Install Chromium, or put the path of a Chrome in ${tool.variable}.`);
  const browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const problems: string[] = [];
  page.on('pageerror', ({ message }) => problems.push(message));
  page.on('request', (request) => request.url().startsWith(url) || problems.push(request.url()));
  await page.goto(url);
  return { page, problems };
}

test('the page and the metrics follow a pipeline, keep names as text, and hold no secret', async () => {
  const rig = await servers.rig('duckdb');
  const { database } = rig.parts;
  const table = `\`${NAME}\``;
  await rig.source(`CREATE TABLE ${table} (id VARCHAR(40) PRIMARY KEY); INSERT INTO ${table} VALUES ('${SECRET}')`);
  const { command, url, read } = await startServing(rig.args('run'));
  const { page, problems } = await openPage(url);
  const text = (selector: string) => expect.poll(() => page.locator(selector).textContent());
  await text('#state').toBe('streaming');
  expect((await fetch(`${url}readyz`)).status).toBe(200);

  await rig.source(`ALTER TABLE ${table} ADD \`<b>\` CHAR(20) DEFAULT '${SECRET}';
    INSERT INTO ${table} (id) VALUES ('${SECRET}1'), ('${SECRET}2')`);
  await expect
    .poll(() => page.locator('#tables td').allTextContents())
    .toEqual([`${database}.${NAME}`, 'live', '2', '1', '']);
  await text('#ends').toBe(`mysql://127.0.0.1:${servers.mysql.port}/${database} → ${rig.parts.sinkUrl}`);
  await text('#history').toContain('<b>');
  await text('#retained').toMatch(/^[\d.]+ k?B$/);
  expect(await page.locator('body script, body b').count()).toBe(0);
  expect(await page.locator('canvas').count()).toBe(2);
  const metrics = await read('metrics');
  expect(metrics).toContain(`schema="${database}",table=${JSON.stringify(NAME)},pipeline="default"} 2\n`);
  expect(metrics).toContain(`tailrace_state{state="streaming",sink="${rig.parts.sinkUrl}",pipeline="default"} 1\n`);
  const rules = readFileSync(new URL('../../deploy/alerts.yaml', import.meta.url), 'utf8');
  for (const name of rules.match(/tailrace_\w+/g)) expect(metrics).toContain(`# TYPE ${name} `);

  await servers.mysql.restart(undefined, async () => {
    await text('#state').toBe('retrying');
    await text('#failure').toContain('Trying again');
    expect([(await fetch(`${url}readyz`)).status, (await fetch(`${url}healthz`)).status]).toEqual([503, 200]);
  });
  await text('#state').toBe('streaming');
  const everything = [await page.content(), await read('status.json'), await read('metrics')].join();
  for (const secret of [SECRET, new URL(rig.parts.sourceUrl).password]) expect(everything).not.toContain(secret);

  expect((await fetch(url, { method: 'POST' })).status).toBe(405);
  expect((await fetch(`${url}package.json`)).status).toBe(404);
  const foreign = await new Promise((resolve) => get(url, { headers: { host: 'example.com' } }, resolve));
  expect(foreign).toMatchObject({ statusCode: 403 });
  const taken = await tailrace(rig.args('run', '--http', new URL(url).port));
  expect(taken).toMatchObject({ status: 2, stderr: expect.stringContaining('EADDRINUSE') });
  expect(await command.end('SIGTERM')).toMatchObject({ status: 0 });
  await text('#state').toBe('unreachable');
  expect(problems).toEqual([]);
});

test("a run without --http loads none of the server's libraries", async () => {
  const rig = await servers.rig('jsonl');
  await rig.source('CREATE TABLE t (id INT PRIMARY KEY)');
  const loaded = async (...options: string[]) =>
    (await tailrace(rig.args('run', '--once', ...options), { NODE_DEBUG: 'module' })).stderr;
  expect(await loaded()).not.toMatch(/prom-client|uplot/);
  expect(await loaded('--http', '0')).toContain('prom-client');
  expect(await loaded('--http', '70000')).toContain('[HOST:]PORT');
});

test.each(
  firstOf(1, [
    ['duckdb', 'postgres'],
    ['databend', 'mysql'],
    ['databend', 'postgres'],
  ] as const),
)('a standby of %s from %s waits, and takes over after a kill', async (sink, source) => {
  const rig = await servers.rig(sink, undefined, source);
  await rig.source('CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)');
  const args = rig.args('run', '--commit-interval', '0');
  const first = startCommand(args);
  await first.printed('Copied');
  const { command, read } = await startServing([...args, '--standby']);
  // Longer than a takeover would take.
  await expect.poll(async () => JSON.parse(await read('status.json')).samples.length).toBeGreaterThan(3);
  expect(await read('readyz')).toBe('standby\n');

  await first.end('SIGKILL');
  await rig.source('INSERT INTO t VALUES (2)');
  await expect.poll(() => read('readyz')).toBe('streaming\n');
  await rig.awaitEqual('t');
  await expect.poll(() => read('metrics')).toMatch(/^tailrace_source_retained_bytes\S* \d+$/m);
  expect(await command.end('SIGTERM')).toMatchObject({ status: 0 });
});

test('a standby that takes over in an outage waits for the source, and repeats no line', async () => {
  const rig = await servers.rig('jsonl');
  await rig.source('CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)');
  const proxy = await startProxy(servers.mysql.port);
  onTestFinished(() => proxy.stop());
  const source = new URL(rig.parts.sourceUrl);
  source.port = String(proxy.port);
  const first = rig.start();
  await rig.awaitEqual('t');
  const { command, read } = await startServing(['run', source.href, rig.parts.sinkUrl, '--standby']);
  await expect.poll(() => read('readyz')).toBe('standby\n');

  proxy.refuse();
  await first.stop();
  await rig.source('INSERT INTO t VALUES (2)');
  await expect.poll(() => read('readyz')).toBe('retrying\n');
  proxy.restore();
  await expect.poll(() => read('readyz')).toBe('streaming\n');
  await rig.awaitEqual('t');
  expect(await command.end('SIGTERM')).toMatchObject({ status: 0 });
  expect((await rig.events('t')).map(({ op }) => op)).toEqual(['t', 'r', 'c']);

  source.password = 'wrong';
  expect(await tailrace(['run', source.href, rig.parts.sinkUrl, '--standby'])).toMatchObject({ status: 2 });
});
