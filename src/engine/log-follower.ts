import type { ChangeStream, FollowedTable, Position, SourceEvent, Until } from '../model/source.ts';
import { EventApplier } from './event-applier.ts';
import type { Ledger } from './ledger.ts';
import type { RunContext } from './settings.ts';
import { isFollowed } from './table-phases.ts';

/** How often an idle pipeline looks up from the log, to see whether anything else is due. */
const IDLE_WAKE_MS = 1000;
/** With no captured changes, the position is saved at the latest after this much log. */
const IDLE_SAVE_LOG_BYTES = 256 * 1024 * 1024;

/** Carries the source's log into the ledger, and decides when to commit. */
export class LogFollower {
  readonly #context: RunContext;
  readonly #ledger: Ledger;
  readonly #applier: EventApplier;
  #stream: ChangeStream | undefined;
  #cuts: ReadonlyMap<string, Position> = new Map();
  #logBytes = 0;
  #savedLogBytes = 0;

  constructor(context: RunContext, ledger: Ledger) {
    this.#context = context;
    this.#ledger = ledger;
    this.#applier = new EventApplier(context, ledger);
  }

  get atCommit(): boolean {
    return this.#applier.atCommit;
  }

  /** The set of followed tables has changed, so the log is read again from the ledger's position. */
  async restart(cuts: ReadonlyMap<string, Position>): Promise<void> {
    this.#cuts = cuts;
    this.#applier.streamOutdated = false;
    await this.#stream?.close();
    this.#stream = undefined;
  }

  /** Applies the log past every read of a round, with no commit. */
  async endRound(head: Position, sideCuts: ReadonlyMap<string, Position>): Promise<void> {
    this.#applier.sideCuts = sideCuts;
    await this.catchUp(head, { inOneCommit: true });
    this.#applier.sideCuts = new Map();
  }

  /** Applies the log up to `head` at least. Unless `inOneCommit`, a long backlog is committed along the way. */
  async catchUp(head: Position, { inOneCommit }: { inOneCommit: boolean }): Promise<void> {
    const { source, sink, signal, settings } = this.#context;
    const gatherMs = Math.max(sink.pacing.gatherMs, settings.commitIntervalMs ?? 0);
    // A new stream has yet to prove that the position is this server's.
    let proven = this.#stream !== undefined;
    while (!(proven && this.atCommit && source.reached(this.#ledger.position, head))) {
      const stream = await this.#open();
      // Each batch may cost the sink a scan of its table, so a backlog goes in full ones.
      await this.#wait(stream, (position) => source.reached(position, head), sink.pacing.gatherMs);
      await stream.wait('any', signal);
      signal.throwIfAborted();
      await this.#apply(stream.take(), !inOneCommit);
      proven = true;
      if (!inOneCommit && this.atCommit && this.#ledger.transactionAgeMs >= gatherMs) await this.#commit();
    }
  }

  /** Applies one batch, or waits a moment for one. */
  async step(): Promise<void> {
    const { sink, settings, signal } = this.#context;
    const ledger = this.#ledger;
    const stream = await this.#open();
    const hurry = sink.pacing.shutsOutReaders && ledger.transactionAgeMs > 0;
    const commitDueAtMs = ledger.savedAtMs + (hurry ? 0 : (settings.commitIntervalMs ?? sink.pacing.commitIntervalMs));
    const isDue = (): boolean =>
      Date.now() >= commitDueAtMs || Date.now() < ledger.savedAtMs || this.#hasEnoughChanges(stream);
    const untilDueMs = (): number => Math.min(IDLE_WAKE_MS, commitDueAtMs - Date.now());
    const { showsWrites } = sink.pacing;
    if (!(this.atCommit && ledger.hasChanges)) await this.#wait(stream, 'any', IDLE_WAKE_MS);
    else if (showsWrites && !isDue()) await this.#wait(stream, 'any', untilDueMs());
    while (!showsWrites && this.atCommit && !stream.full && !signal.aborted && !isDue()) {
      await this.#wait(stream, 'full', untilDueMs());
    }
    const due = isDue();
    const backlog = stream.full;
    await this.#apply(stream.take(), true);
    if (!this.atCommit || !(due || Date.now() >= commitDueAtMs)) return;
    if (ledger.hasChanges ? !backlog || ledger.transactionAgeMs >= sink.pacing.gatherMs : this.#idleSaveIsDue) {
      await this.#commit();
    }
  }

  /** Also if the position has not moved: that is how `status` tells an idle pipeline from a stalled one. */
  get #idleSaveIsDue(): boolean {
    return (
      Date.now() - this.#ledger.savedAtMs >= this.#context.sink.pacing.idleSaveMs ||
      this.#logBytes - this.#savedLogBytes >= IDLE_SAVE_LOG_BYTES
    );
  }

  #hasEnoughChanges(stream: ChangeStream): boolean {
    const { commitChanges } = this.#context.settings;
    if (commitChanges === undefined) return false;
    return this.#ledger.uncommittedChanges + (stream.countWaiting?.() ?? 0) >= commitChanges;
  }

  async #commit(): Promise<void> {
    await this.#ledger.commit();
    this.#savedLogBytes = this.#logBytes;
  }

  async #open(): Promise<ChangeStream> {
    if (this.#stream) return this.#stream;
    const tables: FollowedTable[] = [];
    for (const [id, state] of this.#ledger.tables) {
      if (isFollowed(state) && state.schema) tables.push({ schema: state.schema, cut: this.#cuts.get(id) });
    }
    const { source, sink } = this.#context;
    const { batchBytes } = sink.pacing;
    const sendTriggers = sink.lookup !== undefined;
    this.#stream = await source.stream({ from: this.#ledger.position, tables, batchBytes, sendTriggers });
    this.#applier.streamIsNew = true;
    this.#logBytes = 0;
    this.#savedLogBytes = 0;
    return this.#stream;
  }

  async #wait(stream: ChangeStream, until: Until, timeoutMs: number): Promise<void> {
    const { signal } = this.#context;
    if (signal.aborted) return;
    const waiting = new AbortController();
    const giveUp = (): void => waiting.abort();
    const timer = setTimeout(giveUp, timeoutMs);
    signal.addEventListener('abort', giveUp);
    try {
      await stream.wait(until, waiting.signal);
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', giveUp);
    }
  }

  async #apply(events: readonly SourceEvent[], mayCommit: boolean): Promise<void> {
    for (const event of events) {
      await this.#applier.apply(event, mayCommit);
      if (event.kind === 'commit') this.#logBytes = event.logBytes;
    }
    if (this.#applier.streamOutdated) await this.restart(this.#cuts);
  }
}
