import { JsonOutput } from '../../../formats/json-output.ts';
import { planJsonField, writeJsonField } from '../../../formats/json-row.ts';
import { Cell, Column } from '../../../model/column.ts';
import { setFromText } from '../../../model/parse-cell.ts';
import { trySetSeconds } from '../../../model/parse-time.ts';
import {
  BOOLEAN,
  INSTANT,
  INT64,
  JSON_DOCUMENT,
  type LogicalType,
  MAX_NATIVE_DECIMAL_PRECISION,
  storageOf,
  TEXT,
} from '../../../model/types.ts';
import { isStruct, jsonOf, LongDigits, Malformed, type Struct, type WireSchema } from './wire.ts';

/** How a field's values, other than null, become cells. */
export interface Reading {
  readonly type: LogicalType;
  accepts(value: unknown): boolean;
  /** Only for a value that it accepts, and a column of its type. */
  set(column: Column, row: number, value: unknown): void;
}

const WALL_CLOCK: LogicalType = { kind: 'timestamp', zoned: false };
const MAX_DECIMAL_DIGITS = 200_000;
const MAX_NUMBER_BYTES = 6;
const UNITS_PER_SECOND: Readonly<Record<string, number>> = { '': 1e3, Micro: 1e6, Nano: 1e9 };
const TEXT_TYPES = new Map<string, LogicalType>([
  ['ZonedTimestamp', INSTANT],
  ['Interval', { kind: 'interval' }],
  ['Uuid', { kind: 'uuid' }],
  ['Json', JSON_DOCUMENT],
]);
const floats = new DataView(new ArrayBuffer(8));

const isString = (value: unknown): boolean => typeof value === 'string';
const isWhole = (value: unknown): boolean => Number.isSafeInteger(value) || value instanceof LongDigits;
const isBytes = (value: unknown): boolean =>
  value instanceof Buffer ||
  (typeof value === 'string' && value.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(value));

export function bytesOf(value: unknown): Buffer {
  return value instanceof Buffer ? value : Buffer.from(value as string, 'base64');
}

const BINARY: Reading = {
  type: { kind: 'binary' },
  accepts: isBytes,
  set: (column, row, value) => setBytes(column, row, bytesOf(value)),
};
const INFERRED = {
  boolean: viaText(BOOLEAN, (value) => typeof value === 'boolean'),
  whole: integer(64),
  float: float(64),
  text: viaText(TEXT, isString),
  json: viaText(JSON_DOCUMENT, () => true, jsonOf),
};

/** With no schema, a value is what JSON says that it is. */
export function inferredReading(value: unknown): Reading {
  if (typeof value === 'string') return INFERRED.text;
  if (typeof value === 'boolean') return INFERRED.boolean;
  if (isWhole(value)) return INFERRED.whole;
  return typeof value === 'number' ? INFERRED.float : INFERRED.json;
}

export function readingOf(schema: WireSchema, connector: unknown): Reading {
  const { type, parameters } = schema;
  const name = /^(?:io\.debezium|org\.apache\.kafka\.connect)\..*\.(\w+)$/.exec(schema.name ?? '')?.[1] ?? '';
  // MySQL's TIME is signed, and runs past a day.
  const clock: LogicalType = { kind: connector === 'mysql' ? 'duration' : 'time' };
  const [, unit, moment] = /^(|Micro|Nano|Iso)(Date|Time|Timestamp|Duration)$/.exec(name) ?? [];
  if (moment) {
    const logical = ({ Date: { kind: 'date' }, Time: clock, Timestamp: WALL_CLOCK } as const)[moment] ?? {
      kind: 'duration',
    };
    if (unit === 'Iso') return viaText(logical, isString, (value) => String(value).replace(/Z$/, ''));
    return moment === 'Date' ? { ...integer(32), type: logical } : counted(logical, UNITS_PER_SECOND[unit]);
  }
  if (name === 'Decimal') return decimal(Number(parameters?.scale), Number(parameters?.['connect.decimal.precision']));
  if (name === 'VariableScaleDecimal') {
    const accepts = (value: unknown): boolean => isStruct(value) && isScale(value.scale) && isBytes(value.value);
    return viaText(TEXT, accepts, (value) => decimalText((value as Struct).value, Number((value as Struct).scale)));
  }
  if (name === 'Bits' && Number(parameters?.length) <= 64) {
    const number = (value: unknown): string =>
      String(BigInt(`0x0${Buffer.from(bytesOf(value)).reverse().toString('hex')}`));
    return viaText({ kind: 'integer', bits: 64, signed: false }, isBytes, number);
  }
  if (connector === 'mysql' && schema.name?.startsWith('io.debezium.data.geometry.')) return MYSQL_GEOMETRY;
  if (type === 'string') return viaText(TEXT_TYPES.get(name) ?? TEXT, isString);
  if (type === 'boolean') return INFERRED.boolean;
  if (type === 'bytes') return BINARY;
  if (/^int(8|16|32|64)$/.test(type)) return integer(Number(type.slice(3)) as 8);
  if (/^(float|double)/.test(type)) return float(type === 'float' || type === 'float32' ? 32 : 64);
  return type === 'array' && schema.items ? array(readingOf(schema.items, connector)) : INFERRED.json;
}

function viaText(type: LogicalType, accepts: Reading['accepts'], text: (value: unknown) => string = String): Reading {
  return { type, accepts, set: (column, row, value) => setFromText(column, row, text(value)) };
}

function integer(bits: 8 | 16 | 32 | 64): Reading {
  const limit = 2 ** (bits - 1);
  return {
    type: bits === 64 ? INT64 : { kind: 'integer', bits, signed: true },
    accepts: (value) =>
      bits === 64 ? isWhole(value) : typeof value === 'number' && isWhole(value) && value >= -limit && value < limit,
    set(column, row, value) {
      if (typeof value !== 'number') setFromText(column, row, String(value));
      else if (bits === 64) column.setScaled(row, value, 1, 0);
      else column.setWord(row, value);
    },
  };
}

function float(bits: 32 | 64): Reading {
  return {
    type: { kind: 'float', bits },
    accepts: (value) =>
      typeof value === 'number' || isWhole(value) || (isString(value) && /^(NaN|-?Infinity)$/.test(value as string)),
    set(column, row, value) {
      if (bits === 32) {
        floats.setFloat32(0, Number(value), true);
        column.setWord(row, floats.getInt32(0, true));
      } else {
        floats.setFloat64(0, Number(value), true);
        column.setDoubleWord(row, floats.getInt32(0, true), floats.getInt32(4, true));
      }
    },
  };
}

/** A count of units since 1970 or since midnight. */
function counted(type: LogicalType, unitsPerSecond: number): Reading {
  return {
    type,
    accepts: isWhole,
    set(column, row, value) {
      const long = typeof value === 'number' ? undefined : BigInt(String(value));
      const rest = long === undefined ? (value as number) % unitsPerSecond : Number(long % BigInt(unitsPerSecond));
      const seconds =
        long === undefined ? ((value as number) - rest) / unitsPerSecond : Number(long / BigInt(unitsPerSecond));
      const micros = (rest * 1e6) / unitsPerSecond;
      if (!Number.isInteger(micros) || !trySetSeconds(column, row, seconds, micros))
        column.setMisfit(row, String(value));
    },
  };
}

function decimal(scale: number, declared: number): Reading {
  const precision = declared || MAX_NATIVE_DECIMAL_PRECISION;
  if (!isScale(scale) || !isScale(precision) || precision < 0)
    throw new Malformed('has a decimal without a valid scale');
  const type = {
    kind: 'decimal',
    precision: Math.max(precision - Math.min(scale, 0), scale),
    scale: Math.max(scale, 0),
  } as const;
  const limit = scale >= 0 && storageOf(type) === 'doubleWord' ? 10 ** type.precision : 0;
  return {
    type,
    accepts: isBytes,
    set(column, row, value) {
      const bytes = bytesOf(value);
      const small = bytes.length > 0 && bytes.length <= MAX_NUMBER_BYTES ? bytes.readIntBE(0, bytes.length) : limit;
      if (Math.abs(small) < limit) column.setScaled(row, small, 1, 0);
      else setFromText(column, row, decimalText(bytes, scale));
    },
  };
}

function isScale(scale: unknown): boolean {
  return Number.isInteger(scale) && Math.abs(scale as number) <= MAX_DECIMAL_DIGITS;
}

/** From the digits without their point, in big-endian two's complement. */
function decimalText(value: unknown, scale: number): string {
  const bytes = bytesOf(value);
  const unscaled = BigInt.asIntN(bytes.length * 8, BigInt(`0x0${bytes.toString('hex')}`));
  if (scale <= 0) return String(unscaled * 10n ** BigInt(-scale));
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, '0');
  return `${unscaled < 0n ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

/** As MySQL stores it: the SRID, then the well-known binary. */
const MYSQL_GEOMETRY: Reading = {
  type: BINARY.type,
  accepts: (value) => isStruct(value) && isBytes(value.wkb),
  set(column, row, value) {
    const { srid, wkb } = value as Struct;
    const bytes = Buffer.concat([Buffer.alloc(4), bytesOf(wkb)]);
    bytes.writeUInt32LE(Number(srid) >>> 0);
    setBytes(column, row, bytes);
  },
};

function array(item: Reading): Reading {
  if (item.type.kind === 'array') return INFERRED.json;
  const element = new Column(item.type, 1);
  const field = planJsonField('', item.type);
  const out = new JsonOutput(64);
  return {
    type: { kind: 'array', element: item.type },
    accepts: (value) => Array.isArray(value) && value.every((one) => one === null || item.accepts(one)),
    set(column, row, value) {
      const texts = (value as unknown[]).map((one) => {
        if (one === null) return 'null';
        element.clear(1);
        item.set(element, 0, one);
        if (element.states[0] !== Cell.value) return undefined;
        out.length = 0;
        writeJsonField(out, field, element, 0);
        return out.written.toString();
      });
      if (texts.includes(undefined)) column.setMisfit(row, jsonOf(value));
      else column.setText(row, `[${texts.join(',')}]`);
    },
  };
}

function setBytes(column: Column, row: number, bytes: Buffer): void {
  const start = column.reserveBytes(row, bytes.length);
  column.endBytes(row, start + bytes.copy(column.bytes, start));
}
