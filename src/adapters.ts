import type { PipelineConfig } from './config/config.ts';
import { pipelineKey } from './config/sink-place.ts';
import type { Presence } from './model/presence.ts';
import type { Sink, SinkOptions } from './model/sink.ts';
import type { Source, SourceOptions } from './model/source.ts';

// Each adapter, and so its driver, is loaded only when a URL names it.

export async function loadSource(options: SourceOptions): Promise<Source> {
  if (options.url.protocol === 'kafka:') return (await import('./sources/kafka/source.ts')).createSource(options);
  if (options.url.protocol === 'postgres:') return (await import('./sources/postgres/source.ts')).createSource(options);
  return (await import('./sources/mysql/source.ts')).createSource(options);
}

export async function loadSink(options: SinkOptions): Promise<Sink> {
  if (options.url.startsWith('duckdb:')) return (await import('./sinks/duckdb/sink.ts')).createSink(options);
  if (options.url.startsWith('jsonl:')) return (await import('./sinks/jsonl/sink.ts')).createSink(options);
  if (options.url.startsWith('kafka:')) return (await import('./sinks/kafka/sink.ts')).createSink(options);
  return (await import('./sinks/databend/sink.ts')).createSink(options);
}

/** Nothing if the source has no locks, or the sink is not one that several machines can reach. */
export async function loadPresence(config: PipelineConfig): Promise<Presence | undefined> {
  const { source, plugged } = config;
  const key = pipelineKey(config);
  if (key === undefined || plugged) return undefined;
  if (source.protocol === 'mysql:') return (await import('./sources/mysql/presence.ts')).createPresence(source, key);
  if (source.protocol !== 'postgres:') return undefined;
  return (await import('./sources/postgres/presence.ts')).createPresence(source, key);
}

export async function fileHasWriter(path: string): Promise<boolean> {
  return (await import('./sinks/local-socket.ts')).hasWriter(path);
}
