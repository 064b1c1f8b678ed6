import { cellText } from '../../model/cell-text.ts';
import { Cell } from '../../model/column.ts';
import type { TableSchema } from '../../model/schema.ts';
import { ColumnField } from './column-field.ts';
import { type Member, STRING, struct, type Typed } from './connect-schema.ts';
import { type EventCursor, Kind, NO_ROW, omitsAny } from './cursor.ts';
import type { EventSettings } from './settings.ts';
import { textCell, textRow } from './text-row.ts';
import { Hole } from './value-output.ts';

/**
 * How an event's images depart from the table's schema: a letter for each column, or nothing if none does.
 * - `n`: it is null though the schema requires it, so this message's schema does not.
 * - `o`: the log left it out and no placeholder fits its type, so this message has no such field.
 */
export type Variant = string;

export const REGULAR: Variant = '';

/** The rows of one table as they appear in events. */
export class Images {
  readonly schema: TableSchema;
  readonly fields: readonly ColumnField[];
  /** Debezium's name for the table's topic, with which the names of its schemas start. */
  readonly name: string;
  readonly #asText: boolean;
  /** A row of text has no field for an omitted cell, so only a header tells that from a dropped column. */
  readonly #marksTextGaps: boolean;
  /** A file's own lines are told by how they start. */
  readonly #moreFirst: boolean;

  constructor(schema: TableSchema, settings: EventSettings) {
    this.schema = schema;
    this.#asText = settings.values === 'text';
    this.#marksTextGaps = this.#asText && settings.target === 'topics';
    this.#moreFirst = settings.target === 'lines';
    this.name = `${settings.name}.${schema.namespace}.${schema.name}`;
    this.fields = this.#asText
      ? []
      : schema.columns.map((column, index) => new ColumnField(schema, column, schema.key.includes(index), settings));
  }

  /** Whether the event has a cell that is omitted, a misfit, or null against the schema. */
  isUnusual(event: EventCursor): boolean {
    const { columns, before, after } = event;
    const { fields } = this;
    if (before === NO_ROW && after === NO_ROW) return false;
    if (this.#marksTextGaps) return omitsAny(columns, mainRow(event));
    for (let index = 0; index < fields.length; index++) {
      if (columns[index].absentCount === 0 && fields[index].fits === undefined) continue;
      if (this.#isUnusualAt(columns, index, before) || this.#isUnusualAt(columns, index, after)) return true;
    }
    return false;
  }

  variantOf({ columns, before, after }: EventCursor): Variant {
    const letters = this.fields.map((field, index) => {
      const column = columns[index];
      if (after !== NO_ROW && column.states[after] === Cell.omitted && field.placeholder === undefined) return 'o';
      const isNull = [before, after].some((row) => row !== NO_ROW && field.showsNull(column, row));
      return isNull && !field.schema.optional ? 'n' : '-';
    });
    return letters.every((letter) => letter === '-') ? REGULAR : letters.join('');
  }

  /** The row before or after the change, with `more` fields. */
  row(side: 'before' | 'after', variant: Variant, more: readonly Member[] = []): Typed {
    if (this.#asText) return { schema: STRING, value: textRow(this.schema, side, more) };
    const members = this.fields.flatMap((field, index): Member[] => {
      if (variant[index] === 'o') return [];
      const schema =
        variant[index] === 'n' ? { ...field.schema, optional: true, defaultJson: undefined } : field.schema;
      const hole =
        side === 'before'
          ? new Hole((out, event, optional) => field.write(out, event.columns[index], event.before, optional, true))
          : new Hole((out, event, optional) => field.write(out, event.columns[index], event.after, optional, false));
      return [[field.name, schema, hole]];
    });
    return struct(`${this.name}.Value`, undefined, this.#moreFirst ? [...more, ...members] : [...members, ...more]);
  }

  /** A letter for each of the key's columns: `t` for a misfit, which is its text there, since null would merge rows. */
  keyVariantOf({ columns }: EventCursor, row: number): Variant {
    const letters = this.schema.key.map((index) =>
      !this.#asText && this.fields[index].showsNull(columns[index], row) ? 't' : '-',
    );
    return letters.includes('t') ? letters.join('') : REGULAR;
  }

  /** The key of the row that `rowOf` picks. */
  key(variant: Variant, rowOf: (event: EventCursor) => number): Typed {
    const { key, columns } = this.schema;
    const members = key.map((index, at): Member => {
      const { name } = columns[index];
      if (this.#asText) return [name, STRING, textCell(this.schema, index, rowOf)];
      if (variant[at] === 't') {
        return [name, STRING, new Hole((out, event) => out.text(cellText(event.columns[index], rowOf(event))))];
      }
      const field = this.fields[index];
      return [
        name,
        field.schema,
        new Hole((out, event, optional) => field.write(out, event.columns[index], rowOf(event), optional, false)),
      ];
    });
    return struct(`${this.name}.Key`, undefined, members);
  }

  #isUnusualAt(columns: EventCursor['columns'], index: number, row: number): boolean {
    if (row === NO_ROW) return false;
    const state = columns[index].states[row];
    if (state === Cell.null) return !this.fields[index].schema.optional;
    return state === Cell.omitted || this.fields[index].isMisfit(columns[index], row);
  }
}

/** The row that an event is about. */
export function mainRow({ kind, before, after }: EventCursor): number {
  return kind === Kind.delete ? before : after;
}
