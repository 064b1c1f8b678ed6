import { isIP } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Connection, findCoordinatorV4, metadataV9, metadataV10, ResponseError } from '@platformatic/kafka';
import { TailraceError, UsageError } from '../model/errors.ts';
import { isLoopback } from '../model/hosts.ts';
import { hostAndPort } from '../model/server-url.ts';
import type { Broker, KafkaAddress } from './address.ts';
import { BrokerError, connectError, isBrokerError, requestError } from './errors.ts';

/** How long a broker may work on a request. */
export const BROKER_TIMEOUT_MS = 30_000;
const CONNECT_TIMEOUT_MS = 10_000;
const FIRST_RETRY_MS = 2;
const LONGEST_RETRY_MS = 250;
const COORDINATOR_KINDS = { group: 0, transaction: 1 } as const;

/** Connections to a cluster's brokers, and what is known of who leads what. It connects again if used after `close`. */
export class Cluster {
  readonly #address: KafkaAddress;
  readonly #connections = new Map<string, { readonly connection: Connection; readonly ready: Promise<unknown> }>();
  readonly #leaders = new Map<string, readonly (Broker | undefined)[]>();
  readonly #topicIds = new Map<string, string>();
  readonly #coordinators = new Map<string, Broker>();
  #seed: Broker | undefined;
  /** All the cluster's brokers, as one of them last listed them. This outlives `close`. */
  #members: readonly Broker[] = [];
  #closings = 0;

  constructor(address: KafkaAddress) {
    this.#address = address;
  }

  /**
   * Repeats `attempt` while Kafka answers that it is moving or busy, and gives its failures our form.
   * `action` completes "Kafka could not …". A lost connection is left to the engine.
   */
  async request<T>(action: string, attempt: () => Promise<T>): Promise<T> {
    const closings = this.#closings;
    const giveUpAtMs = performance.now() + BROKER_TIMEOUT_MS;
    for (let delayMs = FIRST_RETRY_MS; ; delayMs = Math.min(delayMs * 1.5, LONGEST_RETRY_MS)) {
      try {
        return await attempt();
      } catch (failure) {
        const error = requestError(failure, action);
        if (!(error instanceof BrokerError && error.retriable) || performance.now() > giveUpAtMs) throw error;
        if (!isBrokerError(error, 'CONCURRENT_TRANSACTIONS')) this.forget();
      }
      await sleep(delayMs);
      if (closings !== this.#closings)
        throw new TailraceError('KAFKA_UNREACHABLE', `Kafka could not ${action} in time.`);
    }
  }

  /** Drops what is known of leaders and coordinators. */
  forget(): void {
    this.#leaders.clear();
    this.#coordinators.clear();
  }

  /** A connection to the first broker that answers: of those in the URL, and then of the others that the cluster had. */
  async any(): Promise<Connection> {
    const closings = this.#closings;
    const brokers = [...(this.#seed ? [this.#seed] : []), ...this.#address.bootstrap, ...this.#members];
    let firstFailure: unknown;
    for (const broker of new Map(brokers.map((one) => [hostAndPort(one), one])).values()) {
      try {
        const connection = await this.connection(broker);
        this.#seed = broker;
        return connection;
      } catch (error) {
        firstFailure ??= error;
        if (closings !== this.#closings) break;
      }
    }
    throw firstFailure;
  }

  /** A broker answers one connection's requests in order, so requests that wait long need a `lane` of their own. */
  async connection(broker: Broker, lane = ''): Promise<Connection> {
    const id = `${hostAndPort(broker)} ${lane}`;
    let entry = this.#connections.get(id);
    if (!entry || entry.connection.socket.destroyed) {
      entry = this.#connect(broker);
      this.#connections.set(id, entry);
    }
    await entry.ready;
    return entry.connection;
  }

  async coordinator(kind: keyof typeof COORDINATOR_KINDS, key: string, lane?: string): Promise<Connection> {
    const id = `${kind} ${key}`;
    const broker =
      this.#coordinators.get(id) ??
      (await findCoordinatorV4.api.async(await this.any(), COORDINATOR_KINDS[kind], [key])).coordinators[0];
    this.#coordinators.set(id, broker);
    return this.connection(broker, lane);
  }

  async controller(): Promise<Connection> {
    const { brokers, controllerId } = await metadataV9.api.async(await this.any(), [], false, false);
    const controller = brokers.find(({ nodeId }) => nodeId === controllerId);
    if (!controller) throw new BrokerError('NOT_CONTROLLER', 'name its controller');
    return this.connection(controller);
  }

  async leader(topic: string, partition: number): Promise<Broker> {
    if (!this.#leaders.has(topic)) await this.partitionCounts([topic]);
    const leaders = this.#leaders.get(topic);
    const leader = leaders?.[partition];
    if (leader) return leader;
    throw new BrokerError(leaders ? 'LEADER_NOT_AVAILABLE' : 'UNKNOWN_TOPIC_OR_PARTITION', `find ${topic}`);
  }

  /** Asks afresh. Topics that do not exist are left out. With null, it lists all that the user may see. */
  async partitionCounts(names: readonly string[] | null): Promise<Map<string, number>> {
    const connection = await this.any();
    const { brokers, topics } = await evenIfRefused(
      metadataV10.api.async(connection, names && [...names], false, false),
    );
    const nodes = new Map(brokers.map(({ nodeId, host, port }) => [nodeId, { host, port }]));
    this.#members = [...nodes.values()];
    const counts = new Map<string, number>();
    for (const { name, topicId, errorCode, partitions } of topics) {
      const error = errorCode === 0 ? undefined : new BrokerError(errorCode, `describe the topic ${name}`);
      if (!name || isBrokerError(error, 'UNKNOWN_TOPIC_OR_PARTITION')) continue;
      if (error) throw error;
      const ordered = partitions.toSorted((a, b) => a.partitionIndex - b.partitionIndex);
      this.#leaders.set(
        name,
        ordered.map(({ leaderId }) => nodes.get(leaderId)),
      );
      this.#topicIds.set(name, topicId);
      counts.set(name, partitions.length);
    }
    return counts;
  }

  /** As `partitionCounts` last found it. */
  topicId(name: string): string | undefined {
    return this.#topicIds.get(name);
  }

  /** Ends every connection at once, failing whatever is under way. */
  close(): void {
    for (const { connection } of this.#connections.values()) end(connection);
    this.#connections.clear();
    this.#closings++;
    this.#seed = undefined;
    this.forget();
  }

  #connect(broker: Broker): { connection: Connection; ready: Promise<unknown> } {
    const { tls, sasl, loopbackOnly } = this.#address;
    if (loopbackOnly && !isLoopback(broker.host)) {
      throw new UsageError(
        `Kafka has a broker at ${hostAndPort(broker)}, which is off loopback, and the URL asks for no TLS.`,
        'Add sslmode=verify-full to the URL, or sslmode=disable to send clear text.',
      );
    }
    const connection = new Connection('tailrace', {
      tls,
      sasl,
      tlsServerName: !isIP(broker.host),
      connectTimeout: CONNECT_TIMEOUT_MS,
      requestTimeout: BROKER_TIMEOUT_MS + CONNECT_TIMEOUT_MS,
    });
    // Requests under way fail by themselves.
    connection.on('error', () => {});
    const ready = Promise.resolve(connection.connect(broker.host, broker.port))
      .then(() => metadataV9.api.async(connection, [], false, false))
      .catch((error) => {
        end(connection);
        throw error instanceof TailraceError ? error : connectError(error, broker, this.#address);
      });
    return { connection, ready };
  }
}

/** The library throws for an error code anywhere in an answer. This gives the answer instead. */
export function evenIfRefused<T>(answer: Promise<T>): Promise<T> {
  return answer.catch((error) => {
    if (error instanceof ResponseError) return error.response as T;
    throw error;
  });
}

function end(connection: Connection): void {
  // The first stops the library's timers, and the second does not wait for a broker that has gone silent.
  connection.close(() => {});
  connection.socket?.destroy();
}
