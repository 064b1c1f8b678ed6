import pg from 'pg';
import { drain } from './drain.mjs';

function frame(kind, text) {
  const bytes = Buffer.from(`${kind}\0\0\0\0${text}`);
  bytes.writeUInt32BE(bytes.length - 1, 1);
  return bytes;
}

const [connectionString, what, name, publication] = process.argv.slice(2);
const client = new pg.Client({ connectionString });
await client.connect();
const log = `(SELECT data FROM pg_logical_slot_peek_binary_changes('${name}', NULL, NULL,
  'proto_version', '1', 'publication_names', '${publication}'))`;
drain(client.connection.stream, [
  frame('Q', `COPY ${what === 'log' ? log : name} TO STDOUT (FORMAT binary)\0`),
  frame('X', ''),
]);
