import { Counter, Gauge, Registry } from 'prom-client';
import { type Monitor, STATES } from './monitor.ts';

/** Made afresh for each scrape, so that a table or a phase that has gone leaves no series behind. */
export function metricsOf(monitor: Monitor): Registry {
  const { latest, retainedBytes, state: current } = monitor;
  const registry = new Registry();
  registry.setDefaultLabels({ pipeline: monitor.name });
  const about = (name: string, help: string, labelNames: string[]) => ({
    name: `tailrace_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  const gauge = (name: string, help: string, ...labels: string[]): Gauge => new Gauge(about(name, help, labels));
  const counter = (name: string, help: string, ...labels: string[]): Counter => new Counter(about(name, help, labels));

  const states = gauge('state', 'One for the state that this process is in.', 'state', 'sink');
  for (const state of STATES) states.set({ state, sink: monitor.sink }, Number(state === current));
  gauge('resident_memory_bytes', "The process's resident memory.").set(process.memoryUsage.rss());
  const errors = counter('errors_total', 'Failures that were retried or waited out.', 'code');
  for (const [code, count] of monitor.failuresByCode) errors.inc({ code }, count);
  if (retainedBytes !== undefined) {
    gauge('source_retained_bytes', 'Log that the source must keep for this pipeline.').set(retainedBytes);
  }
  if (!latest) return registry;

  gauge('lag_seconds', "How old the sink's view of the source may be.").set(latest.lagMs / 1000);
  gauge('lag_allowed_seconds', 'The lag past which the pipeline counts as behind.').set(monitor.lagAllowedMs / 1000);
  const phases = gauge('table_phase', "One for each table's phase.", 'schema', 'table', 'phase');
  const changes = counter('changes_total', 'Row changes committed by this process.', 'schema', 'table');
  const copied = counter('copied_rows_total', 'Rows read for copies by this process.', 'schema', 'table');
  const differing = gauge('table_differing_rows', 'Rows that the last comparison left differing.', 'schema', 'table');
  for (const [id, { table, phase, compared }] of latest.tables) {
    const labels = { schema: table.namespace, table: table.name };
    phases.set({ ...labels, phase }, 1);
    changes.inc(labels, latest.byTable.get(id)?.changes ?? 0);
    copied.inc(labels, latest.byTable.get(id)?.copiedRows ?? 0);
    if (compared) differing.set(labels, compared.repaired ? 0 : compared.missing + compared.extra + compared.different);
  }
  return registry;
}
