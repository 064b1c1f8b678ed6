import type { Alter } from '../model/alter.ts';
import type { Changes, Transaction } from '../model/changes.ts';
import { CopyAgainError, ReadAgainError, TailraceError } from '../model/errors.ts';
import { type TableName, tableId, tableLabel } from '../model/schema.ts';
import type { CommitEvent, Position, SourceEvent } from '../model/source.ts';
import { altered } from './alters.ts';
import { Cascades } from './cascades/cascades.ts';
import { regroup } from './cascades/runs.ts';
import { copyAgain, UntoldChangeError } from './copy-again.ts';
import type { Ledger } from './ledger.ts';
import { queueMovedKeys } from './moved-keys.ts';
import { describeChanges } from './schema-history.ts';
import type { RunContext } from './settings.ts';
import { isFollowed, needingCopy } from './table-phases.ts';

/** What each event of the log does to the ledger. */
export class EventApplier {
  /** Whether what has been written so far ends with a whole source transaction. */
  atCommit = true;
  /** Set when the stream would go on sending rows of a table that is no longer followed. */
  streamOutdated = false;
  /** A stream's first commit may only repeat the position, which does not mean that the source is idle. */
  streamIsNew = true;
  /** The cuts of keyless side copies. Changes up to there go to the live table alone. */
  sideCuts: ReadonlyMap<string, Position> = new Map();
  readonly #context: RunContext;
  readonly #ledger: Ledger;
  readonly #cascades: Cascades;

  constructor(context: RunContext, ledger: Ledger) {
    this.#context = context;
    this.#ledger = ledger;
    this.#cascades = new Cascades(ledger);
  }

  /** A change of schema needs a commit of its own. Unless it `mayCommit`, the log is then read again. */
  async apply(event: SourceEvent, mayCommit: boolean): Promise<void> {
    const ledger = this.#ledger;
    if (this.#context.settings.schemaChanges === 'stop') await this.#stopAtSchemaChange(event, mayCommit);
    this.atCommit = false;
    switch (event.kind) {
      case 'rows':
        for await (const changes of this.#cascades.expand(event.changes)) {
          await this.#writeRows(changes);
          for (const batch of changes.batches) queueMovedKeys(this.#context, ledger, batch);
        }
        break;
      case 'truncate': {
        const seen = this.#isInSideCopy(event.table, event.transaction);
        await ledger.writeTruncate(
          event.table,
          event.transaction,
          seen ? new Map([[tableId(event.table), 'live']]) : undefined,
        );
        break;
      }
      case 'cascade':
      case 'stale':
        this.#copyAgain(new UntoldChangeError(event.table, event.reason));
        break;
      case 'schema':
        this.#copyAgain(new CopyAgainError(event.table, event.reason));
        break;
      case 'commit':
        await this.#reach(event, mayCommit);
        this.atCommit = true;
    }
  }

  async #writeRows(changes: Changes): Promise<void> {
    if (this.sideCuts.size === 0) return this.#ledger.writeRows(changes);
    const cut = [...this.sideCuts.keys()];
    await this.#ledger.writeRows(changes, new Map(cut.map((id) => [id, 'live'])));
    const unseen = changes.runs.filter(
      ({ batch, transaction }) =>
        this.sideCuts.has(tableId(batch.schema)) && !this.#isInSideCopy(batch.schema, transaction),
    );
    if (unseen.length > 0) await this.#ledger.writeRows(regroup(unseen), new Map(cut.map((id) => [id, 'copy'])));
  }

  #isInSideCopy(table: TableName, transaction: Transaction): boolean {
    const cut = this.sideCuts.get(tableId(table));
    return cut !== undefined && this.#context.source.saw(cut, transaction);
  }

  async #reach(commit: CommitEvent, mayCommit: boolean): Promise<void> {
    const applied = (commit.alters ?? []).filter((alter) => this.#alter(alter, commit.label, mayCommit));
    this.#ledger.advance(commit);
    const timeMs = commit.timeMs ?? (this.streamIsNew ? undefined : Date.now());
    this.streamIsNew = false;
    if (timeMs !== undefined) this.#ledger.noteSourceTime(timeMs);
    if (applied.length > 0) await this.#ledger.commit();
  }

  /** Returns whether the sink's table is to change. */
  #alter(alter: Alter, position: string, mayCommit: boolean): boolean {
    const { schema, origins } = alter;
    const state = this.#ledger.table(schema);
    if (!state || !isFollowed(state)) return false;
    const changes = describeChanges(state.schema, schema, origins).join('; ');
    const keepsMisfits = !alter.altersMisfits || this.#context.sink.canAlter?.(alter, state.textColumns ?? []);
    if (changes === '' && (state.copy ? !alter.reordersKeys && !alter.altersMisfits : keepsMisfits)) {
      this.#ledger.setTable({ ...state, schema });
      return false;
    }
    const next = altered(this.#context.sink, state, alter, position);
    if (!next) {
      this.#copyAgain(new CopyAgainError(schema, changes ? `its schema changed (${changes})` : 'it was rebuilt'));
      this.streamOutdated = true;
      return false;
    }
    if (!mayCommit) throw new ReadAgainError();
    this.#ledger.setTable(next);
    const table = tableLabel(schema);
    this.#context.observer.log('info', `${table} changed: ${changes}.`, { table });
    return true;
  }

  async #stopAtSchemaChange(event: SourceEvent, mayCommit: boolean): Promise<void> {
    const ledger = this.#ledger;
    const stop = async (table: TableName, what: string): Promise<void> => {
      if (ledger.table(table)?.phase !== 'live' || what === '') return;
      if (!mayCommit) throw new ReadAgainError();
      if (this.atCommit) await ledger.commit();
      throw new TailraceError(
        'SCHEMA_CHANGED',
        `The pipeline stopped before a change to the schema of ${tableLabel(table)}: ${what}.`,
        'To follow it, run once with --schema-changes evolve --once (or keep, to drop nothing).',
      );
    };
    if (event.kind === 'schema') await stop(event.table, event.reason);
    for (const { schema, origins } of (event.kind === 'commit' && event.alters) || []) {
      await stop(schema, describeChanges(ledger.table(schema)?.schema, schema, origins).join('; '));
    }
  }

  #copyAgain(cause: CopyAgainError): void {
    const previous = this.#ledger.table(cause.table);
    if (previous && isFollowed(previous)) copyAgain(this.#context, this.#ledger, cause);
    else this.#ledger.setTable(needingCopy(cause.table, previous, previous?.reason));
  }
}
