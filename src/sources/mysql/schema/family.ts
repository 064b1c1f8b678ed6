import { type TableName, tableId } from '../../../model/schema.ts';
import type { Ancestor, MysqlTable, Reference } from '../native-table.ts';

/** A table, and then its ancestors. */
export type Family = readonly Ancestor[];

/** The changes to an ancestor that reach a table. */
export interface Influence {
  onDelete: boolean;
  readonly onUpdateOf: Set<string>;
}

export function sameTable(a: TableName, b: TableName): boolean {
  return a.name === b.name && a.namespace === b.namespace;
}

export function familyOf({ namespace, name, columns, native }: MysqlTable): Family {
  const { hiddenColumnCount, references, ancestors } = native;
  return [{ namespace, name, columns: columns.map(({ name }) => name), hiddenColumnCount, references }, ...ancestors];
}

/**
 * By the `tableId` of each ancestor, which may be the table itself. It works upwards: a parent's change matters if what
 * it does to the child matters. Every change to `table` does.
 */
export function influencesOn(
  table: TableName,
  referencesOf: (table: TableName) => readonly Reference[],
): Map<string, Influence & { readonly table: TableName }> {
  const influences = new Map<string, Influence & { readonly table: TableName }>();
  const visit = (child: TableName, own: Influence | undefined): void => {
    for (const reference of referencesOf(child)) {
      const { parent } = reference;
      const onDelete = carries(reference, 'delete', own);
      const onUpdateOf = carries(reference, 'update', own) ? reference.parentColumns : [];
      const known = influences.get(tableId(parent)) ?? { table: parent, onDelete: false, onUpdateOf: new Set() };
      if ((known.onDelete || !onDelete) && onUpdateOf.every((column) => known.onUpdateOf.has(column))) continue;
      influences.set(tableId(parent), known);
      known.onDelete ||= onDelete;
      for (const column of onUpdateOf) known.onUpdateOf.add(column);
      if (!sameTable(parent, table)) visit(parent, known);
    }
  };
  visit(table, undefined);
  return influences;
}

export function influencesIn(family: Family): Map<string, Influence> {
  return influencesOn(family[0], (table) => family.find((member) => sameTable(member, table))?.references ?? []);
}

/** Whether a foreign key turns this change of its parent into one of its child that matters. With no influence, all do. */
export function carries(reference: Reference, change: 'delete' | 'update', child: Influence | undefined): boolean {
  const action = change === 'delete' ? reference.onDelete : reference.onUpdate;
  if (action === 'none' || !child) return action !== 'none';
  if (change === 'delete' && action === 'cascade') return child.onDelete;
  return reference.columns.some((column) => child.onUpdateOf.has(column));
}

/**
 * The members of a family that matter to its table, in a fixed order. DDL on any other is not followed, so no foreign
 * key to it is kept. A member that is listed twice has the foreign keys of both.
 */
export function ancestorsIn(listed: Family): Ancestor[] {
  const members = new Map<string, Ancestor>();
  for (const member of listed) {
    const first = members.get(tableId(member));
    const known = first?.references ?? [];
    const more = member.references.filter((reference) => !known.some((other) => sameReference(other, reference)));
    members.set(tableId(member), { ...(first ?? member), references: [...known, ...more] });
  }
  const influences = influencesIn([...members.values()]);
  return [...influences.keys()].sort().flatMap((id) => {
    const member = members.get(id);
    if (!member || sameTable(member, listed[0])) return [];
    const references = member.references.filter(({ parent }) => influences.has(tableId(parent)));
    return [{ ...member, references: references.map(({ exact, matches, ...reference }) => reference) }];
  });
}

export function sameReference(a: Reference, b: Reference): boolean {
  const essence = ({ columns, parent, parentColumns, onDelete, onUpdate }: Reference): string =>
    JSON.stringify([columns, tableId(parent), parentColumns, onDelete, onUpdate]);
  return essence(a) === essence(b);
}
