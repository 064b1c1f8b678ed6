import { TailraceError } from '../../model/errors.ts';
import { type TableSchema, tableLabel } from '../../model/schema.ts';
import type { Change } from './messages/change.ts';
import type { TableMarks } from './position.ts';
import type { KafkaSourceSettings } from './settings.ts';

// Debezium sends no truncation before a snapshot, and one that is asked for by a signal may have only some of the rows.

export function startsSnapshot({ snapshot, stamp }: Change, { snapshotMs, madeMs }: TableMarks): boolean {
  if (snapshot === undefined) return false;
  return snapshotMs === undefined ? stamp.madeMs > madeMs : stamp.first === true && stamp.madeMs > snapshotMs;
}

/** Whether a snapshot that starts takes the place of the rows that the table has. */
export function replacesRows(table: TableSchema, marks: TableMarks, { snapshots }: KafkaSourceSettings): boolean {
  if (marks.empty) return false;
  const wasCutOff = marks.snapshotMs !== undefined && marks.snapshotIsAll;
  if (wasCutOff || snapshots === 'replace') return true;
  if (table.key.length > 0 || snapshots === 'add') return false;
  throw mayDouble(table);
}

export function mayDouble(table: TableSchema): TailraceError {
  return new TailraceError(
    'KAFKA_SNAPSHOT_REPEATED',
    `${tableLabel(table)} has no key, and its topic does not tell whether a new snapshot has the rows that were sent before.`,
    'If snapshots have all rows and are not incremental, add snapshots=replace to the source URL. If they have only new ones, add snapshots=add.',
  );
}
