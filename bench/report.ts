import { availableParallelism, cpus, machine, totalmem, type } from 'node:os';
import type { Measurement } from './measure.ts';
import type { Contender } from './model.ts';
import type { Race } from './race.ts';
import type { SteadyResult } from './steady.ts';

export function formatRaces(races: readonly Race[]): string {
  const header = ['Case', 'Events', 'Reader', 'Rounds', 'Time', 'Peak memory', 'Speed', 'Limit'];
  const rows = races.flatMap((race) => {
    const limit = runsOf(race, 'limit');
    return [...race.measurements].flatMap(([contender, runs]) => {
      if (runs === limit && race.measurements.size > 1) return [];
      const speeds = speedsOf(race, contender).map(({ ratio, rival }) => `${ratio.toFixed(2)}x ${rival}`);
      const { name, events } = race.scenario;
      const memory = `${Math.round(median(runs.map((run) => run.peakRssBytes)) / 1e6)} MB`;
      const against = [speeds.join(', '), limit ? formatTime(limit) : ''];
      return [
        [name, events.toLocaleString('en-US'), contender.title, runs.length, formatTime(runs), memory, ...against],
      ];
    });
  });
  return markdown(header, rows);
}

export function formatSteady(results: readonly SteadyResult[]): string {
  const header = [
    'Reader',
    'First event',
    'Delay, median',
    'Delay, p99',
    'Delay, most',
    'Its CPU',
    'Idle CPU',
    "The server's CPU",
  ];
  const [ms, share] = [(time: number) => `${time.toFixed(1)} ms`, (cpu: number) => `${(cpu * 100).toFixed(1)}%`];
  const rows = results.map(({ title, reader, delaysMs, sourceCpu }) => {
    const delays = [0.5, 0.99, 1].map((part) => (delaysMs ? ms(delaysMs[Math.ceil(part * delaysMs.length) - 1]) : ''));
    if (!reader) return [title, '', ...delays, '', '', share(sourceCpu)];
    return [title, ms(reader.firstEventMs), ...delays, ...[reader.cpu, reader.idleCpu, sourceCpu].map(share)];
  });
  return markdown(header, rows);
}

/** The median of each round's ratio. One that ran in fewer rounds than its rival is set against the rival's median. */
export function speedsOf(race: Race, contender: Contender): { ratio: number; rival: string }[] {
  const own = secondsOf(race.measurements.get(contender) ?? []);
  return (contender.rivals ?? []).flatMap((rival) => {
    const theirs = secondsOf(runsOf(race, rival) ?? []);
    if (theirs.length === 0 || own.length === 0) return [];
    const paired = own.length === theirs.length;
    return [{ rival, ratio: median(own.map((time, round) => (paired ? theirs[round] : median(theirs)) / time)) }];
  });
}

export function describeMachine(): string {
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  return `${availableParallelism()} cores of ${cpus()[0].model}, ${memory}, ${type()} ${machine()}, Node.js ${process.versions.node}`;
}

function runsOf({ measurements }: Race, name: string): readonly Measurement[] | undefined {
  return [...measurements].find(([contender]) => contender.name === name)?.[1];
}

function secondsOf(runs: readonly Measurement[]): number[] {
  return runs.map((run) => run.seconds);
}

function formatTime(runs: readonly Measurement[]): string {
  return `${median(secondsOf(runs)).toFixed(2)} s`;
}

function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

function markdown(header: readonly string[], rows: readonly (readonly unknown[])[]): string {
  return [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |\n`).join('');
}
