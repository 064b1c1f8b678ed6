import type { KafkaRecord } from '../../../kafka/read-committed.ts';
import type { MessageDecoder } from './decoder.ts';
import { inferredReading, type Reading, readingOf } from './readings.ts';
import { type Stamp, stampOf } from './stamp.ts';
import { isStruct, Malformed, own, type Struct, type WireSchema } from './wire.ts';

export interface Field {
  readonly reading: Reading;
  readonly default?: unknown;
  readonly isRequired?: boolean;
}

export type Fields = ReadonlyMap<string, Field>;

/** A change event that has been found sound. */
export interface Change {
  readonly op: 'r' | 'c' | 'u' | 'd' | 't';
  readonly before: Struct | undefined;
  readonly after: Struct | undefined;
  /** Absent if the message has no schema. */
  readonly fields: Fields | undefined;
  readonly key: Struct;
  readonly keyNames: readonly string[];
  readonly source: Struct;
  readonly stamp: Stamp;
  readonly transaction: { readonly id: string; readonly order: unknown } | undefined;
  /** For a row of one of Debezium's snapshots, other than an incremental one. */
  readonly snapshot: 'within' | 'last' | undefined;
  /** Debezium names each of its runs anew. */
  readonly run: Buffer | undefined;
  /** From Tailrace's headers. */
  readonly omitted: readonly string[];
  readonly misfits: Struct | undefined;
  /** It stands for a delete that compaction has removed, and has only the key. */
  readonly isTombstone?: true;
}

const NOT_AN_ENVELOPE = "is not a change event in Debezium's envelope, with op, source, before and after";
const NONE: readonly string[] = [];
const fieldsBySchema = new WeakMap<WireSchema, Fields>();

/** Nothing for a message that says nothing about rows. */
export function parseChange(record: KafkaRecord, value: Buffer, decoder: MessageDecoder): Change | undefined {
  const { schema, payload } = decoder.decode(value);
  if (payload === null) return undefined;
  if (!isStruct(payload) || !isStruct(payload.source)) throw new Malformed(NOT_AN_ENVELOPE);
  const { op, source, transaction } = payload;
  if (op === 'm') return undefined;
  if (op !== 'r' && op !== 'c' && op !== 'u' && op !== 'd' && op !== 't') throw new Malformed(NOT_AN_ENVELOPE);
  const before = isStruct(payload.before) && (op === 'u' || op === 'd') ? payload.before : undefined;
  const after = isStruct(payload.after) && op !== 'd' ? payload.after : undefined;
  const rowSchema = Array.isArray(schema?.fields) ? schema.fields.find((field) => field?.field === 'after') : undefined;
  const key = op === 't' ? {} : parseKey(record, decoder).key;
  const stamp = stampOf(payload, source);
  const omitted = stamp.exact && jsonHeader(record, '__tailrace.omitted');
  const misfits = stamp.exact && jsonHeader(record, '__tailrace.misfits');
  const inSnapshot = op === 'r' && !stamp.exact && source.snapshot !== 'incremental';
  const change: Change = {
    op,
    before,
    after,
    fields: rowSchema && fieldsOf(rowSchema, source.connector),
    key,
    keyNames: Object.keys(key),
    source,
    stamp,
    transaction:
      isStruct(transaction) && typeof transaction.id === 'string'
        ? { id: transactionId(transaction.id), order: transaction.total_order }
        : undefined,
    snapshot: inSnapshot ? (String(source.snapshot).startsWith('last') ? 'last' : 'within') : undefined,
    run: header(record, '__debezium.context.runId'),
    omitted: Array.isArray(omitted) ? omitted : NONE,
    misfits: isStruct(misfits) ? misfits : undefined,
  };
  if (!(Math.abs(Number(source.ts_ms ?? 0)) < 2 ** 47)) throw new Malformed('has no valid time in source.ts_ms');
  if (op !== 't') validate(change);
  return change;
}

export function parseTombstone(record: KafkaRecord, decoder: MessageDecoder): Change | undefined {
  const { key, schema } = parseKey(record, decoder);
  const keyNames = Object.keys(key);
  if (keyNames.length === 0) return undefined;
  const change: Change = {
    ...{ op: 'd', before: key, after: undefined, key, keyNames, fields: schema && fieldsOf(schema, undefined) },
    ...{ source: {}, stamp: { madeMs: 0, timeMs: 0 }, transaction: undefined, snapshot: undefined, run: undefined },
    ...{ omitted: NONE, misfits: undefined, isTombstone: true },
  };
  validate(change);
  return change;
}

/** The change's own fields or, with no schema, those whose values show a type. */
export function knownFields({ fields, before, after }: Change): Fields {
  if (fields) return fields;
  const present = Object.entries(after ?? before ?? {}).filter(([, value]) => value !== null);
  return new Map(present.map(([name, value]) => [name, { reading: inferredReading(value) }]));
}

/** The names of all the table's columns, in order. With no schema, only Debezium and Tailrace are known to list nulls. */
export function columnNames({ fields, after, source, omitted }: Change): string[] | undefined {
  if (omitted.length > 0) return undefined;
  if (fields) return [...fields.keys()];
  return after && typeof source.version === 'string' ? Object.keys(after) : undefined;
}

/** Debezium adds to the number of a PostgreSQL transaction a position that differs from message to message. */
export function transactionId(id: string): string {
  return /^(\d+):\d+$/.exec(id)?.[1] ?? id;
}

function parseKey({ key }: KafkaRecord, decoder: MessageDecoder): { key: Struct; schema?: WireSchema } {
  try {
    const { payload, schema } = key ? decoder.decode(key) : { payload: null, schema: undefined };
    if (payload !== null && !isStruct(payload)) throw new Malformed('is not a set of columns');
    return { key: payload ?? {}, schema };
  } catch (error) {
    throw error instanceof Malformed ? new Malformed(`has a key that ${error.message}`) : error;
  }
}

function validate({ op, before, after, fields, keyNames, misfits }: Change): void {
  const row = op === 'd' ? before : after;
  if (!row) throw new Malformed(`has no ${op === 'd' ? 'before' : 'after'} image`);
  if (op === 'u' && !before && keyNames.length === 0)
    throw new Malformed('is an update with neither a key nor a before image');
  for (const name of keyNames) {
    const lacks = (own(row, name) ?? (misfits && own(misfits, name)) ?? null) === null || fields?.has(name) === false;
    if (lacks) throw new Malformed('has a key with a column that its row lacks');
  }
  if (fields && before) validateImage(before, fields);
  if (fields && after) validateImage(after, fields);
}

function validateImage(image: Struct, fields: Fields): void {
  for (const name in image) {
    const value = image[name];
    if (value !== null && fields.get(name)?.reading.accepts(value) === false)
      throw new Malformed(`has a value of ${name} that is not of its schema's type`);
  }
}

function fieldsOf(schema: WireSchema, connector: unknown): Fields {
  const known = fieldsBySchema.get(schema);
  if (known) return known;
  const isField = (field: WireSchema): boolean => typeof field?.field === 'string' && typeof field.type === 'string';
  if (!Array.isArray(schema.fields) || !schema.fields.every(isField))
    throw new Malformed('has a schema with no valid fields');
  const fields = new Map<string, Field>(
    schema.fields.map((field) => [
      field.field,
      { reading: readingOf(field, connector), default: field.default, isRequired: field.optional === false },
    ]),
  );
  fieldsBySchema.set(schema, fields);
  return fields;
}

function header({ headers }: KafkaRecord, wanted: string): Buffer | undefined {
  for (const header of headers) if (header[0] === wanted) return header[1] ?? undefined;
  return undefined;
}

function jsonHeader(record: KafkaRecord, wanted: string): unknown {
  const value = header(record, wanted);
  try {
    return value && JSON.parse(value.toString());
  } catch {
    throw new Malformed(`has a ${wanted} header that is not JSON`);
  }
}
