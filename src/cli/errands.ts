import type { PipelineConfig } from '../config/config.ts';
import { resyncTables, type TableReport, verifyPipeline } from '../errands.ts';
import { type Difference, differenceCount } from '../model/requests.ts';
import type { RunOptions } from '../pipeline.ts';
import { Exit } from './failure.ts';
import type { Invocation } from './invocation.ts';
import { printLines } from './output.ts';
import { createReporter } from './progress/create-reporter.ts';
import { safeJson, safeLine } from './safe-text.ts';
import { stopOnSignals } from './signals.ts';
import { formatCount, formatNumber } from './units.ts';

export async function verify(
  config: PipelineConfig,
  options: { readonly repair?: boolean; readonly limit?: number },
  { json }: Invocation,
): Promise<Exit> {
  const reports = await report(config, json, (run) => verifyPipeline(config, { ...options, ...run }));
  // The pipeline may have repaired them, since its schedule or its drift check asked for that at the same time.
  const differ = reports.some(({ comparison }) => comparison && differenceCount(comparison) > 0);
  return differ && !options.repair ? Exit.differences : outcome(reports);
}

export async function resync(config: PipelineConfig, tables: readonly string[], { json }: Invocation): Promise<Exit> {
  return outcome(await report(config, json, (run) => resyncTables(config, tables, run)));
}

async function report(
  config: PipelineConfig,
  json: boolean,
  errand: (options: RunOptions) => Promise<TableReport[]>,
): Promise<TableReport[]> {
  const observer = await createReporter(config, json);
  const reports = await errand({ signal: stopOnSignals(), observer }).finally(() => observer.close());
  await printLines(json ? [safeJson({ tables: reports })] : reports.flatMap(toLines).map(safeLine));
  return reports;
}

function outcome(reports: readonly TableReport[]): Exit {
  return reports.some(({ failure }) => failure) ? Exit.failed : Exit.done;
}

function toLines({ table, failure, comparison, differences }: TableReport): string[] {
  if (failure) return [`${table}: not done. ${failure.replace(/\n\s*/g, ' ')}`];
  if (!comparison) return [`${table}: copied again`];
  const { rows, missing, extra, different, repaired } = comparison;
  if (differenceCount(comparison) === 0) return [`${table}: equal, ${formatCount(rows, 'row')}`];
  const counts = Object.entries({ missing, extra, different }).map(([kind, count]) => `${formatNumber(count)} ${kind}`);
  const unlisted = differences.length > 0 ? differenceCount(comparison) - differences.length : 0;
  return [
    `${table}: ${counts.join(', ')} of ${formatCount(rows, 'row')}${repaired ? '; repaired' : ''}`,
    ...differences.map(describe),
    ...(unlisted > 0 ? [`  and ${formatNumber(unlisted)} more, which --limit lists`] : []),
  ];
}

function describe({ kind, key, columns }: Difference): string {
  return `  ${kind.padEnd(9)}  ${JSON.stringify(key)}${columns.length > 0 ? `  in ${columns.join(', ')}` : ''}`;
}
