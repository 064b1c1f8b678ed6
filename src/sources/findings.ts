import { type Finding, TailraceError } from '../model/errors.ts';
import { type Selection, type TableName, tableLabel } from '../model/schema.ts';

const MAX_LISTED = 20;

export function hasCode(error: unknown, ...codes: string[]): error is TailraceError {
  return error instanceof TailraceError && codes.includes(error.code);
}

/** The obstacle is the table's, so it keeps no pipeline from resuming after the excluded one has been dropped. */
export function checkExclusions(
  selection: Selection,
  tables: readonly TableName[],
  defaultNamespace: string,
): Finding[] {
  return (selection.misspeltExclusions?.(tables, defaultNamespace) ?? []).map(([pattern, table]) => ({
    level: 'obstacle',
    table: { namespace: table.namespace, name: table.name },
    message: `The exclusion '${pattern}' matches no table, and ${tableLabel(table)} is selected.`,
    fix: `If you meant that table, correct it. For a table that is yet to come, write it as an expression, between slashes.`,
  }));
}

/** A note that lists tables, if there are any. */
export function leftOut(title: string, tables: readonly TableName[]): Finding[] {
  if (tables.length === 0) return [];
  const more = tables.length > MAX_LISTED ? ` and ${tables.length - MAX_LISTED} more` : '';
  return [{ level: 'note', message: `${title}: ${tables.slice(0, MAX_LISTED).map(tableLabel).join(', ')}${more}.` }];
}
