import { ByteOutput } from '../../formats/byte-output.ts';
import { BROKER_TIMEOUT_MS, type Cluster } from '../../kafka/cluster.ts';
import { isBrokerError } from '../../kafka/errors.ts';
import { fetchPartition, offsetAt } from '../../kafka/fetch.ts';
import { type KafkaRecord, readCommitted, readPartition } from '../../kafka/read-committed.ts';
import type { TopicWriter } from '../../kafka/topic-writer.ts';
import { describeTopics, ensureTopic, type TopicInfo } from '../../kafka/topics.ts';
import { UsageError } from '../../model/errors.ts';
import {
  assertReadableFormat,
  type Checkpoint,
  type PipelineState,
  type TableState,
  type TableStates,
} from '../../model/state.ts';
import type { KafkaSinkSettings } from './settings.ts';

// The topic is compacted. Its first partition has a record for the claim, one for the checkpoint and two for each
// table, so a commit costs the same with one table or thousands. Its second is the mailbox.

const STATE_PARTITION = 0;
export const MAILBOX_PARTITION = 1;
const [CLAIM, CHECKPOINT, TABLE, TOPIC] = ['claim', 'checkpoint', 'table ', 'topic '];
const CLAIM_POLL_MS = 500;
const COMPACTED = { 'cleanup.policy': 'compact' };
/** Only closed segments are compacted, and every start reads the rest. */
const QUICK_TO_READ = {
  'segment.bytes': String(16 << 20),
  'max.message.bytes': String(8 << 20),
  'min.cleanable.dirty.ratio': '0.1',
};

/** Who writes, and what. */
export interface Claim {
  readonly format: number;
  readonly writer: string;
  /** Tells one writer's claims apart. */
  readonly session: string;
  /** The last writer that was a pipeline, and not a command on an errand. */
  readonly owner: string | undefined;
  /** The parameters that a pipeline cannot change, as in a URL. */
  readonly layout: string;
}

/** The topic that has a table's rows, and the number of partitions by which their keys were spread. */
export interface Placement {
  readonly topicId: string | undefined;
  readonly partitions: number;
  /** A digest of how the keys are written, where that decides their partitions. */
  readonly keys?: string;
}

export interface Saved {
  readonly claim: Claim | undefined;
  readonly state: PipelineState | undefined;
  /** By the topic's name. */
  readonly placements: ReadonlyMap<string, Placement>;
  /** The offset up to which the state topic was read. */
  readonly end: number;
}

export const NOTHING_SAVED: Saved = { claim: undefined, state: undefined, placements: new Map(), end: 0 };

export async function ensureStateTopic(
  cluster: Cluster,
  { stateTopic, newTopics }: KafkaSinkSettings,
): Promise<TopicInfo> {
  const ensure = (configs: Record<string, string>): Promise<TopicInfo> =>
    ensureTopic(cluster, stateTopic, { ...newTopics, partitions: MAILBOX_PARTITION + 1, configs });
  return ensure({ ...COMPACTED, ...QUICK_TO_READ }).catch((error) => {
    // Hosted clusters limit what may be set.
    if (!isBrokerError(error, 'POLICY_VIOLATION', 'INVALID_CONFIG')) throw error;
    return ensure(COMPACTED);
  });
}

/** Set `awaitOpen` once the earlier writer has been fenced. */
export async function readSaved(cluster: Cluster, topic: string, { awaitOpen = false } = {}): Promise<Saved> {
  const [info] = await describeTopics(cluster, [topic]);
  if (!info) return NOTHING_SAVED;
  if ((info.cleanupPolicy ?? 'compact') !== 'compact' || info.partitionCount <= MAILBOX_PARTITION) {
    throw new UsageError(
      `The topic ${topic} is not fit to keep the pipeline's state.`,
      'Give it two partitions and cleanup.policy=compact.',
    );
  }
  const latest = new Map<string, Buffer | null>();
  // A new leader that does not yet know how much is committed serves a fetch with too little, but refuses this.
  let end = await offsetAt(cluster, { topic, partition: STATE_PARTITION }, 'end');
  await readPartition(cluster, { topic, partition: STATE_PARTITION, awaitOpen }, ({ key, value, offset }) => {
    latest.set(String(key), value);
    end = Math.max(end, offset + 1);
  });

  const foreign = new UsageError(
    `The topic ${topic} holds records that Tailrace did not write.`,
    'Give the pipeline another --name.',
  );
  const parsed = <T>(key: string): T | undefined => {
    try {
      return JSON.parse(String(latest.get(key) ?? null)) ?? undefined;
    } catch {
      throw foreign;
    }
  };
  const claim = parsed<Claim>(CLAIM);
  if (claim) assertReadableFormat(claim.format);
  else if (latest.size > 0) throw foreign;
  const all = <T>(prefix: string): Map<string, T> => {
    const found = new Map<string, T>();
    for (const key of latest.keys()) {
      const value = key.startsWith(prefix) ? parsed<T>(key) : undefined;
      if (value) found.set(key.slice(prefix.length), value);
    }
    return found;
  };
  const checkpoint = parsed<Checkpoint>(CHECKPOINT);
  const state = checkpoint && { checkpoint, tables: all<TableState>(TABLE) };
  return { claim, state, placements: all<Placement>(TOPIC), end };
}

/**
 * Whether this committed claim is the next record after what was read, which proves that nothing was missed. Any broker
 * that takes itself for the leader serves a read, but a write needs all the replicas in sync.
 */
export async function followsDirectly(cluster: Cluster, topic: string, { end }: Saved, claim: Claim): Promise<boolean> {
  const records: KafkaRecord[] = [];
  const giveUpAtMs = performance.now() + BROKER_TIMEOUT_MS;
  for (let offset = end; records.length === 0 && performance.now() < giveUpAtMs; ) {
    const fetched = await fetchPartition(cluster, { topic, partition: STATE_PARTITION, offset }, CLAIM_POLL_MS);
    offset = await readCommitted(fetched, offset, (record) => records.push(record));
  }
  return String(records[0]?.value) === JSON.stringify(claim);
}

/** Readers see the end of a transaction a moment after the broker has answered it. This waits for that. */
export function awaitVisible(cluster: Cluster, topic: string): Promise<void> {
  return readPartition(cluster, { topic, partition: STATE_PARTITION, from: 'end', awaitOpen: true }, () => {});
}

export function writeClaim(writer: TopicWriter, claim: Claim): void {
  put(writer, CLAIM, claim);
}

export function writePlacement(writer: TopicWriter, topic: string, placement: Placement): void {
  put(writer, TOPIC + topic, placement);
}

/** Writes the checkpoint, and the tables that differ from `earlier`. */
export function writeState(writer: TopicWriter, { checkpoint, tables }: PipelineState, earlier: TableStates): void {
  if (tables !== earlier) {
    for (const [id, table] of tables) if (earlier.get(id) !== table) put(writer, TABLE + id, table);
    for (const id of earlier.keys()) if (!tables.has(id)) put(writer, TABLE + id, undefined);
  }
  put(writer, CHECKPOINT, checkpoint);
}

function put(writer: TopicWriter, key: string, value: object | undefined): void {
  writer.addTo(STATE_PARTITION, bytesOf(key), value ? bytesOf(JSON.stringify(value)) : null);
}

export function bytesOf(text: string): ByteOutput {
  const out = new ByteOutput(0);
  out.raw(Buffer.from(text));
  return out;
}
