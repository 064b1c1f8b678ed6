import { crc32c, Writer } from '@platformatic/kafka';
import { ByteOutput } from '../formats/byte-output.ts';

/** Where the fields of a batch's header start, in version 2 of Kafka's format. */
export const BatchField = {
  baseOffset: 0,
  length: 8,
  leaderEpoch: 12,
  magic: 16,
  crc: 17,
  attributes: 21,
  lastOffsetDelta: 23,
  firstTimestamp: 27,
  maxTimestamp: 35,
  producerId: 43,
  producerEpoch: 51,
  baseSequence: 53,
  recordCount: 57,
  records: 61,
} as const;
export const BatchAttribute = { compression: 0x07, transactional: 0x10, control: 0x20 } as const;
export const MAGIC = 2;

export interface ProducerIdentity {
  readonly producerId: bigint;
  readonly producerEpoch: number;
}

/** For a batch outside any transaction. */
export const NO_PRODUCER: ProducerIdentity = { producerId: -1n, producerEpoch: -1 };

/** A record's headers, already encoded. */
export type Headers = ByteOutput;

export function encodeHeaders(entries: readonly (readonly [name: string, value: Uint8Array])[]): Headers {
  const out = new ByteOutput(64);
  out.zigzag(entries.length, 0);
  for (const part of entries.flatMap(([name, value]) => [Buffer.from(name), value])) {
    out.zigzag(part.length, 0);
    out.raw(part);
  }
  return out;
}

export const NO_HEADERS = encodeHeaders([]);

/** Records for one partition, written in place. They all get the time at which the batch is sealed. */
export class RecordBatchBuilder {
  readonly #out: ByteOutput;
  count = 0;

  constructor(capacity: number) {
    this.#out = new ByteOutput(Math.max(capacity, BatchField.records));
    this.#out.length = BatchField.records;
  }

  get byteLength(): number {
    return this.#out.length;
  }

  /** Adds the record, unless there are others and it would take the batch past `maxBytes`. */
  add(key: ByteOutput | null, value: ByteOutput | null, headers: Headers, maxBytes: number): boolean {
    const out = this.#out;
    // A record is its length, an unused byte, its time and offset as differences, key, value and headers.
    const length = 2 + varintBytes(this.count) + fieldBytes(key) + fieldBytes(value) + headers.length;
    if (this.count > 0 && out.length + varintBytes(length) + length > maxBytes) return false;
    out.zigzag(length, 0);
    out.byte(0);
    out.byte(0);
    out.zigzag(this.count++, 0);
    writeField(out, key);
    writeField(out, value);
    out.copy(headers.view, 0, headers.length);
    return true;
  }

  seal({ producerId, producerEpoch }: ProducerIdentity, baseSequence: number): Buffer {
    const { view, written } = this.#out;
    const nowMs = BigInt(Date.now());
    view.setBigInt64(BatchField.baseOffset, 0n);
    view.setInt32(BatchField.length, written.length - BatchField.leaderEpoch);
    view.setInt32(BatchField.leaderEpoch, -1);
    view.setInt8(BatchField.magic, MAGIC);
    view.setInt16(BatchField.attributes, producerId < 0 ? 0 : BatchAttribute.transactional);
    view.setInt32(BatchField.lastOffsetDelta, this.count - 1);
    view.setBigInt64(BatchField.firstTimestamp, nowMs);
    view.setBigInt64(BatchField.maxTimestamp, nowMs);
    view.setBigInt64(BatchField.producerId, producerId);
    view.setInt16(BatchField.producerEpoch, producerEpoch);
    view.setInt32(BatchField.baseSequence, baseSequence);
    view.setInt32(BatchField.recordCount, this.count);
    view.setUint32(BatchField.crc, checksumOf(written));
    return written;
  }
}

function writeField(out: ByteOutput, field: ByteOutput | null): void {
  if (field === null) {
    out.zigzag(-1, -1);
  } else {
    out.zigzag(field.length, 0);
    out.copy(field.view, 0, field.length);
  }
}

function fieldBytes(field: ByteOutput | null): number {
  return field === null ? 1 : varintBytes(field.length) + field.length;
}

/** Of a number that is not negative. One bit goes to the sign. */
function varintBytes(value: number): number {
  return ((39 - Math.clz32(value)) / 7) | 0;
}

export function checksumOf(batch: Buffer): number {
  // The library would copy a plain buffer.
  return crc32c(Writer.create().append(batch.subarray(BatchField.attributes)).dynamicBuffer);
}
