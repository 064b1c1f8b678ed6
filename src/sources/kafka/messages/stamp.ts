import type { Struct } from './wire.ts';

/** Where a change stands among its producer's. Plain JSON. */
export interface Stamp {
  /** When the producer made the message. A repeat after its restart has a later time. */
  readonly madeMs: number;
  /** A time that a repeat keeps. By it, a log that has started again from a lower place is told from a repeat. */
  readonly timeMs: number;
  /** The place in the log, if the message tells it. */
  readonly place?: readonly [major: number, minor: number];
  /** Within one of PostgreSQL's transactions, only the minor part counts. */
  readonly scope?: number;
  /** MySQL's or MariaDB's. It outlasts a failover, where places start anew. */
  readonly gtid?: string;
  /** No other change has this place. */
  readonly exact?: true;
  /** It is the first row of its table in one of Debezium's snapshots. */
  readonly first?: true;
}

export function stampOf(envelope: Struct, source: Struct): Stamp {
  const timeMs = Number(source.ts_ms) || 0;
  const madeMs = Number(envelope.ts_us) / 1000 || Number(envelope.ts_ms) || timeMs;
  const sequence = typeof source.sequence === 'string' ? source.sequence : '';
  // Tailrace numbers its events.
  if (/^\d+$/.test(sequence)) return { madeMs, timeMs: madeMs, place: [0, Number(sequence)], exact: true };
  if (envelope.op === 'r') {
    return String(source.snapshot).startsWith('first') ? { madeMs, timeMs, first: true } : { madeMs, timeMs };
  }
  // PostgreSQL: the last commit before the change, and the change.
  const lsns = /^\[(?:null|"(\d+)"),"(\d+)"\]$/.exec(sequence);
  if (lsns)
    return { madeMs, timeMs, place: [Number(lsns[1] ?? 0), Number(lsns[2])], scope: Number(source.txId) || undefined };
  const file = typeof source.file === 'string' ? /\d+$/.exec(source.file) : null;
  if (!file || typeof source.pos !== 'number') return { madeMs, timeMs };
  const gtid = typeof source.gtid === 'string' ? source.gtid : undefined;
  return { madeMs, timeMs, place: [Number(file[0]), source.pos], gtid };
}

/** Nothing if either has no place. */
export function comparePlaces(a: Stamp, b: Stamp): number | undefined {
  if (!a.place || !b.place) return undefined;
  const sameScope = a.scope !== undefined && a.scope === b.scope;
  return (sameScope ? 0 : a.place[0] - b.place[0]) || a.place[1] - b.place[1];
}

/** The order in which the producer made them. */
export function compareMade(a: Stamp, b: Stamp): number {
  return a.madeMs - b.madeMs || (comparePlaces(a, b) ?? rank(a) - rank(b));
}

function rank({ first, place }: Stamp): number {
  return first ? 0 : place ? 2 : 1;
}

/** Whether place and time agree that it comes no later than the mark. A change is never passed over on less. */
export function isCovered(stamp: Stamp, mark: Stamp | undefined): boolean {
  if (mark === undefined || (comparePlaces(stamp, mark) ?? 1) > 0 || stamp.timeMs > mark.timeMs) return false;
  if (!stamp.gtid || !mark.gtid || stamp.gtid === mark.gtid) return true;
  const [own, other] = [stamp.gtid, mark.gtid].map((gtid) => /^(.*\D)(\d+)$/.exec(gtid) ?? []);
  return own[1] === other[1] ? Number(own[2]) < Number(other[2]) : stamp.timeMs < mark.timeMs;
}

/** The same, but a snapshot's rows go by when they were made. */
export function isNoLater(stamp: Stamp, mark: Stamp | undefined): boolean {
  if (!mark) return false;
  return stamp.place && mark.place ? isCovered(stamp, mark) : stamp.madeMs < mark.madeMs;
}

/** The stamp, with the latest time of the two. */
export function advanced(mark: Stamp | undefined, stamp: Stamp): Stamp {
  return mark && mark.timeMs > stamp.timeMs ? { ...stamp, timeMs: mark.timeMs } : stamp;
}
