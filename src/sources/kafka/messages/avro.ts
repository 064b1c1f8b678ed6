import { type Decoded, LongDigits, Malformed, type WireSchema } from './wire.ts';

type AvroType = string | readonly AvroType[] | AvroObject;

interface AvroObject {
  readonly type: AvroType;
  readonly name?: string;
  readonly namespace?: string;
  readonly fields?: readonly { name: string; type: AvroType; default?: unknown; 'tailrace.name'?: string }[];
  readonly items?: AvroType;
  readonly values?: AvroType;
  readonly 'connect.name'?: string;
  readonly 'connect.type'?: string;
  readonly 'connect.parameters'?: Record<string, string>;
}

interface Compiled {
  readonly schema: WireSchema;
  readonly read: (input: Input) => unknown;
}

/** A zero, then the schema's id. */
export const AVRO_HEADER_BYTES = 5;
const NOT_ITS_SCHEMA = 'does not match the Avro schema that it names';

const PRIMITIVES = new Map<string, Compiled>([
  ['null', { schema: { type: 'null' }, read: () => null }],
  ['boolean', { schema: { type: 'boolean' }, read: (input) => input.take(1)[0] !== 0 }],
  ['int', { schema: { type: 'int32' }, read: (input) => input.long() }],
  ['long', { schema: { type: 'int64' }, read: (input) => input.long() }],
  ['float', { schema: { type: 'float' }, read: (input) => input.take(4).readFloatLE() }],
  ['double', { schema: { type: 'double' }, read: (input) => input.take(8).readDoubleLE() }],
  ['bytes', { schema: { type: 'bytes' }, read: (input) => input.take(input.count()) }],
  ['string', { schema: { type: 'string' }, read: (input) => input.take(input.count()).toString() }],
]);

/** A decoder for the schemas that Confluent's converter makes of Connect's. */
export function avroDecoder(schemaText: string): (bytes: Buffer) => Decoded {
  const { schema, read } = compile(JSON.parse(schemaText), '', new Map());
  return (bytes) => {
    const input = new Input(bytes);
    const payload = read(input);
    if (input.left > 0) throw new Malformed(NOT_ITS_SCHEMA);
    return { schema, payload };
  };
}

function compile(type: AvroType, namespace: string, named: Map<string, Compiled>): Compiled {
  if (typeof type === 'string') {
    const known = PRIMITIVES.get(type) ?? named.get(`${namespace}.${type}`) ?? named.get(type);
    if (!known) throw new Malformed(`has the Avro type ${type}, which change events do not use`);
    return known;
  }
  if (!('type' in type)) return union(type.map((branch) => compile(branch, namespace, named)));
  if (type.type === 'record') return record(type, type.namespace ?? namespace, named);
  if (type.type === 'array' || type.type === 'map') {
    const { schema, read } = compile(type.items ?? type.values ?? '', namespace, named);
    if (type.type === 'array') return { schema: { type: 'array', items: schema }, read: (input) => input.list(read) };
    const entry = (input: Input): [string, unknown] => [input.take(input.count()).toString(), read(input)];
    return { schema: { type: 'map' }, read: (input) => Object.fromEntries(input.list(entry)) };
  }
  const { schema, read } = compile(type.type, namespace, named);
  const connect = { name: type['connect.name'], parameters: type['connect.parameters'] };
  return { schema: { ...connect, type: type['connect.type'] ?? schema.type }, read };
}

function union(branches: readonly Compiled[]): Compiled {
  const present = branches.filter(({ schema }) => schema.type !== 'null');
  return {
    schema: { ...(present.length === 1 ? present[0].schema : { type: 'union' }), optional: true },
    read(input) {
      const branch = branches[Number(input.long())];
      if (!branch) throw new Malformed(NOT_ITS_SCHEMA);
      return branch.read(input);
    },
  };
}

function record(type: AvroObject, namespace: string, named: Map<string, Compiled>): Compiled {
  const fields = (type.fields ?? []).map((field) => {
    const { schema, read } = compile(field.type, namespace, named);
    const name = field['tailrace.name'] ?? field.name;
    const asBytes = schema.type === 'bytes' && typeof field.default === 'string';
    const fallback = asBytes ? Buffer.from(field.default as string, 'latin1') : field.default;
    return { name, read, schema: { optional: false, ...schema, field: name, default: fallback } };
  });
  const name = `${namespace}.${type.name}`;
  const compiled: Compiled = {
    schema: { type: 'struct', name: type['connect.name'] ?? name, fields: fields.map(({ schema }) => schema) },
    read: (input) => Object.fromEntries(fields.map(({ name, read }) => [name, read(input)])),
  };
  named.set(name, compiled);
  return compiled;
}

class Input {
  readonly #bytes: Buffer;
  #at = AVRO_HEADER_BYTES;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  get left(): number {
    return this.#bytes.length - this.#at;
  }

  take(length: number): Buffer {
    if (length > this.left) throw new Malformed(NOT_ITS_SCHEMA);
    this.#at += length;
    return this.#bytes.subarray(this.#at - length, this.#at);
  }

  /** Zigzag, seven bits a byte. Up to seven bytes fit a double. */
  long(): number | LongDigits {
    const start = this.#at;
    let value = 0;
    for (let scale = 1, more = true; more; scale *= 0x80) {
      if (this.left === 0 || this.#at - start === 10) throw new Malformed(NOT_ITS_SCHEMA);
      more = this.#bytes[this.#at] >= 0x80;
      value += (this.#bytes[this.#at++] & 0x7f) * scale;
    }
    if (this.#at - start <= 7) return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
    const bits = this.#bytes
      .subarray(start, this.#at)
      .reduceRight((sum, byte) => (sum << 7n) | BigInt(byte & 0x7f), 0n);
    const long = (bits >> 1n) ^ -(bits & 1n);
    return Number.isSafeInteger(Number(long)) ? Number(long) : new LongDigits(String(long));
  }

  count(): number {
    const count = Number(this.long());
    if (count < 0) throw new Malformed(NOT_ITS_SCHEMA);
    return count;
  }

  /** Blocks of items. A negative count is followed by the block's size. */
  list<T>(read: (input: Input) => T): T[] {
    const items: T[] = [];
    for (let count = Number(this.long()); count !== 0; count = Number(this.long())) {
      if (count < 0) this.long();
      if (items.length + Math.abs(count) > this.#bytes.length) throw new Malformed(NOT_ITS_SCHEMA);
      for (let index = Math.abs(count); index > 0; index--) items.push(read(this));
    }
    return items;
  }
}
