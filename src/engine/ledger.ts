import { type Changes, copyTransaction, type Transaction } from '../model/changes.ts';
import { CheckFailedError } from '../model/errors.ts';
import { type TableName, tableId } from '../model/schema.ts';
import type { Lookup, Routes, SinkWrite, TextRow } from '../model/sink.ts';
import type { CommitEvent, Position } from '../model/source.ts';
import { type Checkpoint, chooseMode, type PipelineState, type TableState, type TableStates } from '../model/state.ts';
import { announceCopy } from './announce.ts';
import { refuseNewCopy } from './log-only.ts';
import { checkAgainstSaved, checkSameRules, sourceIdentity } from './preflight.ts';
import { noteDrift } from './requests.ts';
import type { RunContext } from './settings.ts';
import { SinkTurns } from './sink-turns.ts';
import { afterCopy, copyIsFinished, readyToPublish } from './table-phases.ts';
import type { Tally } from './tally.ts';

const REMEMBERED_REQUESTS = 32;

/** The pipeline's state as it moves ahead, and the sink transaction that will save it. Every sink write passes here. */
export class Ledger {
  readonly #context: RunContext;
  readonly #tally: Tally;
  readonly #turns: SinkTurns;
  #saved: PipelineState | undefined;
  #checkpoint: Checkpoint;
  #tables: Map<string, TableState>;
  /** `#tables` has been handed out, so the next change must copy it. */
  #tablesShared = true;

  static async open(context: RunContext, tally: Tally): Promise<Ledger> {
    const saved = await context.sink.open();
    const obstacles = saved ? checkAgainstSaved(context, saved) : [];
    if (saved && context.errand) obstacles.push(...checkSameRules(context, saved));
    if (obstacles.length > 0) throw new CheckFailedError(obstacles);
    const { schemaChanges } = context.settings;
    const checkpoint = saved?.checkpoint ?? {
      schemaChanges,
      source: sourceIdentity(context.source),
      mode: chooseMode(context.settings.mode, undefined),
      position: await context.source.start(),
      positionLabel: '',
      nextSequence: 1,
      nextCopyNumber: 1,
      savedAtMs: 0,
      lagMs: 0,
    };
    tally.lag.resume(saved?.checkpoint);
    const ledger = new Ledger(context, tally, saved, { ...checkpoint, schemaChanges });
    ledger.report();
    return ledger;
  }

  private constructor(context: RunContext, tally: Tally, saved: PipelineState | undefined, checkpoint: Checkpoint) {
    this.#context = context;
    this.#tally = tally;
    this.#turns = new SinkTurns(context.sink, () => this.tables);
    this.#checkpoint = checkpoint;
    this.#tables = new Map(saved?.tables);
    this.#saved = saved && { checkpoint, tables: this.#tables };
  }

  get position(): Position {
    return this.#checkpoint.position;
  }

  get checkpoint(): Checkpoint {
    return this.#checkpoint;
  }

  /** Whether the pipeline has yet to save anything. */
  get isNew(): boolean {
    return this.#saved === undefined;
  }

  get tables(): TableStates {
    this.#tablesShared = true;
    return this.#tables;
  }

  get savedAtMs(): number {
    return this.#checkpoint.savedAtMs;
  }

  get transactionAgeMs(): number {
    return this.#turns.transactionAgeMs;
  }

  get uncommittedChanges(): number {
    return this.#tally.uncommittedChanges;
  }

  /** Whether there is more to save than a position. */
  get hasChanges(): boolean {
    return this.#turns.inTransaction || this.#tables !== this.#saved?.tables;
  }

  get positionMoved(): boolean {
    return this.#checkpoint.positionLabel !== this.#saved?.checkpoint.positionLabel;
  }

  get sinkFailed(): boolean {
    return this.#turns.failed;
  }

  table(table: TableName): TableState | undefined {
    return this.#tables.get(tableId(table));
  }

  savedTable(table: TableName): TableState | undefined {
    return this.#saved?.tables.get(tableId(table));
  }

  setTable(state: TableState): void {
    refuseNewCopy(this.#context.source, state);
    this.#ownTables().set(tableId(state.table), state);
  }

  forgetTable(table: TableName): void {
    this.#ownTables().delete(tableId(table));
  }

  takeCopyNumber(): number {
    const number = this.#checkpoint.nextCopyNumber;
    this.#checkpoint = { ...this.#checkpoint, nextCopyNumber: number + 1 };
    return number;
  }

  advance({ position, label }: Pick<CommitEvent, 'position' | 'label'>): void {
    this.#checkpoint = { ...this.#checkpoint, position, positionLabel: label };
  }

  /** The position is past all that the source had committed by this time. */
  noteSourceTime(timeMs: number): void {
    this.#tally.lag.applied(timeMs);
    if (!this.#turns.inTransaction) this.#tally.lag.shown();
    this.report();
  }

  /** Goes on from a new position, since the log before it is lost. */
  startOver(position: Position, lostLogAtMs: number): void {
    this.#checkpoint = { ...this.#checkpoint, lostLogAtMs };
    this.advance({ position, label: '' });
  }

  /** Returns whether the request is new. */
  noteRequest(id: string): boolean {
    const { requests = [] } = this.#checkpoint;
    if (requests.includes(id)) return false;
    this.#checkpoint = { ...this.#checkpoint, requests: [...requests, id].slice(-REMEMBERED_REQUESTS) };
    return true;
  }

  writeRows(changes: Changes, routes?: Routes): Promise<void> {
    if (!this.#checkpoint.hasCarriedRows) this.#checkpoint = { ...this.#checkpoint, hasCarriedRows: true };
    let rows = 0;
    for (const batch of changes.batches) {
      rows += batch.length;
      if (routes?.get(tableId(batch.schema)) !== 'copy') this.#tally.written(batch);
    }
    return this.#write({ kind: 'rows', changes, routes, sequence: this.#takeSequence(rows) });
  }

  writeTruncate(table: TableName, transaction: Transaction, routes?: Routes): Promise<void> {
    return this.#write({ kind: 'truncate', table, transaction, routes, sequence: this.#takeSequence(1) });
  }

  writeCopyStart(table: TableName): Promise<void> {
    return this.#write({ kind: 'copy', table, transaction: copyTransaction(), sequence: this.#takeSequence(1) });
  }

  lookup(lookup: Lookup): Promise<TextRow[] | undefined> {
    return this.#turns.takeInTransaction(async () => this.#context.sink.lookup?.(lookup));
  }

  async close(): Promise<void> {
    await this.#turns.close();
    this.#tally.abandoned();
  }

  /** Only at a source commit. Any copy that has finished, and any pending alter, is then published. */
  async commit(): Promise<void> {
    const { sink, source } = this.#context;
    noteDrift(this.#context, this);
    const tablesChanged = this.#tables !== this.#saved?.tables;
    // A stream sink has already shown its readers the copy.
    const shown = tablesChanged && !sink.publish ? this.#finish([...this.#tables.values()].filter(copyIsFinished)) : [];
    await this.#turns.endTransaction(() => sink.commit(this.#stateToSave()));
    this.#saved = { checkpoint: this.#checkpoint, tables: this.#tables };
    this.#tally.committed();
    source.acknowledge(this.position);
    this.#announce(shown);
    if (tablesChanged) await this.publish();
    this.report();
  }

  /** What is due is level with the saved position, so this must come before anything else moves. */
  async publish(): Promise<void> {
    const { sink } = this.#context;
    const publish = sink.publish?.bind(sink);
    if (!publish) return;
    const copies = this.#finish(readyToPublish(this.#tables));
    const alters = [...this.#tables.values()].filter(({ alter }) => alter);
    if (copies.length + alters.length === 0) return;
    for (const state of alters) this.setTable({ ...state, alter: undefined });
    const saved = await this.#turns.take(() => publish([...copies, ...alters], this.#stateToSave()));
    this.#checkpoint = saved.checkpoint;
    this.#tables = new Map(saved.tables);
    this.#tablesShared = true;
    this.#saved = { checkpoint: this.#checkpoint, tables: this.#tables };
    this.#announce(copies);
  }

  report(): void {
    const { source, observer } = this.#context;
    const { position, positionLabel } = this.#checkpoint;
    const retained = source.retained(position);
    const { counts, lag } = this.#tally;
    observer.progress({
      ...{ ...counts, tables: this.tables, positionLabel, retained },
      retainedBytes: async () => source.retainedBytes?.(this.#saved?.checkpoint.position ?? position),
      get lagMs() {
        return lag.ms;
      },
    });
  }

  /** Returns the tables' states as they were. */
  #finish(copies: TableState[]): TableState[] {
    for (const state of copies) this.setTable(afterCopy(state));
    return copies;
  }

  #announce(copies: readonly TableState[]): void {
    for (const state of copies) announceCopy(this.#context, state, this.table(state.table));
  }

  #stateToSave(): PipelineState {
    this.#checkpoint = { ...this.#checkpoint, savedAtMs: Date.now(), lagMs: this.#tally.lag.msOnceSaved };
    return { checkpoint: this.#checkpoint, tables: this.tables };
  }

  #takeSequence(count: number): number {
    const first = this.#checkpoint.nextSequence;
    this.#checkpoint = { ...this.#checkpoint, nextSequence: first + count };
    return first;
  }

  #write(write: SinkWrite): Promise<void> {
    return this.#turns.takeInTransaction(() => this.#context.sink.write(write));
  }

  #ownTables(): Map<string, TableState> {
    if (this.#tablesShared) this.#tables = new Map(this.#tables);
    this.#tablesShared = false;
    return this.#tables;
  }
}
