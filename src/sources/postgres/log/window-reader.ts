import { TailraceError } from '../../../model/errors.ts';
import { type ConnectionPool, type PostgresConnection, quoteName, quoteText, UNLIMITED_MS } from '../connect.ts';
import { Frame, type FrameChannel } from '../frames.ts';
import { type Lsn, lsnText, type Names } from '../position.ts';
import { advanceSlotSql, copySlot, dropSlotSql, readSlot, type SlotState } from '../slot.ts';

/** COPY's binary format: a signature, flags and an extension; then for each row a count (2) and a length (4). */
const FILE_HEADER_BYTES = 19;
const ROW_HEADER_BYTES = 6;

/** One request: every commit whose record starts before `upTo`, and not before the last window's end. */
export class Window {
  readonly reader: WindowReader;
  readonly frames: FrameChannel;
  readonly upTo: Lsn;
  /** Where the current frame's message starts. */
  start = 0;
  outcome: 'sent' | 'refused' | undefined;
  #hasRows = false;

  constructor(reader: WindowReader, frames: FrameChannel, upTo: Lsn) {
    this.reader = reader;
    this.frames = frames;
    this.upTo = upTo;
  }

  /** Moves to the next message, if one has arrived. */
  next(): boolean {
    const { frames } = this;
    while (!this.outcome && this.#nextFrame()) {
      if (frames.kind === Frame.copyData) {
        this.start = frames.start + (this.#hasRows ? 0 : FILE_HEADER_BYTES) + ROW_HEADER_BYTES;
        this.#hasRows = true;
        // The last frame holds only a mark.
        if (this.start <= frames.end) return true;
      } else if (frames.kind === Frame.readyForQuery) {
        frames.release();
        this.outcome = 'sent';
      }
    }
    return false;
  }

  /** The server decodes the whole window before it sends any of it, so a refusal comes between transactions. */
  #nextFrame(): boolean {
    try {
      return this.frames.next();
    } catch (error) {
      if (this.#hasRows) throw error;
      this.outcome = 'refused';
      return false;
    }
  }
}

/** A connection with a temporary copy of the slot, since the SQL interface consumes what it returns. */
export class WindowReader {
  readonly connection: PostgresConnection;
  readonly #pool: ConnectionPool;
  readonly #copy: string;
  readonly #publication: string;

  /** Nothing if the server has no connection or slot to spare. */
  static async open(pool: ConnectionPool, { slot, publication }: Names): Promise<WindowReader | undefined> {
    let connection: PostgresConnection | undefined;
    try {
      connection = await pool.acquire();
      return new WindowReader(pool, connection, await copySlot(connection, slot), publication);
    } catch (error) {
      if (connection) pool.discard(connection);
      if (error instanceof TailraceError) return undefined;
      throw error;
    }
  }

  private constructor(pool: ConnectionPool, connection: PostgresConnection, copy: string, publication: string) {
    this.connection = connection;
    this.#pool = pool;
    this.#copy = copy;
    this.#publication = publication;
  }

  readSlot(): Promise<SlotState | undefined> {
    return readSlot(this.connection, this.#copy);
  }

  request(from: Lsn, upTo: Lsn): Window {
    const frames = this.connection.borrow(UNLIMITED_MS);
    frames.sendQuery(`${advanceSlotSql(this.#copy, from)};
      COPY (SELECT data FROM pg_logical_slot_get_binary_changes('${this.#copy}', '${lsnText(upTo)}', NULL,
        'proto_version', '1', 'publication_names', ${quoteText(quoteName(this.#publication))})) TO STDOUT (FORMAT binary)`);
    return new Window(this, frames, upTo);
  }

  /** The slot is free when this resolves, where after `close` it is only soon free. */
  async finish(): Promise<void> {
    await this.connection.query(dropSlotSql(this.#copy));
    this.close();
  }

  close(): void {
    this.connection.end();
    this.#pool.discard(this.connection);
  }
}
