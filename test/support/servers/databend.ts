import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Client } from 'databend-driver';
import { findOrInstall, run } from './install.ts';
import { ServerProcess } from './server-process.ts';

export interface DatabendServer {
  readonly port: number;
  /** Nothing for a server that the tests did not start. */
  readonly pid?: number;
  /** As on a real server, logging in fails until the database exists. */
  dsn(database: string): string;
  /** Runs one statement through the official driver. All calls share one session. */
  query(sql: string): Promise<unknown[][]>;
  stop(): Promise<void>;
}

const ENGINE_VERSION = '1.2.895';
const FRONT = fileURLToPath(new URL('./databend-front/main.py', import.meta.url));
const USER = 'root';
const PASSWORD = 'tailrace-secret';

/**
 * Starts Databend's real engine behind a stand-in for its HTTP server, on a free loopback port.
 * If TAILRACE_TEST_DATABEND_DSN is set, starts nothing and uses that server.
 */
export async function startDatabend(): Promise<DatabendServer> {
  const externalDsn = process.env.TAILRACE_TEST_DATABEND_DSN;
  if (externalDsn) return attach(externalDsn, async () => {});

  const python = await findPython();
  const server = new ServerProcess('databend');
  try {
    const readPort = () => readFile(join(server.folder, 'port'), 'utf8');
    const port = await server.start(python, ['-B', FRONT, server.folder, USER, PASSWORD], readPort);
    const dsn = `databend://${USER}:${PASSWORD}@127.0.0.1:${port}/?sslmode=disable`;
    return { ...(await attach(dsn, () => server.dispose())), pid: server.pid };
  } catch (error) {
    await server.dispose();
    throw error;
  }
}

async function attach(dsn: string, stopServer: () => Promise<void>): Promise<DatabendServer> {
  const connection = await new Client(dsn).getConn();
  return {
    port: (await connection.info()).port,
    dsn(database) {
      const url = new URL(dsn);
      url.pathname = `/${database}`;
      return url.href;
    },
    query: async (sql) => (await connection.queryAll(sql)).map((row) => row.values()),
    stop: () => connection.close().finally(stopServer),
  };
}

function findPython(): Promise<string> {
  // Asks for versions and imports nothing, so that no engine starts outside the front, which blocks its telemetry.
  const printVersion = 'from importlib.metadata import version; version("pyarrow"); print(version("databend"))';
  return findOrInstall({
    name: `databend-${ENGINE_VERSION}`,
    title: `Python 3.12 or later with the packages databend==${ENGINE_VERSION} and pyarrow`,
    program: 'python3',
    variable: 'TAILRACE_TEST_DATABEND_PYTHON',
    condaPackages: ['python=3.12', 'pip'],
    isSuitable: async (python) => (await run(python, ['-c', printVersion])).trim() === ENGINE_VERSION,
    finishInstall: (python) =>
      run(python, ['-m', 'pip', 'install', '--only-binary=:all:', `databend==${ENGINE_VERSION}`, 'pyarrow']),
  });
}
