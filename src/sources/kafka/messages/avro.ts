import avro from 'avsc';
import { type Decoded, LongDigits, Malformed, type Struct, type WireSchema } from './wire.ts';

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
  readonly type: avro.Type;
}

/** A zero, then the schema's id. */
export const AVRO_HEADER_BYTES = 5;
const NOT_ITS_SCHEMA = 'does not match the Avro schema that it names';
const OPTIONS = { wrapUnions: 'never', omitRecordMethods: true } as const;

const EXACT_LONG = avro.types.LongType.__with({
  fromBuffer(bytes: Buffer): number | LongDigits {
    const value = bytes.readInt32LE(4) * 2 ** 32 + bytes.readUInt32LE(0);
    return Number.isSafeInteger(value) ? value : new LongDigits(String(bytes.readBigInt64LE()));
  },
  ...{ toBuffer: onlyRead, fromJSON: onlyRead, toJSON: onlyRead, isValid: onlyRead, compare: onlyRead },
}) as avro.Type;

const PRIMITIVES = new Map<string, Compiled>([
  ['int', { schema: { type: 'int32' }, type: typeOf('int') }],
  ['long', { schema: { type: 'int64' }, type: EXACT_LONG }],
  ...['null', 'boolean', 'float', 'double', 'bytes', 'string'].map((type): [string, Compiled] => [
    type,
    { schema: { type }, type: typeOf(type) },
  ]),
]);

/** avsc believes an array's count, so a damaged one would keep it reading. No message has more items than bytes. */
let itemsLeft = 0;

/** A decoder for the schemas that Avro converters make of Connect's. */
export function avroDecoder(schemaText: string): (bytes: Buffer) => Decoded {
  const { schema, type } = compile(JSON.parse(schemaText), '', new Map());
  return (bytes) => {
    itemsLeft = bytes.length;
    try {
      const { value, offset } = type.decode(bytes, AVRO_HEADER_BYTES);
      if (offset === bytes.length) return { schema, payload: value };
    } catch {
      // Its errors may hold a value.
    }
    throw new Malformed(NOT_ITS_SCHEMA);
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
    const item = compile(type.items ?? type.values ?? '', namespace, named);
    const counted = new Converted([item.type], ({ f0 }) => {
      if (--itemsLeft < 0) throw new Malformed(NOT_ITS_SCHEMA);
      return f0;
    });
    return type.type === 'array'
      ? { schema: { type: 'array', items: item.schema }, type: typeOf({ type: 'array', items: counted }) }
      : { schema: { type: 'map' }, type: typeOf({ type: 'map', values: counted }) };
  }
  const plain = compile(type.type, namespace, named);
  const connect = { name: type['connect.name'], parameters: type['connect.parameters'] };
  return { schema: { ...connect, type: type['connect.type'] ?? plain.schema.type }, type: plain.type };
}

function union(branches: readonly Compiled[]): Compiled {
  const present = branches.filter(({ schema }) => schema.type !== 'null');
  const schema = present.length === 1 ? present[0].schema : { type: 'union' };
  return { schema: { ...schema, optional: true }, type: typeOf(branches.map(({ type }) => type)) };
}

function record(definition: AvroObject, namespace: string, named: Map<string, Compiled>): Compiled {
  const fields = (definition.fields ?? []).map((field) => {
    const { schema, type } = compile(field.type, namespace, named);
    const name = field['tailrace.name'] ?? field.name;
    const asBytes = schema.type === 'bytes' && typeof field.default === 'string';
    const fallback = asBytes ? Buffer.from(field.default as string, 'latin1') : field.default;
    return { name, type, schema: { optional: false, ...schema, field: name, default: fallback } };
  });
  const type = fields.every(({ name }) => /^[A-Za-z_]\w*$/.test(name) && name !== '__proto__')
    ? typeOf({ type: 'record', fields: fields.map(({ name, type }) => ({ name, type })) })
    : new Converted(
        fields.map(({ type }) => type),
        (value) => Object.fromEntries(fields.map(({ name }, index) => [name, value[`f${index}`]])),
      );
  const name = `${namespace}.${definition.name}`;
  const schema = {
    type: 'struct',
    name: definition['connect.name'] ?? name,
    fields: fields.map(({ schema }) => schema),
  };
  named.set(name, { schema, type });
  return { schema, type };
}

/** Reads these types in turn, as the fields `f0`, `f1` and so on, and makes one value of them. */
class Converted extends avro.types.LogicalType {
  protected override readonly _fromValue: (fields: Struct) => unknown;

  constructor(types: readonly avro.Type[], convert: (fields: Struct) => unknown) {
    super(
      { type: 'record', fields: types.map((type, index) => ({ name: `f${index}`, type })) } as avro.Schema,
      OPTIONS,
    );
    this._fromValue = convert;
  }
}

function typeOf(schema: unknown): avro.Type {
  return avro.Type.forSchema(schema as avro.Schema, OPTIONS);
}

function onlyRead(): never {
  throw new Error('This type is only for reading.');
}
