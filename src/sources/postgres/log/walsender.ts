import { type PostgresConnection, quoteName, UNLIMITED_MS } from '../connect.ts';
import { connectionLost, unknownInput } from '../errors.ts';
import { Frame, type FrameChannel } from '../frames.ts';
import { type Lsn, lsnAt, lsnText } from '../position.ts';
import type { Feed } from './feed.ts';
import { EPOCH_MS } from './messages.ts';

/** w, two LSNs and a time (8 each), then one of pgoutput's messages. */
const DATA = 0x77;
const DATA_HEADER_BYTES = 25;
/** k, how far the log has been sent (8), a time (8), whether to answer at once (1). */
const KEEPALIVE = 0x6b;
/** r, the written, flushed and applied LSNs, a time (8 each), whether to answer at once (1). */
const STATUS = 0x72;
const STATUS_BYTES = 34;
const STATUS_INTERVAL_MS = 1000;

/** The live stream of a slot. */
export class Walsender implements Feed {
  readonly pid: number;
  view: DataView;
  start = 0;
  end = 0;
  passed = 0;
  readonly #frames: FrameChannel;
  readonly #timer: NodeJS.Timeout;
  #received = 0;

  static async open(connection: PostgresConnection, slot: string, publication: string, from: Lsn): Promise<Walsender> {
    // The server says nothing while it decodes a large transaction that is not published. `CatalogPoll` watches it.
    const frames = connection.borrow(UNLIMITED_MS);
    // A replication command knows no escapes but the doubled quote.
    const names = `'${quoteName(publication).replaceAll("'", "''")}'`;
    frames.sendQuery(
      `START_REPLICATION SLOT ${quoteName(slot)} LOGICAL ${lsnText(from)} (proto_version '1', publication_names ${names})`,
    );
    await frames.skipTo(Frame.copyBothResponse);
    return new Walsender(connection, frames);
  }

  private constructor(connection: PostgresConnection, frames: FrameChannel) {
    this.pid = connection.pid;
    this.#frames = frames;
    this.view = frames.view;
    // These go on while nothing is read, so that a stalled sink does not lose the connection.
    this.#timer = setInterval(() => this.#sendStatus(0, true), STATUS_INTERVAL_MS).unref();
  }

  /** Lets the server remove the log before this. */
  confirm(lsn: Lsn): void {
    this.#sendStatus(lsn, false);
  }

  next(): boolean {
    const frames = this.#frames;
    do {
      if (!frames.next()) return false;
      if (frames.kind === Frame.copyDone || frames.kind === Frame.commandComplete) throw connectionLost();
    } while (frames.kind !== Frame.copyData);
    const { view, start } = frames;
    const kind = view.getUint8(start);
    if (kind === DATA) {
      this.passed = 0;
      this.view = view;
      this.start = start + DATA_HEADER_BYTES;
      this.end = frames.end;
    } else if (kind === KEEPALIVE) {
      this.passed = this.#received = lsnAt(view, start + 1);
      if (view.getUint8(start + 17) !== 0) this.#sendStatus(0, false);
    } else {
      throw unknownInput(`a replication message of the unknown kind ${kind}`);
    }
    return true;
  }

  async more(): Promise<boolean> {
    await this.#frames.more();
    return true;
  }

  close(): Promise<void> {
    clearInterval(this.#timer);
    return this.#frames.hangUp();
  }

  /**
   * A server that is shutting down waits until all that it sent is reported as flushed or, where nothing is, as written.
   * So only a confirmation names a flushed position.
   */
  #sendStatus(flushed: Lsn, wantsAnswer: boolean): void {
    const status = Buffer.alloc(STATUS_BYTES);
    status[0] = STATUS;
    status.writeBigUInt64BE(BigInt(Math.max(this.#received, flushed)), 1);
    status.writeBigUInt64BE(BigInt(flushed), 9);
    status.writeBigUInt64BE(BigInt(flushed), 17);
    status.writeBigInt64BE(BigInt(Date.now() - EPOCH_MS) * 1000n, 25);
    status[33] = Number(wantsAnswer);
    this.#frames.send(Frame.copyData, status);
  }
}
