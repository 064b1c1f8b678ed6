import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { EventFormat } from '../../formats/events/table-events.ts';
import { Cluster } from '../../kafka/cluster.ts';
import { Producer } from '../../kafka/producer.ts';
import type { TopicWriter } from '../../kafka/topic-writer.ts';
import { deleteTopic } from '../../kafka/topics.ts';
import { CheckFailedError, FencedError, type Finding, TailraceError } from '../../model/errors.ts';
import type { TableSchema } from '../../model/schema.ts';
import type { Pacing, Sink, SinkOptions, SinkWrite } from '../../model/sink.ts';
import { type PipelineState, STATE_FORMAT, type TableStates } from '../../model/state.ts';
import { checkTopics } from './check.ts';
import { EventWriter } from './event-writer.ts';
import { KafkaMailbox } from './mailbox.ts';
import { Outlet } from './outlet.ts';
import { Placements } from './placements.ts';
import { followSchemas } from './schema-changes.ts';
import { type KafkaSinkSettings, parseSettings } from './settings.ts';
import {
  awaitVisible,
  ensureStateTopic,
  followsDirectly,
  NOTHING_SAVED,
  readSaved,
  type Saved,
  writeClaim,
  writeState,
} from './state-topic.ts';

/** How long an abort may hold up a stop or a retry. */
const ABORT_WITHIN_MS = 2000;
/** A producer fences the one before it a moment before its claim says who it is. */
const CLAIM_WITHIN_MS = 5000;
const CLAIM_POLL_MS = 100;

/** What lasts from `open` to the next failure. */
interface Session {
  readonly outlet: Outlet;
  readonly events: EventWriter;
  readonly stateWriter: TopicWriter;
}

export function createSink(options: SinkOptions): Sink {
  return new KafkaSink(parseSettings(options), options.errand ?? false);
}

/** Events in topics. They commit with the pipeline's state, in one Kafka transaction. */
class KafkaSink implements Sink {
  readonly pacing: Pacing = { commitIntervalMs: 100, gatherMs: 1000, idleSaveMs: 10_000, batchBytes: 2 * 1024 * 1024 };
  readonly mailbox: KafkaMailbox;
  readonly #settings: KafkaSinkSettings;
  readonly #errand: boolean;
  readonly #cluster: Cluster;
  readonly #format: EventFormat;
  readonly #id = randomUUID();
  #hasClaimed = false;
  #saved: Saved = NOTHING_SAVED;
  #session: Session | undefined;
  #latestMs = 0;

  constructor(settings: KafkaSinkSettings, errand: boolean) {
    this.#settings = settings;
    this.#errand = errand;
    this.#cluster = new Cluster(settings.address);
    this.#format = new EventFormat(settings.events);
    this.mailbox = new KafkaMailbox(this.#cluster, settings.stateTopic);
  }

  async readState(): Promise<PipelineState | undefined> {
    const saved = await readSaved(this.#cluster, this.#settings.stateTopic);
    if (!this.#session) this.#saved = saved;
    return saved.state;
  }

  async check(tables: readonly TableSchema[]): Promise<Finding[]> {
    const others = [...(this.#saved.state?.tables.values() ?? [])].flatMap(({ table, schema, lastSchema }) =>
      schema || lastSchema ? [table] : [],
    );
    const findings = await checkTopics(this.#cluster, this.#settings, tables, others);
    await this.#settings.registry?.check();
    return [...this.#checkLayout(this.#saved), ...findings];
  }

  async open(): Promise<PipelineState | undefined> {
    const cluster = this.#cluster;
    const { stateTopic, transactionalId, transactionTimeoutMs } = this.#settings;
    // Starting a producer would fence whoever has taken over.
    if (this.#hasClaimed) this.#refuseIfReplaced(await readSaved(cluster, stateTopic));
    const topic = await ensureStateTopic(cluster, this.#settings);
    const producer = await Producer.start(cluster, transactionalId, transactionTimeoutMs);
    const saved = await readSaved(cluster, stateTopic, { awaitOpen: true });
    if (this.#hasClaimed) this.#refuseIfReplaced(saved);
    const obstacles = this.#checkLayout(saved);
    if (obstacles.length > 0) throw new CheckFailedError(obstacles);

    const stateWriter = producer.writer(topic);
    const owner = this.#errand ? saved.claim?.owner : this.#id;
    const claim = { format: STATE_FORMAT, writer: this.#id, session: randomUUID(), owner, layout: this.#layout };
    writeClaim(stateWriter, claim);
    await producer.commit().catch((error) => {
      // The next `open` finds out whether that was a pipeline or only a command.
      throw error instanceof FencedError && this.#hasClaimed ? interrupted() : error;
    });
    if (!(await followsDirectly(cluster, stateTopic, saved, claim)))
      throw new TailraceError('KAFKA_INTERRUPTED', `A broker gave an outdated answer about ${stateTopic}.`);
    this.#hasClaimed = true;
    this.#saved = { ...saved, claim };
    const outlet = new Outlet(cluster, producer, this.#settings);
    const placements = new Placements(saved.placements, stateWriter);
    const events = new EventWriter(outlet, this.#format, placements, () => this.#nowMs());
    this.#latestMs = Math.max(this.#latestMs, saved.state?.checkpoint.savedAtMs ?? 0);
    this.#session = { outlet, events, stateWriter };
    return saved.state;
  }

  async begin(tables: TableStates): Promise<void> {
    this.#format.begin(tables);
  }

  write(write: SinkWrite): Promise<void> {
    return this.#inSession(({ events }) => events.write(write));
  }

  commit(state: PipelineState): Promise<void> {
    return this.#inSession(async ({ outlet, events, stateWriter }) => {
      const earlier = this.#saved.state?.tables ?? new Map();
      events.endTransaction();
      this.#format.begin(state.tables);
      await followSchemas(outlet, this.#format, earlier, state.tables);
      writeState(stateWriter, state, earlier);
      await outlet.producer.commit();
      this.#saved = { ...this.#saved, state };
    });
  }

  async abort(): Promise<void> {
    const producer = this.#session?.outlet.producer;
    this.#session = undefined;
    const ended = producer?.abort().then(() => awaitVisible(this.#cluster, this.#settings.stateTopic));
    await Promise.race([ended?.catch(() => {}), sleep(ABORT_WITHIN_MS, undefined, { ref: false })]);
    this.#cluster.close();
  }

  async drop(): Promise<boolean> {
    const { stateTopic, transactionalId } = this.#settings;
    const { claim, state } = await readSaved(this.#cluster, stateTopic);
    if (!claim) return false;
    await Producer.start(this.#cluster, transactionalId);
    await deleteTopic(this.#cluster, stateTopic);
    return state !== undefined;
  }

  close(): Promise<void> {
    return this.abort();
  }

  /** Consumers merge partitions by `ts_ms`, so it stands still when the clock is set back or is behind the last writer's. */
  #nowMs(): number {
    this.#latestMs = Math.max(this.#latestMs, Date.now());
    return this.#latestMs;
  }

  get #layout(): string {
    const { name, format } = this.#settings.events;
    return `topic.prefix=${name}&format=${format}`;
  }

  /** Other topics would lack the rows so far, and a topic's readers expect one format. */
  #checkLayout({ claim, state }: Saved): Finding[] {
    if (!claim || !state || claim.layout === this.#layout) return [];
    return [
      {
        level: 'obstacle',
        message: `The saved pipeline writes with ${claim.layout}, and the URL asks for ${this.#layout}.`,
        fix: 'Put those in the URL, give this pipeline a name of its own with --name, or start afresh with `tailrace drop`.',
      },
    ];
  }

  #refuseIfReplaced({ claim }: Saved): void {
    if ((this.#errand ? claim?.writer : claim?.owner) !== this.#id) throw new FencedError();
  }

  /** Being fenced ends the pipeline, unless it was by a command on an errand, or by a process that got no further. */
  async #inSession(use: (session: Session) => Promise<void>): Promise<void> {
    if (!this.#session) throw new Error('The sink is not open.');
    try {
      await use(this.#session);
    } catch (error) {
      if (!(error instanceof FencedError)) throw error;
      for (
        const giveUpAtMs = performance.now() + CLAIM_WITHIN_MS;
        performance.now() < giveUpAtMs;
        await sleep(CLAIM_POLL_MS)
      ) {
        const saved = await readSaved(this.#cluster, this.#settings.stateTopic);
        this.#refuseIfReplaced(saved);
        if (saved.claim?.writer !== this.#id) break;
      }
      throw interrupted();
    }
  }
}

function interrupted(): TailraceError {
  return new TailraceError('KAFKA_INTERRUPTED', 'Another process wrote to the pipeline for a while.');
}
