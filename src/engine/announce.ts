import { differenceCount } from '../model/requests.ts';
import { tableLabel } from '../model/schema.ts';
import type { TableState } from '../model/state.ts';
import type { RunContext } from './settings.ts';

/** Tells of a finished copy, given the table's state before and after it was published. */
export function announceCopy(
  { observer, source }: RunContext,
  before: TableState,
  after: TableState | undefined,
): void {
  const table = tableLabel(before.table);
  const compared = after?.compared;
  if (source.logOnly) observer.log('info', `Created ${table}, which the log fills.`, { table });
  else if (before.copy?.isStill) {
    const why = `It stays stale, since each copy that followed the log was abandoned: ${before.reason}.`;
    observer.log('warn', `Copied ${table} as it was at one moment. ${why}`, { table, rows: before.copy.rows });
  } else if (before.phase !== 'live') {
    observer.log('info', `Copied ${table}.`, { table, rows: before.copy?.rows ?? 0 });
  } else if (compared && compared !== before.compared) {
    const { rows, missing, extra, different, repaired } = compared;
    const fields = { table, rows, missing, extra, different };
    if (differenceCount(compared) === 0) observer.log('info', `${table} equals the source.`, fields);
    else {
      const counts = `${missing} missing, ${extra} extra and ${different} different rows`;
      observer.log('warn', `${table} had ${counts}${repaired ? ', which are now repaired' : ''}.`, fields);
    }
  }
}
