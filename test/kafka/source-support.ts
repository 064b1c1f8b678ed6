import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { ByteOutput } from '../../src/formats/byte-output.ts';
import { Producer } from '../../src/kafka/producer.ts';
import { encodeHeaders } from '../../src/kafka/record-batch.ts';
import { ensureTopic } from '../../src/kafka/topics.ts';
import type { Mode } from '../../src/model/modes.ts';
import { scratchFolder } from '../support/child.ts';
import { Rig } from '../support/rig.ts';
import type { KafkaServer } from '../support/servers/kafka.ts';
import { withCluster } from '../support/topics.ts';

export type Parameters = Record<string, string | number | boolean>;

export interface Letter {
  readonly topic: string;
  readonly key: Buffer | string | null;
  readonly value: Buffer | string | null;
  /** If not the key's. */
  readonly partition?: number;
  readonly headers?: Record<string, string>;
}

/** A rig that reads the topics of `origin` into a DuckDB file, and compares that with the database of `origin`. */
export function downstream(origin: Rig, kafka: KafkaServer, mode?: Mode, parameters: Parameters = {}): Rig {
  const path = join(scratchFolder(), `${origin.parts.database}.duckdb`);
  const sourceUrl = kafka.url({ 'topic.prefix': origin.parts.database, ...parameters });
  return new Rig({ ...origin.parts, sink: 'duckdb', mode, path, sourceUrl, sinkUrl: `duckdb:${path}` });
}

/** Sends them in one Kafka transaction, partitioned by key. */
export function produce(
  kafka: KafkaServer,
  letters: readonly Letter[],
  { partitions = 1, abort = false, configs = {} } = {},
) {
  const bytes = (text: Letter['key']) => {
    if (text === null) return null;
    const out = new ByteOutput(64);
    out.raw(Buffer.from(text));
    return out;
  };
  return withCluster(kafka, async (cluster) => {
    const producer = await Producer.start(cluster, `test-${randomBytes(4).toString('hex')}`);
    const writers = new Map();
    for (const topic of new Set(letters.map(({ topic }) => topic))) {
      const settings = { partitions: topic.endsWith('.transaction') ? 1 : partitions, configs };
      writers.set(topic, producer.writer(await ensureTopic(cluster, topic, settings)));
    }
    for (const { topic, key, value, partition, headers = {} } of letters) {
      const entries = Object.entries(headers).map(([name, text]) => [name, Buffer.from(String(text))] as const);
      const record = [bytes(key), bytes(value), encodeHeaders(entries)];
      if (partition === undefined) writers.get(topic).add(...record);
      else writers.get(topic).addTo(partition, ...record);
    }
    await producer.flush();
    await (abort ? producer.abort() : producer.commit());
  });
}
