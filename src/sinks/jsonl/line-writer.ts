import { EventCursor } from '../../formats/events/cursor.ts';
import { JsonValueOutput } from '../../formats/events/json-values.ts';
import { EVENT_OPTIONS, parseEventSettings } from '../../formats/events/settings.ts';
import { EventFormat, type TableEvents } from '../../formats/events/table-events.ts';
import { readParameters } from '../../model/server-url.ts';
import type { SinkOptions, SinkWrite } from '../../model/sink.ts';
import type { TableStates } from '../../model/state.ts';
import { splitOptions } from '../../model/url-options.ts';

/** A line has no key, so there are no tombstones to choose. */
const OPTIONS = { product: 'jsonl:', parameters: EVENT_OPTIONS.filter((name) => !name.includes('tombstone')) };
/** Room for the line that crosses the end of a chunk. */
const SLACK_BYTES = 64 * 1024;

/** Encodes lines into one buffer while the other is being stored. */
export class LineWriter {
  readonly #chunkBytes: number;
  readonly #format: EventFormat;
  readonly #event: EventCursor;
  readonly #store: (lines: Buffer) => Promise<void>;
  #out = new JsonValueOutput();
  #spare = new JsonValueOutput();
  #storing: Promise<void> = Promise.resolve();

  /** Calls of `store` never overlap, and its bytes are reused once it has resolved. */
  constructor(
    { url, connector, database, name }: SinkOptions,
    chunkBytes: number,
    store: (lines: Buffer) => Promise<void>,
  ) {
    const options = readParameters(new URLSearchParams(splitOptions(url).query), OPTIONS);
    const settings = parseEventSettings(options, { connector, database, name, target: 'lines' });
    this.#chunkBytes = chunkBytes;
    this.#format = new EventFormat(settings);
    this.#event = new EventCursor(settings);
    this.#store = store;
  }

  begin(tables: TableStates): void {
    this.#format.begin(tables);
    this.#event.rewind();
  }

  async write(write: SinkWrite): Promise<void> {
    this.#event.start(write);
    while (this.#fillChunk()) await this.flush();
  }

  /** Starts to store the lines so far. */
  async flush(): Promise<void> {
    await this.#storing;
    this.#storing = this.#store(this.#swap());
    // A failure surfaces at the next chunk or at the end, which may be some time away.
    this.#storing.catch(() => {});
  }

  /** Waits until every full chunk is stored, and gives the lines after them. They are valid until the next write. */
  async finish(): Promise<Buffer> {
    await this.#storing;
    return this.#swap();
  }

  /** Forgets what has not been stored. Nothing is being stored once it has resolved. */
  async discard(): Promise<void> {
    this.#storing = this.#storing.catch(() => {});
    await this.#storing;
    this.#out.length = 0;
  }

  /** Returns whether the chunk is full. If not, the write has no more events. */
  #fillChunk(): boolean {
    const [out, event] = [this.#out, this.#event];
    let table: TableEvents | undefined;
    while (out.length < this.#chunkBytes) {
      if (!event.next()) return false;
      if (table?.images.schema !== event.table) table = this.#format.of(event.table);
      table.value(event, table.images.isUnusual(event)).write(out, event);
    }
    return true;
  }

  #swap(): Buffer {
    const full = this.#out;
    // A buffer that one huge row has swollen is let go.
    this.#out = this.#spare.bytes.length > 2 * (this.#chunkBytes + SLACK_BYTES) ? new JsonValueOutput() : this.#spare;
    this.#out.length = 0;
    this.#spare = full;
    return full.written;
  }
}
