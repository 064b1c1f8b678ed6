import { isUtf8 } from 'node:buffer';
import { type Decoded, isStruct, LongDigits, Malformed, type Struct, type WireSchema } from './wire.ts';

const SCHEMA_START = Buffer.from('{"schema":');
const PAYLOAD_START = Buffer.from(',"payload":');
const CLOSE_BRACE = 0x7d;
const KEPT_SCHEMAS = 8;
const TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const LONG_MARK = '\0long';

/** Reads JSON with or without an inline schema. A schema is most of a message, so one that repeats is not parsed again. */
export class JsonDecoder {
  #known: { readonly start: Buffer; readonly schema: WireSchema | undefined }[] = [];

  decode(bytes: Buffer): Decoded {
    const known =
      bytes.at(-1) === CLOSE_BRACE && (this.#known.find(({ start }) => startsWith(bytes, start)) ?? this.#learn(bytes));
    const payload = known ? parse(textOf(bytes, known.start.length, bytes.length - 1)) : undefined;
    if (known && payload !== undefined) return { schema: known.schema, payload };
    const whole = parse(textOf(bytes, 0, bytes.length).replace(/^\uFEFF/, ''));
    if (whole === undefined) throw new Malformed('is not valid JSON');
    const wrapped = isStruct(whole) && 'payload' in whole && (whole.schema === null || isSchema(whole.schema));
    if (!wrapped) return { schema: undefined, payload: whole };
    return { schema: isSchema(whole.schema) ? whole.schema : undefined, payload: whole.payload };
  }

  #learn(bytes: Buffer): { start: Buffer; schema: WireSchema } | undefined {
    const end = startsWith(bytes, SCHEMA_START) ? bytes.indexOf(PAYLOAD_START) : -1;
    const schema = end < 0 ? undefined : parse(textOf(bytes, SCHEMA_START.length, end), true);
    if (!isSchema(schema)) return undefined;
    const known = { start: Buffer.from(bytes.subarray(0, end + PAYLOAD_START.length)), schema };
    this.#known = [known, ...this.#known].slice(0, KEPT_SCHEMAS);
    return known;
  }
}

function textOf(bytes: Buffer, start: number, end: number): string {
  const text = bytes.toString('utf8', start, end);
  if (text.includes('\uFFFD') && !isUtf8(bytes)) throw new Malformed('is neither JSON in UTF-8 nor Avro');
  return text;
}

function isSchema(value: unknown): value is WireSchema {
  return isStruct(value) && typeof value.type === 'string';
}

function startsWith(bytes: Buffer, start: Buffer): boolean {
  return bytes.length >= start.length && start.compare(bytes, 0, start.length) === 0;
}

/** Nothing if the text is not JSON. Every envelope has long times that nobody needs exactly, so only rows are looked at. */
function parse(text: string, exactly = false): unknown {
  try {
    const value = JSON.parse(text);
    const payload = value?.payload ?? value;
    const isEnvelope = payload?.source && payload.op;
    const isRounded = isEnvelope ? hasLongs(payload.before) || hasLongs(payload.after) : hasLongs(value);
    return exactly || isRounded ? parseExactly(text) : value;
  } catch {
    return undefined;
  }
}

function hasLongs(value: unknown): boolean {
  if (typeof value === 'number') return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  if (typeof value !== 'object' || value === null) return false;
  for (const name in value) if (hasLongs((value as Struct)[name])) return true;
  return false;
}

function parseExactly(text: string): unknown {
  const marked = text.replace(TOKENS, (token) =>
    /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token)) ? JSON.stringify({ [LONG_MARK]: token }) : token,
  );
  return JSON.parse(marked, (_, value) =>
    /^-?\d+$/.test(value?.[LONG_MARK]) ? new LongDigits(value[LONG_MARK]) : value,
  );
}
