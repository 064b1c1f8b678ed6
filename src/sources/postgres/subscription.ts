import { LogLostError, OtherSourceError, TailraceError } from '../../model/errors.ts';
import type { Address } from './address.ts';
import { readPublication } from './catalog/relations.ts';
import { type ConnectionPool, type PostgresConnection, quoteName } from './connect.ts';
import { readHead } from './head.ts';
import { type Lsn, lsnText, type Names, type PostgresPosition, parseLsn, type Subscription } from './position.ts';
import { createPublicationSql } from './publication.ts';
import {
  awaitFreeSlot,
  createSlot,
  createSlotSql,
  dropSlotSql,
  readServerStart,
  readSlot,
  type SlotState,
} from './slot.ts';
import { awaitEnd, readWriters } from './visibility.ts';

const KEEP_MORE_LOG = 'Raise max_slot_wal_keep_size, and idle_replication_slot_timeout if it is set.';
const KEEP_SLOT = 'Let nothing drop the slot, and turn on sync_replication_slots on each standby (17 and later).';

/** What the URL does not name is the pipeline's own. */
export function namesFor({ slot, publication }: Address, ownName: string): Names {
  return {
    slot: slot ?? ownName,
    ownsSlot: slot === undefined,
    publication: publication ?? ownName,
    ownsPublication: publication === undefined,
  };
}

/** The names that a new pipeline starts with. */
export async function chooseNames(connection: PostgresConnection, address: Address, ownName: string): Promise<Names> {
  const names = namesFor(address, ownName);
  if (!address.publicationIsOptional || (await readPublication(connection, names.publication))) return names;
  return { ...names, publication: ownName, ownsPublication: true };
}

export async function identify(replication: PostgresConnection): Promise<Pick<Subscription, 'cluster' | 'timeline'>> {
  const [{ systemid, timeline }] = await replication.query<{ systemid: string; timeline: string }>('IDENTIFY_SYSTEM');
  return { cluster: systemid, timeline: Number(timeline) };
}

/** Makes the publication if it is missing and the slot anew, where they are the pipeline's own. */
export async function subscribe(
  pool: ConnectionPool,
  connection: PostgresConnection,
  names: Names,
  options: { temporary: boolean; patient: boolean },
): Promise<PostgresPosition> {
  const replication = await pool.acquireReplication();
  const server = await identify(replication);
  replication.end();
  pool.discard(replication);

  // The publication comes first: the server cannot decode log from before it was made.
  if (names.ownsPublication && !(await readPublication(connection, names.publication))) {
    await connection.query(createPublicationSql(names.publication, connection.version));
  }
  const publication = await readPublication(connection, names.publication);
  if (!publication) {
    throw new TailraceError(
      'NO_PUBLICATION',
      `There is no publication ${names.publication}.`,
      'Run `tailrace check` for the SQL that makes it.',
    );
  }
  const slot = await awaitFreeSlot(connection, names.slot, pool.address.applicationName);
  const unfit = slotObstacle(names, slot, pool.address.database, connection.version);
  if (unfit) throw unfit;
  let lsn: Lsn;
  if (names.ownsSlot) {
    if (slot) await connection.query(dropSlotSql(names.slot));
    lsn = await createSlot(connection, names.slot, options);
  } else {
    await awaitEnd(connection, await readWriters(connection), 'the pipeline cannot start before its end');
    lsn = (await readHead(connection)).lsn;
  }
  const start = { lsn, serverStart: await readServerStart(connection) };
  return { lsn, subscription: { ...names, ...server, publicationOid: publication.oid, start } };
}

/** What keeps a pipeline from starting on this slot, which only the user can put right. */
export function slotObstacle(
  { slot: name, ownsSlot }: Names,
  slot: SlotState | undefined,
  database: string,
  serverVersion: number,
): TailraceError | undefined {
  const obstacle = (message: string, fix: string): TailraceError => new TailraceError('UNFIT_SLOT', message, fix);
  const create = `SELECT ${createSlotSql(name, serverVersion)};`;
  if (!slot)
    return ownsSlot ? undefined : obstacle(`There is no replication slot ${name}.`, `In ${database}: ${create}`);
  if (slot.database !== database || slot.plugin !== 'pgoutput') {
    return obstacle(
      `The replication slot ${name} is not a pgoutput slot of the database ${database}.`,
      ownsSlot
        ? `If nothing reads that slot any more: ${dropSlotSql(name)} Otherwise give this pipeline another --name.`
        : 'Take slot= out of the URL, and Tailrace makes a slot of its own.',
    );
  }
  if (ownsSlot || !slot.invalid) return undefined;
  return obstacle(`The replication slot ${name} has been invalidated.`, `${dropSlotSql(name)} ${create}`);
}

/** Throws unless the server's log goes on from the position. Returns the position on today's timeline. */
export async function assertContinues(
  replication: PostgresConnection,
  position: PostgresPosition,
  slot: SlotState | undefined,
): Promise<PostgresPosition> {
  const { lsn, subscription } = position;
  const { cluster, timeline } = await identify(replication);
  if (cluster !== subscription.cluster) {
    throw new OtherSourceError(
      `The saved position is in the log of cluster ${subscription.cluster}, but the URL leads to cluster ${cluster}.`,
    );
  }
  const name = `The replication slot ${subscription.slot}`;
  if (!slot) throw new LogLostError(`${name} is gone.`, KEEP_SLOT);
  if (slot.invalid)
    throw new LogLostError(`${name} has been invalidated, and log that was not read is gone.`, KEEP_MORE_LOG);
  if (slot.confirmed > lsn) {
    throw new LogLostError(
      `${name} is at ${lsnText(slot.confirmed)}, ahead of the sink's position ${lsnText(lsn)}. The sink has been restored, or another program reads the slot.`,
    );
  }
  const end =
    timeline === subscription.timeline
      ? (await readHead(replication)).lsn
      : await forkOf(replication, subscription.timeline, timeline);
  if (lsn > end) {
    throw new LogLostError(
      `The pipeline has read up to ${lsnText(lsn)}, and this server's log lacks some of that. It has been restored, or promoted while it was behind.`,
      'For a failover, name each standby in synchronized_standby_slots (17 and later).',
    );
  }
  assertSamePublication(subscription, await readPublication(replication, subscription.publication));
  return { ...position, subscription: { ...subscription, timeline } };
}

export function assertSamePublication(subscription: Subscription, publication: { oid: number } | undefined): void {
  if (publication?.oid === subscription.publicationOid) return;
  throw new LogLostError(`The publication ${subscription.publication} was dropped.`);
}

/** Drops what is the pipeline's own, and returns a name for each. */
export async function unsubscribe(connection: PostgresConnection, names: Names, database: string): Promise<string[]> {
  const released: string[] = [];
  if (names.ownsSlot && (await readSlot(connection, names.slot))?.database === database) {
    await awaitFreeSlot(connection, names.slot);
    await connection.query(dropSlotSql(names.slot));
    released.push(`the replication slot ${names.slot}`);
  }
  if (names.ownsPublication && (await readPublication(connection, names.publication))) {
    await connection.query(`DROP PUBLICATION ${quoteName(names.publication)}`);
    released.push(`the publication ${names.publication}`);
  }
  return released;
}

/** Where today's timeline left an earlier one, or 0 if it does not descend from it. */
async function forkOf(replication: PostgresConnection, earlier: number, today: number): Promise<Lsn> {
  if (today < earlier) return 0;
  const [{ content }] = await replication.query<{ content: string }>(`TIMELINE_HISTORY ${today}`);
  const fork = new RegExp(`^${earlier}\\s+(\\S+)`, 'm').exec(content);
  return fork ? parseLsn(fork[1]) : 0;
}
