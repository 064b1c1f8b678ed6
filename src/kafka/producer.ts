import { addPartitionsToTxnV3, endTxnV3, initProducerIdV4 } from '@platformatic/kafka';
import { FencedError, TailraceError } from '../model/errors.ts';
import type { Cluster } from './cluster.ts';
import { BrokerError, isBrokerError, requestError } from './errors.ts';
import { type SealedBatch, sendBatches } from './produce.ts';
import type { ProducerIdentity } from './record-batch.ts';
import { type Outbox, type PartitionQueue, TopicWriter } from './topic-writer.ts';
import type { TopicInfo } from './topics.ts';

/** The most that brokers allow by default. */
const DEFAULT_TIMEOUT_MS = 900_000;
const SHORTEST_TIMEOUT_MS = 10_000;
/** A little under one full batch, so that a single busy partition sends one batch a request. */
const FLUSH_BYTES = 960_000;
const NAMED_TOPICS = 10;
const SEQUENCE_MASK = 0x7fff_ffff;

/** Writes transactions, one at a time. After any failure it is only good for `abort`. */
export class Producer {
  readonly #cluster: Cluster;
  readonly #transactionalId: string;
  readonly #identity: ProducerIdentity;
  readonly #timeoutMs: number;
  readonly #outbox: Outbox = { partitions: new Set(), bytes: 0 };
  readonly #writers = new Map<string, TopicWriter>();
  readonly #enlisted = new Set<PartitionQueue>();
  #begunAtMs: number | undefined;
  #sending: Promise<void> = Promise.resolve();

  /**
   * Fences every earlier producer of this id, and resolves once its last transaction has been committed or aborted.
   * Without a timeout, it takes the longest up to 15 minutes that the brokers allow, to within a half.
   */
  static async start(cluster: Cluster, transactionalId: string, askedTimeoutMs?: number): Promise<Producer> {
    const action = 'start transactions';
    for (let timeoutMs = askedTimeoutMs ?? DEFAULT_TIMEOUT_MS; ; timeoutMs >>= 1) {
      try {
        const identity = await cluster.request(action, async () => {
          const coordinator = await cluster.coordinator('transaction', transactionalId);
          return initProducerIdV4.api.async(coordinator, transactionalId, timeoutMs, -1n, -1).catch((error) => {
            // A producer with no epoch cannot be fenced. The coordinator is passing on how its abort of the last one failed.
            const lostRace = isBrokerError(requestError(error, action), 'PRODUCER_FENCED', 'INVALID_PRODUCER_EPOCH');
            throw lostRace ? new BrokerError('CONCURRENT_TRANSACTIONS', action) : error;
          });
        });
        return new Producer(cluster, transactionalId, identity, timeoutMs);
      } catch (error) {
        if (!isBrokerError(error, 'INVALID_TRANSACTION_TIMEOUT')) throw error;
        if (askedTimeoutMs === undefined && timeoutMs > SHORTEST_TIMEOUT_MS) continue;
        const fix = "Lower transaction.timeout.ms in the URL, or raise the brokers' transaction.max.timeout.ms.";
        throw new TailraceError(error.code, `Kafka does not allow transactions of ${timeoutMs} ms.`, fix);
      }
    }
  }

  private constructor(cluster: Cluster, transactionalId: string, identity: ProducerIdentity, timeoutMs: number) {
    this.#cluster = cluster;
    this.#transactionalId = transactionalId;
    this.#identity = identity;
    this.#timeoutMs = timeoutMs;
  }

  /** Whether it is time to `flush`. */
  get full(): boolean {
    return this.#outbox.bytes >= FLUSH_BYTES;
  }

  /** The same object for the same topic. */
  writer(topic: TopicInfo): TopicWriter {
    const writer = this.#writers.get(topic.name) ?? new TopicWriter(topic, this.#outbox);
    this.#writers.set(topic.name, writer);
    writer.update(topic);
    return writer;
  }

  /** Waits for the last flush to be acknowledged, and starts sending what has been added since. */
  async flush(): Promise<void> {
    await this.#sending;
    if (this.#outbox.partitions.size === 0) return;
    this.#begunAtMs ??= Date.now();
    if (this.#overdue) throw this.#timedOut();
    const joining = [...this.#outbox.partitions].filter((queue) => !this.#enlisted.has(queue));
    const waves = this.#seal();
    this.#sending = this.#explained(async () => {
      if (joining.length > 0) await this.#enlist(joining);
      for (const wave of waves) await sendBatches(this.#cluster, this.#transactionalId, wave);
    });
    // A failure surfaces at the next flush, which may be some time away.
    this.#sending.catch(() => {});
    // Lets the request out before the caller goes on encoding.
    await new Promise(setImmediate);
  }

  async commit(): Promise<void> {
    await this.flush();
    await this.#sending;
    await this.#explained(() => this.#end(true));
  }

  /** It may fail, and is only to spare consumers the wait: the next producer, or the timeout, aborts the transaction too. */
  async abort(): Promise<void> {
    const failure = await this.#sending.catch((error) => error);
    if (failure?.code === 'KAFKA_UNREACHABLE') throw failure;
    await this.#end(false);
  }

  /** A request holds one batch of each partition at most, so a partition's batches go in successive waves. */
  #seal(): SealedBatch[][] {
    const waves: SealedBatch[][] = [];
    for (const queue of this.#outbox.partitions) {
      for (const [wave, batch] of queue.batches.entries()) {
        const bytes = batch.seal(this.#identity, queue.nextSequence);
        queue.nextSequence = (queue.nextSequence + batch.count) & SEQUENCE_MASK;
        queue.capacity = bytes.length;
        waves[wave] ??= [];
        waves[wave].push({ topic: queue.topic, partition: queue.index, bytes });
      }
      queue.batches = [];
    }
    this.#outbox.partitions.clear();
    this.#outbox.bytes = 0;
    return waves;
  }

  async #enlist(queues: readonly PartitionQueue[]): Promise<void> {
    const partitions = new Map<string, number[]>();
    for (const queue of queues) {
      this.#enlisted.add(queue);
      partitions.set(queue.topic.name, [...(partitions.get(queue.topic.name) ?? []), queue.index]);
    }
    const topics = [...partitions].map(([name, partitions]) => ({ name, partitions }));
    const transaction = { transactionalId: this.#transactionalId, ...this.#identity, verifyOnly: false, topics };
    const named = topics.slice(0, NAMED_TOPICS).map(({ name }) => name);
    const more = topics.length > named.length ? ` and ${topics.length - named.length} more` : '';
    await this.#cluster.request(`add ${named.join(', ')}${more} to a transaction`, async () =>
      addPartitionsToTxnV3.api.async(await this.#cluster.coordinator('transaction', this.#transactionalId), [
        transaction,
      ]),
    );
  }

  async #end(commit: boolean): Promise<void> {
    if (this.#enlisted.size === 0) return;
    const { producerId, producerEpoch } = this.#identity;
    await this.#cluster.request('end a transaction', async () => {
      const coordinator = await this.#cluster.coordinator('transaction', this.#transactionalId);
      await endTxnV3.api.async(coordinator, this.#transactionalId, producerId, producerEpoch, commit);
    });
    this.#enlisted.clear();
    this.#begunAtMs = undefined;
  }

  /** A broker fences a producer whose transaction has timed out just as it does one that has a successor. */
  async #explained(step: () => Promise<void>): Promise<void> {
    try {
      await step();
    } catch (error) {
      if (!isBrokerError(error, 'PRODUCER_FENCED', 'INVALID_PRODUCER_EPOCH')) throw error;
      throw this.#overdue ? this.#timedOut() : new FencedError();
    }
  }

  get #overdue(): boolean {
    return this.#begunAtMs !== undefined && Date.now() - this.#begunAtMs >= this.#timeoutMs;
  }

  /** Trying again would take as long, so this is not a failure to retry. */
  #timedOut(): TailraceError {
    return new TailraceError(
      'KAFKA_TRANSACTION_TOO_LONG',
      `A source transaction, or the copy of a table without a key, took longer than Kafka's transaction timeout of ${this.#timeoutMs} ms. Nothing of it was committed.`,
      "Raise transaction.timeout.ms in the URL, and the brokers' transaction.max.timeout.ms to match.",
    );
  }
}
