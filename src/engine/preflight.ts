import { type Finding, obstacleFrom, TailraceError } from '../model/errors.ts';
import { type TableName, tableLabel } from '../model/schema.ts';
import type { CatalogEntry, Source } from '../model/source.ts';
import type { PipelineState } from '../model/state.ts';
import { checkLogOnly } from './log-only.ts';
import { isTransient } from './retry-policy.ts';
import type { Ends } from './settings.ts';

export interface Preflight {
  readonly findings: readonly Finding[];
  readonly catalog: readonly CatalogEntry[];
  /** Whether the sink has saved state. */
  readonly underWay: boolean;
}

/** Finds every obstacle at once, on both sides. It changes nothing. */
export async function preflight(ends: Ends): Promise<Preflight> {
  const { source, sink, settings } = ends;
  const [ofSource, ofSink]: Finding[][] = [[], []];
  const saved = await orObstacle(ofSink, () => sink.readState());
  const position = saved?.checkpoint.source === sourceIdentity(source) ? saved.checkpoint.position : undefined;
  source.recall?.([...(saved?.tables.values() ?? [])].flatMap(({ schema, lastSchema }) => schema ?? lastSchema ?? []));
  const known = [...(saved?.tables.values() ?? [])].map(({ table }) => table);
  const catalog =
    (await orObstacle(ofSource, async () => {
      ofSource.push(...excuseDropped(ends, await source.check(position), known));
      const catalog = await source.catalog();
      const typeName = sink.typeName?.bind(sink);
      ofSource.push(
        ...(settings.review?.({ catalog, known, defaultNamespace: source.defaultNamespace, typeName }) ?? []),
      );
      return catalog;
    })) ?? [];
  ofSink.push(...checkLogOnly(ends));
  if (saved) ofSink.push(...checkAgainstSaved(ends, saved));
  await orObstacle(ofSink, async () => ofSink.push(...(await checkTables(ends, catalog))));
  return { findings: [...ofSource, ...ofSink].map(markIfTransient), catalog, underWay: saved !== undefined };
}

function markIfTransient(finding: Finding): Finding {
  const { code, message } = finding;
  return code && isTransient(new TailraceError(code, message)) ? { ...finding, transient: true } : finding;
}

/** A pattern for tables that the pipeline has had is no typing error, and the other tables must be able to resume. */
function excuseDropped(
  { source, settings }: Ends,
  findings: readonly Finding[],
  known: readonly TableName[],
): Finding[] {
  const neverMatched = settings.selection.unmatched(known, source.defaultNamespace);
  return findings.map((finding) =>
    finding.pattern === undefined || neverMatched.includes(finding.pattern)
      ? finding
      : { ...finding, level: 'warning' },
  );
}

/** A failure is an obstacle too, unless one that is already listed, such as a refused login, explains it. */
async function orObstacle<T>(findings: Finding[], step: () => Promise<T>): Promise<T | undefined> {
  try {
    return await step();
  } catch (error) {
    if (!(error instanceof TailraceError)) throw error;
    const explained = findings.some(({ level }) => level === 'obstacle');
    if (!explained) findings.push(obstacleFrom(error));
    return undefined;
  }
}

export async function checkTables({ sink, settings }: Ends, entries: readonly CatalogEntry[]): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const entry of entries) {
    if ('obstacle' in entry) findings.push({ ...entry.obstacle, table: entry.table });
    else {
      const workedOut = sink.lookup ? (entry.schema.foreignKeys ?? []) : [];
      const unlogged = entry.unloggedCascades.filter(
        (name) => !workedOut.some((foreignKey) => foreignKey.name === name),
      );
      if (unlogged.length === 0) continue;
      const cause = `The log leaves out what ${unlogged.join(', ')} changes in ${tableLabel(entry.table)}`;
      findings.push(
        sink.publish || settings.allowUnloggedCascades
          ? { level: 'warning', table: entry.table, message: `${cause}, so it is copied again after each cascade.` }
          : {
              level: 'obstacle',
              table: entry.table,
              message: `${cause}, so those changes cannot become events.`,
              fix: 'Exclude the table, or pass --allow-unlogged-cascades to send the whole table again after each cascade.',
            },
      );
    }
  }
  return [...findings, ...(await sink.check(entries.flatMap((entry) => ('schema' in entry ? [entry.schema] : []))))];
}

export function sourceIdentity(source: Source): string {
  return `${source.connector}:${source.database}`;
}

/** A command that stood in for the pipeline under other rules would copy what they conceal. */
export function checkSameRules({ source }: Ends, { tables }: PipelineState): Finding[] {
  return [...tables.values()].flatMap(({ table, phase, schema, lastSchema = schema }): Finding[] => {
    if (phase === 'excluded' || phase === 'dropped' || !lastSchema || !source.outdated?.(lastSchema)) return [];
    const message = `${tableLabel(table)} was copied under other rules than this command has.`;
    return [
      {
        level: 'obstacle',
        message,
        fix: "Give the pipeline's configuration with -c. If that has changed, run the pipeline first.",
      },
    ];
  });
}

export function checkAgainstSaved({ source, settings }: Ends, { checkpoint }: PipelineState): Finding[] {
  const findings: Finding[] = [];
  if (checkpoint.source !== sourceIdentity(source)) {
    findings.push({
      level: 'obstacle',
      message: `The sink's saved pipeline reads ${checkpoint.source}, not ${sourceIdentity(source)}.`,
      fix: 'Correct the source URL, or give this pipeline a name of its own with --name.',
    });
  }
  if (settings.mode && checkpoint.mode !== settings.mode) {
    findings.push({
      level: 'obstacle',
      message: `The sink's tables were made in ${checkpoint.mode} mode, and cannot be kept in ${settings.mode} mode.`,
      fix: `Use --mode ${checkpoint.mode}, or another sink.`,
    });
  }
  return findings;
}
