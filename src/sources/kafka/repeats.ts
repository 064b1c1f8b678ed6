import { hash } from 'node:crypto';
import type { Change } from './messages/change.ts';
import { advanced, comparePlaces, isCovered, type Stamp } from './messages/stamp.ts';
import { Malformed } from './messages/wire.ts';
import type { PartitionPosition } from './position.ts';

/** Between this many changes of one place and twice as many are remembered. */
const TIES_PER_GENERATION = 5000;
const LONGEST_PLAIN_TEXT = 200;
/** Rows of one log record are sent one after another, and no producer restarts as fast as this. */
const TWINS_MS = 1000;

interface Ties {
  readonly from: number;
  /** For a key, its last change. For the content of a row with no key, how often it came. */
  readonly seen: Map<string, string | number>;
}

/**
 * Finds the changes that a producer has sent to one partition before: after its restart, as new messages, or in a retry,
 * as the same ones. Those of an earlier place in the log are repeats. Those that share the last place, as a snapshot's
 * rows or one statement's do, are told apart by what they hold.
 */
export class Repeats {
  #mark: Stamp | undefined;
  #ties: Ties[] = [];
  /** Most changes have a place to themselves, so the first of a place is looked into only when a second comes. */
  #first: Change | undefined;
  /** While a producer goes over old ground: how many of each keyless row have come again. */
  #replayed: Map<string, number> | undefined;
  #inSnapshot = false;
  /** The last made of all that have come. */
  #newest: Change | undefined;
  #described: { readonly change: Change; readonly id: string; readonly version: string | number } | undefined;

  constructor(mark: Stamp | undefined) {
    this.#mark = mark;
  }

  get position(): Omit<PartitionPosition, 'offset'> {
    return { mark: this.#mark, tiesFrom: this.#ties.at(-1)?.from };
  }

  /** Once for each change, in order. */
  isRepeat(change: Change): boolean {
    const { stamp } = change;
    const mark = this.#mark;
    if (change.isTombstone) return false;
    if (stamp.exact) return isCovered(stamp, mark);
    if (!stamp.place && change.op !== 'r') return false;
    const newest = this.#newest ?? change;
    if (stamp.madeMs >= newest.stamp.madeMs) this.#newest = change;
    // A snapshot that is taken again is made later than all that came before it.
    if (!stamp.place && mark && stamp.madeMs < mark.madeMs) return true;
    if (mark && isCovered(stamp, mark) && comparePlaces(stamp, mark) !== 0) {
      this.#replayed = new Map();
      return true;
    }
    if (!this.#isTie(stamp)) return false;
    if (this.#first) this.#remember(this.#first);
    this.#first = undefined;
    const { id, version } = this.#describe(change);
    const seen = this.#seen(id);
    if (change.keyNames.length > 0) return seen === version;
    return seen !== undefined && this.#isNoTwin(change, newest, id, Number(seen));
  }

  /** For each change that is applied. */
  note(change: Change, offset: number): void {
    const { stamp } = change;
    const tied = !stamp.exact && this.#isTie(stamp);
    this.#replayed = undefined;
    this.#inSnapshot = change.op === 'r' && !stamp.place;
    if (stamp.place) this.#mark = advanced(this.#mark, stamp);
    // It may itself be a repeat, and then what followed it has to be applied again too.
    else if (this.#mark && stamp.madeMs <= this.#mark.madeMs) this.#mark = undefined;
    if (stamp.exact) {
      if (this.#ties.length > 0) this.#ties = [];
      return;
    }
    const [current] = this.#ties;
    this.#first = tied && current ? undefined : change;
    if (this.#first) this.#ties = [{ from: offset, seen: new Map() }];
    else {
      if (current.seen.size >= TIES_PER_GENERATION) this.#ties = [{ from: offset, seen: new Map() }, current];
      this.#remember(change);
    }
  }

  /** Two rows with no key may really be alike. */
  #isNoTwin({ stamp, transaction, run }: Change, newest: Change, id: string, count: number): boolean {
    const sinceMs = stamp.madeMs - newest.stamp.madeMs;
    // Two messages can be made in one millisecond, but not in one microsecond.
    const isRetry = sinceMs < 0 || (sinceMs === 0 && !Number.isInteger(stamp.madeMs));
    if (isRetry || transaction !== undefined) return true;
    if (!stamp.place) return false;
    if (run && newest.run && !run.equals(newest.run)) this.#replayed = new Map();
    if (this.#replayed) {
      const replayed = (this.#replayed.get(id) ?? 0) + 1;
      this.#replayed.set(id, replayed);
      if (replayed <= count) return true;
    }
    if ((run && newest.run) || sinceMs < TWINS_MS) return false;
    // If it goes to the dead letters, it was taken for a repeat, and so are those that follow it.
    this.#replayed = new Map([[id, 1]]);
    throw new Malformed('is either a repeat or a second row alike, which a table with no key does not tell');
  }

  #isTie(stamp: Stamp): boolean {
    if (!stamp.place) return this.#inSnapshot;
    return !this.#inSnapshot && this.#mark !== undefined && comparePlaces(stamp, this.#mark) === 0;
  }

  #seen(id: string): string | number | undefined {
    return this.#ties[0]?.seen.get(id) ?? this.#ties[1]?.seen.get(id);
  }

  #remember(change: Change): void {
    const { id, version } = this.#describe(change);
    this.#ties[0].seen.set(id, change.keyNames.length > 0 ? version : Number(this.#seen(id) ?? 0) + 1);
  }

  /** Only a retry repeats a snapshot's row, and that keeps the time. */
  #describe(change: Change): { id: string; version: string | number } {
    if (this.#described?.change !== change) {
      const { op, before, after, key, source, stamp, transaction } = change;
      const content = (): string => digest([op, before, after, source.row, transaction?.order]);
      this.#described =
        change.keyNames.length > 0
          ? { change, id: digest(key), version: stamp.place ? content() : stamp.madeMs }
          : { change, id: stamp.place ? content() : `${stamp.madeMs} ${content()}`, version: 0 };
    }
    return this.#described;
  }
}

function digest(value: unknown): string {
  const text = JSON.stringify(value);
  return text.length > LONGEST_PLAIN_TEXT ? hash('sha1', text, 'base64') : text;
}
