import { isDeepStrictEqual } from 'node:util';
import type { Cluster } from '../../kafka/cluster.ts';
import { offsetAt } from '../../kafka/fetch.ts';
import { type Finding, UsageError } from '../../model/errors.ts';
import type { Selection, TableName } from '../../model/schema.ts';
import { BadRecord } from './change-queue.ts';
import { malformedError } from './dead-letters.ts';
import { evolve, firstSchema, type TopicSchema } from './evolve.ts';
import { type Change, columnNames, parseChange } from './messages/change.ts';
import { MessageDecoder, SchemaNeeded } from './messages/decoder.ts';
import { compareMade } from './messages/stamp.ts';
import { Malformed } from './messages/wire.ts';
import { Partition } from './partition.ts';
import { type KafkaSourceSettings, tableOf } from './settings.ts';

/** Without schemas, this many rows of each partition are looked at for the types of columns that are often null. */
const SAMPLE_ROWS = 200;

export interface Topic {
  readonly name: string;
  readonly table: TableName;
  readonly partitionCount: number;
}

/** Which topics hold the selected tables, and how each table starts. */
export class Topics {
  defaultNamespace: string;
  /** As of the last `list`. */
  transactionPartitions = 0;
  readonly #cluster: Cluster;
  readonly #settings: KafkaSourceSettings;
  readonly #selection: Selection;
  readonly #schemas = new Map<string, TopicSchema>();

  constructor(cluster: Cluster, settings: KafkaSourceSettings, selection: Selection) {
    this.#cluster = cluster;
    this.#settings = settings;
    this.#selection = selection;
    this.defaultNamespace = settings.namespace ?? '';
  }

  get transactionTopic(): string {
    return `${this.#settings.prefix}.transaction`;
  }

  selects(table: TableName): boolean {
    return this.#selection.includes(table, this.defaultNamespace);
  }

  async list(): Promise<Topic[]> {
    const counts = await this.#cluster.request('list its topics', () => this.#cluster.partitionCounts(null));
    this.transactionPartitions = counts.get(this.transactionTopic) ?? 0;
    const all = [...counts.keys()].sort().flatMap((name) => {
      const table = tableOf(name, this.#settings);
      return table ? [{ name, table, partitionCount: counts.get(name) ?? 0 }] : [];
    });
    this.defaultNamespace ||= this.#onlyNamespace(all);
    return all.filter(({ table }) => this.selects(table));
  }

  async check(): Promise<Finding[]> {
    const tables = (await this.list()).map(({ table }) => table);
    const unmatched = this.#selection.unmatched(tables, this.defaultNamespace);
    if (tables.length > 0 && unmatched.length === 0) return [];
    const form = `${this.#settings.prefix}.${this.defaultNamespace || 'DATABASE'}.TABLE`;
    const matching = unmatched.length > 0 ? ` for ${unmatched.join(', ')}` : '';
    const fix = 'Start the producer first, and give its topic.prefix in the source URL. Check --tables too.';
    return [{ level: 'obstacle', message: `Kafka has no topic of the form ${form}${matching}.`, fix }];
  }

  /** The table as its first rows show it. Nothing while the topic has none. */
  async schemaOf(topic: Topic): Promise<TopicSchema | undefined> {
    const known = this.#schemas.get(topic.name);
    if (known) return known;
    const decoder = new MessageDecoder(topic.name, this.#settings.registry);
    const changes: Change[] = [];
    for (let index = 0; index < topic.partitionCount; index++)
      changes.push(...(await this.#sample(topic, index, decoder)));
    const [first, ...rest] = changes.sort((a, b) => compareMade(a.stamp, b.stamp));
    if (!first) return undefined;
    const isAlike = (change: Change): boolean =>
      !change.fields && isDeepStrictEqual(columnNames(change), columnNames(first));
    let schema = firstSchema(topic.table, first);
    for (const change of first.fields ? [] : rest.filter(isAlike)) {
      schema =
        (evolve(schema, change, { empty: true, setAsideColumns: false, isLate: false })?.schema as TopicSchema) ??
        schema;
    }
    this.#schemas.set(topic.name, schema);
    return schema;
  }

  async #sample({ name }: Topic, index: number, decoder: MessageDecoder): Promise<Change[]> {
    const where = { topic: name, partition: index };
    const partition = new Partition(
      name,
      index,
      await offsetAt(this.#cluster, where, 'start'),
      this.#cluster.topicId(name),
    );
    const end = await offsetAt(this.#cluster, where, 'end');
    const changes: Change[] = [];
    while (partition.used < end && !changes[0]?.fields && changes.length < SAMPLE_ROWS) {
      const { record } = partition;
      if (!record && changes.length > 0) break;
      try {
        if (!record) await Partition.fill(this.#cluster, [partition], 0, 0);
        const change = record?.value && parseChange(record, record.value, decoder);
        if (change && change.op !== 't') changes.push(change);
      } catch (error) {
        if (error instanceof SchemaNeeded) {
          await error.load();
          continue;
        }
        if (!(error instanceof Malformed)) throw error;
        if (changes.length > 0) break;
        if (!this.#settings.deadLetterTopic) throw malformedError(new BadRecord(partition, error));
      }
      if (record) partition.shift();
    }
    return changes;
  }

  #onlyNamespace(topics: readonly Topic[]): string {
    const namespaces = [...new Set(topics.map(({ table }) => table.namespace))];
    if (namespaces.length <= 1) return namespaces[0] ?? '';
    throw new UsageError(
      `The topics of ${this.#settings.prefix} are from several databases or schemas: ${namespaces.join(', ')}.`,
      `Name one in the source URL, as in kafka://HOST:PORT/${namespaces[0]}. To read the others too, add --tables '*.*'.`,
    );
  }
}
