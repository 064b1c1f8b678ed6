import type { ColumnOrigin } from '../model/alter.ts';
import type { TableSchema } from '../model/schema.ts';
import type { SchemaVersion, TableState } from '../model/state.ts';
import { typeLabel } from '../model/types.ts';

/** The table's versions, with one more if `schema` differs from its last. Without `origins`, columns match by name. */
export function versionsWith(
  previous: TableState | undefined,
  schema: TableSchema,
  position: string,
  origins?: readonly ColumnOrigin[],
): readonly SchemaVersion[] {
  const versions = previous?.versions ?? [];
  const changes = describeChanges(previous?.schema ?? previous?.lastSchema, schema, origins);
  if (changes.length === 0) return versions;
  return [...versions, { version: versions.length + 1, sinceMs: Date.now(), position, changes }];
}

export function wasDropped({ versions = [] }: TableState, column: string): boolean {
  return versions.some(({ changes }) => changes.includes(`drop ${column}`));
}

/** It names no value, so a default is left out. */
export function describeChanges(
  from: TableSchema | undefined,
  to: TableSchema,
  origins?: readonly ColumnOrigin[],
): string[] {
  const old = from?.columns ?? [];
  const sources = to.columns.map(({ name }, index) => {
    const origin = origins?.[index] ?? { from: old.findIndex((column) => column.name === name) };
    return 'from' in origin ? origin.from : -1;
  });
  const changes = old.filter((_, index) => !sources.includes(index)).map(({ name }) => `drop ${name}`);
  for (const [index, { name, type }] of to.columns.entries()) {
    const was = sources[index] < 0 ? undefined : old[sources[index]];
    if (!was) changes.push(`add ${name} ${typeLabel(type)}`);
    if (was && was.name !== name) changes.push(`rename ${was.name} to ${name}`);
    if (was && typeLabel(was.type) !== typeLabel(type)) changes.push(`retype ${name} to ${typeLabel(type)}`);
  }
  const names = (indexes: Iterable<number>): string => [...indexes].map((index) => to.columns[index].name).join(', ');
  const carried = sources.filter((source) => source >= 0);
  if (carried.some((source, index) => source < carried[index - 1]))
    changes.push(`reorder to (${names(to.columns.keys())})`);
  if (String(to.key.map((index) => sources[index])) !== String(from?.key ?? [])) {
    changes.push(to.key.length > 0 ? `key (${names(to.key)})` : 'no key');
  }
  return changes;
}
