import type { Alter } from '../../model/alter.ts';
import { type Finding, UsageError } from '../../model/errors.ts';
import type { Difference, Mailbox } from '../../model/requests.ts';
import { type TableName, type TableSchema, tableId } from '../../model/schema.ts';
import type { Lookup, Pacing, QueryResult, Sink, SinkOptions, SinkWrite, TextRow } from '../../model/sink.ts';
import { chooseMode, type PipelineState, type TableState, type TableStates } from '../../model/state.ts';
import type { LogicalType } from '../../model/types.ts';
import { checkTargets } from './check.ts';
import { createDifferences, readDifferences } from './differences.ts';
import { targetName } from './layout.ts';
import { Misfits } from './misfits.ts';
import { Objects, PipelineNames } from './objects.ts';
import { type Saved, StateStore } from './state-store.ts';
import { TableMailbox } from './table-mailbox.ts';
import { TableWriter } from './table-writer.ts';
import { runAll, type Warehouse, type Writer } from './warehouse.ts';

/** The sink contract, for any warehouse that speaks SQL. */
export class TableSink implements Sink {
  readonly pacing: Pacing;
  readonly mailbox: Mailbox;
  readonly #warehouse: Warehouse;
  readonly #options: SinkOptions;
  readonly #store: StateStore;
  #writer: Writer | undefined;
  #lastWriter: Writer | undefined;
  #tableWriter: TableWriter | undefined;

  constructor(warehouse: Warehouse, options: SinkOptions) {
    this.pacing = warehouse.pacing;
    this.#warehouse = warehouse;
    this.#options = options;
    this.#store = new StateStore(warehouse.dialect, options.errand ?? false);
    this.mailbox = warehouse.mailbox ?? new TableMailbox(warehouse, this.#store);
  }

  async readState(): Promise<PipelineState | undefined> {
    const { saved } = await this.#inspect();
    return saved && stateOf(saved, (state) => state);
  }

  async check(tables: readonly TableSchema[]): Promise<Finding[]> {
    const findings = await this.#warehouse.check();
    if (findings.some(({ level }) => level === 'obstacle')) return findings;
    const found = await this.#inspect();
    const mode = chooseMode(this.#options.mode, found.saved?.checkpoint);
    return [...findings, ...checkTargets(this.#warehouse.dialect, { ...this.#options, mode }, tables, found)];
  }

  async open(): Promise<PipelineState | undefined> {
    const { dialect } = this.#warehouse;
    await this.#tableWriter?.outwaitWrites();
    const writer = await this.#warehouse.openWriter();
    this.#writer = this.#lastWriter = writer;
    const listObjects = async (): Promise<Objects> => new Objects(dialect, await writer.run(dialect.listObjects));
    const saved = await this.#store.takeOver(writer, (await listObjects()).has(dialect.ownTable('state')));
    writer.fence?.(() => this.#store.claim(writer));
    const objects = await listObjects();
    const names = new PipelineNames(dialect, saved.pipelineId);
    const leftovers = await writer.findLeftovers(names.markerColumn);
    // Only if nobody has taken over since is all that was found an earlier writer's, and safe to remove.
    await this.#store.assertWriter(writer);
    await runAll(writer, leftovers);
    const misfits = await Misfits.open(dialect, writer);
    if (!objects.has(dialect.ownTable('differences'))) await createDifferences(dialect, writer);
    if (this.mailbox instanceof TableMailbox && !objects.has(dialect.ownTable('requests')))
      await this.mailbox.create(writer);
    const mode = chooseMode(this.#options.mode, saved.checkpoint);
    const parts = { ...this.#options, dialect, writer, store: this.#store, misfits, mode };
    this.#tableWriter = new TableWriter(parts, saved, objects);

    const state = stateOf(saved, (table): TableState => {
      const hasMark = (name: string | undefined, mark: string): boolean =>
        objects.hasMark(targetName(dialect, table.table, { name: name ?? table.table.name }), mark);
      // A finished copy may have been renamed into place just before a crash.
      const copyIsThere =
        !table.copy ||
        objects.has(names.hiddenCopy(table)) ||
        hasMark(table.schema?.placement?.name, names.copyMark(table));
      const published = saved.records.get(tableId(table.table))?.layout;
      if (copyIsThere && (table.phase !== 'live' || hasMark(published?.name, names.mark))) return table;
      const phase = table.published ? 'stale' : 'copying';
      return {
        ...table,
        phase,
        copy: undefined,
        alter: undefined,
        reason: 'its table in the sink was replaced or dropped',
      };
    });
    await this.#tableWriter.hiddenCopies.keepOnly(state?.tables ?? new Map());
    this.#warehouse.rest?.();
    return state;
  }

  begin(tables: TableStates): Promise<void> {
    return this.#opened.begin(tables);
  }

  write(write: SinkWrite): Promise<void> {
    return this.#opened.write(write);
  }

  async commit(state: PipelineState): Promise<void> {
    await this.#opened.commit(state);
    this.#warehouse.rest?.();
  }

  async publish(due: readonly TableState[], state: PipelineState): Promise<PipelineState> {
    const saved = await this.#opened.publish(due, state);
    this.#warehouse.rest?.();
    return saved;
  }

  canAlter(alter: Alter, textColumns: readonly string[]): boolean {
    return this.#opened.canAlter(alter, textColumns);
  }

  lookup(lookup: Lookup): Promise<TextRow[] | undefined> {
    return this.#opened.lookup(lookup);
  }

  async abort(): Promise<void> {
    await this.#tableWriter?.outwaitWrites();
    this.#tableWriter = undefined;
    // There may be no transaction, or no connection. What is left behind is removed at the next `open`.
    await this.#writer?.run('ROLLBACK').catch(() => {});
    await this.#writer?.unstage().catch(() => {});
    this.#writer = undefined;
    this.#warehouse.rest?.();
  }

  differences(table: TableName, limit: number): Promise<Difference[]> {
    return readDifferences(this.#warehouse, table, limit);
  }

  takeDrift(): ReadonlyMap<string, number> {
    return this.#opened.takeDrift();
  }

  typeName(type: LogicalType): string {
    return this.#warehouse.dialect.typeName(type);
  }

  async query(sql: string): Promise<QueryResult> {
    if (await this.#warehouse.exists()) return this.#warehouse.query(sql);
    throw new UsageError(
      `That ${this.#warehouse.dialect.title} database does not exist.`,
      "Check the sink's URL, or create it with `tailrace run`.",
    );
  }

  async drop(): Promise<boolean> {
    if (!(await this.#inspect()).saved) return false;
    await this.open();
    await this.#opened.hiddenCopies.keepOnly(new Map());
    await this.#store.drop(await this.#warehouse.openWriter());
    return true;
  }

  async close(): Promise<void> {
    await this.#tableWriter?.outwaitWrites();
    // A command need not wait to find out that no pipeline is there. A file's socket tells it that.
    if (this.#lastWriter && !this.#warehouse.mailbox) await this.#store.resign(this.#lastWriter).catch(() => {});
    this.#lastWriter = undefined;
    await this.#warehouse.close();
  }

  get #opened(): TableWriter {
    if (!this.#tableWriter) throw new Error('The sink is not open.');
    return this.#tableWriter;
  }

  async #inspect(): Promise<{ objects: Objects; saved: Saved | undefined }> {
    const warehouse = this.#warehouse;
    const { dialect } = warehouse;
    const objects = new Objects(dialect, (await warehouse.exists()) ? await warehouse.read(dialect.listObjects) : []);
    const saved = objects.has(dialect.ownTable('state'))
      ? await this.#store.read((sql) => warehouse.read(sql))
      : undefined;
    return { objects, saved };
  }
}

function stateOf({ checkpoint, records }: Saved, revise: (state: TableState) => TableState): PipelineState | undefined {
  return checkpoint && { checkpoint, tables: new Map([...records].map(([id, { state }]) => [id, revise(state)])) };
}
