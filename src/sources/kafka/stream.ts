import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../../kafka/cluster.ts';
import { offsetAt } from '../../kafka/fetch.ts';
import { describeTopics } from '../../kafka/topics.ts';
import type { Alter } from '../../model/alter.ts';
import { ChangeBuffer, type Decoder } from '../../model/change-buffer.ts';
import { ReadAgainError, TailraceError } from '../../model/errors.ts';
import { tableLabel } from '../../model/schema.ts';
import type { StreamOptions } from '../../model/source.ts';
import { BadRecord, ChangeQueue } from './change-queue.ts';
import type { DeadLetters } from './dead-letters.ts';
import type { TopicSchema } from './evolve.ts';
import { type EarlyAlter, type Halt, Merger } from './merger.ts';
import { MessageDecoder, SchemaNeeded } from './messages/decoder.ts';
import { Partition } from './partition.ts';
import { type KafkaPosition, partitionId, positionLabel } from './position.ts';
import { type KafkaSourceSettings, tableOf, topicOf } from './settings.ts';
import { TopicTable } from './topic-table.ts';
import type { Topics } from './topics.ts';
import { Transactions } from './transactions.ts';

const IDLE_WAIT_MS = 250;
const SHORT_WAIT_MS = 5;
const DISCOVERY_MS = 3000;
/** A transaction may name a table before its topic has a row. One that has none after this long is passed over. */
const NEW_TOPIC_WAIT_MS = 10_000;
const STALL_MS = 60_000;

export interface StreamParts {
  readonly cluster: Cluster;
  readonly settings: KafkaSourceSettings;
  readonly topics: Topics;
  readonly deadLetters: DeadLetters;
  /** The topics whose tables the engine has been told of. */
  readonly catalogued: ReadonlySet<string>;
  readonly earlyAlters: EarlyAlter[];
  /** For a position, a time by which Kafka had nothing more that could be applied. */
  readonly drainedAtMs: WeakMap<KafkaPosition, number>;
}

/** Fetches the followed topics in rounds, and fills a buffer from them. */
export class TopicStream implements Decoder {
  readonly buffer: ChangeBuffer;
  readonly ended: Promise<void>;
  readonly #parts: StreamParts;
  readonly #from: KafkaPosition;
  readonly #tables = new Map<string, TopicTable>();
  readonly #queues: ChangeQueue[] = [];
  readonly #transactions: Transactions | undefined;
  readonly #merger: Merger;
  /** Selected topics that a transaction has named and that have no table, with when it first did. */
  readonly #awaited = new Map<string, number>();
  #round = 0;
  #roundAtMs = 0;
  #discoveredAtMs = Number.NEGATIVE_INFINITY;
  #wake: (() => void) | undefined;
  #closed = false;
  /** The buffer ends with an alter, which no other commit may replace. */
  #holdsAlter = false;

  constructor(parts: StreamParts, { from, tables, batchBytes }: StreamOptions) {
    const { settings, topics, earlyAlters } = parts;
    this.#parts = parts;
    this.#from = from as KafkaPosition;
    this.buffer = new ChangeBuffer(batchBytes, this);
    for (const { schema } of tables) {
      const topic = topicOf(tableLabel(schema), settings);
      const marks = this.#from.tables[topic] ?? { empty: true, madeMs: 0, joinedMs: this.#from.endedMs };
      this.#tables.set(topic, new TopicTable(topic, schema as TopicSchema, { ...marks }, settings));
    }
    const decoder = new MessageDecoder(topics.transactionTopic, settings.registry);
    const scope = { decoder, topicFor: (label: string) => this.#topicFor(label) };
    this.#transactions = settings.wholeTransactions ? new Transactions(scope, this.#from.endedMs) : undefined;
    this.#merger = new Merger({
      ...{
        buffer: this.buffer,
        queues: this.#queues,
        tables: this.#tables,
        transactions: this.#transactions,
        earlyAlters,
      },
      commit: (alter) => this.#commit(alter),
    });
    this.ended = this.#pump().catch((error) => this.buffer.fail(error));
  }

  resume(): void {
    this.#wake?.();
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.resume();
  }

  async #pump(): Promise<void> {
    const merger = this.#merger;
    let [applied, movedAtMs] = [0, performance.now()];
    while (!this.#closed) {
      if (performance.now() - this.#discoveredAtMs >= DISCOVERY_MS) await this.#discover();
      const halt = await this.#merge();
      if (halt === 'unended' && this.#transactions?.partitions.length === 0) await this.#findTransactionTopic();
      const isIdle = halt === 'drained' || halt === 'unended';
      const hasAll =
        isIdle && this.#round > 0 && this.#partitions.every((one) => one.record || one.endRound === this.#round);
      this.#holdsAlter &&= this.buffer.full;
      if (merger.atBoundary && !this.#holdsAlter) this.#commit(undefined, hasAll && halt);
      this.buffer.drained();
      if (merger.applied !== applied || (halt === 'drained' && merger.atBoundary) || halt === 'full') {
        [applied, movedAtMs] = [merger.applied, performance.now()];
      } else if (performance.now() - movedAtMs > STALL_MS && isIdle) throw this.#stalled();
      if (this.buffer.accepting) await this.#fetch(isIdle && hasAll ? IDLE_WAIT_MS : SHORT_WAIT_MS);
      else if (!this.#closed) {
        await new Promise<void>((resolve) => {
          this.#wake = resolve;
        });
      }
    }
  }

  get #partitions(): Partition[] {
    return [...this.#queues.map(({ partition }) => partition), ...(this.#transactions?.partitions ?? [])];
  }

  async #merge(): Promise<Halt> {
    for (;;) {
      try {
        const halt = this.#merger.run();
        if (halt === 'drained') this.#transactions?.passOthers();
        this.#giveUpOnAwaited();
        return halt;
      } catch (error) {
        if (error instanceof SchemaNeeded) await error.load();
        else if (error instanceof BadRecord) await this.#discard(error);
        else throw error;
      }
    }
  }

  async #discard(bad: BadRecord): Promise<void> {
    await this.#parts.deadLetters.send(bad);
    const queue = this.#queues.find(({ partition }) => partition === bad.partition);
    if (!queue) return bad.partition.shift();
    queue.table.hasGaps = true;
    queue.skip();
  }

  async #fetch(maxWaitMs: number): Promise<void> {
    const empty = this.#partitions.filter(({ record }) => !record);
    this.#round++;
    this.#roundAtMs = performance.now();
    if (empty.length > 0) await Partition.fill(this.#parts.cluster, empty, this.#round, maxWaitMs);
    else await sleep(maxWaitMs);
  }

  /** Takes up new partitions. For a new table the engine starts again, and so finds it in the catalog. */
  async #discover(): Promise<void> {
    const { cluster, topics, catalogued, settings } = this.#parts;
    const known = this.#partitions;
    for (const topic of await topics.list()) {
      const table = this.#tables.get(topic.name);
      if (!table) {
        if (!catalogued.has(topic.name) && (await topics.schemaOf(topic))) throw new ReadAgainError();
        continue;
      }
      const count = this.#queues.filter((queue) => queue.table === table).length;
      const decoder = new MessageDecoder(topic.name, settings.registry);
      for (let partition = count; partition < topic.partitionCount; partition++) {
        const start = await offsetAt(cluster, { topic: topic.name, partition }, 'start');
        // A partition that was added since the table got rows is read from its first message, or found to have lost that.
        const saved = this.#from.partitions[partitionId(topic.name, partition)] ?? {
          offset: table.marks.empty ? start : 0,
        };
        const from = Math.min(saved.offset, Math.max(saved.tiesFrom ?? saved.offset, start));
        table.hasGaps ||= start > 0;
        this.#queues.push(new ChangeQueue(this.#partition(topic.name, partition, from), table, decoder, saved));
      }
    }
    const transactions = this.#transactions;
    const topic = topics.transactionTopic;
    while (transactions && transactions.partitions.length < topics.transactionPartitions) {
      const partition = transactions.partitions.length;
      const start = await offsetAt(cluster, { topic, partition }, 'start');
      const saved = this.#from.partitions[partitionId(topic, partition)]?.offset ?? 0;
      transactions.add(this.#partition(topic, partition, Math.max(saved, start)), start > saved);
    }
    await Partition.assertSameTopics(cluster, this.#partitions);
    if (known.length === 0) await this.#learnRetention();
    this.#discoveredAtMs = performance.now();
  }

  #partition(topic: string, partition: number, offset: number): Partition {
    const saved = this.#from.partitions[partitionId(topic, partition)];
    return new Partition(topic, partition, offset, saved?.topicId ?? this.#parts.cluster.topicId(topic));
  }

  async #learnRetention(): Promise<void> {
    if (this.#tables.size === 0) return;
    for (const { name, tombstoneRetentionMs = 0 } of await describeTopics(this.#parts.cluster, [
      ...this.#tables.keys(),
    ])) {
      const table = this.#tables.get(name) as TopicTable;
      table.tombstoneRetentionMs = tombstoneRetentionMs;
    }
  }

  async #findTransactionTopic(): Promise<void> {
    await this.#discover();
    const { transactionPartitions, transactionTopic } = this.#parts.topics;
    if (transactionPartitions > 0) return;
    throw new TailraceError(
      'KAFKA_NO_TRANSACTION_TOPIC',
      `The messages name their transactions, but Kafka shows no topic ${transactionTopic}.`,
      'Let the user read that topic, or add transactions=false to the source URL.',
    );
  }

  #topicFor(label: string): string | undefined {
    const { settings, topics, catalogued } = this.#parts;
    const topic = topicOf(label, settings);
    if (this.#tables.has(topic)) return topic;
    const table = tableOf(topic, settings);
    if (!table || !topics.selects(table) || catalogued.has(topic)) return undefined;
    if (!this.#awaited.has(topic)) {
      this.#awaited.set(topic, performance.now());
      this.#discoveredAtMs = Number.NEGATIVE_INFINITY;
    }
    return topic;
  }

  #giveUpOnAwaited(): void {
    for (const [topic, sinceMs] of this.#awaited) {
      if (this.#discoveredAtMs - sinceMs < NEW_TOPIC_WAIT_MS) continue;
      for (const { id } of this.#transactions?.open ?? []) this.#transactions?.count(id, topic, true);
    }
  }

  /** `idle` is why nothing more can be applied, if Kafka has no more either. */
  #commit(alter: Alter | undefined, idle: Halt | false = false): void {
    const [partitions, tables] = [{ ...this.#from.partitions }, { ...this.#from.tables }];
    const transactions = this.#transactions;
    for (const { partition, position } of this.#queues)
      partitions[partitionId(partition.topic, partition.partition)] = position;
    for (const one of transactions?.partitions ?? []) {
      partitions[partitionId(one.topic, one.partition)] = {
        offset: transactions?.resumeOffset(one) ?? 0,
        topicId: one.topicId,
      };
    }
    for (const [topic, table] of this.#tables) {
      if (idle === 'drained') table.noteDrained();
      tables[topic] = { ...table.marks };
    }
    const position = { partitions, tables, endedMs: transactions?.endedMs ?? this.#from.endedMs };
    if (idle) this.#parts.drainedAtMs.set(position, this.#roundAtMs);
    this.#holdsAlter ||= alter !== undefined;
    const timeMs = idle === 'drained' ? undefined : this.#merger.timeMs;
    this.buffer.commit({
      kind: 'commit',
      position,
      label: positionLabel(position),
      timeMs,
      logBytes: 0,
      ...(alter && { alters: [alter] }),
    });
  }

  #stalled(): TailraceError {
    const [open] = this.#transactions?.open ?? [];
    const lack = open
      ? `${[...open.missing.keys()].join(', ')} has lacked changes of the transaction ${open.id}`
      : `${this.#parts.topics.transactionTopic} has lacked the end of the next transaction`;
    const advice = 'If the producer is running and filters messages out, add transactions=false to the source URL.';
    return new TailraceError('KAFKA_TRANSACTION_INCOMPLETE', `For a minute, ${lack}. ${advice}`);
  }
}
