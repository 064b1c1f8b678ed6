import type { Progress, TableCounts } from '../model/progress.ts';
import { Op, type RowBatch } from '../model/row-batch.ts';
import { tableId } from '../model/schema.ts';
import { Lag } from './lag.ts';

/** What a run has done so far. It outlives a reconnection. Changes count once committed, and copied rows at once. */
export class Tally {
  readonly lag = new Lag();
  readonly #all: TableCounts = { changes: 0, copiedRows: 0 };
  readonly #byTable = new Map<string, TableCounts>();
  readonly #uncommitted = new Map<string, number>();

  get counts(): Pick<Progress, 'changes' | 'copiedRows' | 'byTable'> {
    return { ...this.#all, byTable: this.#byTable };
  }

  get uncommittedChanges(): number {
    return [...this.#uncommitted.values()].reduce((sum, changes) => sum + changes, 0);
  }

  written({ ops, length, schema }: RowBatch): void {
    const id = tableId(schema);
    if (ops[0] === Op.read) {
      this.#add(id, 'copiedRows', length);
      return;
    }
    let changes = this.#uncommitted.get(id) ?? 0;
    for (let row = 0; row < length; row++) if (ops[row] !== Op.before) changes++;
    this.#uncommitted.set(id, changes);
  }

  committed(): void {
    this.lag.shown();
    for (const [id, changes] of this.#uncommitted) this.#add(id, 'changes', changes);
    this.#uncommitted.clear();
  }

  abandoned(): void {
    this.#uncommitted.clear();
  }

  #add(id: string, what: keyof TableCounts, rows: number): void {
    const counts = this.#byTable.get(id) ?? { changes: 0, copiedRows: 0 };
    this.#byTable.set(id, counts);
    counts[what] += rows;
    this.#all[what] += rows;
  }
}
