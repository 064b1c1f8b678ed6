import { expect } from 'vitest';
import { type Command, startCommand, tailrace } from '../support/command.ts';
import { readEvents } from '../support/replay.ts';
import type { Rig, Servers, SinkKind } from '../support/rig.ts';

const SABOTEUR = new URL('./saboteur.mjs', import.meta.url);

export const EAGER = ['--commit-interval', '0'];

export interface Fault {
  readonly action: 'kill before' | 'kill after' | 'pause before' | 'hang before' | 'fail after';
  /** It strikes once, at the first statement that matches. */
  readonly at: RegExp;
  /** Not until a statement has matched this. */
  readonly after?: RegExp;
  /** So many matches are let through first. */
  readonly skip?: number;
}

/** Starts `tailrace run` into a table sink, with one statement set to go wrong. */
export function sabotage(rig: Rig, fault: Fault, ...options: string[]): Command {
  return startCommand(rig.args('run', ...EAGER, ...options), sabotaging(rig, fault));
}

/** The environment in which any command meets the fault. */
export function sabotaging(rig: Rig, { action, at, after, skip = 0 }: Fault): NodeJS.ProcessEnv {
  const fault = { sink: rig.parts.sink, action, pattern: at.source, after: after?.source, skip };
  return { NODE_OPTIONS: `--import ${SABOTEUR.href}`, TAILRACE_TEST_FAULT: JSON.stringify(fault) };
}

/** A table `items` with the ids 1 to 3, and a sink that keeps history, so that a doubled change shows. */
export async function itemsRig(servers: Servers, sink: SinkKind): Promise<Rig> {
  const rig = await servers.rig(sink, sink === 'jsonl' ? undefined : 'append');
  await rig.source('CREATE TABLE items (id INT PRIMARY KEY, v INT); INSERT INTO items VALUES (1, 0), (2, 0), (3, 0)');
  return rig;
}

export async function insert(rig: Rig, id: number) {
  await rig.source(`INSERT INTO items VALUES (${id}, 0)`);
}

/** The id of each row that the sink has been given, in rising order. */
export async function deliveredIds(rig: Rig) {
  const ids =
    rig.parts.sink === 'jsonl'
      ? (await readEvents(rig.parts.path)).flatMap(({ after }) => (after ? [after.id] : []))
      : (await rig.query(`SELECT id FROM ${rig.target('items')}`)).flat();
  return ids.map(Number).sort((a, b) => a - b);
}

/** The sink equals the source, and got each of the ids 1 to `count` exactly once. */
export async function expectEachOnce(rig: Rig, count: number) {
  await rig.expectEqual('items');
  expect(await deliveredIds(rig)).toEqual(Array.from({ length: count }, (_, index) => index + 1));
}

export function drop({ parts }: Rig) {
  return tailrace(['drop', parts.sourceUrl, parts.sinkUrl]);
}

export function logOf({ output }: Command) {
  const wholeLines = output.stderr.split('\n').slice(0, -1);
  return wholeLines.map((line) => JSON.parse(line));
}
