import type { TableState, TableStates } from '../../model/state.ts';
import { definitionOf, type Target } from './layout.ts';
import type { Objects, PipelineNames } from './objects.ts';
import type { WriterParts } from './parts.ts';
import { type ObjectName, qualified, runAll } from './warehouse.ts';

/** The tables that copies are read into. They are made and dropped outside transactions. */
export class HiddenCopies {
  readonly #parts: WriterParts;
  readonly #names: PipelineNames;
  /** By name. */
  readonly #existing: Map<string, ObjectName>;

  constructor(parts: WriterParts, names: PipelineNames, objects: Objects) {
    this.#parts = parts;
    this.#names = names;
    this.#existing = new Map(objects.names.filter((name) => names.isHiddenCopy(name)).map((name) => [name.name, name]));
  }

  async create(states: readonly TableState[], targetOf: (state: TableState) => Target): Promise<void> {
    const { dialect, writer, store } = this.#parts;
    if (states.length === 0) return;
    await store.assertWriter(writer);
    const copies = states.map((state) => definitionOf(dialect, targetOf(state), this.#names.copyMark(state)));
    const schemas = [...new Set(copies.map(({ name }) => name.schema))];
    const statements = [...schemas.flatMap(dialect.createSchema), ...copies.flatMap(dialect.createTable)];
    await runAll(writer, dialect.atomically(statements));
    for (const { name } of copies) this.#existing.set(name.name, name);
  }

  /** Drops all but those that these saved tables are still filling. */
  async keepOnly(tables: TableStates): Promise<void> {
    const { dialect, writer, misfits } = this.#parts;
    const wanted = new Set(
      [...tables.values()].flatMap((state) => (state.copy ? [this.#names.hiddenCopy(state).name] : [])),
    );
    for (const [key, name] of this.#existing) {
      if (wanted.has(key)) continue;
      await misfits.erase(name);
      await writer.run(`DROP TABLE IF EXISTS ${qualified(dialect, name)}`);
      this.#existing.delete(key);
    }
  }
}
