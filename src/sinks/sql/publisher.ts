import { isDeepStrictEqual } from 'node:util';
import { CopyAgainError } from '../../model/errors.ts';
import type { PendingAlter, TableState } from '../../model/state.ts';
import { Alteration } from './alteration.ts';
import { ColumnEdits } from './column-edits.ts';
import { eraseConcealed } from './conceal.ts';
import { createBridgingViews, createViews, viewNames } from './history.ts';
import { definitionOf, type Layout, type Target, targetName } from './layout.ts';
import type { ModeWriter } from './modes.ts';
import type { Objects, PipelineNames } from './objects.ts';
import type { WriterParts } from './parts.ts';
import { type Reconciled, type Rows, reconcile } from './reconcile.ts';
import { Reshape } from './reshape.ts';
import { type ObjectName, qualified, runAll } from './warehouse.ts';

/** A target that has its new columns. */
export interface Publication {
  readonly target: Target;
  /** What is left to do in the transaction. */
  finish(nextSequence: number): Promise<Reconciled>;
}

/**
 * Shows readers a finished copy or a change of schema. The saved state says that it is due before any of this starts,
 * and each step goes by what the warehouse holds, so it can be repeated after a crash.
 */
export class Publisher {
  readonly #parts: WriterParts;
  readonly #modes: ModeWriter;
  readonly #names: PipelineNames;
  readonly #objects: Objects;

  constructor(parts: WriterParts, modes: ModeWriter, names: PipelineNames, objects: Objects) {
    this.#parts = parts;
    this.#modes = modes;
    this.#names = names;
    this.#objects = objects;
  }

  /** The DDL, which comes before the transaction. `published` is the layout that the target had. */
  async prepareCopy(state: TableState, copy: Target, published: Layout | undefined): Promise<Publication> {
    const { dialect, writer } = this.#parts;
    const isSideCopy = state.phase === 'live' && published;
    const { target, rows } = isSideCopy
      ? { target: this.#targetOf(state, copy, published), rows: 'compare' as const }
      : await this.#shapeTarget(state, copy, published);
    if (!isSideCopy) await runAll(writer, createViews(dialect, target));
    return {
      target,
      finish: (nextSequence) => reconcile(this.#parts, this.#modes, { state, target, copy, rows }, nextSequence),
    };
  }

  async prepareAlter({ origins }: PendingAlter, altered: Target, published: Layout): Promise<Publication> {
    const { dialect, writer, misfits } = this.#parts;
    const alteration = new Alteration(dialect, {
      from: published,
      to: altered.layout,
      origins,
      version: altered.schemaVersion,
      keepsColumns: this.#keepsColumns(published),
    });
    const target = { ...altered, layout: alteration.layout };
    const edits = await ColumnEdits.of(dialect, writer, target.name);
    alteration.edit(edits);
    const bridge = alteration.isAboutToRename(edits.initial)
      ? createBridgingViews(dialect, { ...altered, layout: published }, edits.initial)
      : [];
    await runAll(writer, dialect.atomically([...bridge, ...edits.statements, ...createViews(dialect, target)]));
    return {
      target,
      finish: async (nextSequence) => {
        await misfits.moveColumns(target.name, alteration.moves);
        return { nextSequence };
      },
    };
  }

  async #shapeTarget(
    state: TableState,
    copy: Target,
    published: Layout | undefined,
  ): Promise<{ target: Target; rows: Rows }> {
    const { dialect, writer } = this.#parts;
    const { mode } = copy.layout;
    const target = this.#targetOf(state, copy, copy.layout);
    const copyMark = this.#names.copyMark(state);
    const inPlace = async (statements: readonly string[]): Promise<{ target: Target; rows: Rows }> => {
      await runAll(writer, statements);
      return { target, rows: 'inPlace' };
    };
    if (this.#objects.hasMark(target.name, copyMark)) return inPlace([]);
    if (!this.#objects.has(copy.name)) throw displaced(state);
    if (!(await this.#gatherTarget(state, target.name, published))) {
      return inPlace([dialect.renameTable(copy.name, target.name)]);
    }

    const sameMode = published?.mode === mode;
    const worthKeeping = published && (sameMode ? this.#keepsColumns(published) : published.mode !== 'upsert');
    if (!published || !(worthKeeping || isDeepStrictEqual(published, copy.layout))) {
      return inPlace(dialect.replaceTable(copy.name, definitionOf(dialect, target, copyMark)));
    }
    const erased = await eraseConcealed(this.#parts, target.name, published, copy.layout);
    if (!sameMode) {
      await this.#move(target.name, this.#objects.backupName(target.name), published);
      return inPlace([dialect.renameTable(copy.name, target.name)]);
    }
    const reshape = new Reshape(dialect, erased.layout, copy.layout, copy.schemaVersion);
    const edits = await ColumnEdits.of(dialect, writer, target.name);
    reshape.edit(edits);
    await runAll(writer, dialect.atomically(edits.statements));
    const rows = reshape.keepsIdentity && !erased.lostIdentity ? 'compare' : 'replace';
    return { target: { ...target, layout: reshape.layout }, rows };
  }

  /** Clears the name of another's table, and brings the published one to it. Returns whether a table is there now. */
  async #gatherTarget(state: TableState, name: ObjectName, published: Layout | undefined): Promise<boolean> {
    const objects = this.#objects;
    if (objects.hasMark(name, this.#names.mark)) return true;
    if (objects.has(name)) {
      if (!this.#parts.takeOver) throw displaced(state);
      await this.#move(name, objects.backupName(name), undefined);
    }
    const former = published && targetName(this.#parts.dialect, state.table, published);
    if (!former || !objects.hasMark(former, this.#names.mark)) return false;
    await this.#move(former, name, published);
    return true;
  }

  async #move(from: ObjectName, to: ObjectName, layout: Layout | undefined): Promise<void> {
    const { dialect, writer, misfits } = this.#parts;
    const views = layout?.mode === 'append' ? viewNames(from) : [];
    for (const view of views) await writer.run(`DROP VIEW IF EXISTS ${qualified(dialect, view)}`);
    await misfits.moveTable(from, to);
    await writer.run(dialect.renameTable(from, to));
  }

  #targetOf({ table }: TableState, copy: Target, layout: Layout): Target {
    return { ...copy, name: targetName(this.#parts.dialect, table, layout), layout, behaviour: layout.mode };
  }

  #keepsColumns({ mode }: Layout): boolean {
    return mode !== 'upsert' || this.#parts.schemaChanges === 'keep';
  }
}

function displaced({ table }: TableState): CopyAgainError {
  return new CopyAgainError(table, 'its table in the sink was replaced or dropped');
}
