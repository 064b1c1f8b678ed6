import { createHash } from 'node:crypto';
import { hostname } from 'node:os';
import { resolve } from 'node:path';
import type { SinkConfig } from './config.ts';
import { withoutFormat } from './urls.ts';

export function filePathOf({ sink }: SinkConfig): string | undefined {
  const location = withoutFormat(sink);
  return location === 'jsonl:-' ? undefined : /^(?:duckdb|jsonl):(.*)$/s.exec(location)?.[1];
}

/** Goes by where the sink is, so that it is known before any state has been saved there. */
export function pipelineKey({ sink, name, plugged }: SinkConfig): string | undefined {
  if (plugged) return plugged.key;
  if (withoutFormat(sink) === 'jsonl:-') return undefined;
  const path = filePathOf({ sink, name });
  const place = path === undefined ? [new URL(sink).host, new URL(sink).pathname] : [hostname(), resolve(path)];
  return createHash('sha256')
    .update(JSON.stringify([name, ...place]))
    .digest('hex')
    .slice(0, 16);
}
