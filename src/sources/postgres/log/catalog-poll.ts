import { hasCode } from '../../findings.ts';
import type { Reading } from '../catalog.ts';
import type { PostgresConnection } from '../connect.ts';
import { Code, connectionLost } from '../errors.ts';
import { urgeFlush } from '../head.ts';
import type { Subscription } from '../position.ts';
import { withdraw } from '../publication.ts';
import type { Session } from '../session.ts';
import { isRunning } from '../slot.ts';
import { assertSamePublication } from '../subscription.ts';
import type { FollowedTables } from './followed-tables.ts';

/** A large catalog is read less often, so that it takes no more than this share of the time. */
const BUSY_SHARE = 0.1;
const LONGEST_INTERVAL_MS = 10_000;
const ADVANCE_INTERVAL_MS = 10_000;

export interface PollListener {
  /** The server process that feeds the stream. */
  feedPid(): number | undefined;
  adopt(reading: Reading, isNew: boolean): void;
  fail(error: Error): void;
}

/**
 * Reads the catalog while a stream is open, whether or not the sink keeps up. It is also how the stream learns that the
 * server is shutting down, which a walsender that is not being read from would hold up, or that its process has gone.
 */
export class CatalogPoll {
  readonly #session: Session;
  readonly #subscription: Subscription;
  readonly #tables: FollowedTables;
  readonly #intervalMs: number;
  readonly #listener: PollListener;
  #last: Reading | undefined;
  #urged: Reading | undefined;
  #timer: NodeJS.Timeout | undefined;
  #wake: (() => void) | undefined;
  #hurried = false;
  #stopped = false;
  #advancedAtMs = performance.now();

  constructor(
    session: Session,
    subscription: Subscription,
    tables: FollowedTables,
    intervalMs: number,
    listener: PollListener,
  ) {
    this.#session = session;
    this.#subscription = subscription;
    this.#tables = tables;
    this.#intervalMs = intervalMs;
    this.#listener = listener;
  }

  /** Resolves once the first reading has been handed over. */
  async start(first: Reading | undefined): Promise<void> {
    await this.#take(first ?? (await this.#session.catalog.read(this.#subscription)));
    this.#run().catch((error) => this.#listener.fail(error));
  }

  /** The stream is waiting for the next reading. */
  hurry(): void {
    this.#hurried = true;
    this.#wake?.();
  }

  stop(): void {
    this.#stopped = true;
    this.#wake?.();
  }

  async #run(): Promise<void> {
    const { catalog, pool } = this.#session;
    for (let pauseMs = this.#intervalMs, misses = 0; ; ) {
      if (this.#last !== this.#urged && this.#last && this.#tables.dueAt < Number.POSITIVE_INFINITY) {
        const { lsn } = this.#last;
        this.#urged = this.#last;
        await pool.use((connection) => urgeFlush(connection, lsn));
      }
      // A commit that is not visible yet may be waiting for a standby, so each further try comes later.
      await this.#pause(this.#hurried ? Math.min(2 ** misses - 1, pauseMs) : pauseMs);
      if (this.#stopped) return;
      const startedAtMs = performance.now();
      this.#hurried = false;
      const reading = await catalog.read(this.#subscription);
      pauseMs = Math.min(
        Math.max(this.#intervalMs, (performance.now() - startedAtMs) / BUSY_SHARE),
        LONGEST_INTERVAL_MS,
      );
      if (this.#stopped) return;
      await this.#take(reading);
      misses = this.#hurried ? misses + 1 : 0;
      await this.#checkOnServer();
    }
  }

  async #take(reading: Reading): Promise<void> {
    const { publication, ownsPublication } = this.#subscription;
    assertSamePublication(this.#subscription, reading.publication);
    await this.#session.pool.use(async (connection) => {
      if (ownsPublication) await withdraw(connection, publication, reading);
      for (const { oid } of this.#tables.attachedLeaves(reading)) {
        if (await isEmpty(connection, oid)) this.#tables.emptyLeaves.add(oid);
      }
    });
    const isNew = reading !== this.#last;
    this.#last = reading;
    this.#listener.adopt(reading, isNew);
  }

  async #checkOnServer(): Promise<void> {
    const session = this.#session;
    const pid = this.#listener.feedPid();
    if (pid && !(await isRunning(session.pool, pid)) && pid === this.#listener.feedPid()) throw connectionLost();
    if (!session.hasTemporarySlot || performance.now() - this.#advancedAtMs < ADVANCE_INTERVAL_MS) return;
    await session.advance();
    this.#advancedAtMs = performance.now();
  }

  #pause(ms: number): Promise<void> {
    return new Promise((resolve) => {
      this.#wake = () => {
        clearTimeout(this.#timer);
        this.#wake = undefined;
        resolve();
      };
      this.#timer = setTimeout(this.#wake, this.#stopped ? 0 : ms);
    });
  }
}

/** With no pages, it can have had no row but those whose end is in the log. */
async function isEmpty(connection: PostgresConnection, oid: number): Promise<boolean> {
  try {
    const sql = `SET LOCAL lock_timeout = '1s'; SELECT pg_relation_size(${oid}) = 0 AS empty`;
    return (await connection.query<{ empty: boolean | null }>(sql))[0].empty === true;
  } catch (error) {
    if (hasCode(error, Code.lockTimeout)) return false;
    throw error;
  }
}
