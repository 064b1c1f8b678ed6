import type { Sink } from '../model/sink.ts';
import type { TableStates } from '../model/state.ts';

/**
 * Makes calls to the sink take turns, since readers run side by side, and begins a transaction when one needs it.
 * After one failure, every later call fails the same way.
 */
export class SinkTurns {
  readonly #sink: Sink;
  readonly #tables: () => TableStates;
  #last: Promise<unknown> = Promise.resolve();
  #begunAtMs: number | undefined;
  #failed = false;

  constructor(sink: Sink, tables: () => TableStates) {
    this.#sink = sink;
    this.#tables = tables;
  }

  get inTransaction(): boolean {
    return this.#begunAtMs !== undefined;
  }

  get transactionAgeMs(): number {
    return this.#begunAtMs === undefined ? 0 : performance.now() - this.#begunAtMs;
  }

  /** Also while a call is under way. */
  get failed(): boolean {
    return this.#failed;
  }

  take<T>(call: () => Promise<T>): Promise<T> {
    const turn = this.#last.then(async () => {
      this.#failed = true;
      const result = await call();
      this.#failed = false;
      return result;
    });
    this.#last = turn;
    return turn;
  }

  takeInTransaction<T>(call: () => Promise<T>): Promise<T> {
    return this.take(async () => {
      if (this.#begunAtMs === undefined) {
        this.#begunAtMs = performance.now();
        await this.#sink.begin(this.#tables());
      }
      return call();
    });
  }

  async endTransaction(commit: () => Promise<void>): Promise<void> {
    await this.takeInTransaction(commit);
    this.#begunAtMs = undefined;
  }

  /** Waits for the call under way, and refuses later ones: a reader may outlive the failure of its neighbour. */
  async close(): Promise<void> {
    await this.take(() => Promise.reject(new Error('The sink transaction was abandoned.'))).catch(() => {});
  }
}
