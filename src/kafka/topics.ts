import { ConfigResourceTypes, createTopicsV7, deleteTopicsV6, describeConfigsV4 } from '@platformatic/kafka';
import { BROKER_TIMEOUT_MS, type Cluster, evenIfRefused } from './cluster.ts';
import { BrokerError, isBrokerError } from './errors.ts';

export const MAX_TOPIC_NAME_LENGTH = 249;
const BROKER_DEFAULT = -1;
const DEFAULT_TOMBSTONE_RETENTION_MS = 86_400_000;

/** What is left out is the brokers' default. */
export interface TopicSettings {
  readonly partitions?: number;
  readonly replicationFactor?: number;
  readonly configs?: Readonly<Record<string, string>>;
}

export interface TopicInfo {
  readonly name: string;
  readonly partitionCount: number;
  /** These are unknown if the user may not read the topic's settings. */
  readonly maxBatchBytes: number | undefined;
  readonly cleanupPolicy: string | undefined;
  /** Or else Kafka's default. */
  readonly tombstoneRetentionMs?: number;
}

/** Those of these topics that exist. */
export function describeTopics(cluster: Cluster, names: readonly string[]): Promise<TopicInfo[]> {
  return cluster.request('describe its topics', async () => {
    const counts = await cluster.partitionCounts(names);
    if (counts.size === 0) return [];
    const resources = [...counts.keys()].map((resourceName) => ({
      resourceType: ConfigResourceTypes.TOPIC,
      resourceName,
      configurationKeys: ['max.message.bytes', 'cleanup.policy', 'delete.retention.ms'],
    }));
    const { results } = await evenIfRefused(describeConfigsV4.api.async(await cluster.any(), resources, false, false));
    return results.map(({ resourceName: name, configs }) => {
      const setting = (key: string): string | undefined => configs.find(({ name }) => name === key)?.value ?? undefined;
      return {
        name,
        partitionCount: counts.get(name) ?? 0,
        maxBatchBytes: Number(setting('max.message.bytes')) || undefined,
        cleanupPolicy: setting('cleanup.policy'),
        tombstoneRetentionMs: Number(setting('delete.retention.ms') ?? DEFAULT_TOMBSTONE_RETENTION_MS),
      };
    });
  });
}

/** Creates the topic unless it exists. */
export async function ensureTopic(cluster: Cluster, name: string, settings: TopicSettings): Promise<TopicInfo> {
  const [existing] = await describeTopics(cluster, [name]);
  if (existing) return existing;
  await createTopic(cluster, name, settings, { dryRun: false });
  return cluster.request(`create the topic ${name}`, async () => {
    const [created] = await describeTopics(cluster, [name]);
    if (!created) throw new BrokerError('UNKNOWN_TOPIC_OR_PARTITION', `create the topic ${name}`);
    return created;
  });
}

export async function createTopic(
  cluster: Cluster,
  name: string,
  { partitions = BROKER_DEFAULT, replicationFactor = BROKER_DEFAULT, configs = {} }: TopicSettings,
  { dryRun }: { dryRun: boolean },
): Promise<void> {
  const topic = {
    name,
    numPartitions: partitions,
    replicationFactor,
    assignments: [],
    configs: Object.entries(configs).map(([name, value]) => ({ name, value })),
  };
  try {
    await cluster.request(`create the topic ${name}`, async () =>
      createTopicsV7.api.async(await cluster.controller(), [topic], BROKER_TIMEOUT_MS, dryRun),
    );
  } catch (error) {
    if (!isBrokerError(error, 'TOPIC_ALREADY_EXISTS')) throw error;
  }
}

/** Resolves once the topic is gone. */
export function deleteTopic(cluster: Cluster, name: string): Promise<void> {
  const action = `delete the topic ${name}`;
  const exists = async (): Promise<boolean> => (await cluster.partitionCounts([name])).has(name);
  return cluster.request(action, async () => {
    if (await exists()) await deleteTopicsV6.api.async(await cluster.controller(), [{ name }], BROKER_TIMEOUT_MS);
    if (await exists()) throw new BrokerError('REQUEST_TIMED_OUT', action);
  });
}
