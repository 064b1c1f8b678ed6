import { Cluster } from '../../kafka/cluster.ts';
import { offsetAt } from '../../kafka/fetch.ts';
import { type Finding, TailraceError } from '../../model/errors.ts';
import { type TableName, tableLabel } from '../../model/schema.ts';
import type { CatalogEntry, ChangeStream, Position, Source, SourceOptions, StreamOptions } from '../../model/source.ts';
import type { Team } from '../../model/team.ts';
import { DeadLetters } from './dead-letters.ts';
import { ConsumerGroup } from './group.ts';
import type { EarlyAlter } from './merger.ts';
import { type KafkaPosition, partitionId, START } from './position.ts';
import { type KafkaSourceSettings, parseSettings, topicOf } from './settings.ts';
import { TopicStream } from './stream.ts';
import { Topics } from './topics.ts';

const KEPT_EARLY_ALTERS = 1000;

interface Head {
  readonly askedAtMs: number;
  readonly ends: readonly (readonly [partitionId: string, offset: number])[];
}

export function createSource(options: SourceOptions): Source {
  return new KafkaSource(options);
}

/** Topics of change events, one for each table. */
class KafkaSource implements Source {
  readonly connector = 'kafka';
  readonly logOnly = true;
  readonly database: string;
  readonly team: Team | undefined;
  readonly #settings: KafkaSourceSettings;
  readonly #pipelineKey: string | undefined;
  readonly #cluster: Cluster;
  readonly #topics: Topics;
  readonly #earlyAlters: EarlyAlter[] = [];
  readonly #drainedAtMs = new WeakMap<KafkaPosition, number>();
  #catalogued = new Set<string>();
  #stream: TopicStream | undefined;

  constructor({ url, selection, pipelineKey }: SourceOptions) {
    const settings = parseSettings(url);
    this.#settings = settings;
    this.#pipelineKey = pipelineKey;
    this.database = settings.prefix;
    this.#cluster = new Cluster(settings.address);
    this.#topics = new Topics(this.#cluster, settings, selection);
    const { group, sessionTimeoutMs } = settings;
    this.team = group ? new ConsumerGroup(this.#cluster, this.#topics, group, sessionTimeoutMs) : undefined;
  }

  get defaultNamespace(): string {
    return this.#topics.defaultNamespace;
  }

  selects(table: TableName): boolean {
    return this.#topics.selects(table);
  }

  async check(): Promise<Finding[]> {
    await this.#settings.registry?.check();
    return this.#topics.check();
  }

  async catalog(): Promise<CatalogEntry[]> {
    const entries: CatalogEntry[] = [];
    const catalogued = new Set<string>();
    for (const topic of await this.#topics.list()) {
      const schema = await this.#topics.schemaOf(topic);
      if (!schema) continue;
      catalogued.add(topic.name);
      entries.push({ table: topic.table, schema, estimatedRows: 0, unloggedCascades: [], uniqueKeys: [] });
    }
    this.#catalogued = catalogued;
    return entries;
  }

  async start(): Promise<Position> {
    return START;
  }

  async head(): Promise<Head> {
    const askedAtMs = performance.now();
    const ends = (await this.#topics.list()).flatMap(({ name, partitionCount }) =>
      Array.from({ length: partitionCount }, async (_, partition) => {
        return [
          partitionId(name, partition),
          await offsetAt(this.#cluster, { topic: name, partition }, 'end'),
        ] as const;
      }),
    );
    return { askedAtMs, ends: await Promise.all(ends) };
  }

  /** The head may lie within a transaction whose end has yet to come, which no position can. */
  reached(position: KafkaPosition, { askedAtMs, ends }: Head): boolean {
    if ((this.#drainedAtMs.get(position) ?? 0) > askedAtMs) return true;
    return ends.every(([id, offset]) => (position.partitions[id]?.offset ?? Number.POSITIVE_INFINITY) >= offset);
  }

  async stream(options: StreamOptions): Promise<ChangeStream> {
    const settings = this.#settings;
    const gone = options.tables
      .map(({ schema }) => topicOf(tableLabel(schema), settings))
      .filter((topic) => !this.#catalogued.has(topic));
    const existing = gone.length > 0 ? (await this.#topics.list()).map(({ name }) => name) : [];
    const missing = gone.find((topic) => !existing.includes(topic));
    if (missing) {
      throw new TailraceError(
        'KAFKA_TOPIC_GONE',
        `Kafka no longer has the topic ${missing}.`,
        'Leave its table out with --exclude.',
      );
    }
    this.#earlyAlters.splice(0, this.#earlyAlters.length - KEPT_EARLY_ALTERS);
    const deadLetters = new DeadLetters(this.#cluster, settings.deadLetterTopic, this.#pipelineKey);
    const memory = { catalogued: this.#catalogued, earlyAlters: this.#earlyAlters, drainedAtMs: this.#drainedAtMs };
    this.#stream = new TopicStream(
      { cluster: this.#cluster, settings, topics: this.#topics, deadLetters, ...memory },
      options,
    );
    return this.#stream.buffer;
  }

  async close(): Promise<void> {
    const stream = this.#stream;
    this.#stream = undefined;
    stream?.buffer.fail(new TailraceError('KAFKA_UNREACHABLE', 'The connection to Kafka was closed.'));
    await stream?.close();
    this.#cluster.close();
    // A step that was under way may have connected again.
    await stream?.ended;
    this.#cluster.close();
  }

  // Kafka keeps nothing for the pipeline's sake, and has no rows but those of its log.

  async capture(): Promise<void> {}

  async barrier(): Promise<void> {}

  acknowledge(): void {}

  retained(): undefined {}

  async release(): Promise<string[]> {
    return [];
  }

  nextRange = noReads;
  readRange = noReads;
  readKeys = noReads;
  readWhole = noReads;
  saw = (): boolean => false;
}

function noReads(): Promise<never> {
  return Promise.reject(new Error('A source that has only a log is never read.'));
}
