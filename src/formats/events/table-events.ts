import { CopyAgainError } from '../../model/errors.ts';
import { type TableName, type TableSchema, tableId } from '../../model/schema.ts';
import { schemaVersion, type TableStates } from '../../model/state.ts';
import { canal } from './canal.ts';
import { type EventCursor, isCopied, Kind, NO_ROW } from './cursor.ts';
import { addedFields, envelope, flattened } from './debezium.ts';
import { Images, mainRow, REGULAR, type Variant } from './images.ts';
import { plain } from './plain.ts';
import type { EventSettings } from './settings.ts';
import { Template } from './template.ts';

/** A table whose rows vary without end must not grow the memory. */
const MAX_VARIANTS = 256;
const counterpartRow = ({ counterpart }: EventCursor): number => counterpart;

/** The templates for one version of one table. Each is made when an event first needs it. */
export class TableEvents {
  readonly images: Images;
  readonly schemaVersion: number;
  readonly #settings: EventSettings;
  readonly #values: (Template | undefined)[] = [];
  readonly #variants = new Map<string, Template>();
  #key: Template | undefined;

  constructor(schema: TableSchema, schemaVersion: number, settings: EventSettings) {
    this.images = new Images(schema, settings);
    this.schemaVersion = schemaVersion;
    this.#settings = settings;
  }

  /** `unusual` is what `images.isUnusual` says of the event. */
  value(event: EventCursor, unusual: boolean): Template {
    const variant = unusual ? this.images.variantOf(event) : REGULAR;
    if (variant === REGULAR) return this.regularValue(event.kind);
    // A reader of Avro would see null in place of the missing field.
    if (variant.includes('o') && this.#settings.format === 'avro') {
      throw new CopyAgainError(this.images.schema, 'the log left out a value that Avro has no way to leave out');
    }
    return this.#variant(`${event.kind} ${variant}`, () => this.#makeValue(event.kind, variant));
  }

  regularValue(kind: Kind): Template {
    this.#values[kind] ??= this.#makeValue(kind, REGULAR);
    return this.#values[kind];
  }

  /** Nothing for a table that has no key, or for a `t`. */
  key(event: EventCursor, unusual: boolean): Template | undefined {
    const { images } = this;
    if (images.schema.key.length === 0 || mainRow(event) === NO_ROW) return undefined;
    const variant = unusual ? images.keyVariantOf(event, mainRow(event)) : REGULAR;
    if (variant !== REGULAR)
      return this.#variant(`key ${variant}`, () => new Template(images.key(variant, mainRow), this.#settings));
    this.#key ??= new Template(images.key(REGULAR, mainRow), this.#settings);
    return this.#key;
  }

  /** For half of a change of key, the other half's key, as JSON with no schema. */
  counterpartKey(event: EventCursor): Template {
    const variant = this.images.keyVariantOf(event, event.counterpart);
    const bare = { ...this.#settings, format: 'debezium-json', inlineSchemas: false } as const;
    return this.#variant(`counterpart ${variant}`, () => new Template(this.images.key(variant, counterpartRow), bare));
  }

  /** What a key's bytes depend on, apart from its values. */
  get keyShape(): unknown {
    const { schema } = this.images.key(REGULAR, mainRow);
    const { columns, key } = this.images.schema;
    const { modes } = this.#settings;
    // Several encodings of bytes have one schema.
    const encoding = key.some((index) => columns[index].type.kind === 'binary') && modes.binary;
    if (modes.hasSchema || schema.type !== 'struct') return [schema, encoding];
    return [schema.fields.map(([name, field]) => [name, field.type.replace(/\d+$/, ''), field.name]), encoding];
  }

  #makeValue(kind: Kind, variant: Variant): Template {
    const { images, schemaVersion } = this;
    const settings = this.#settings;
    const { format, flatten } = settings;
    const form = format === 'canal-json' ? canal : format === 'plain-json' ? plain : flatten ? flattened : envelope;
    const subject = { table: images.schema, schemaVersion, copied: isCopied(kind) };
    return new Template(form({ kind, variant, images, subject, settings }), settings);
  }

  #variant(id: string, make: () => Template): Template {
    const template = this.#variants.get(id) ?? make();
    if (this.#variants.size >= MAX_VARIANTS) this.#variants.clear();
    this.#variants.set(id, template);
    return template;
  }
}

/** Finds the templates for each event's table. */
export class EventFormat {
  readonly settings: EventSettings;
  readonly #tables = new WeakMap<TableName, TableEvents>();
  #states: TableStates = new Map();

  constructor(settings: EventSettings) {
    this.settings = settings;
    // Refuses an unknown field before anything has started.
    if (settings.connector)
      addedFields(Kind.read, { table: { namespace: '', name: '' }, schemaVersion: 0, copied: true }, settings);
  }

  /** The tables that the next writes are for. */
  begin(states: TableStates): void {
    this.#states = states;
  }

  of(table: TableName | TableSchema): TableEvents {
    const known = this.#tables.get(table);
    if (known) return known;
    const state = this.#states.get(tableId(table));
    // A `t` has only the table's name, which outlives its schemas.
    if (!('columns' in table)) return this.of(state?.schema ?? { ...table, columns: [], key: [], native: null });
    const events = new TableEvents(table, schemaVersion(state), this.settings);
    this.#tables.set(table, events);
    return events;
  }
}
