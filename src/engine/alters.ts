import { isDeepStrictEqual } from 'node:util';
import type { Alter } from '../model/alter.ts';
import { cellText } from '../model/cell-text.ts';
import { Cell } from '../model/column.ts';
import type { TableSchema } from '../model/schema.ts';
import type { Sink } from '../model/sink.ts';
import type { TableState } from '../model/state.ts';
import { versionsWith, wasDropped } from './schema-history.ts';
import { withoutSideCopy } from './table-phases.ts';

/** The table's state after a change of its columns, or nothing if the sink can only get there by a new copy. */
export function altered(sink: Sink, current: TableState, alter: Alter, position: string): TableState | undefined {
  const { schema, origins } = alter;
  const state = withoutSideCopy(current);
  const old = state.schema;
  if (!old || state.copy) return undefined;
  const textColumns = schema.columns.flatMap(({ name }, index) => {
    const origin = origins[index];
    return 'from' in origin && state.textColumns?.includes(old.columns[origin.from].name) ? [name] : [];
  });
  const next = { ...state, schema, textColumns, versions: versionsWith(state, schema, position, origins) };
  if (!sink.canAlter) return earlierEventsHold(state, alter) ? next : undefined;
  if (!sink.canAlter(alter, textColumns)) return undefined;
  const saved = origins.map((origin) =>
    'from' in origin ? origin : { fill: origin.fill.states[0] === Cell.null ? null : cellText(origin.fill, 0) },
  );
  return { ...next, alter: { origins: saved } };
}

/** Whether a stream's readers still get the table by replay, if they read a missing field as NULL. */
function earlierEventsHold(state: TableState, { schema, origins, altersMisfits }: Alter): boolean {
  const old = state.schema as TableSchema;
  return (
    !altersMisfits &&
    schema.key.length > 0 &&
    origins.every((origin, index) => {
      const { name, type } = schema.columns[index];
      if (!('from' in origin)) {
        return (
          origin.fill.states[0] === Cell.null &&
          !old.columns.some((column) => column.name === name) &&
          !wasDropped(state, name)
        );
      }
      const was = old.columns[origin.from];
      return was.name === name && (type.kind === 'integer' || isDeepStrictEqual(type, was.type));
    })
  );
}
