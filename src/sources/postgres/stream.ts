import { ChangeBuffer, type Decoder } from '../../model/change-buffer.ts';
import { LogLostError } from '../../model/errors.ts';
import type { ChangeStream, StreamOptions } from '../../model/source.ts';
import { hasCode } from '../findings.ts';
import type { Revisions } from './catalog/revisions.ts';
import type { Reading } from './catalog.ts';
import type { PostgresConnection } from './connect.ts';
import { Code, connectionLost } from './errors.ts';
import { Backlog, type BacklogLimits, isWorthDraining } from './log/backlog.ts';
import { CatalogPoll } from './log/catalog-poll.ts';
import type { Feed } from './log/feed.ts';
import { FollowedTables } from './log/followed-tables.ts';
import { LogReader, type Rehearsal } from './log/log-reader.ts';
import { Walsender } from './log/walsender.ts';
import type { PostgresPosition } from './position.ts';
import type { Session } from './session.ts';
import { awaitFreeSlot, copySlot, readSlot } from './slot.ts';
import { assertContinues } from './subscription.ts';

export interface Tuning extends BacklogLimits {
  /** The least time between readings of the catalog. */
  readonly pollMs: number;
}

export interface StreamContext {
  readonly session: Session;
  readonly tuning: Tuning;
  readonly revisions: Revisions;
  readonly rehearsal: Rehearsal | undefined;
}

export async function openStream(context: StreamContext, options: StreamOptions): Promise<ChangeStream> {
  const { session, tuning } = context;
  const { pool, opening } = session;
  const saved = options.from as PostgresPosition;
  session.opening = undefined;
  const replication = await pool.acquireReplication();
  let pump: LogPump | undefined;
  try {
    const slot = await (session.hasTemporarySlot
      ? readSlot(replication, saved.subscription.slot)
      : awaitFreeSlot(replication, saved.subscription.slot, pool.address.applicationName));
    const from = await assertContinues(replication, saved, slot);
    if (slot) await session.recognize(from, slot);
    pump = new LogPump(context, { ...options, from }, replication);
    session.stream = pump;
    await pump.start(
      opening,
      slot !== undefined && isWorthDraining(slot.flushed - from.lsn, from.lsn - slot.restart, tuning),
    );
    return pump.buffer;
  } catch (error) {
    await pump?.close();
    pool.discard(replication);
    throw error;
  }
}

/** Moves messages from a feed to the reader for as long as the buffer has room: first a backlog, then the live stream. */
class LogPump implements Decoder {
  readonly buffer: ChangeBuffer;
  readonly #session: Session;
  readonly #tuning: Tuning;
  readonly #from: PostgresPosition;
  readonly #replication: PostgresConnection;
  readonly #reader: LogReader;
  readonly #poll: CatalogPoll;
  #feed: Feed | undefined;
  /** The feed's current message has yet to be read. */
  #held = false;
  #waiting = false;
  #reading: Reading | undefined;
  #closing: Promise<void> | undefined;

  constructor(
    context: StreamContext,
    options: StreamOptions & { from: PostgresPosition },
    replication: PostgresConnection,
  ) {
    const { session, tuning, revisions, rehearsal } = context;
    const { from } = options;
    const tables = new FollowedTables(options.tables, revisions);
    this.buffer = new ChangeBuffer(options.batchBytes, this);
    this.#session = session;
    this.#tuning = tuning;
    this.#from = from;
    this.#replication = replication;
    this.#reader = new LogReader(this.buffer, { from, tables, unseen: session.unseen, rehearsal });
    this.#poll = new CatalogPoll(session, from.subscription, tables, tuning.pollMs, {
      feedPid: () => this.#feed?.pid,
      adopt: (reading, isNew) => {
        if (isNew || this.#reader.needsCatalog) this.#reading = reading;
        this.resume();
      },
      fail: (error) => this.#stop(error),
    });
  }

  async start(opening: Reading | undefined, drain: boolean): Promise<void> {
    const session = this.#session;
    const { subscription, lsn } = this.#from;
    this.#reader.reportPosition();
    await this.#poll.start(opening);
    if (!drain) return this.#goLive().then(() => this.resume());
    this.#feed = new Backlog(session, subscription, lsn, this.#tuning);
    this.resume();
  }

  resume(): void {
    try {
      while (this.buffer.accepting && this.#step());
      this.buffer.drained();
    } catch (error) {
      this.#stop(error as Error);
    }
  }

  close(): Promise<void> {
    this.buffer.fail(connectionLost());
    this.#closing ??= this.#disconnect();
    return this.#closing;
  }

  /** Returns whether there may be more to do at once. */
  #step(): boolean {
    const reader = this.#reader;
    const feed = this.#feed;
    if (this.#reading) {
      reader.adopt(this.#reading);
      this.#reading = undefined;
      return true;
    }
    if (!feed || this.#waiting || reader.needsCatalog) return false;
    if (!this.#held && !feed.next()) {
      this.#awaitMore(feed).catch((error) => this.#stop(error));
      return false;
    }
    if (feed.passed > 0) reader.pass(feed.passed);
    else this.#held = !reader.read(feed);
    if (reader.needsCatalog) this.#poll.hurry();
    return true;
  }

  async #awaitMore(feed: Feed): Promise<void> {
    this.#waiting = true;
    if (!(await feed.more())) {
      this.#feed = undefined;
      await feed.close();
      await this.#goLive();
    }
    this.#waiting = false;
    this.resume();
  }

  async #goLive(): Promise<void> {
    const session = this.#session;
    const { slot, publication } = this.#from.subscription;
    const read = session.hasTemporarySlot ? await copySlot(this.#replication, slot) : slot;
    const walsender = await Walsender.open(this.#replication, read, publication, this.#reader.lsn);
    if (this.#closing) return walsender.close();
    this.#feed = walsender;
    if (read === slot) session.confirmThrough(walsender);
  }

  #stop(error: Error): void {
    // The log is gone from the disk, or it is from a time when there was no such publication.
    const lost = hasCode(error, Code.noFile, Code.noObject);
    this.buffer.fail(lost ? new LogLostError(error.message) : error);
    void this.close();
  }

  async #disconnect(): Promise<void> {
    const session = this.#session;
    const feed = this.#feed;
    this.#poll.stop();
    session.confirmThrough(undefined);
    await feed?.close();
    session.pool.discard(this.#replication);
    if (session.stream === this) session.stream = undefined;
  }
}
