import { type EventCursor, Kind, NO_ROW } from '../../formats/events/cursor.ts';
import { mainRow } from '../../formats/events/images.ts';
import { JsonKeyOutput } from '../../formats/events/json-values.ts';
import type { TableEvents } from '../../formats/events/table-events.ts';
import { encodeHeaders, type Headers } from '../../kafka/record-batch.ts';
import { cellText } from '../../model/cell-text.ts';
import { Cell } from '../../model/column.ts';

type Entry = readonly [name: string, value: Uint8Array];

export function regularHeaders(table: TableEvents): Headers {
  return encodeHeaders([versionOf(table)]);
}

/** For an event that is unusual, or half of a change of key. They say what the payload has no room for. */
export function specialHeaders(table: TableEvents, event: EventCursor): Headers {
  const entries = [versionOf(table)];
  if (event.counterpart !== NO_ROW) {
    const key = new JsonKeyOutput(64);
    table.counterpartKey(event).write(key, event);
    entries.push([event.kind === Kind.delete ? '__debezium.newkey' : '__debezium.oldkey', key.written]);
  }
  const row = mainRow(event);
  const omitted: string[] = [];
  const misfits: [string, string][] = [];
  for (const [index, { name }] of table.images.schema.columns.entries()) {
    const column = event.columns[index];
    if (column.states[row] === Cell.omitted) omitted.push(name);
    // Rows of text have no fields, and hold a misfit's text in its place.
    else if (table.images.fields[index]?.isMisfit(column, row)) misfits.push([name, cellText(column, row)]);
  }
  if (omitted.length > 0) entries.push(jsonEntry('omitted', omitted));
  if (misfits.length > 0) entries.push(jsonEntry('misfits', Object.fromEntries(misfits)));
  return encodeHeaders(entries);
}

function versionOf({ schemaVersion }: TableEvents): Entry {
  return jsonEntry('schema_version', schemaVersion);
}

function jsonEntry(name: string, value: unknown): Entry {
  return [`__tailrace.${name}`, Buffer.from(JSON.stringify(value))];
}
