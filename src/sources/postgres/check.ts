import { type Finding, obstacleFrom, TailraceError } from '../../model/errors.ts';
import type { Selection } from '../../model/schema.ts';
import type { Address } from './address.ts';
import type { Definitions } from './catalog.ts';
import { checkSelection } from './check/selection.ts';
import { checkReplication, checkSettings, checkVersion, readSettings, type Settings } from './check/server.ts';
import { type PostgresConnection, quoteName } from './connect.ts';
import type { Names, PostgresPosition } from './position.ts';
import { createPublicationSql } from './publication.ts';
import type { Session } from './session.ts';
import { dropSlotSql, readSlot } from './slot.ts';
import { slotObstacle } from './subscription.ts';

export interface CheckOptions {
  readonly selection: Selection;
  readonly names: Names;
  readonly saved: PostgresPosition | undefined;
  readonly temporary: boolean;
}

export async function check(session: Session, options: CheckOptions): Promise<Finding[]> {
  try {
    return await session.pool.use((connection) => checkServer(session, connection, options));
  } catch (error) {
    if (!(error instanceof TailraceError)) throw error;
    return [obstacleFrom(error)];
  }
}

async function checkServer(
  { pool, catalog }: Session,
  connection: PostgresConnection,
  options: CheckOptions,
): Promise<Finding[]> {
  const unsupported = checkVersion(connection);
  if (unsupported) return [unsupported];
  const settings = await readSettings(connection);
  const findings = checkSettings(settings);
  if (settings.standby) return findings;

  const { names, saved, selection } = options;
  const server = await checkReplication(pool, settings);
  if ('level' in server) findings.push(server);
  else if (saved && saved.subscription.cluster !== server.cluster) {
    findings.push({
      level: 'warning',
      message: 'The URL leads to another cluster than the one that the pipeline has read.',
    });
  }
  const definitions = await catalog.read(names);
  return [
    ...findings,
    ...checkNames(pool.address, names),
    ...(await checkSlot(connection, pool.address, settings, options)),
    ...(await checkOldSlot(connection, pool.address, names)),
    ...checkPublication(connection, pool.address, settings, names, definitions, saved !== undefined),
    ...(await checkSelection(connection, selection, definitions)),
  ];
}

/** A pipeline that is under way keeps the slot and the publication that it started with. */
function checkNames(address: Address, names: Names): Finding[] {
  return (['slot', 'publication'] as const).flatMap((kind) => {
    const isOwnByChoice = kind === 'publication' && address.publicationIsOptional && names.ownsPublication;
    const named = isOwnByChoice ? undefined : address[kind];
    if (named === undefined || named === names[kind]) return [];
    return {
      level: 'obstacle',
      message: `The pipeline reads through the ${kind} ${names[kind]}, but the URL names ${named}.`,
      fix: `Take that name out of the URL. To change over, run \`tailrace drop\` first, and every table is copied anew.`,
    };
  });
}

async function checkSlot(
  connection: PostgresConnection,
  { database }: Address,
  { slots, freeSlots }: Settings,
  { names, saved, temporary }: CheckOptions,
): Promise<Finding[]> {
  const slot = await readSlot(connection, names.slot);
  const unfit = slotObstacle(names, slot, database, connection.version);
  if (unfit) return [obstacleFrom(unfit)];
  const findings: Finding[] = [];
  if (saved && (!slot || slot.invalid || (!slot.holder && slot.confirmed > saved.lsn))) {
    const message = `The replication slot ${names.slot} no longer keeps the log from the saved position, so every table will be copied again.`;
    findings.push({ level: 'warning', message });
  }
  const needed = slot ? 0 : temporary ? 2 : 1;
  if (freeSlots < needed) {
    findings.push({
      level: 'obstacle',
      message: `The server has ${freeSlots} of its ${slots} replication slots free, and the pipeline needs ${needed}.`,
      fix: `Drop a slot that is not used, or: ALTER SYSTEM SET max_replication_slots = ${slots + 2}; then restart the server.`,
    });
  }
  return findings;
}

async function checkOldSlot(
  connection: PostgresConnection,
  { oldSlot, database }: Address,
  names: Names,
): Promise<Finding[]> {
  if (oldSlot === undefined || oldSlot === names.slot) return [];
  if ((await readSlot(connection, oldSlot))?.database !== database) return [];
  return [
    {
      level: 'warning',
      message: `The old tool's replication slot ${oldSlot} is left as it is. While nothing reads it, log piles up on the server's disk.`,
      fix: `As soon as you will not go back to that tool: ${dropSlotSql(oldSlot)}`,
    },
  ];
}

function checkPublication(
  { version }: PostgresConnection,
  { database, user }: Address,
  { mayCreate }: Settings,
  names: Names,
  { publication, tables }: Definitions,
  underWay: boolean,
): Finding[] {
  if (publication) return [];
  const members = [...tables.values()].flatMap(({ toPublish }) => toPublish);
  if (!names.ownsPublication) {
    const fix = `As an administrator: ${createPublicationSql(names.publication, version, members)}`;
    return [{ level: 'obstacle', message: `There is no publication ${names.publication}.`, fix }];
  }
  const delegate = `have an administrator run this, and add publication=tailrace to the URL: ${createPublicationSql('tailrace', version, members)}`;
  if (!underWay && members.some(({ owned }) => !owned)) {
    return [
      {
        level: 'obstacle',
        message: 'Only the owner of a table may publish it.',
        fix: `Connect as the owner, or ${delegate}`,
      },
    ];
  }
  if (mayCreate) return [];
  const grant = `GRANT CREATE ON DATABASE ${quoteName(database)} TO ${quoteName(user)};`;
  return [{ level: 'obstacle', message: 'The user may not create a publication.', fix: `${grant} Or ${delegate}` }];
}
