/** A schema as Kafka Connect's JSON converter spells it. An Avro schema is turned into this too. */
export interface WireSchema {
  readonly type: string;
  readonly name?: string;
  readonly field?: string;
  readonly parameters?: Readonly<Record<string, string>>;
  readonly fields?: readonly WireSchema[];
  readonly items?: WireSchema;
  readonly default?: unknown;
  readonly optional?: boolean;
}

export type Struct = Readonly<Record<string, unknown>>;

export interface Decoded {
  /** The same object for each message that has this schema. */
  readonly schema: WireSchema | undefined;
  readonly payload: unknown;
}

/** An integer that a double cannot hold. */
export class LongDigits {
  readonly digits: string;

  constructor(digits: string) {
    this.digits = digits;
  }

  toString(): string {
    return this.digits;
  }
}

/** Its message completes "The message …", and holds no value. */
export class Malformed extends Error {}

export function isStruct(value: unknown): value is Struct {
  if (typeof value !== 'object' || value === null) return false;
  return !(Array.isArray(value) || value instanceof LongDigits || value instanceof Uint8Array);
}

/** A field's value, whatever its name. */
export function own(struct: Struct, name: string): unknown {
  return Object.hasOwn(struct, name) ? struct[name] : undefined;
}

export function jsonOf(value: unknown): string {
  if (value instanceof LongDigits) return value.digits;
  if (value instanceof Buffer) return `"${value.toString('base64')}"`;
  if (Array.isArray(value)) return `[${value.map(jsonOf).join(',')}]`;
  if (!isStruct(value)) return JSON.stringify(value ?? null);
  const members = Object.entries(value).map(([name, member]) => `${JSON.stringify(name)}:${jsonOf(member)}`);
  return `{${members.join(',')}}`;
}
