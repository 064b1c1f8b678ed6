import { isDeepStrictEqual } from 'node:util';
import type { Alter, ColumnOrigin } from '../../model/alter.ts';
import { cellText } from '../../model/cell-text.ts';
import { Cell, Column } from '../../model/column.ts';
import type { ColumnSchema } from '../../model/schema.ts';
import { TEXT } from '../../model/types.ts';
import { type ColumnEdits, setAsideName } from './column-edits.ts';
import { fitColumn } from './fit.ts';
import { identityOf, type Layout } from './layout.ts';
import type { Dialect } from './warehouse.ts';

/** A column that leaves the source's, or changes name. */
export interface Move {
  readonly from: string;
  /** Absent if the column is dropped. */
  readonly to: string | undefined;
  readonly departs: boolean;
}

export interface AlterationPlan {
  readonly from: Layout;
  readonly to: Layout;
  readonly origins: readonly ColumnOrigin<string | null>[];
  readonly version: number;
  readonly keepsColumns: boolean;
}

/** How a live table takes on a change of schema with the rows that it has. */
export class Alteration {
  readonly layout: Layout;
  readonly moves: readonly Move[];
  readonly #plan: AlterationPlan;

  constructor(dialect: Dialect, plan: AlterationPlan) {
    const { from, to, origins, version, keepsColumns } = plan;
    this.#plan = plan;
    const carried = new Map(
      origins.flatMap((origin, index) => ('from' in origin ? [[origin.from, to.columns[index].name] as const] : [])),
    );
    const wanted = new Set(to.columns.map(({ name }) => dialect.fold(name)));
    const kept: ColumnSchema[] = [];
    const moves: Move[] = [];
    for (const column of [...from.kept, ...from.columns.filter((_, index) => !carried.has(index))]) {
      const inTheWay = wanted.has(dialect.fold(column.name));
      const name = inTheWay ? setAsideName(dialect, column.name, version, [from, to]) : column.name;
      const stays = keepsColumns || from.kept.includes(column);
      if (stays) kept.push({ ...column, name });
      moves.push({ from: column.name, to: stays ? name : undefined, departs: true });
    }
    for (const [index, name] of carried) {
      if (from.columns[index].name !== name) moves.push({ from: from.columns[index].name, to: name, departs: false });
    }
    this.layout = { ...to, kept, documents: from.documents };
    this.moves = moves;
  }

  /** Whether it renames some of these columns, and has not begun to. */
  isAboutToRename(columns: readonly string[]): boolean {
    const newNames = this.moves.flatMap(({ from, to }) => (to === undefined || to === from ? [] : [to]));
    return newNames.length > 0 && !newNames.some((name) => columns.includes(name));
  }

  edit(edits: ColumnEdits): void {
    const { from, to, origins } = this.#plan;
    for (const move of this.moves) {
      if (move.to === undefined) edits.drop(move.from);
      else edits.rename(move.from, move.to);
    }
    for (const [index, origin] of origins.entries()) {
      if ('from' in origin) edits.carry(from.columns[origin.from], to.columns[index]);
      else edits.add(to.columns[index], origin.fill);
    }
  }
}

/** Whether an `Alteration` gives exactly the table that a new copy would, and is safe to repeat. */
export function canAlter(dialect: Dialect, from: Layout, to: Layout, { origins }: Alter, hasMisfits: boolean): boolean {
  const oldIndexes = new Map(from.columns.map(({ name }, index) => [dialect.fold(name), index]));
  const identity = (layout: Layout): ColumnSchema[] => identityOf(layout).map((index) => layout.columns[index]);
  // A misfit names its row by the text of these columns.
  if (hasMisfits && !isDeepStrictEqual(identity(from), identity(to))) return false;
  return (
    origins.some((origin) => 'from' in origin) &&
    origins.every((origin, index) => {
      if (!('from' in origin)) return canFill(dialect, origin.fill);
      const { name, type } = to.columns[index];
      const heldAsText = dialect.typeName(type) === dialect.typeName(TEXT);
      return (
        (oldIndexes.get(dialect.fold(name)) ?? origin.from) === origin.from &&
        (!heldAsText || isDeepStrictEqual(type, from.columns[origin.from].type))
      );
    })
  );
}

function canFill(dialect: Dialect, fill: Column): boolean {
  const trial = new Column(fill.type, 1);
  trial.setFrom(0, fill, 0);
  fitColumn(dialect, trial, 1);
  // A statement cannot hold a NUL character.
  return trial.states[0] === Cell.null || (trial.states[0] === Cell.value && !cellText(trial, 0).includes('\0'));
}
