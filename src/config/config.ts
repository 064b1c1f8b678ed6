import type { Finding } from '../model/errors.ts';
import type { Mode, SchemaPolicy } from '../model/modes.ts';
import type { Rules } from '../model/rules.ts';
import type { Selection } from '../model/schema.ts';
import { DEFAULT_PIPELINE_NAME, type Sink } from '../model/sink.ts';
import type { Survey } from '../model/survey.ts';
import { type ListenAddress, parseListenAddress } from './listen-address.ts';
import { splitPatterns } from './patterns.ts';
import { reviewPatterns } from './review.ts';
import { compileRules, HASH_KEY_VARIABLE } from './rules.ts';
import { selectTables } from './selection.ts';
import { atSetting, OBJECT_ORIGIN, type Origin, SettingError, withOrigin } from './setting-error.ts';
import {
  type LogLevel,
  type PipelineInput,
  SETTINGS,
  type Settings,
  SINK_SETTINGS,
  type SinkInput,
  type SinkSettings,
  validate,
} from './settings.ts';
import {
  isStreamSink,
  parseSinkUrl,
  parseSourceUrl,
  SINK_PASSWORD_VARIABLE,
  SOURCE_PASSWORD_VARIABLE,
} from './urls.ts';
import { durationMs } from './values.ts';

export type { PipelineInput, SinkInput };

export interface SinkConfig {
  /** The sink's URL, with its scheme in lower case and its password in it. */
  readonly sink: string;
  /** The pipeline's name. */
  readonly name: string;
  /** A program's own sink, in place of the URL's, and what tells its pipeline from others. */
  readonly plugged?: { readonly sink: Sink; readonly key: string | undefined };
}

export interface PipelineConfig extends SinkConfig {
  readonly source: URL;
  readonly selection: Selection;
  /** Undefined: as saved, or else `upsert`. */
  readonly mode: Mode | undefined;
  /** Undefined: the sink's default. */
  readonly commitIntervalMs: number | undefined;
  readonly commitChanges: number | undefined;
  readonly once: boolean;
  readonly schemaChanges: SchemaPolicy;
  readonly takeOver: boolean;
  /** Undefined if there is neither a file nor a list of rules, not even an empty one. */
  readonly rules: Rules | undefined;
  readonly copy: {
    readonly connections: number;
    readonly chunkRows: number;
    readonly rowsPerSecond: number | undefined;
    readonly existingRows: boolean;
  };
  readonly verify: { readonly everyMs: number | undefined; readonly rowsPerSecond: number };
  readonly driftCheck: boolean;
  readonly reconcile: boolean;
  readonly allowUnloggedCascades: boolean;
  readonly standby?: boolean;
  /** For the command. */
  readonly http?: ListenAddress;
  /** For the command. A library's observer is told everything. */
  readonly logLevel: LogLevel;
  /** What can be said of the settings only once the source's tables are known. */
  review(survey: Survey): Finding[];
}

export type Environment = Readonly<Record<string, string | undefined>>;

export const DEFAULT_COPY_CONNECTIONS = 2;
export const DEFAULT_COPY_CHUNK_ROWS = 250_000;
export const DEFAULT_VERIFY_RATE = 50_000;

/** Throws a `UsageError` for the first thing that is wrong. */
export function parseConfig(
  input: PipelineInput,
  environment: Environment = process.env,
  origin: Origin = OBJECT_ORIGIN,
): PipelineConfig {
  return withOrigin(origin, () => pipelineConfig(validate(SETTINGS, input), environment, origin));
}

/** For what only reads a sink. */
export function parseSinkConfig(
  input: SinkInput,
  environment: Environment = process.env,
  origin: Origin = OBJECT_ORIGIN,
): SinkConfig {
  return withOrigin(origin, () => sinkConfig(validate(SINK_SETTINGS, input), environment));
}

function pipelineConfig(settings: Settings, environment: Environment, origin: Origin): PipelineConfig {
  const source = sourceUrl(settings, environment);
  const { sink, name } = sinkConfig(settings, environment);
  if (isStreamSink(sink)) refuseTableSettings(settings);
  const { tables, exclude, schemas, excludeSchemas, commitInterval, verifyEvery } = settings;
  return {
    source,
    sink,
    name,
    selection: selectTables(
      splitPatterns(tables),
      splitPatterns(exclude),
      splitPatterns(schemas),
      splitPatterns(excludeSchemas),
    ),
    mode: settings.mode,
    commitIntervalMs: commitInterval === undefined ? undefined : durationMs(commitInterval),
    commitChanges: settings.commitChanges,
    once: settings.once ?? false,
    schemaChanges: settings.schemaChanges ?? 'evolve',
    takeOver: settings.takeOver ?? false,
    rules: settings.rules && compileRules(settings.rules, settings.hashKey ?? environment[HASH_KEY_VARIABLE]),
    copy: {
      connections: settings.copyConnections ?? DEFAULT_COPY_CONNECTIONS,
      chunkRows: settings.copyChunkRows ?? DEFAULT_COPY_CHUNK_ROWS,
      rowsPerSecond: settings.copyRate,
      existingRows: settings.copyExistingRows ?? true,
    },
    verify: {
      everyMs: verifyEvery === undefined ? undefined : durationMs(verifyEvery),
      rowsPerSecond: settings.verifyRate ?? DEFAULT_VERIFY_RATE,
    },
    driftCheck: settings.driftCheck ?? false,
    reconcile: settings.reconcile ?? false,
    allowUnloggedCascades: settings.allowUnloggedCascades ?? false,
    standby: settings.standby,
    http: settings.http === undefined ? undefined : parseListenAddress(settings.http),
    logLevel: settings.logLevel ?? 'info',
    review: (survey) => reviewPatterns(settings, survey, origin),
  };
}

function sourceUrl(settings: Settings, environment: Environment): URL {
  const password = settings.sourcePassword ?? environment[SOURCE_PASSWORD_VARIABLE];
  const url = atSetting(['source'], () => parseSourceUrl(settings.source, password));
  if (settings.sourceSslMode) url.searchParams.set('sslmode', settings.sourceSslMode);
  if (settings.sourceSslRootCert) url.searchParams.set('sslrootcert', settings.sourceSslRootCert);
  return url;
}

function sinkConfig({ sink, sinkPassword, name }: SinkSettings, environment: Environment): SinkConfig {
  const password = sinkPassword ?? environment[SINK_PASSWORD_VARIABLE];
  return { sink: atSetting(['sink'], () => parseSinkUrl(sink, password)), name: name ?? DEFAULT_PIPELINE_NAME };
}

function refuseTableSettings({ rules = [], ...settings }: Settings): void {
  const inRules = rules.flatMap((rule, index) =>
    (['mode', 'name', 'nameFromTopic', 'addFields'] as const).flatMap((key) =>
      rule[key] ? [['rules', index, key]] : [],
    ),
  );
  const key = (['mode', 'verifyEvery', 'driftCheck'] as const).find((name) => settings[name]);
  const path = key ? [key] : inRules[0];
  if (!path) return;
  throw new SettingError(path, 'is for table sinks, and this one writes every change as an event', 'Leave it out.');
}
