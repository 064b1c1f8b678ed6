import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, closeSync, mkdtempSync, openSync, readFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';

const START_TIMEOUT_MS = 120_000;
const POLL_INTERVAL_MS = 25;
const PORT_ATTEMPTS = 3;
const LOG_TAIL_CHARS = 4000;

/**
 * Remembers the last line it reads: the server's process id, or nothing. Its input closes when the owner ends in any
 * way, which an exit handler would miss on SIGKILL.
 */
const REAPER_SCRIPT = `
  while read -r line; do pid=$line; done
  if [ -n "$pid" ]; then kill -9 "$pid"; sleep 1; fi
  rm -rf "$1"`;

export interface Account {
  readonly uid: number;
  readonly gid: number;
}

/** A throwaway folder and the server that runs in it. Neither outlives this process, nor keeps it alive. */
export class ServerProcess {
  readonly folder: string;
  readonly #name: string;
  readonly #logFile: string;
  readonly #reaperInput: Writable;
  readonly #account: Account | undefined;
  #child: ChildProcess | undefined;

  /** With an account, that one owns the folder and runs the server. */
  constructor(name: string, account?: Account) {
    this.#name = name;
    this.#account = account;
    this.folder = mkdtempSync(join(tmpdir(), `tailrace-${name}-`));
    if (account) chownSync(this.folder, account.uid, account.gid);
    this.#logFile = join(this.folder, 'server.log');
    const reaper = spawn('/bin/sh', ['-c', REAPER_SCRIPT, 'reaper', this.folder], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    reaper.unref();
    this.#reaperInput = reaper.stdin;
  }

  get pid(): number | undefined {
    return this.#child?.pid;
  }

  /** Launches the server, and calls `probe` until that succeeds. */
  async start<T>(program: string, args: readonly string[], probe: () => Promise<T>, env = process.env): Promise<T> {
    await this.#launch(program, args, env);
    const deadline = Date.now() + START_TIMEOUT_MS;
    for (;;) {
      try {
        return await probe();
      } catch (cause) {
        if (!this.#child || Date.now() > deadline) {
          const log = readFileSync(this.#logFile, 'utf8').slice(-LOG_TAIL_CHARS);
          throw new Error(`The ${this.#name} server did not start. Its log ends:\n${log}`, { cause });
        }
      }
      await sleep(POLL_INTERVAL_MS);
    }
  }

  /** Ends the server and keeps its folder. */
  async end(signal: NodeJS.Signals): Promise<void> {
    const child = this.#child;
    if (!child) return;
    child.ref();
    child.kill(signal);
    await once(child, 'exit');
  }

  /** Ends the server and removes its folder. */
  async dispose(): Promise<void> {
    await this.end('SIGKILL');
    await rm(this.folder, { recursive: true, force: true });
    this.#reaperInput.end();
  }

  async #launch(program: string, args: readonly string[], env: NodeJS.ProcessEnv): Promise<void> {
    const log = openSync(this.#logFile, 'w');
    // Detached, so that Ctrl-C reaches only the owner, which may still need the server in order to stop cleanly.
    const options = { ...this.#account, cwd: this.folder, env, detached: true };
    const child = spawn(program, args, { ...options, stdio: ['ignore', log, log] });
    closeSync(log);
    await once(child, 'spawn');
    this.#child = child;
    this.#reaperInput.write(`${child.pid}\n`);
    child.once('exit', () => {
      this.#child = undefined;
      this.#reaperInput.write('\n');
    });
    child.unref();
  }
}

/** Another process can take a port between our finding it free and the server's binding it. It then logs `portTaken`. */
export async function launchOnFreePort(launch: (port: number) => Promise<void>, portTaken: string): Promise<number> {
  for (let attempt = 1; ; attempt++) {
    const listener = createServer().listen(0, '127.0.0.1');
    await once(listener, 'listening');
    const { port } = listener.address() as AddressInfo;
    await once(listener.close(), 'close');
    try {
      await launch(port);
      return port;
    } catch (error) {
      if (attempt === PORT_ATTEMPTS || !String(error).includes(portTaken)) throw error;
    }
  }
}
