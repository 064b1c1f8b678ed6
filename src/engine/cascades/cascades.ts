import type { Changes, Run } from '../../model/changes.ts';
import { Cell } from '../../model/column.ts';
import { Op, type RowBatch } from '../../model/row-batch.ts';
import { type TableName, tableId } from '../../model/schema.ts';
import type { KeyText } from '../../model/source.ts';
import { UntoldChangeError } from '../copy-again.ts';
import type { Ledger } from '../ledger.ts';
import { type Cells, identityColumns, mapKey, valuesOf } from './child-rows.ts';
import { Family, type Link } from './family.ts';
import { Replay } from './replay.ts';
import { halve, regroup } from './runs.ts';

/** The most child rows held at once. One parent with more is not worth the memory: its child is copied again. */
export const MAX_CASCADED_ROWS = 100_000;

/** Turns triggers into the changes that the source's foreign keys made and its log left out. */
export class Cascades {
  readonly #ledger: Ledger;
  /** For each copy under way that cascades have changed, the ledger's `savedAtMs` at the time. */
  readonly #changedCopies = new Map<string, number>();

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  /** Each part must be written before the next is asked for. */
  async *expand(changes: Changes): AsyncGenerator<Changes> {
    const triggered = changes.batches.flatMap(({ schema }) => (schema.triggers === undefined ? [] : [schema]));
    for await (const part of triggered.length === 0 ? [changes] : this.#expand(changes.runs, triggered)) {
      if (this.#changedCopies.size > 0) for (const batch of part.batches) this.#guardCopy(batch);
      if (part.runs.length > 0) yield part;
    }
  }

  /** The sink is asked once for each foreign key and each step of a chain, however many triggers there are. */
  async *#expand(runs: readonly Run[], triggered: readonly TableName[]): AsyncGenerator<Changes> {
    const family = new Family(this.#ledger, triggered);
    let room = MAX_CASCADED_ROWS;
    let replay = new Replay(
      family,
      runs.filter(({ batch }) => batch.schema.triggers !== undefined),
    );
    do {
      for (const [link, values] of replay.missing) {
        room -= await this.#lookUp(link, values, room + 1);
        if (room >= 0) continue;
        const halves = halve(runs);
        if (!halves) throw new UntoldChangeError(link.child.schema, 'one cascade changed very many of its rows');
        for (const half of halves) yield* this.#expand(half, triggered);
        return;
      }
      replay = new Replay(family, runs);
    } while (replay.missing.size > 0);

    if (replay.unclear) throw unclear(replay.unclear.schema);
    for (const { schema, level } of replay.changed.keys()) {
      if (!level) this.#changedCopies.set(tableId(schema), this.#ledger.savedAtMs);
    }
    yield regroup(replay.runs);
  }

  /** Returns how many rows the sink gave. */
  async #lookUp(link: Link, values: ReadonlyMap<string, KeyText>, limit: number): Promise<number> {
    const { schema, tracked, stored } = link.child;
    const { columns: by, matches } = link.foreignKey;
    const rows = await this.#ledger.lookup({
      schema,
      by,
      matches,
      values: [...values.values()],
      select: tracked,
      limit,
    });
    if (!rows) throw unclear(schema);
    for (const key of values.keys()) link.lookedUp.add(key);
    const identity = identityColumns(schema);
    const found = new Map<string, Cells[]>();
    for (const texts of rows) {
      const cells: (string | null)[] = [];
      for (const [position, index] of tracked.entries()) cells[index] = texts[position];
      const key = mapKey(valuesOf(cells, identity));
      if (found.get(key)?.push(cells) === undefined) found.set(key, [cells]);
    }
    // A row that another foreign key has found too is still one row.
    for (const [key, alike] of found) stored.set(key, alike);
    return rows.length;
  }

  /**
   * A copy may have read a row after it came to refer to a new parent with a deleted one's key. The cascade then
   * removes it wrongly, and only a later change with all its values puts it right.
   */
  #guardCopy({ schema, columns, ops, length }: RowBatch): void {
    if (this.#changedCopies.get(tableId(schema)) !== this.#ledger.savedAtMs) return;
    const referring = (schema.foreignKeys ?? []).flatMap((foreignKey) => foreignKey.columns);
    for (let row = 0; row < length; row++) {
      if (ops[row] !== Op.after || !columns.some(({ states }) => states[row] === Cell.omitted)) continue;
      const refersAnew = (index: number): boolean =>
        columns[index].states[row] === Cell.value && !columns[index].equalAt(row - 1, row);
      if (referring.some(refersAnew)) throw unclear(schema);
    }
  }
}

function unclear(table: TableName): UntoldChangeError {
  return new UntoldChangeError(table, 'a foreign key changed it in a way that could not be worked out');
}
