import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { VERSION } from '../../src/model/version.ts';
import { scratchFolder } from '../support/child.ts';
import { ALL_SINKS, useServers } from '../support/rig.ts';

const servers = useServers();
const CHECKOUT = fileURLToPath(new URL('../../', import.meta.url));
const NOT_IN_A_CLONE = ['.git', 'node_modules', 'dist'];
const SLOW = { timeout: 600_000 };

async function run(cwd: string, program: string, ...args: string[]): Promise<string> {
  // Under `npm test` or a git hook, these would point the commands back at the checkout.
  const env = Object.entries(process.env).filter(([name]) => !/^(npm_config_(local_)?prefix|GIT_)/.test(name));
  return (await promisify(execFile)(program, args, { cwd, env: Object.fromEntries(env) })).stdout;
}

/** Packing builds, and other tests are running the checkout's own build. */
function copyOfCheckout(): string {
  const folder = scratchFolder();
  for (const name of readdirSync(CHECKOUT)) {
    if (!NOT_IN_A_CLONE.includes(name)) cpSync(join(CHECKOUT, name), join(folder, name), { recursive: true });
  }
  return folder;
}

async function expectWorkingInstall(spec: string) {
  const project = join(scratchFolder(), 'my project');
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{"type": "module"}');
  await run(project, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', spec);
  const installed = join(project, 'node_modules', 'tailrace');
  for (const file of ['README.md', 'LICENSE', 'dist/index.d.ts']) expect(existsSync(join(installed, file))).toBe(true);

  const tailrace = (...args: string[]) => run(project, join(project, 'node_modules', '.bin', 'tailrace'), ...args);
  expect(await tailrace('--version')).toBe(`${VERSION}\n`);
  for (const sink of ALL_SINKS) {
    const rig = await servers.rig(sink);
    await rig.source("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'one')");
    await tailrace(...rig.args('run', '--once'));
    await rig.expectEqual('t');
  }
  await expectWorkingExamples(project);
}

/** They are compiled against the installed package's own declarations. */
async function expectWorkingExamples(project: string) {
  const examples = readdirSync(join(CHECKOUT, 'examples'));
  for (const name of examples) cpSync(join(CHECKOUT, 'examples', name), join(project, name));
  const tsc = join(CHECKOUT, 'node_modules', '.bin', 'tsc');
  await run(project, tsc, '--strict', '--module', 'nodenext', ...examples);

  const rig = await servers.rig('duckdb');
  const { sourceUrl, sinkUrl, database } = rig.parts;
  const example = (name: string, target: string) => run(project, process.execPath, `${name}.js`, sourceUrl, target);
  await rig.source("CREATE TABLE products (id INT PRIMARY KEY, name TEXT); INSERT INTO products VALUES (1, 'saw')");
  expect(await example('run-pipeline', sinkUrl)).toBe(`${database}.products is live\n`);
  await rig.expectEqual('products');
  expect(await example('read-transactions', 'reader.json')).toBe('starting afresh\n1 is saw\n');
  expect(await example('custom-sink', 'counts.json')).toBe('');
  await rig.source("INSERT INTO products VALUES (2, 'axe'); DELETE FROM products WHERE id = 1");
  expect(await example('read-transactions', 'reader.json')).toBe('2 is axe\n1 is gone\n');
  expect(await example('custom-sink', 'counts.json')).toBe('products: 2\n');
}

test('the package from npm pack runs when installed elsewhere', SLOW, async () => {
  const folder = copyOfCheckout();
  symlinkSync(join(CHECKOUT, 'node_modules'), join(folder, 'node_modules'));
  await run(folder, 'npm', 'pack');
  // `npm link` points at this file, and each build makes it anew.
  expect(statSync(join(folder, 'dist/cli/main.js')).mode & 0o100).toBe(0o100);
  await expectWorkingInstall(join(folder, `tailrace-${VERSION}.tgz`));
});

// npm installs every development dependency in order to build it. `npm run test:package` includes this.
test.runIf(process.env.TAILRACE_TEST_INSTALL)('the package from a git URL runs likewise', SLOW, async () => {
  const folder = copyOfCheckout();
  await run(folder, 'git', 'init');
  await run(folder, 'git', 'add', '.');
  await run(folder, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '-m', 'Test');
  await expectWorkingInstall(`git+${pathToFileURL(folder).href}`);
});
