import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { type Digest, digestTables } from './checks/digest.ts';
import type { Job, Scenario, Source, Table } from './model.ts';

export interface Stage {
  readonly source: Source;
  readonly tables: readonly Table[];
  readonly scratchFolder: string;
}

let jobsMade = 0;

/** Each call of the result makes a job. They share the source's digests, which are taken when first asked for. */
export function jobsFor({ source, tables, scratchFolder }: Stage, scenario: Scenario): () => Job {
  const digests = new Map<unknown, Promise<Digest>>();
  const expected: Job['expected'] = (rows) => {
    const condition = rows === 'written' ? scenario.written : undefined;
    const relationOf = (table: Table): string => `${table.name} WHERE ${condition?.(table) ?? 'TRUE'}`;
    const digest = digests.get(condition) ?? digestTables(source.digestDialect, tables, relationOf, source.run);
    digests.set(condition, digest);
    return digest;
  };
  return () => {
    const name = `job${++jobsMade}`;
    const folder = join(scratchFolder, name);
    mkdirSync(folder);
    return { name, folder, source, tables, scenario, expected };
  };
}

export async function runAll(source: Source, statements: Iterable<string> = []): Promise<void> {
  for (const sql of statements) await source.run(sql);
}

export function log(message: string): void {
  process.stderr.write(`${new Date().toISOString().slice(11, 19)} ${message}\n`);
}

/** The cell gets no figure, and the others go on. */
export function fail(cell: string, error: unknown): void {
  console.log(`**${cell} failed.** ${(error as Error).message}\n`);
  process.exitCode = 1;
}
