import { createHash } from 'node:crypto';
import { TailraceError } from '../../model/errors.ts';
import { type TableSchema, tableLabel } from '../../model/schema.ts';
import type { LogicalType } from '../../model/types.ts';
import { isStruct } from './messages/wire.ts';

// How Debezium's PostgreSQL connector sends a TOAST value that an update left unchanged.

/** With fewer elements, an array is hardly ever stored out of its row. */
const LONG_ARRAY = 128;

/** Debezium bends its placeholder to the column's type. */
export class Placeholder {
  readonly #text: string;
  readonly #bytes: Buffer;
  readonly #spellings: readonly string[];

  constructor(text: string) {
    this.#text = text;
    this.#bytes = Buffer.from(text);
    const base64 = this.#bytes.toString('base64');
    this.#spellings = [text, base64, JSON.stringify({ [text]: text }), nameUuid(this.#bytes)];
  }

  is(value: unknown): boolean {
    if (typeof value === 'string') return this.#spellings.includes(value);
    if (typeof value !== 'object' || value === null) return false;
    if (value instanceof Buffer) return value.equals(this.#bytes);
    if (!Array.isArray(value)) return isStruct(value) && value[this.#text] === this.#text;
    if (value.length === 1) return this.is(value[0]);
    return value.length === this.#bytes.length && this.#bytes.every((byte, at) => value[at] === byte);
  }
}

/** Whether it is an array that could be stored out of its row, of a type for which Debezium has no placeholder. */
export function mayComeAsNull(value: unknown, type: LogicalType): boolean {
  if (!Array.isArray(value) || value.length < LONG_ARRAY) return false;
  if (type.kind !== 'array') return typeof value[0] !== 'string';
  const { element } = type;
  return element.kind === 'integer' ? element.bits < 32 : !['text', 'json', 'binary', 'uuid'].includes(element.kind);
}

export function nullInDoubt(table: TableSchema, column: string): TailraceError {
  return new TailraceError(
    'KAFKA_NULL_IN_DOUBT',
    `An update of ${tableLabel(table)} has NULL in ${column}, which is also how Debezium sends a long array of that type that did not change.`,
    'Give the table REPLICA IDENTITY FULL. For the updates sent until then, add null.arrays=unchanged or null.arrays=null to the source URL.',
  );
}

/** Version 3, with no namespace, as Java makes it. */
function nameUuid(name: Buffer): string {
  const bytes = createHash('md5').update(name).digest();
  bytes[6] = (bytes[6] & 0x0f) | 0x30;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  return bytes.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}
