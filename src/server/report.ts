import { tableLabel } from '../model/schema.ts';
import type { Monitor } from './monitor.ts';

const SCHEMA_CHANGES_SHOWN = 20;

/** What the page shows. Each field is picked by name, since a table's state also holds keys and defaults. */
export function reportOf(monitor: Monitor): object {
  const { name, source, sink, state, latest, retainedBytes, lastFailure, samples } = monitor;
  const states = [...(latest?.tables ?? [])];
  const tables = states.map(([id, { table, phase, reason, copy }]) => ({
    table: tableLabel(table),
    phase,
    reason,
    copy: copy && { rows: copy.rows, estimatedRows: copy.estimatedRows },
    changes: latest?.byTable.get(id)?.changes ?? 0,
    copiedRows: latest?.byTable.get(id)?.copiedRows ?? 0,
  }));
  const schemaChanges = states
    .flatMap(([, { table, versions = [] }]) => versions.map((version) => ({ table: tableLabel(table), ...version })))
    .filter(({ version }) => version > 1)
    .sort((left, right) => right.sinceMs - left.sinceMs)
    .slice(0, SCHEMA_CHANGES_SHOWN);
  const { positionLabel: position, lagMs, changes, copiedRows } = latest ?? {};
  return {
    name,
    source,
    sink,
    state,
    position,
    lagMs,
    changes,
    copiedRows,
    retainedBytes,
    lastFailure,
    tables,
    schemaChanges,
    samples,
  };
}
