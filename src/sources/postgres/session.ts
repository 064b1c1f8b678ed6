import { setTimeout as sleep } from 'node:timers/promises';
import type { TableName } from '../../model/schema.ts';
import type { Address } from './address.ts';
import type { Revisions } from './catalog/revisions.ts';
import { Catalog, type Reading } from './catalog.ts';
import { ConnectionPool, type PostgresConnection, quoteName } from './connect.ts';
import type { Walsender } from './log/walsender.ts';
import type { Lsn, PostgresPosition } from './position.ts';
import { assertSameHistory } from './retrace.ts';
import { advanceSlot, readServerStart, type SlotState } from './slot.ts';
import { chooseNames, subscribe } from './subscription.ts';
import { UnseenCommits } from './visibility.ts';

export const TEMPORARY_PREFIX = 'tailrace_temporary_';
/** How long closing may wait for the server. */
const CLOSE_PATIENCE_MS = 1000;

/** A source's connections and all that lasts only as long as they do: from one `close` to the next. */
export class Session {
  readonly pool: ConnectionPool;
  readonly catalog: Catalog;
  readonly unseen = new UnseenCommits();
  stream: { close(): Promise<void> } | undefined;
  /** Read just before the last head, for the next stream, so that it reports earlier DDL before it reaches that head. */
  opening: Reading | undefined;
  /** The connection that a temporary slot and publication are named after, and that holds the slot. */
  #anchor: { readonly connection: PostgresConnection; readonly holdsSlot: boolean } | undefined;
  #walsender: Walsender | undefined;
  #acknowledged: PostgresPosition | undefined;
  #confirmed: Lsn = 0;
  /** The run of the server whose log is known to be the one that was read. */
  #recognized: string | undefined;
  #advancing: Promise<unknown> = Promise.resolve();

  constructor(address: Address, selects: (table: TableName) => boolean, revisions: Revisions) {
    this.pool = new ConnectionPool(address);
    this.catalog = new Catalog(this.pool, selects, revisions);
  }

  /** Only its own session can read such a slot, and a session can stream only once. So streams read copies of it. */
  get hasTemporarySlot(): boolean {
    return this.#anchor?.holdsSlot ?? false;
  }

  async subscribeTemporarily(patient: boolean): Promise<PostgresPosition> {
    const connection = await this.pool.acquire();
    const names = await chooseNames(connection, this.pool.address, `${TEMPORARY_PREFIX}${connection.pid}`);
    await dropTemporaryPublications(connection);
    this.#anchor = { connection, holdsSlot: names.ownsSlot };
    return subscribe(this.pool, connection, names, { temporary: true, patient });
  }

  /** Before a stream opens. A temporary slot does not outlive its server. */
  async recognize(position: PostgresPosition, slot: SlotState): Promise<void> {
    if (slot.serverStart === this.#recognized) return;
    if (!this.hasTemporarySlot) await assertSameHistory(this.pool, position, slot);
    this.#recognized = slot.serverStart;
  }

  acknowledge(position: PostgresPosition): void {
    this.#acknowledged = position;
    if (!this.#walsender || position.lsn <= this.#confirmed) return;
    this.#walsender.confirm(position.lsn);
    this.#confirmed = position.lsn;
  }

  /** While a walsender holds the pipeline's slot, acknowledgements go through it. */
  confirmThrough(walsender: Walsender | undefined): void {
    this.#walsender = walsender;
    if (this.#acknowledged) this.acknowledge(this.#acknowledged);
  }

  /** Moves the slot up to what has been acknowledged, where no walsender has. */
  advance(): Promise<void> {
    const advanced = this.#advancing.then(async () => {
      if (!this.#acknowledged || this.#acknowledged.lsn <= this.#confirmed) return;
      const { lsn, subscription } = this.#acknowledged;
      const advance = async (connection: PostgresConnection): Promise<void> => {
        // On a restored server, this would remove the only sign of the restore.
        if ((await readServerStart(connection)) !== this.#recognized) return;
        await advanceSlot(connection, subscription.slot, lsn);
        this.#confirmed = lsn;
      };
      await (this.#anchor?.holdsSlot ? advance(this.#anchor.connection) : this.pool.use(advance));
    });
    this.#advancing = advanced.catch(() => {});
    return advanced;
  }

  async close(): Promise<void> {
    const waiting = new AbortController();
    const givingUp = sleep(CLOSE_PATIENCE_MS, undefined, { signal: waiting.signal });
    await Promise.race([this.#leave(), givingUp]).catch(() => {});
    waiting.abort();
    this.#anchor?.connection.end();
    this.pool.close();
  }

  async #leave(): Promise<void> {
    await this.stream?.close();
    const anchor = this.#anchor?.connection;
    if (anchor) await this.pool.use((connection) => dropTemporaryPublications(connection, anchor.pid));
    if (!this.hasTemporarySlot) await this.advance();
  }
}

/** This process's own, and those that a process which was killed has left. */
async function dropTemporaryPublications(connection: PostgresConnection, ownPid = connection.pid): Promise<void> {
  const abandoned = await connection.query<{ name: string }>(`SELECT pubname AS name FROM pg_publication
    WHERE pubname ~ '^${TEMPORARY_PREFIX}[0-9]+$' AND pg_has_role(pubowner, 'USAGE')
      AND pubname NOT IN (SELECT '${TEMPORARY_PREFIX}' || pid FROM pg_stat_activity WHERE pid <> ${ownPid})`);
  for (const { name } of abandoned) await connection.query(`DROP PUBLICATION IF EXISTS ${quoteName(name)}`);
}
