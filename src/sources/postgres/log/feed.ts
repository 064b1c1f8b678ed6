import type { Lsn } from '../position.ts';
import type { MessagePlace } from './messages.ts';

/** Where pgoutput's messages come from. */
export interface Feed extends MessagePlace {
  /** The server process that it is waiting on. */
  readonly pid: number | undefined;
  /** Not 0 if the current item is no message, but word that every commit before this has been sent. */
  readonly passed: Lsn;
  /** Moves to the next item, if all of it has arrived. */
  next(): boolean;
  /** After `next` has returned false: waits for more. False if there will be no more. */
  more(): Promise<boolean>;
  /** Never throws. Its connections are of no use afterwards. */
  close(): Promise<void>;
}
