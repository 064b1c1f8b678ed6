import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import avro from 'avsc';
import { readPartition } from '../../src/kafka/read-committed.ts';
import { deleteTopic, ensureTopic } from '../../src/kafka/topics.ts';
import { AVRO_HEADER_BYTES } from '../../src/sources/kafka/messages/avro.ts';
import { type KafkaServer, startKafka } from '../../test/support/servers/kafka.ts';
import { startRegistry } from '../../test/support/servers/registry.ts';
import { withCluster } from '../../test/support/topics.ts';
import { checkEvents, DEBEZIUM_VALUES } from '../checks/events.ts';
import type { Contender, Job } from '../model.ts';
import { debezium, prepareDebezium, TOPIC_PREFIX } from './debezium.ts';
import { isCatchUp, preparePipeline } from './tailrace.ts';

// Both tools send the same messages, without inline schemas or compression, to one partition of one broker.

const LINES_PER_WRITE = 5000;

/** It ends with this process. */
let broker: Promise<KafkaServer> | undefined;

export const debeziumToKafka: Contender = {
  name: 'debezium-kafka',
  title: 'Debezium to Kafka, at least once',
  runsIn: isCatchUp,
  install: debezium.install,
  async prepare(job) {
    const kafka = await createTopic(job);
    const command = await prepareDebezium(job, `kafka://${new URL(kafka.url()).host}/${job.name}.`);
    return { command, check: () => checkTopic(kafka, job, String) };
  },
};

export const toKafka: Contender = {
  name: 'kafka',
  title: 'Tailrace to Kafka, exactly once',
  rivals: ['debezium-kafka'],
  runsIn: isCatchUp,
  async prepare(job) {
    const kafka = await createTopic(job);
    const url = kafka.url({ 'topic.prefix': prefixOf(job), 'schemas.enable': false });
    return {
      command: await preparePipeline(job, url, { name: job.name }),
      check: () => checkTopic(kafka, job, String),
    };
  },
};

export const toKafkaAsAvro: Contender = {
  ...toKafka,
  name: 'avro',
  title: 'Tailrace to Kafka as Avro',
  async prepare(job) {
    const [kafka, registry] = [await createTopic(job), await startRegistry()];
    const url = kafka.url({ 'topic.prefix': prefixOf(job), format: 'avro', 'schema.registry.url': registry.url });
    const types: avro.Type[] = [];
    const toJson = (message: Buffer): string => {
      const id = message.readInt32BE(1);
      types[id] ??= avro.Type.forSchema(JSON.parse(registry.schemas[id - 1]), { registry: { long: ROUGH_LONG } });
      const { before, after, source, op } = types[id].fromBuffer(message.subarray(AVRO_HEADER_BYTES));
      for (const row of [before, after]) if (row) row.amount = row.amount.toString('base64');
      return JSON.stringify({ before, after, op, source: { table: source.table } });
    };
    return {
      command: await preparePipeline(job, url, { name: job.name }),
      check: () => checkTopic(kafka, job, toJson).finally(registry.stop),
    };
  },
};

/** The library refuses the envelope's nanoseconds, which are past 2^53. No value that is checked is so large. */
const ROUGH_LONG = avro.types.LongType.__with({
  fromBuffer: (bytes: Buffer) => bytes.readInt32LE(4) * 2 ** 32 + bytes.readUInt32LE(0),
  toBuffer: () => Buffer.alloc(8),
  fromJSON: Number,
  toJSON: Number,
  isValid: Number.isFinite,
  compare: (a: number, b: number) => Math.sign(a - b),
});

function prefixOf({ name }: Job): string {
  return `${name}.${TOPIC_PREFIX}`;
}

function topicOf(job: Job): string {
  return `${prefixOf(job)}.${job.source.schema.own}.${job.tables[0].name}`;
}

async function createTopic(job: Job): Promise<KafkaServer> {
  broker ??= startKafka({ settings: {}, jvm: ['-Xms1g', '-Xmx1g'] });
  await withCluster(await broker, (cluster) => ensureTopic(cluster, topicOf(job), { partitions: 1 }));
  return broker;
}

async function checkTopic(kafka: KafkaServer, job: Job, toJson: (message: Buffer) => string): Promise<void> {
  const [topic, file] = [topicOf(job), join(job.folder, 'events.jsonl')];
  const lines: string[] = [];
  const flush = (): void => appendFileSync(file, lines.splice(0).join(''));
  await withCluster(kafka, async (cluster) => {
    await readPartition(cluster, { topic, partition: 0, awaitOpen: true }, ({ value }) => {
      if (value && lines.push(`${toJson(value)}\n`) === LINES_PER_WRITE) flush();
    });
    flush();
    await deleteTopic(cluster, topic);
  });
  await checkEvents(file, DEBEZIUM_VALUES, job);
}
