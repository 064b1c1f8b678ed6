import { createConnection } from 'mysql2/promise';
import { drain } from './drain.mjs';

const [QUIT, QUERY, BINLOG_DUMP] = [0x01, 0x03, 0x12];
const STOP_AT_END = 1;
const NO_ATTRIBUTES = [0, 1];

function packet(command, ...parts) {
  const bytes = Buffer.concat([Buffer.from([0, 0, 0, 0, command]), ...parts.map((part) => Buffer.from(part))]);
  bytes.writeUInt16LE(bytes.length - 4);
  return bytes;
}

const [url, what, name, offset] = process.argv.slice(2);
const connection = await createConnection(url);
await connection.query("SET @source_binlog_checksum = 'NONE'");
// The offset (4 bytes), flags (2) and a server id (4).
const place = Buffer.alloc(10);
place.writeUInt32LE(Number(offset ?? 0));
place.writeUInt16LE(STOP_AT_END, 4);
const request =
  what === 'log'
    ? [packet(BINLOG_DUMP, place, name)]
    : [packet(QUERY, NO_ATTRIBUTES, `SELECT * FROM ${name}`), packet(QUIT)];
drain(connection.connection.stream, request);
