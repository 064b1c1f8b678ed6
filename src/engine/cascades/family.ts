import { type ForeignKey, type TableName, type TableSchema, tableId } from '../../model/schema.ts';
import type { TableState } from '../../model/state.ts';
import type { Ledger } from '../ledger.ts';
import { copyIsFinished, isFollowed } from '../table-phases.ts';
import { type Cells, identityColumns } from './child-rows.ts';

/** A followed table that cascades can reach. */
export interface Child {
  readonly schema: TableSchema;
  /** If not, the sink has only a copy under way, which lacks some rows and has others from later in the log. */
  readonly level: boolean;
  /** The columns that a cascade depends on: the identity, the foreign keys, and what other tables refer to. */
  readonly tracked: number[];
  readonly links: Link[];
  /** The foreign keys that refer to this table. */
  readonly referrers: Link[];
  /** Rows that the sink had before the changes at hand, by identity. */
  readonly stored: Map<string, Cells[]>;
}

export interface Link {
  readonly child: Child;
  readonly index: number;
  readonly foreignKey: ForeignKey;
  /** The values whose referring rows are all in `stored`. */
  readonly lookedUp: Set<string>;
}

/** The tables that the cascades of some parents can reach, through any chain. */
export class Family {
  readonly #children = new Map<string, Child>();

  constructor(ledger: Ledger, triggered: readonly TableName[]) {
    const { tables } = ledger;
    const referring = new Map<string, string[]>();
    for (const [id, state] of tables) {
      for (const { parent } of (isFollowed(state) && state.schema?.foreignKeys) || []) {
        referring.set(tableId(parent), [...(referring.get(tableId(parent)) ?? []), id]);
      }
    }
    const reached = new Set(triggered.map(tableId));
    for (const id of reached) {
      const state = tables.get(id);
      if (state?.schema) this.#children.set(id, childOf(state.schema, isLevel(ledger, state)));
      for (const next of referring.get(id) ?? []) reached.add(next);
    }
    for (const link of [...this.#children.values()].flatMap(({ links }) => links)) {
      const parent = this.child(link.foreignKey.parent);
      if (!parent) continue;
      parent.referrers.push(link);
      const referenced = referencedColumns(parent, link);
      parent.tracked.push(...referenced.filter((index) => index >= 0 && !parent.tracked.includes(index)));
    }
  }

  child(table: TableName): Child | undefined {
    return this.#children.get(tableId(table));
  }
}

/** -1 for a column that the pipeline does not copy. */
export function referencedColumns({ schema }: Child, { foreignKey }: Link): number[] {
  return foreignKey.parentColumns.map((name) => schema.columns.findIndex((column) => column.name === name));
}

/** Whether the sink holds the table's rows just as of the position, in the table itself or in a finished copy. */
function isLevel(ledger: Ledger, state: TableState): boolean {
  if (state.phase === 'live') return true;
  const saved = ledger.savedTable(state.table);
  return saved !== undefined && saved.copy?.number === state.copy?.number && [saved, state].every(copyIsFinished);
}

function childOf(schema: TableSchema, level: boolean): Child {
  const foreignKeys = schema.foreignKeys ?? [];
  const tracked = [...new Set([...identityColumns(schema), ...foreignKeys.flatMap(({ columns }) => columns)])];
  const child: Child = { schema, level, tracked, links: [], referrers: [], stored: new Map() };
  child.links.push(
    ...foreignKeys.map((foreignKey, index) => ({ child, index, foreignKey, lookedUp: new Set<string>() })),
  );
  return child;
}
