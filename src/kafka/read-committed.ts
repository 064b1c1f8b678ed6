import { TailraceError } from '../model/errors.ts';
import type { Cluster } from './cluster.ts';
import { decompress } from './decompress.ts';
import { type Fetched, fetchPartition, offsetAt } from './fetch.ts';
import { BatchAttribute, BatchField, checksumOf, MAGIC } from './record-batch.ts';

const ABORT_MARKER = 0;
const OPEN_TRANSACTION_POLL_MS = 50;

export interface KafkaRecord {
  readonly offset: number;
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  readonly headers: readonly (readonly [name: string, value: Buffer | null])[];
}

/**
 * Gives `visit` the committed records from `offset` on, and returns the offset to fetch next. `onHole` is called, in its
 * turn, where compaction has removed records.
 */
export async function readCommitted(
  fetched: Fetched,
  offset: number,
  visit: (record: KafkaRecord) => void,
  onHole?: () => void,
): Promise<number> {
  const toCome = fetched.aborted.toSorted((a, b) => b.firstOffset - a.firstOffset);
  // A producer is in here from the first offset of each transaction that it aborted until that transaction's marker.
  const aborting = new Set<bigint>();
  let next = offset;
  for (const batch of wholeBatches(fetched)) {
    const baseOffset = Number(batch.readBigInt64BE(BatchField.baseOffset));
    const lastOffset = baseOffset + batch.readInt32BE(BatchField.lastOffsetDelta);
    const attributes = batch.readInt16BE(BatchField.attributes);
    const producerId = batch.readBigInt64BE(BatchField.producerId);
    for (let first = toCome.at(-1); first && first.firstOffset <= lastOffset; first = toCome.at(-1)) {
      aborting.add(first.producerId);
      toCome.pop();
    }
    if (baseOffset > next) onHole?.();
    next = Math.max(next, baseOffset);
    if (attributes & BatchAttribute.control) {
      // A marker's key is a version and a type. Compaction can leave its batch empty.
      for (const { key } of await recordsOf(batch))
        if (key?.readInt16BE(2) === ABORT_MARKER) aborting.delete(producerId);
    } else if (!(attributes & BatchAttribute.transactional && aborting.has(producerId))) {
      for (const record of await recordsOf(batch)) {
        if (record.offset < next) continue;
        if (record.offset > next) onHole?.();
        next = record.offset + 1;
        visit(record);
      }
      if (next <= lastOffset) onHole?.();
    }
    next = Math.max(next, lastOffset + 1);
  }
  return next;
}

/**
 * Reads all that is committed in a partition. With `awaitOpen`, it waits for transactions that are still open, which is
 * for a producer that has just started: the end of its predecessor's last may not have reached the partition yet.
 */
export async function readPartition(
  cluster: Cluster,
  {
    topic,
    partition,
    from = 'start',
    awaitOpen = false,
  }: { topic: string; partition: number; from?: 'start' | 'end'; awaitOpen?: boolean },
  visit: (record: KafkaRecord) => void,
): Promise<void> {
  let offset = await offsetAt(cluster, { topic, partition }, from);
  let awaited: number | undefined;
  for (let maxWaitMs = 0; ; maxWaitMs = OPEN_TRANSACTION_POLL_MS) {
    const fetched = await fetchPartition(cluster, { topic, partition, offset }, maxWaitMs);
    offset = await readCommitted(fetched, offset, visit);
    awaited ??= awaitOpen ? fetched.highWatermark : 0;
    // Compaction may remove a record in favour of a later one, so the end is the latest that was seen.
    if (offset >= Math.max(fetched.lastStableOffset, awaited)) return;
  }
}

/** A broker cuts the last batch off where the size limit falls. */
function* wholeBatches({ records, topic, partition }: Fetched): Generator<Buffer> {
  for (let at = 0; at + BatchField.leaderEpoch <= records.length; ) {
    const end = at + BatchField.leaderEpoch + records.readUInt32BE(at + BatchField.length);
    if (end > records.length) return;
    const batch = records.subarray(at, end);
    const intact = (): boolean => checksumOf(batch) === batch.readUInt32BE(BatchField.crc);
    if (batch[BatchField.magic] !== MAGIC || !intact()) {
      const where = `offset ${batch.readBigInt64BE(BatchField.baseOffset)} of ${topic}, partition ${partition}`;
      throw new TailraceError('KAFKA_BAD_BATCH', `The records at ${where} are damaged, or older than Kafka 0.11.`);
    }
    yield batch;
    at = end;
  }
}

async function recordsOf(batch: Buffer): Promise<KafkaRecord[]> {
  const count = batch.readInt32BE(BatchField.recordCount);
  if (count === 0) return [];
  const baseOffset = Number(batch.readBigInt64BE(BatchField.baseOffset));
  const codec = batch.readInt16BE(BatchField.attributes) & BatchAttribute.compression;
  const bytes = await decompress(codec, batch.subarray(BatchField.records));
  let at = 0;

  function varint(): number {
    let value = 0;
    for (let scale = 1, more = true; more; scale *= 0x80) {
      more = bytes[at] >= 0x80;
      value += (bytes[at++] & 0x7f) * scale;
    }
    return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
  }

  function field(): Buffer | null {
    const length = varint();
    if (length < 0) return null;
    at += length;
    return bytes.subarray(at - length, at);
  }

  // Most records have the headers of the one before.
  let headers: KafkaRecord['headers'] = [];
  let [headersAt, headersEnd] = [0, 0];
  const records: KafkaRecord[] = [];
  while (records.length < count) {
    const end = varint() + at;
    at++; // attributes
    varint(); // time
    const offset = baseOffset + varint();
    const key = field();
    const value = field();
    if (bytes.compare(bytes, headersAt, headersEnd, at, end) !== 0) {
      [headersAt, headersEnd] = [at, end];
      headers = Array.from({ length: varint() }, () => [String(field()), field()] as const);
    }
    at = end;
    records.push({ offset, key, value, headers });
  }
  return records;
}
