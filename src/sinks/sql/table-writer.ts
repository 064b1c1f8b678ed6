import type { Alter } from '../../model/alter.ts';
import { Op, type RowBatch } from '../../model/row-batch.ts';
import { type TableName, tableId } from '../../model/schema.ts';
import type { Lookup, Routes, SinkWrite, TextRow } from '../../model/sink.ts';
import { type PipelineState, schemaVersion, type TableState, type TableStates } from '../../model/state.ts';
import { canAlter } from './alteration.ts';
import { BatchWriter } from './batch-writer.ts';
import { columnObstacle } from './check.ts';
import { countDrift } from './drift.ts';
import { HiddenCopies } from './hidden-copies.ts';
import { type Layout, layoutOf, needsStamps, type Target, targetName } from './layout.ts';
import { lookUp } from './lookup.ts';
import { ModeWriter } from './modes.ts';
import { Objects, PipelineNames } from './objects.ts';
import type { WriterParts } from './parts.ts';
import { type Publication, Publisher } from './publisher.ts';
import { Stager } from './staging.ts';
import { type Stamps, stampRows } from './stamps.ts';
import type { Saved, TableRecord } from './state-store.ts';
import { qualified, runAll } from './warehouse.ts';

const COMMITS_PER_UPKEEP = 50;

/** A table sink's transactions, from one takeover until the next failure. All DDL stays outside them. */
export class TableWriter {
  readonly hiddenCopies: HiddenCopies;
  readonly #parts: WriterParts;
  readonly #names: PipelineNames;
  readonly #stager: Stager;
  readonly #modes: ModeWriter;
  readonly #batches: BatchWriter;
  readonly #records: Map<string, TableRecord>;
  readonly #needUpkeep = new Set<string>();
  #drift = new Map<string, number>();
  #tables: TableStates = new Map();
  #savedTables: TableStates | undefined;

  constructor(parts: WriterParts, saved: Saved, objects: Objects) {
    const { dialect, writer } = parts;
    this.#parts = parts;
    this.#names = new PipelineNames(dialect, saved.pipelineId);
    this.#stager = new Stager(dialect, writer, this.#names.markerColumn);
    this.#modes = new ModeWriter(dialect, writer);
    this.#batches = new BatchWriter(parts, this.#stager, this.#modes);
    this.#records = saved.records;
    this.hiddenCopies = new HiddenCopies(parts, this.#names, objects);
  }

  async begin(tables: TableStates): Promise<void> {
    if (tables !== this.#savedTables) await this.#createHiddenCopies(tables);
    this.#tables = tables;
    await this.#parts.writer.run('BEGIN');
  }

  async write(write: SinkWrite): Promise<void> {
    const { misfits } = this.#parts;
    if (write.kind === 'truncate') {
      await this.#batches.finish();
      for (const target of this.#targetsOf(write.table, write.routes)) {
        await this.#modes.truncate(target, write.sequence, write.transaction);
        await misfits.truncate(target);
      }
    } else if (write.kind === 'rows') {
      const timeMs = write.changes.runs.at(-1)?.transaction.timeMs ?? 0;
      let stamps: Map<RowBatch, Stamps> | undefined;
      for (const batch of write.changes.batches) {
        if (batch.length === 0) continue;
        const routes = batch.ops[0] === Op.read ? new Map([[tableId(batch.schema), 'copy' as const]]) : write.routes;
        for (const target of this.#targetsOf(batch.schema, routes)) {
          if (this.#parts.driftCheck) await this.#checkDrift(target, batch);
          const stamped = needsStamps(target.layout);
          if (stamped) stamps ??= stampRows(write.changes, write.sequence);
          const own = stamped ? stamps?.get(batch) : undefined;
          await this.#batches.write({ batch, target, stamps: own, timeMs }, write.sequence);
        }
      }
    }
  }

  /** A statement of theirs that came after a rollback would commit by itself. */
  outwaitWrites(): Promise<void> {
    return this.#batches.halt();
  }

  async commit({ checkpoint, tables }: PipelineState, layouts?: ReadonlyMap<string, Layout>): Promise<void> {
    const { writer, store } = this.#parts;
    await this.#batches.finish();
    const tablesChanged = tables !== this.#savedTables;
    const changed = tablesChanged ? this.#changedRecords(tables, layouts) : new Map<string, undefined>();
    await store.commit(writer, checkpoint, changed);
    this.#savedTables = tables;
    for (const [id, record] of changed) {
      if (record) this.#records.set(id, record);
      else this.#records.delete(id);
    }
    if (tablesChanged) await this.hiddenCopies.keepOnly(tables);
    if (store.commits % COMMITS_PER_UPKEEP === 0) await this.#upkeep();
  }

  async publish(due: readonly TableState[], state: PipelineState): Promise<PipelineState> {
    const { dialect, writer, store } = this.#parts;
    const objects = new Objects(dialect, await writer.run(dialect.listObjects));
    const publisher = new Publisher(this.#parts, this.#modes, this.#names, objects);
    const publications = new Map<string, Publication>();
    for (const table of due) {
      const id = tableId(table.table);
      const published = this.#records.get(id)?.layout;
      if (writer.fence) await store.assertWriter(writer);
      const publication =
        table.alter && published
          ? publisher.prepareAlter(table.alter, this.#liveTarget(table, this.#layoutOf(table)), published)
          : publisher.prepareCopy(table, this.#hiddenTarget(table), published);
      publications.set(id, await publication);
    }

    await writer.run('BEGIN');
    let { nextSequence } = state.checkpoint;
    const tables = new Map(state.tables);
    for (const [id, publication] of publications) {
      const { comparison, ...finished } = await publication.finish(nextSequence);
      nextSequence = finished.nextSequence;
      const table = tables.get(id);
      if (table && comparison) tables.set(id, { ...table, compared: comparison });
    }
    const saved = { tables, checkpoint: { ...state.checkpoint, nextSequence } };
    await this.commit(saved, new Map([...publications].map(([id, { target }]) => [id, target.layout])));
    return saved;
  }

  canAlter(alter: Alter, textColumns: readonly string[]): boolean {
    const { dialect, misfits, mode } = this.#parts;
    const { schema } = alter;
    const from = this.#records.get(tableId(schema))?.layout;
    const to = layoutOf(schema, mode, textColumns);
    if (!from || columnObstacle(dialect, schema, to)) return false;
    const hasMisfits = misfits.columnsOf(targetName(dialect, schema, from)).size > 0;
    if (alter.altersMisfits && (hasMisfits || textColumns.length > 0)) return false;
    return canAlter(dialect, from, to, alter, hasMisfits);
  }

  /** The live table has every row, where a copy may not. */
  async lookup(lookup: Lookup): Promise<TextRow[] | undefined> {
    await this.#batches.finish();
    const targets = this.#targetsOf(lookup.schema, undefined);
    return lookUp(this.#parts, this.#stager, targets[targets.length - 1], lookup);
  }

  takeDrift(): ReadonlyMap<string, number> {
    const drift = this.#drift;
    if (drift.size > 0) this.#drift = new Map();
    return drift;
  }

  async #checkDrift(target: Target, batch: RowBatch): Promise<void> {
    const id = tableId(batch.schema);
    if (this.#names.isHiddenCopy(target.name) || this.#tables.get(id)?.startsEmpty) return;
    await this.#batches.finish();
    const rows = await countDrift(this.#parts, this.#stager, target, batch);
    if (rows > 0) this.#drift.set(id, (this.#drift.get(id) ?? 0) + rows);
  }

  #createHiddenCopies(tables: TableStates): Promise<void> {
    const started = [...tables.values()].filter(
      ({ table, copy }) => copy && copy.number !== this.#records.get(tableId(table))?.state.copy?.number,
    );
    return this.hiddenCopies.create(started, (state) => this.#hiddenTarget(state));
  }

  #targetsOf(table: TableName, routes: Routes | undefined): Target[] {
    const route = routes?.get(tableId(table));
    const state = this.#tables.get(tableId(table));
    const layout = this.#records.get(tableId(table))?.layout;
    const targets = state?.copy && route !== 'live' ? [this.#hiddenTarget(state)] : [];
    if (state?.phase === 'live' && layout && route !== 'copy') {
      const target = this.#liveTarget(state, layout);
      targets.push(target);
      this.#needUpkeep.add(qualified(this.#parts.dialect, target.name));
    }
    if (targets.length === 0) throw new Error(`A write for ${tableId(table)}, which is neither live nor being copied.`);
    return targets;
  }

  #hiddenTarget(state: TableState): Target {
    return {
      ...this.#liveTarget(state, this.#layoutOf(state)),
      name: this.#names.hiddenCopy(state),
      behaviour: 'upsert',
    };
  }

  #liveTarget(state: TableState, layout: Layout): Target {
    const name = targetName(this.#parts.dialect, state.table, layout);
    return { name, layout, behaviour: layout.mode, schemaVersion: schemaVersion(state) };
  }

  #layoutOf({ table, schema, textColumns }: TableState): Layout {
    if (!schema) throw new Error(`${tableId(table)} has no schema.`);
    return layoutOf(schema, this.#parts.mode, textColumns);
  }

  #changedRecords(tables: TableStates, layouts?: ReadonlyMap<string, Layout>): Map<string, TableRecord | undefined> {
    const changed = new Map<string, TableRecord | undefined>();
    for (const id of this.#records.keys()) if (!tables.has(id)) changed.set(id, undefined);
    for (const [id, state] of tables) {
      const record = this.#records.get(id);
      if (record?.state !== state) changed.set(id, { state, layout: layouts?.get(id) ?? record?.layout });
    }
    return changed;
  }

  async #upkeep(): Promise<void> {
    const { dialect, writer } = this.#parts;
    const own = ['state', 'tables', 'misfits'].map((role) => qualified(dialect, dialect.ownTable(role)));
    for (const table of [...own, ...this.#needUpkeep]) await runAll(writer, dialect.upkeep(table));
    this.#needUpkeep.clear();
  }
}
