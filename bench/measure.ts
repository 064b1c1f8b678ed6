import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import type { Command } from './model.ts';

// Memory and processor time are read from /proc, so the benchmarks need Linux.

const TIME_LIMIT_MS = 20 * 60 * 1000;
const MEMORY_POLL_MS = 20;
const OUTPUT_TAIL_CHARS = 4000;

export interface Measurement {
  readonly seconds: number;
  readonly peakRssBytes: number;
  /** The end of its standard output. */
  readonly printed: string;
}

/** Times a process from its launch to its exit. Throws unless it succeeds. */
export function measure(command: Command): Promise<Measurement> {
  return launch(command).ended;
}

export function launch({ program, args }: Command): { child: ChildProcess; ended: Promise<Measurement> } {
  const started = performance.now();
  const child = spawn(program, args, {
    stdio: ['ignore', 'pipe', 'pipe'],
    timeout: TIME_LIMIT_MS,
    killSignal: 'SIGKILL',
  });
  const kill = () => child.kill('SIGKILL');
  process.once('exit', kill);

  const tails = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].on('data', (chunk) => {
      tails[name] = (tails[name] + chunk).slice(-OUTPUT_TAIL_CHARS);
    });
  }
  let peakRssBytes = 0;
  // The kernel keeps the high-water mark, so polling can miss only what grows after the last poll.
  const memoryPoll = setInterval(() => {
    const kilobytes = /^VmHWM:\s+(\d+) kB/m.exec(readProc(`${child.pid}/status`))?.[1];
    if (kilobytes) peakRssBytes = Number(kilobytes) * 1024;
  }, MEMORY_POLL_MS);

  const ended = once(child, 'close')
    .then(([status, signal]) => {
      const seconds = (performance.now() - started) / 1000;
      if (status === 0) return { seconds, peakRssBytes, printed: tails.stdout };
      const ending = signal ?? `status ${status}`;
      throw new Error(`${basename(program)} ended with ${ending} after ${seconds.toFixed(1)} s:\n${tails.stderr}`);
    })
    .finally(() => {
      clearInterval(memoryPoll);
      process.off('exit', kill);
    });
  return { child, ended };
}

/** Gives the share of one core that a process and its children have used since this call. */
export function startCpuMeter(pid: number): () => number {
  const [startedMs, before] = [performance.now(), cpuSeconds(pid)];
  return () => (cpuSeconds(pid) - before) / ((performance.now() - startedMs) / 1000);
}

function cpuSeconds(pid: number): number {
  const ticksPerSecond = 100;
  let ticks = 0;
  for (const id of readdirSync('/proc').filter(Number)) {
    // After the name come the state, the parent and, ninth from there, four times: its own and its ended children's.
    const fields = readProc(`${id}/stat`).split(') ').at(-1)?.split(' ').map(Number) ?? [];
    if (Number(id) === pid || fields[1] === pid) ticks += fields.slice(11, 15).reduce((sum, time) => sum + time);
  }
  return ticks / ticksPerSecond;
}

/** Empty if the process has gone. */
function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, 'utf8');
  } catch {
    return '';
  }
}
