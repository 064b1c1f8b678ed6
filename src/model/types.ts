/** The one type system between all sources and all sinks. */
export type LogicalType = ElementType | ArrayType;

export type ElementType =
  | { readonly kind: 'boolean' }
  | { readonly kind: 'integer'; readonly bits: 8 | 16 | 32 | 64; readonly signed: boolean }
  | { readonly kind: 'float'; readonly bits: 32 | 64 }
  | { readonly kind: 'decimal'; readonly precision: number; readonly scale: number }
  /** Days since 1970-01-01, proleptic Gregorian. */
  | { readonly kind: 'date' }
  /** Microseconds since 1970-01-01: an instant if `zoned`, otherwise a wall-clock reading. */
  | { readonly kind: 'timestamp'; readonly zoned: boolean }
  /** Signed microseconds. */
  | { readonly kind: 'duration' }
  /** Microseconds since midnight, up to and including 24:00:00. */
  | { readonly kind: 'time' }
  /**
   * Months, days and microseconds, none of which converts to another, as text with all six fields of ISO 8601:
   * `P1Y2M-3DT4H0M6.5S`. Years and months share a sign, and so do the last three.
   */
  | { readonly kind: 'interval' }
  /** As its 36 characters, in lower case. */
  | { readonly kind: 'uuid' }
  /** Always valid UTF-8. */
  | { readonly kind: 'text' }
  | { readonly kind: 'binary' }
  /** A JSON document as UTF-8 text. */
  | { readonly kind: 'json' };

/** A list, as a JSON array with no spaces. Each element is `null`, or what a JSON row has for a value of its type. */
export interface ArrayType {
  readonly kind: 'array';
  readonly element: ElementType;
}

/** How a column's values lie in memory: one 32-bit word each, two (low word first), or a run of bytes. */
export type Storage = 'word' | 'doubleWord' | 'bytes';

/** A decimal up to this precision is a scaled 64-bit integer. A wider one is its text, with every digit of its scale. */
const MAX_INT64_DECIMAL_PRECISION = 18;
/** What 128 bits hold, and so the widest decimal that warehouses have. They keep a wider one as text. */
export const MAX_NATIVE_DECIMAL_PRECISION = 38;

export const BOOLEAN: ElementType = { kind: 'boolean' };
export const INT32: ElementType = { kind: 'integer', bits: 32, signed: true };
export const INT64: ElementType = { kind: 'integer', bits: 64, signed: true };
export const INSTANT: ElementType = { kind: 'timestamp', zoned: true };
export const TEXT: ElementType = { kind: 'text' };
export const JSON_DOCUMENT: ElementType = { kind: 'json' };

export function storageOf(type: LogicalType): Storage {
  switch (type.kind) {
    case 'boolean':
    case 'date':
      return 'word';
    case 'integer':
    case 'float':
      return type.bits === 64 ? 'doubleWord' : 'word';
    case 'decimal':
      return type.precision <= MAX_INT64_DECIMAL_PRECISION ? 'doubleWord' : 'bytes';
    case 'timestamp':
    case 'duration':
    case 'time':
      return 'doubleWord';
    case 'interval':
    case 'uuid':
    case 'array':
    case 'text':
    case 'binary':
    case 'json':
      return 'bytes';
  }
}

/** A short name for people, such as `int32`, `decimal(12,4)` or `array<text>`. */
export function typeLabel(type: LogicalType): string {
  switch (type.kind) {
    case 'integer':
      return `${type.signed ? 'int' : 'uint'}${type.bits}`;
    case 'float':
      return `float${type.bits}`;
    case 'decimal':
      return `decimal(${type.precision},${type.scale})`;
    case 'timestamp':
      return type.zoned ? 'timestamptz' : 'timestamp';
    case 'array':
      return `array<${typeLabel(type.element)}>`;
    default:
      return type.kind;
  }
}
