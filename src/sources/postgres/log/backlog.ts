import { viewOf } from '../../../model/column.ts';
import type { Lsn, Names } from '../position.ts';
import type { Session } from '../session.ts';
import type { Feed } from './feed.ts';
import { type Window, WindowReader } from './window-reader.ts';

export interface BacklogLimits {
  /** Less log than this is left to the walsender. */
  readonly leastBacklogBytes: number;
  /** How much log one call decodes. The server holds the result, in a temporary file beyond `work_mem`. */
  readonly windowBytes: number;
}

export const DEFAULT_BACKLOG_LIMITS: BacklogLimits = { leastBacklogBytes: 16 << 20, windowBytes: 256 << 20 };

/** Each call reads the log again from the slot's `restart_lsn`, which a long transaction holds back. */
const MOST_REREAD_BYTES = 1 << 30;
/** Nothing can be done until the first window is decoded, so it is the smaller part of a short backlog. */
const FIRST_WINDOW_SHARE = 0.4;
/** The largest page of log. Elsewhere a window could end within a page's header, and the next record would be in two. */
const WINDOW_STEP_BYTES = 1 << 16;

export function isWorthDraining(backlogBytes: number, rereadBytes: number, limits: BacklogLimits): boolean {
  return backlogBytes >= limits.leastBacklogBytes && rereadBytes <= MOST_REREAD_BYTES;
}

/**
 * The walsender makes a system call for each message, and the SQL interface does not. That one sends nothing until it has
 * decoded a whole window, so two readers take turns. If the server refuses, for want of a slot or of space, the feed ends.
 */
export class Backlog implements Feed {
  view = viewOf(new Uint8Array(0));
  start = 0;
  end = 0;
  passed = 0;
  readonly #session: Session;
  readonly #names: Names;
  readonly #limits: BacklogLimits;
  readonly #readers: WindowReader[] = [];
  /** Those that have been asked for, in the log's order. */
  readonly #windows: Window[] = [];
  #requestedUpTo: Lsn;
  /** The window whose end was the last item. */
  #ended: Window | undefined;
  #releasing: Promise<void> | undefined;
  #closed = false;

  constructor(session: Session, names: Names, from: Lsn, limits: BacklogLimits) {
    this.#session = session;
    this.#names = names;
    this.#requestedUpTo = from;
    this.#limits = limits;
  }

  get pid(): number | undefined {
    return this.#windows.at(0)?.reader.connection.pid;
  }

  next(): boolean {
    const window = this.#windows[0];
    if (window === undefined || this.#ended) return false;
    if (window.next()) {
      this.passed = 0;
      this.view = window.frames.view;
      this.start = window.start;
      this.end = window.frames.end;
      return true;
    }
    if (window.outcome !== 'sent') return false;
    this.passed = window.upTo;
    this.#ended = this.#windows.shift();
    return true;
  }

  async more(): Promise<boolean> {
    const windows = this.#windows;
    if (this.#ended) {
      await this.#request(this.#ended.reader, 1);
      this.#ended = undefined;
      if (windows.length > 0) await this.#releaseLog();
    } else if (windows.length === 0) {
      if (await this.#addReader(FIRST_WINDOW_SHARE)) await this.#addReader(1);
    } else if (windows[0].outcome === 'refused') {
      windows.length = 0;
    } else {
      await windows[0].frames.more();
    }
    if (windows.length > 0) return true;
    await this.#releasing;
    return false;
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const reader of this.#readers) reader.close();
  }

  async #addReader(share: number): Promise<boolean> {
    const reader = await WindowReader.open(this.#session.pool, this.#names);
    if (!reader) return false;
    this.#readers.push(reader);
    if (this.#closed) reader.close();
    return this.#request(reader, share);
  }

  /** Asks for up to a share of what is left. Returns whether there is enough for another window after that. */
  async #request(reader: WindowReader, share: number): Promise<boolean> {
    const [from, limits] = [this.#requestedUpTo, this.#limits];
    const slot = await reader.readSlot();
    // The copy's `restart_lsn` moves on when it skips the other reader's window.
    if (!slot || !isWorthDraining(slot.flushed - from, Math.min(from, slot.confirmed) - slot.restart, limits)) {
      await reader.finish();
      return false;
    }
    const bytes = Math.min(limits.windowBytes, Math.max(limits.leastBacklogBytes, (slot.flushed - from) * share));
    const upTo = Math.ceil((from + bytes) / WINDOW_STEP_BYTES) * WINDOW_STEP_BYTES;
    const leavesEnough = slot.flushed - upTo >= limits.leastBacklogBytes;
    this.#requestedUpTo = leavesEnough ? upTo : slot.flushed;
    this.#windows.push(reader.request(from, this.#requestedUpTo));
    return leavesEnough;
  }

  /** Moving the pipeline's own slot reads the log too, so that runs beside the next window. */
  async #releaseLog(): Promise<void> {
    await this.#releasing;
    this.#releasing = this.#session.advance();
    this.#releasing.catch(() => {});
  }
}
