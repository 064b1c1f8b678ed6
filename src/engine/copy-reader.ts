import { setTimeout as sleep } from 'node:timers/promises';
import { copiedRows } from '../model/changes.ts';
import type { RowBatch } from '../model/row-batch.ts';
import { type TableName, type TableSchema, tableId } from '../model/schema.ts';
import type { Position, ReadOptions } from '../model/source.ts';
import type { CopyProgress, TableState } from '../model/state.ts';
import type { Ledger } from './ledger.ts';
import type { RunContext } from './settings.ts';
import { hasRowsToRead } from './table-phases.ts';

type Read = () => Promise<void>;

/** A report costs a copy of every table's state. */
const REPORT_EVERY_MS = 20;

/** The reading half of one copy round: a few key ranges at a time, from the source into the ledger. */
export class CopyReader {
  readonly #context: RunContext;
  readonly #ledger: Ledger;
  readonly #tables: readonly TableState[];
  readonly #rowsPerSecond: number;
  readonly #startedAtMs = performance.now();
  readonly #cuts = new Map<string, Position>();
  #rows = 0;
  #reportAtMs = 0;

  constructor(context: RunContext, ledger: Ledger) {
    this.#context = context;
    this.#ledger = ledger;
    const copies = [...ledger.tables.values()]
      .filter(hasRowsToRead)
      .sort((a, b) => (a.copy?.estimatedRows ?? 0) - (b.copy?.estimatedRows ?? 0));
    // Side copies wait while any table is frozen for want of its copy.
    const urgent = copies.filter(({ phase, copy }) => phase !== 'live' || !copy);
    this.#tables = urgent.some(({ copy }) => copy?.rangesDone === false) ? urgent : copies;
    const asked = this.#tables.map(({ wanted, copy }) => copy?.serves && wanted?.rowsPerSecond);
    const limits = [context.settings.copy.rowsPerSecond, ...asked];
    this.#rowsPerSecond = Math.min(...limits.map((limit) => limit ?? Number.POSITIVE_INFINITY));
  }

  /** Returns the cut of each table that was read whole. */
  async read(): Promise<ReadonlyMap<string, Position>> {
    const reads = this.#plan();
    const work = async (): Promise<void> => {
      for await (const read of reads) await read();
    };
    await Promise.all(Array.from({ length: this.#context.settings.copy.connections }, work));
    return this.#cuts;
  }

  /** Progress is noted as reads are handed out: it is saved only if all of them succeed. */
  async *#plan(): AsyncGenerator<Read> {
    const { source, sink, settings } = this.#context;
    const inRanges: { schema: TableSchema; copy: CopyProgress; options: ReadOptions }[] = [];
    for (const { table, schema, copy, pendingKeys } of this.#tables) {
      if (!schema) continue;
      const options = this.#optionsFor(copy?.serves);
      if (copy?.isStill) {
        this.#note(table, { rangesDone: true });
        yield () => source.readRange(schema, {}, options);
      } else if (schema.key.length === 0) {
        this.#note(table, { rangesDone: true });
        yield async () => void this.#cuts.set(tableId(table), await source.readWhole(schema, options));
      } else {
        if (copy) inRanges.push({ schema, copy, options });
        const state = this.#ledger.table(table);
        if (!state || !pendingKeys) continue;
        this.#ledger.setTable({ ...state, pendingKeys: undefined });
        yield () => source.readKeys(schema, pendingKeys, options);
      }
    }

    const { chunkRows, connections } = settings.copy;
    // Live tables wait for the round, so under a rate limit a range is about a second's worth.
    const rangeRows = Math.min(chunkRows, Math.ceil(this.#rowsPerSecond / connections));
    const endAtMs = performance.now() + sink.pacing.gatherMs;
    for (const { schema, copy, options } of inRanges) {
      for (let { after, rangesDone } = copy; !rangesDone; ) {
        const range = await source.nextRange(schema, after, rangeRows);
        after = range.upTo;
        rangesDone = after === undefined;
        this.#note(schema, { after, rangesDone });
        yield () => source.readRange(schema, range, options);
        if (performance.now() >= endAtMs) return;
      }
    }
  }

  #optionsFor(serves: CopyProgress['serves']): ReadOptions {
    const { sink, settings } = this.#context;
    const batchBytes = sink.pacing.batchBytes / settings.copy.connections;
    return {
      batchBytes,
      consume: (batch) => this.#consume(batch),
      crossCheck: serves === 'verify' || serves === 'repair',
    };
  }

  async #consume(batch: RowBatch): Promise<void> {
    const { signal } = this.#context;
    signal.throwIfAborted();
    if (batch.length === 0) return;
    await this.#ledger.writeRows(copiedRows(batch));
    this.#note(batch.schema, { rows: (this.#ledger.table(batch.schema)?.copy?.rows ?? 0) + batch.length });
    if (performance.now() >= this.#reportAtMs) {
      this.#ledger.report();
      this.#reportAtMs = performance.now() + REPORT_EVERY_MS;
    }
    this.#rows += batch.length;
    const aheadMs = this.#startedAtMs + (this.#rows / this.#rowsPerSecond) * 1000 - performance.now();
    if (aheadMs > 0) await sleep(aheadMs, undefined, { signal });
  }

  #note(table: TableName, progress: Partial<CopyProgress>): void {
    const state = this.#ledger.table(table);
    if (state?.copy) this.#ledger.setTable({ ...state, copy: { ...state.copy, ...progress } });
  }
}
