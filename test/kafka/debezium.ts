import { spawn } from 'node:child_process';
import { hash } from 'node:crypto';
import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { SchemaRegistry } from '../../src/kafka/registry.ts';
import { installJava, jdkProgram, LIGHT_JVM, propertiesText, runJava } from '../support/servers/java.ts';
import type { Letter } from './source-support.ts';

const MODULES = ['api', 'embedded', 'connector-mysql', 'connector-postgres'];
const CAPTURE = fileURLToPath(new URL('./java/Capture.java', import.meta.url));
const TO_AVRO = {
  name: 'to-avro',
  artifacts: ['org.apache.kafka:connect-json:3.9.1', 'io.apicurio:apicurio-registry-utils-converter:2.6.8.Final'],
  sources: [fileURLToPath(new URL('./java/ToAvro.java', import.meta.url))],
};

export type Properties = Record<string, string | number | boolean>;

export interface Captured {
  readonly topic: string;
  readonly key: string | null;
  readonly value: string | null;
  readonly headers: Record<string, string>;
}

export interface Debezium {
  /** What the engine of this index has sent so far. */
  records(engine: number): Promise<Captured[]>;
  stop(): Promise<void>;
}

/** Starts real Debezium engines in one JVM, all on the database of this URL. */
export async function startDebezium(sourceUrl: string, folder: string, engines: Properties[]): Promise<Debezium> {
  const artifacts = MODULES.map((module) => `io.debezium:debezium-${module}:3.7.1.Final`);
  const classPath = await installJava({ name: 'debezium', artifacts, sources: [CAPTURE] });
  const files = engines.map((_, index) => join(folder, `engine-${index}`));
  for (const [index, file] of files.entries()) {
    const properties = { ...connection(new URL(sourceUrl), file, index), ...engines[index] };
    await writeFile(file, propertiesText(properties));
  }
  const args = [...LIGHT_JVM, '-Xmx512m', '-Duser.timezone=UTC', '-cp', classPath, 'Capture', ...files];
  const child = spawn(await jdkProgram('java'), args, { stdio: ['pipe', 'ignore', 'pipe'] });
  const ended = once(child, 'exit');
  let log = '';
  child.stderr.on('data', (text) => {
    log += text;
  });
  return {
    async records(engine) {
      if (child.exitCode !== null) throw new Error(`Debezium has stopped:\n${log}`);
      const lines = (await readFile(`${files[engine]}.jsonl`, 'utf8').catch(() => '')).split('\n');
      return lines.slice(0, -1).map((line) => JSON.parse(line));
    },
    async stop() {
      child.kill('SIGKILL');
      await ended;
    },
  };
}

/** The same records from Apicurio's Avro converter, in Confluent's framing. They must have inline schemas. */
export async function asAvro(records: Captured[], registryUrl: string, folder: string): Promise<Letter[]> {
  const registry = SchemaRegistry.from(new Map([['schema.registry.url', registryUrl]])) as SchemaRegistry;
  const texts = [...new Set(records.flatMap(({ key, value }) => [key ?? [], value ?? []].flat()))];
  const file = join(folder, 'to-avro');
  await writeFile(file, texts.join('\n'));
  const lines = (await runJava(await installJava(TO_AVRO), ['ToAvro', file])).trimEnd().split('\n');
  const framed = new Map<string | null, Buffer>();
  for (const [index, line] of lines.entries()) {
    const space = line.indexOf(' ');
    const bytes = Buffer.concat([Buffer.alloc(5), Buffer.from(line.slice(0, space), 'base64')]);
    const schema = line.slice(space + 1);
    bytes.writeUInt32BE(await registry.register(hash('sha1', schema), schema), 1);
    framed.set(texts[index], bytes);
  }
  return records.map((one) => ({ ...one, key: framed.get(one.key) ?? null, value: framed.get(one.value) ?? null }));
}

function connection(url: URL, file: string, index: number): Properties {
  const database = url.pathname.slice(1);
  const common = {
    name: `engine-${index}`,
    'offset.storage': 'org.apache.kafka.connect.storage.MemoryOffsetBackingStore',
    'poll.interval.ms': 20,
    'database.hostname': url.hostname,
    'database.port': url.port,
    'database.user': url.username,
    'database.password': decodeURIComponent(url.password),
  };
  if (url.protocol === 'mysql:') {
    return {
      ...common,
      'connector.class': 'io.debezium.connector.mysql.MySqlConnector',
      'database.server.id': 7000 + index,
      'database.include.list': database,
      'driver.allowPublicKeyRetrieval': true,
      'snapshot.locking.mode': 'none',
      'schema.history.internal': 'io.debezium.storage.file.history.FileSchemaHistory',
      'schema.history.internal.file.filename': `${file}.history`,
    };
  }
  return {
    ...common,
    'connector.class': 'io.debezium.connector.postgresql.PostgresConnector',
    'database.dbname': database,
    'plugin.name': 'pgoutput',
    'slot.name': `debezium_${database}_${index}`,
    'publication.name': `debezium_${index}`,
    'publication.autocreate.mode': 'filtered',
  };
}
