import { createHash } from 'node:crypto';
import { cp, mkdir, readFile, writeFile } from 'node:fs/promises';
import { devNull } from 'node:os';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { cachedFolder, findOnPath, run } from '../../test/support/servers/install.ts';
import { checkEvents, DEBEZIUM_VALUES } from '../checks/events.ts';
import { watchLines } from '../checks/newest-line.ts';
import { measure } from '../measure.ts';
import type { Command, Contender, Job, Scenario, Trial } from '../model.ts';

export const TOPIC_PREFIX = 'bench';
const VERSION = '3.7.1.Final';
const POM = fileURLToPath(new URL('./debezium/pom.xml', import.meta.url));
const RUNNER = fileURLToPath(new URL('./debezium/Runner.java', import.meta.url));
const COPY_DEPENDENCIES = 'org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies';

/** The fastest settings found. With the default collector alone it is a third slower, and a second snapshot thread slows it too. */
const TUNED_JVM: readonly string[] = ['-XX:+UseParallelGC', '-Xms1g', '-Xmx2g'];
const TUNED_ENGINE = {
  'max.batch.size': '8192',
  'max.queue.size': '32768',
  'poll.interval.ms': '5',
  'record.processing.threads': '2',
  'converter.schemas.enable': 'false',
};

const NO_COPY = { 'snapshot.mode': 'no_data' };
/** With no row changes to report, only a heartbeat makes it save a position in the log. */
const SAVE_POSITION = { 'heartbeat.interval.ms': '500', 'offset.flush.interval.ms': '0' };

/** Each scenario's first job finds the starting position, and the others copy it. */
const starts = new WeakMap<Scenario, Job>();

export const debezium = variant('debezium', `Debezium ${VERSION} to JSON lines`, TUNED_JVM);

export const leanDebezium: Contender = {
  ...variant('debezium-lean', 'Debezium with a 256 MB heap', ['-Xmx256m']),
  isMain: false,
  rivals: ['debezium'],
  runsIn: ({ kind }) => kind === 'catch-up',
};

function variant(name: string, title: string, jvm: readonly string[]): Contender {
  return {
    name,
    title,
    isMain: true,
    runsIn: () => true,
    install: installedFolder,
    async prepare(job) {
      const file = join(job.folder, 'events.jsonl');
      return {
        command: await prepareDebezium(job, file, jvm),
        check: () => checkEvents(file, DEBEZIUM_VALUES, job),
        watch: (column) => watchLines(file, column),
      };
    },
  };
}

/** `output` is a file, or `kafka://BROKER/TOPIC_PREFIX`. */
export async function prepareDebezium(job: Job, output: string, jvm = TUNED_JVM): Promise<Trial['command']> {
  const { kind, events } = job.scenario;
  if (kind === 'snapshot') return () => command(job, jvm, [output, events, 'halt']);
  const start =
    starts.get(job.scenario) ?? (await saveStart({ ...job, name: `${job.name}_start`, folder: `${job.folder}.start` }));
  await cp(start.folder, job.folder, { recursive: true });
  if (job.source.dialect === 'postgres') {
    await job.source.run(`SELECT pg_copy_logical_replication_slot('${start.name}', '${job.name}')`);
  }
  if (kind === 'steady') return () => command(job, jvm, [output, 0, 'never'], { ...NO_COPY, 'poll.interval.ms': '1' });
  return () => command(job, jvm, [output, events, 'halt'], NO_COPY);
}

async function saveStart(job: Job): Promise<Job> {
  await mkdir(job.folder);
  await measure(await command(job, TUNED_JVM, [devNull, 0, 'save-position'], { ...NO_COPY, ...SAVE_POSITION }));
  starts.set(job.scenario, job);
  return job;
}

async function command(
  { name, folder, source }: Job,
  jvm: readonly string[],
  runnerArgs: [output: string, events: number, ending: 'halt' | 'save-position' | 'never'],
  extra = {},
): Promise<Command> {
  const url = new URL(source.url);
  const properties = {
    name: 'bench',
    'topic.prefix': TOPIC_PREFIX,
    'slot.name': name,
    'tombstones.on.delete': 'false',
    'offset.storage': 'org.apache.kafka.connect.storage.FileOffsetBackingStore',
    'offset.storage.file.filename': join(folder, 'offsets'),
    'schema.history.internal': 'io.debezium.storage.file.history.FileSchemaHistory',
    'schema.history.internal.file.filename': join(folder, 'schema-history'),
    'database.hostname': url.hostname,
    'database.port': url.port,
    'database.user': url.username,
    'database.password': url.password,
    ...source.debeziumProperties,
    ...TUNED_ENGINE,
    ...extra,
  };
  const file = join(folder, 'engine.properties');
  await writeFile(
    file,
    Object.entries(properties).map(([key, value]) => `${key}=${value}\n`),
  );
  const main = ['-cp', classPath(await installedFolder()), 'Runner'];
  return { program: 'java', args: [...jvm, ...main, file, ...runnerArgs.map(String)] };
}

/** Fetches the jars and compiles the runner, so that neither is part of a timed run. */
async function installedFolder(): Promise<string> {
  const missing = ['java', 'javac', 'mvn'].filter((program) => !findOnPath(program));
  if (missing.length > 0) {
    throw new Error(
      `Debezium needs ${missing.join(', ')} on PATH. Install a JDK (17 or later) and Maven, or leave it out with --readers.`,
    );
  }
  const hash = createHash('sha256');
  for (const file of [POM, RUNNER]) hash.update(await readFile(file));
  return cachedFolder(`debezium-${VERSION}-${hash.digest('hex').slice(0, 12)}`, async (folder) => {
    const settings = [`-Ddebezium.version=${VERSION}`, `-DoutputDirectory=${join(folder, 'lib')}`];
    await run('mvn', ['--batch-mode', '--quiet', '--file', POM, ...settings, COPY_DEPENDENCIES]);
    await run('javac', ['-proc:none', '-cp', classPath(folder), '-d', folder, RUNNER]);
  });
}

function classPath(folder: string): string {
  return [folder, join(folder, 'lib', '*')].join(delimiter);
}
