import { EventEmitter, on } from 'node:events';
import { UsageError } from '../model/errors.ts';
import type { SinkWrite } from '../model/sink.ts';
import { type Dropped, dropPipeline, type RunOptions, runPipeline } from '../pipeline.ts';
import { Bookmark } from './bookmark.ts';
import type { AnyTables, Change } from './changes.ts';
import { type Keeper, plug, type SourceInput } from './plug.ts';
import { type Entry, Spool } from './spool.ts';

export interface ReaderOptions extends RunOptions {
  /** Where the reader keeps its place. Without one, each run starts afresh and leaves nothing on the source. */
  readonly stateFile?: string;
}

/** One whole source transaction, or a part of a copy. */
export interface SourceTransaction<Tables = AnyTables> extends AsyncIterable<Change<Tables>> {
  /** Empty for a copy. */
  readonly id: string;
  readonly timeMs: number;
  /** How many changes it has. */
  readonly size: number;
  /** Whether it must be acknowledged before the loop goes on. */
  readonly endsBatch: boolean;
  /** Says that it, and every one before it, need not come again. */
  ack(): void;
}

/** A commit of the pipeline, which waits until the loop has settled it. */
interface Batch {
  readonly spool: Spool;
  readonly entries: readonly Entry[];
  /** How many of them the loop has acknowledged. */
  acknowledged: number;
  /** Resolves once the first `count` entries are saved as acknowledged. */
  settle(count: number): Promise<void>;
}

/** Copies the tables, then follows the log. The source is read no faster than the loop runs. */
export async function* readTransactions<Tables = AnyTables>(
  input: SourceInput,
  { stateFile, signal, observer }: ReaderOptions = {},
): AsyncGenerator<SourceTransaction<Tables>, void, undefined> {
  const bookmark = await Bookmark.open(stateFile);
  const sink = new ReaderSink(bookmark);
  const stop = (): void => sink.stopping.abort();
  signal?.addEventListener('abort', stop);
  if (signal?.aborted) stop();
  let ended: Promise<void> | undefined;
  try {
    const batches = on(sink, 'batch', { close: ['end'] });
    ended = runPipeline(plug(input, sink, sink.write), { signal: sink.stopping.signal, observer });
    ended.catch(() => {}).then(() => sink.emit('end'));
    const stopped = sink.stopping.signal;
    for await (const [batch] of batches as AsyncIterable<[Batch]>) {
      const count = batch.entries.length;
      let loopGoesOn = false;
      try {
        let index = 0;
        while (index < count && !stopped.aborted) yield new SpooledTransaction<Tables>(batch, index++);
        loopGoesOn = index === count && batch.acknowledged === count;
        if (!loopGoesOn && !stopped.aborted) throw notAcknowledged();
      } finally {
        // The stop comes first, so that the pipeline offers no batch to a loop that has gone.
        if (!loopGoesOn) stop();
        await batch.settle(batch.acknowledged);
      }
    }
    await ended;
  } finally {
    stop();
    signal?.removeEventListener('abort', stop);
    await ended?.catch(() => {});
    await bookmark.close();
  }
}

/** Removes a reader's state file, and what it made on the source. */
export async function dropReader(input: SourceInput, stateFile: string): Promise<Dropped> {
  const bookmark = await Bookmark.open(stateFile);
  try {
    const sink = new ReaderSink(bookmark);
    return await dropPipeline(plug(input, sink, sink.write));
  } finally {
    await bookmark.close();
  }
}

class SpooledTransaction<Tables> implements SourceTransaction<Tables> {
  readonly id: string;
  readonly timeMs: number;
  readonly size: number;
  readonly endsBatch: boolean;
  readonly ack: () => void;
  readonly #spool: Spool;
  readonly #entry: Entry;

  constructor(batch: Batch, index: number) {
    const entry = batch.entries[index];
    this.id = entry.id;
    this.timeMs = entry.timeMs;
    this.size = entry.size;
    this.endsBatch = index === batch.entries.length - 1;
    this.ack = () => {
      batch.acknowledged = Math.max(batch.acknowledged, index + 1);
    };
    this.#spool = batch.spool;
    this.#entry = entry;
  }

  [Symbol.asyncIterator](): AsyncIterator<Change<Tables>> {
    return this.#spool.read(this.#entry) as AsyncIterator<Change<Tables>>;
  }
}

/** Offers each commit as a `batch` event. Nothing is offered before it is whole, so a retry repeats nothing. */
class ReaderSink extends EventEmitter implements Keeper {
  readonly stopping = new AbortController();
  readonly id: string | undefined;
  readonly #bookmark: Bookmark;
  #spool = new Spool();

  constructor(bookmark: Bookmark) {
    super();
    this.id = bookmark.id;
    this.#bookmark = bookmark;
  }

  async load(): Promise<string | undefined> {
    return this.#bookmark.place.state;
  }

  readonly write = (write: SinkWrite): Promise<void> => this.#spool.add(write);

  async commit(state: string): Promise<void> {
    const [spool, { place }] = [this.#spool, this.#bookmark];
    const known = new Set(place.acknowledged);
    const entries = known.size === 0 ? spool.entries : spool.entries.filter((entry) => !known.has(markOf(entry)));
    // What was acknowledged comes before all else in the log, so a new transaction shows that it has been passed.
    const stillAhead = entries.some(({ id }) => id) ? [] : place.acknowledged;
    const save = async (count: number): Promise<boolean> => {
      const whole = count === entries.length;
      const marks = entries.slice(0, whole ? 0 : count).flatMap((entry) => (entry.id ? [markOf(entry)] : []));
      await this.#bookmark.save(
        whole ? { state, acknowledged: stillAhead } : { ...place, acknowledged: [...place.acknowledged, ...marks] },
      );
      return whole;
    };
    const whole = await (entries.length === 0 || this.stopping.signal.aborted
      ? save(0)
      : new Promise<boolean>((resolve) => {
          const settle = async (count: number): Promise<void> => {
            const saving = save(count);
            resolve(saving);
            await saving;
          };
          this.emit('batch', { spool, entries, acknowledged: 0, settle } satisfies Batch);
        }));
    if (!whole) throw new Error('The loop ended within a batch.');
    await this.abort();
  }

  async abort(): Promise<void> {
    const spool = this.#spool;
    this.#spool = new Spool();
    await spool.close();
  }

  forget(): Promise<void> {
    return this.#bookmark.remove();
  }
}

function notAcknowledged(): UsageError {
  return new UsageError(
    'The loop went on past the end of a batch without acknowledging it.',
    'Call ack() on each transaction, or at least on each whose endsBatch is true.',
  );
}

/** An id alone can come again after the log is reset. */
function markOf({ id, timeMs }: Entry): string {
  return `${id}@${timeMs}`;
}
