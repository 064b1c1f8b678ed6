import type { Alter } from '../model/alter.ts';
import type { Changes } from '../model/changes.ts';
import type { RowBatch } from '../model/row-batch.ts';
import { type TableName, tableId } from '../model/schema.ts';
import type { ChangeStream, CommitEvent, SourceEvent, Until } from '../model/source.ts';
import { shapeAlter } from './alters.ts';
import { shapeRows } from './rows.ts';
import { isUntouched, type Shape } from './shape.ts';
import type { Shapes } from './shapes.ts';
import { beyondEmulation, shapeTriggers } from './triggers.ts';

/** The source's events under the rules. What has no counterpart there gives the table up for a new copy. */
export class ShapedStream implements ChangeStream {
  readonly #stream: ChangeStream;
  readonly #shapes: Shapes;
  readonly #tables: Map<string, Shape>;
  /** The source goes on sending for these, but the engine has been told that nothing more comes. */
  readonly #givenUp = new Set<string>();
  #events: SourceEvent[] = [];

  constructor(stream: ChangeStream, shapes: Shapes, followed: readonly Shape[]) {
    this.#stream = stream;
    this.#shapes = shapes;
    this.#tables = new Map(followed.map((shape) => [tableId(shape.schema), shape]));
  }

  get full(): boolean {
    return this.#stream.full;
  }

  countWaiting(): number {
    return this.#stream.countWaiting?.() ?? 0;
  }

  wait(until: Until, signal: AbortSignal): Promise<void> {
    return this.#stream.wait(until, signal);
  }

  take(): SourceEvent[] {
    this.#events = [];
    for (const event of this.#stream.take()) {
      if (event.kind === 'rows') this.#addRows(event.changes);
      else if (event.kind === 'commit') this.#addCommit(event);
      else if (event.kind !== 'truncate' || !this.#givenUp.has(tableId(event.table))) this.#events.push(event);
    }
    return this.#events;
  }

  close(): Promise<void> {
    return this.#stream.close();
  }

  #addRows(changes: Changes): void {
    const shaped = new Map<RowBatch, RowBatch>();
    for (const batch of changes.batches) {
      if (batch.schema.triggers !== undefined) continue;
      const shape = this.#shapeOf(batch.schema);
      if (!this.#isFollowed(shape)) continue;
      const rows = isUntouched(shape) ? batch : shapeRows(shape, batch);
      if (typeof rows === 'string') this.#giveUp('stale', shape, rows);
      else shaped.set(batch, rows);
    }
    // These come last, since a table that was given up can no longer pass a cascade on.
    this.#mapTriggers(changes.batches, shaped);

    for (const batch of shaped.keys())
      if (this.#givenUp.size > 0 && this.#givenUp.has(tableId(batch.schema))) shaped.delete(batch);
    if (changes.batches.every((batch) => shaped.get(batch) === batch)) {
      this.#events.push({ kind: 'rows', changes });
    } else if (shaped.size > 0) {
      const batches = changes.batches.flatMap((batch) => shaped.get(batch) ?? []);
      const runs = [];
      for (const { batch: original, transaction, start, end } of changes.runs) {
        const batch = shaped.get(original);
        if (batch) runs.push({ batch, transaction, start, end });
      }
      this.#events.push({ kind: 'rows', changes: { batches, runs } });
    }
  }

  #mapTriggers(batches: readonly RowBatch[], shaped: Map<RowBatch, RowBatch>): void {
    for (const batch of batches) {
      const { triggers } = batch.schema;
      if (triggers === undefined) continue;
      const shape = this.#shapeOf(batch.schema);
      for (const lost of beyondEmulation(this.#tables, shape, triggers, (other) => this.#isFollowed(other))) {
        this.#giveUp(
          'cascade',
          lost,
          'a foreign key may have changed it, which its rules keep the sink from working out',
        );
      }
      if (this.#isFollowed(shape))
        shaped.set(batch, isUntouched(shape) ? batch : shapeTriggers(shape, triggers, batch));
    }
  }

  #addCommit(commit: CommitEvent): void {
    const { alters, ...plain } = commit;
    const shaped = alters?.flatMap((alter) => this.#follow(alter)) ?? [];
    this.#events.push(shaped.length > 0 ? { ...plain, alters: shaped } : plain);
  }

  #follow(alter: Alter): Alter[] {
    const old = this.#shapeOf(alter.schema);
    if (!this.#isFollowed(old)) return [];
    const outcome = shapeAlter(this.#shapes, old, alter);
    if (typeof outcome === 'string') {
      this.#giveUp('schema', old, outcome);
      return [];
    }
    this.#tables.set(tableId(alter.schema), outcome.shape);
    return [outcome.alter];
  }

  #giveUp(kind: 'cascade' | 'schema' | 'stale', shape: Shape, reason: string): void {
    if (!this.#isFollowed(shape)) return;
    const { namespace, name } = shape.schema;
    this.#givenUp.add(tableId(shape.schema));
    this.#events.push({ kind, table: { namespace, name }, reason });
  }

  #isFollowed({ schema }: Shape): boolean {
    return this.#givenUp.size === 0 || !this.#givenUp.has(tableId(schema));
  }

  #shapeOf(table: TableName): Shape {
    const shape = this.#tables.get(tableId(table));
    if (!shape) throw new Error(`The stream has sent changes of ${tableId(table)}, which it does not follow.`);
    return shape;
  }
}
