import { type LogicalType, MAX_NATIVE_DECIMAL_PRECISION, storageOf } from '../../model/types.ts';
import type { TypeDialect } from '../sql/type-dialect.ts';
import { ELEMENT, intervalFromText } from '../sql/value-sql.ts';

const INTEGER_TYPES = { 8: 'TINYINT', 16: 'SMALLINT', 32: 'INTEGER', 64: 'BIGINT' } as const;

export const duckdbTypes: TypeDialect = {
  typeName,
  limits: () => undefined,
  // A document is kept as its text.
  jsonLimits: { uniqueKeys: false, maxDepth: Number.POSITIVE_INFINITY, exactDigits: Number.POSITIVE_INFINITY },
  keepsNegativeZero: true,
  fromParquet(expression, type) {
    if (type.kind === 'duration') return `to_microseconds(${expression})`;
    if (type.kind === 'boolean') return `CAST(${expression} AS BOOLEAN)`;
    const isText = storageOf(type) === 'bytes' && type.kind !== 'binary';
    return isText && type.kind !== 'text' ? fromText(expression, type) : expression;
  },
  asText,
  fromText,
  keyValue: comparable,
  fingerprint: comparable,
  hashInputs,
};

/**
 * DuckDB's hash is sound only up to 64 bits. It takes an empty list for NULL, and a wide decimal's 0 for its -1. In a
 * string it barely mixes every eighth byte, so the string is also hashed four bytes further on.
 */
function hashInputs(expression: string, type: LogicalType): string[] {
  if (type.kind === 'float') return [expression, `signbit(${expression})`];
  if (storageOf(type) !== 'bytes') return [expression];
  const bytes = type.kind === 'binary' ? expression : asText(expression, type);
  return [bytes, `${type.kind === 'binary' ? 'BLOB ' : ''}'....' || ${bytes}`];
}

/** Compared as they are, 0 equals -0, and a month equals 30 days. */
function comparable(expression: string, type: LogicalType): string {
  const { kind } = type.kind === 'array' ? type.element : type;
  return kind === 'float' || kind === 'interval' || kind === 'json' ? asText(expression, type) : expression;
}

function asText(expression: string, type: LogicalType): string {
  if (type.kind === 'binary') return `to_base64(${expression})`;
  if (type.kind !== 'array') return `CAST(${expression} AS VARCHAR)`;
  return `CAST(to_json(${mapped(expression, asText(ELEMENT, type.element))}) AS VARCHAR)`;
}

function fromText(expression: string, type: LogicalType): string {
  switch (type.kind) {
    case 'binary':
      return `from_base64(${expression})`;
    case 'date':
    case 'timestamp':
      return `CAST(ltrim(${expression}, '+') AS ${typeName(type)})`;
    case 'interval':
      return intervalFromText(expression);
    case 'array': {
      // The JSON parser would read a bare -0 as 0.
      const isFloat = type.element.kind === 'float';
      const json = isFloat ? `replace(replace(${expression}, '-0,', '"-0",'), '-0]', '"-0"]')` : expression;
      return mapped(`from_json(${json}, '["VARCHAR"]')`, fromText(ELEMENT, type.element));
    }
    default:
      return `CAST(${expression} AS ${typeName(type)})`;
  }
}

function mapped(list: string, element: string): string {
  return `list_transform(${list}, lambda ${ELEMENT}: ${element})`;
}

function typeName(type: LogicalType): string {
  switch (type.kind) {
    case 'boolean':
      return 'BOOLEAN';
    case 'integer':
      return `${type.signed ? '' : 'U'}${INTEGER_TYPES[type.bits]}`;
    case 'float':
      return type.bits === 32 ? 'FLOAT' : 'DOUBLE';
    case 'decimal':
      return type.precision <= MAX_NATIVE_DECIMAL_PRECISION ? `DECIMAL(${type.precision}, ${type.scale})` : 'VARCHAR';
    case 'date':
      return 'DATE';
    case 'timestamp':
      return type.zoned ? 'TIMESTAMPTZ' : 'TIMESTAMP';
    case 'duration':
    case 'interval':
      return 'INTERVAL';
    case 'time':
      return 'TIME';
    case 'uuid':
      return 'UUID';
    case 'array':
      return `${typeName(type.element)}[]`;
    case 'text':
      return 'VARCHAR';
    case 'binary':
      return 'BLOB';
    case 'json':
      return 'JSON';
  }
}
