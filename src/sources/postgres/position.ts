import type { PostgresTransaction } from './log/messages.ts';
import type { XidSnapshot } from './visibility.ts';

/** A byte offset in the WAL. A `number` is exact for the first 8 PiB. */
export type Lsn = number;

/** The slot and the publication that a pipeline reads through. Those that it owns, it also drops. */
export interface Names {
  readonly slot: string;
  readonly ownsSlot: boolean;
  readonly publication: string;
  readonly ownsPublication: boolean;
}

/** All that an LSN is relative to. */
export interface Subscription extends Names {
  /** The server's system identifier, which its physical standbys share. */
  readonly cluster: string;
  readonly timeline: number;
  readonly publicationOid: number;
  /** Where reading began, and in which run of the server. */
  readonly start: { readonly lsn: Lsn; readonly serverStart: string };
}

/** Every commit whose record starts before `lsn` has been read. */
export interface PostgresPosition {
  readonly lsn: Lsn;
  readonly subscription: Subscription;
  /** The last of those commits, by which the log can be recognized. */
  readonly lastCommit?: PostgresTransaction;
}

/** The end of the log, just after a snapshot was taken. As a cut, it holds exactly the commits that the snapshot saw. */
export interface Head {
  readonly lsn: Lsn;
  readonly snapshot: XidSnapshot;
}

export const TWO_TO_32 = 0x1_0000_0000;

export function parseLsn(text: string): Lsn {
  const [high, low] = text.split('/');
  return Number.parseInt(high, 16) * TWO_TO_32 + Number.parseInt(low, 16);
}

export function lsnText(lsn: Lsn): string {
  return `${Math.floor(lsn / TWO_TO_32).toString(16)}/${(lsn % TWO_TO_32).toString(16)}`.toUpperCase();
}

export function lsnAt(view: DataView, offset: number): Lsn {
  return view.getUint32(offset) * TWO_TO_32 + view.getUint32(offset + 4);
}
