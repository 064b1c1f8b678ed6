import type { Cluster } from '../../kafka/cluster.ts';
import { isBrokerError } from '../../kafka/errors.ts';
import { fetchFrom, offsetAt } from '../../kafka/fetch.ts';
import { type KafkaRecord, readCommitted } from '../../kafka/read-committed.ts';
import { TailraceError } from '../../model/errors.ts';
import { hostAndPort } from '../../model/server-url.ts';

const FETCH_BYTES = 1024 * 1024;
/** A commit reaches its partitions within moments, so a transaction that stays open this long is a later one. */
const OPEN_TRANSACTION_WAIT_MS = 2000;

/** The committed records of a partition that have been fetched and not yet used. Fetches are counted in rounds. */
export class Partition {
  readonly topic: string;
  readonly partition: number;
  /** That of the topic which the offsets count in. */
  readonly topicId: string | undefined;
  /** The next to fetch. */
  offset: number;
  /** The round that brought the records. */
  round = 0;
  /** The last round in which it had nothing more. */
  endRound = 0;
  #records: KafkaRecord[] = [];
  #at = 0;
  #heldSinceMs: number | undefined;
  /** The indexes of the records before which compaction has removed some. */
  #holes = new Set<number>();

  constructor(topic: string, partition: number, offset: number, topicId: string | undefined) {
    this.topic = topic;
    this.topicId = topicId;
    this.partition = partition;
    this.offset = offset;
  }

  get record(): KafkaRecord | undefined {
    return this.#records[this.#at];
  }

  /** Whether compaction has removed what came before the record or, with none, what came last. */
  get afterHole(): boolean {
    return this.#holes.has(this.#at);
  }

  /** The offset before which all has been used. */
  get used(): number {
    return this.record?.offset ?? this.offset;
  }

  shift(): void {
    if (++this.#at < this.#records.length) return;
    this.#holes = new Set(this.afterHole ? [0] : []);
    this.#records = [];
    this.#at = 0;
  }

  /** Fetches for each of them, which must all be empty. */
  static async fill(
    cluster: Cluster,
    partitions: readonly Partition[],
    round: number,
    maxWaitMs: number,
  ): Promise<void> {
    const offsets = partitions.map(({ offset }) => offset);
    // A broker fills its answer from the first partition on, so each gets its turn at the front.
    const turn = round % partitions.length;
    const ordered = [...partitions.slice(turn), ...partitions.slice(0, turn)];
    const fetch = async (): Promise<void> => {
      const byLeader = new Map<string, Partition[]>();
      for (const one of ordered.filter(({ record }) => !record)) {
        const id = hostAndPort(await cluster.leader(one.topic, one.partition));
        byLeader
          .set(id, byLeader.get(id) ?? [])
          .get(id)
          ?.push(one);
      }
      const fetches = [...byLeader.values()].map(async (led) => {
        const connection = await cluster.connection(await cluster.leader(led[0].topic, led[0].partition), 'fetch');
        const byId = new Map(led.map((one) => [`${one.topic}:${one.partition}`, one]));
        for (const fetched of await fetchFrom(connection, led, { maxWaitMs, maxBytes: FETCH_BYTES })) {
          const one = byId.get(`${fetched.topic}:${fetched.partition}`) as Partition;
          const from = one.offset;
          one.offset = await readCommitted(
            fetched,
            from,
            (record) => one.#records.push(record),
            () => one.#holes.add(one.#records.length),
          );
          one.round = round;
          const held = one.offset === from && from >= fetched.lastStableOffset && from < fetched.highWatermark;
          one.#heldSinceMs = held ? (one.#heldSinceMs ?? performance.now()) : undefined;
          const waited = performance.now() - (one.#heldSinceMs ?? Number.POSITIVE_INFINITY) >= OPEN_TRANSACTION_WAIT_MS;
          if (one.offset >= fetched.highWatermark || waited) one.endRound = round;
        }
      });
      // None may still be under way when the request is repeated.
      for (const outcome of await Promise.allSettled(fetches)) if (outcome.status === 'rejected') throw outcome.reason;
    };
    try {
      await cluster.request('read its topics', fetch);
    } catch (error) {
      if (!isBrokerError(error, 'OFFSET_OUT_OF_RANGE')) throw error;
      await Partition.assertSameTopics(cluster, partitions);
      for (const one of partitions) await one.#assertInRange(cluster);
      throw error;
    }
    await Partition.assertSameTopics(
      cluster,
      partitions.filter((one, index) => one.offset > offsets[index]),
    );
  }

  /** A fetch goes by name, so this comes after it. */
  static async assertSameTopics(cluster: Cluster, partitions: readonly Partition[]): Promise<void> {
    const names = [...new Set(partitions.map(({ topic }) => topic))];
    if (names.length > 0) await cluster.request('describe its topics', () => cluster.partitionCounts(names));
    const remade = partitions.find(({ topic, topicId }) => cluster.topicId(topic) !== topicId);
    if (remade) throw messagesLost(`The topic ${remade.topic} has been deleted and made again`);
  }

  async #assertInRange(cluster: Cluster): Promise<void> {
    const [start, end] = [await offsetAt(cluster, this, 'start'), await offsetAt(cluster, this, 'end')];
    if (this.offset >= start && this.offset <= end) return;
    const cause =
      this.offset < start ? 'Kafka has removed messages that were not yet read' : 'The topic has been cut short';
    throw messagesLost(
      `${cause}: the pipeline is at offset ${this.offset} of ${this.topic}, partition ${this.partition}, which now runs from ${start} to ${end}`,
    );
  }
}

export function messagesLost(cause: string): TailraceError {
  const fix = 'Have the producer snapshot the table. Then run `tailrace drop`, and `tailrace run` with --take-over.';
  return new TailraceError('KAFKA_MESSAGES_LOST', `${cause}.`, fix);
}
