import type { Transaction } from '../model/changes.ts';
import { CopyAgainError, type Finding } from '../model/errors.ts';
import type { RowBatch } from '../model/row-batch.ts';
import type { Rules } from '../model/rules.ts';
import { type TableName, type TableSchema, tableLabel } from '../model/schema.ts';
import type {
  CatalogEntry,
  ChangeStream,
  KeyBound,
  KeyRange,
  KeyText,
  Position,
  ReadOptions,
  Source,
  StreamOptions,
} from '../model/source.ts';
import { hasOtherKey } from './plan.ts';
import { shapeRows } from './rows.ts';
import { seal, unseal } from './secrets.ts';
import { isUntouched, type Shape } from './shape.ts';
import { Shapes } from './shapes.ts';
import { ShapedStream } from './stream.ts';

/**
 * The source as the rules show it. A value that they conceal gets no further than this, in rows or in anything that is
 * saved. It is needed with no rules too, since saved tables may have been copied under some.
 */
export function withRules(source: Source, rules: Rules | undefined): Source {
  return new ShapedSource(source, rules);
}

class ShapedSource implements Required<Omit<Source, 'valuesInNative' | 'team'>> {
  readonly connector: string;
  readonly database: string;
  readonly logOnly: boolean;
  readonly team: Source['team'];
  readonly #source: Source;
  readonly #shapes: Shapes;
  readonly #configured: boolean;
  /** Tables with concealed columns, when the configuration has most likely just been forgotten. */
  #exposed: readonly TableName[] = [];

  constructor(source: Source, rules: Rules | undefined) {
    this.connector = source.connector;
    this.database = source.database;
    this.logOnly = source.logOnly ?? false;
    this.team = source.team;
    this.#source = source;
    this.#shapes = new Shapes(source, rules);
    this.#configured = rules !== undefined;
  }

  recall(schemas: readonly TableSchema[]): void {
    for (const schema of schemas) this.#shapes.recall(schema);
    this.#exposed = this.#configured ? [] : schemas.filter(({ concealed }) => concealed);
  }

  async check(saved: Position | undefined): Promise<Finding[]> {
    const findings = await this.#source.check(saved);
    const exposed = this.#exposed.filter((table) => this.selects(table)).map(tableLabel);
    if (exposed.length === 0) return findings;
    const message = `Columns of ${exposed.join(', ')} were masked or left out so far, and this command has no rules.`;
    const fix =
      "Give the pipeline's configuration with -c. To copy those columns as they are, give one with `rules: []`.";
    return [...findings, { level: 'obstacle', message, fix }];
  }

  async catalog(): Promise<CatalogEntry[]> {
    return this.#shapes.shapeCatalog(await this.#source.catalog());
  }

  outdated(schema: TableSchema): string | undefined {
    const shape = this.#shapes.find(schema);
    return typeof shape === 'string' ? shape : this.#source.outdated?.(shape.plan.source);
  }

  async capture(position: Position, tables: readonly TableSchema[]): Promise<void> {
    const sources = (await this.#adopt(tables)).map(({ plan }) => plan.source);
    return this.#source.capture(position, sources);
  }

  async stream(options: StreamOptions): Promise<ChangeStream> {
    const shapes = await this.#adopt(options.tables.map(({ schema }) => schema));
    const tables = options.tables.map((table, index) => {
      const { plan } = shapes[index];
      return { ...table, schema: plan.source, ...(hasOtherKey(plan) && { watchUniqueKeys: true }) };
    });
    const stream = await this.#source.stream({ ...options, tables });
    const anyRules = shapes.some((shape) => shape.plan.rules || !isUntouched(shape));
    return anyRules ? new ShapedStream(stream, this.#shapes, shapes) : stream;
  }

  /** Ranges go by the source's own key. If it has none, one range holds every row. */
  async nextRange(table: TableSchema, after: KeyBound | undefined, rows: number): Promise<KeyRange> {
    const [shape] = await this.#adopt([table]);
    const { source } = shape.plan;
    if (source.key.length === 0) return {};
    const range = await this.#source.nextRange(source, this.#unsealed(shape, { after }).after, rows);
    const key = this.#shapes.boundKey(shape);
    return key ? mapBounds(range, (bound) => seal(bound, key)) : range;
  }

  async readRange(table: TableSchema, range: KeyRange, options: ReadOptions): Promise<void> {
    const [shape] = await this.#adopt([table]);
    const { source } = shape.plan;
    if (source.key.length === 0) await this.#source.readWhole(source, shaping(shape, options));
    else await this.#source.readRange(source, this.#unsealed(shape, range), shaping(shape, options));
  }

  async readKeys(table: TableSchema, keys: readonly KeyText[], options: ReadOptions): Promise<void> {
    const [shape] = await this.#adopt([table]);
    const { plan } = shape;
    // The engine has only ever seen the shaped keys, and the source cannot look those up.
    if (hasOtherKey(plan) || plan.key.some((index) => plan.treatments[index].kind !== 'keep')) {
      throw new CopyAgainError(table, 'a row changed key and the log left its values out');
    }
    return this.#source.readKeys(plan.source, keys, shaping(shape, options));
  }

  async readWhole(table: TableSchema, options: ReadOptions): Promise<Position> {
    const [shape] = await this.#adopt([table]);
    return this.#source.readWhole(shape.plan.source, shaping(shape, options));
  }

  get defaultNamespace(): string {
    return this.#source.defaultNamespace;
  }

  selects(table: TableName): boolean {
    return this.#source.selects(table);
  }

  start(lost?: Position): Promise<Position> {
    return this.#source.start(lost);
  }

  retained(position: Position): string | undefined {
    return this.#source.retained(position);
  }

  async retainedBytes(position: Position): Promise<number | undefined> {
    return this.#source.retainedBytes?.(position);
  }

  release(position: Position | undefined): Promise<string[]> {
    return this.#source.release(position);
  }

  head(): Promise<Position> {
    return this.#source.head();
  }

  reached(position: Position, head: Position): boolean {
    return this.#source.reached(position, head);
  }

  saw(cut: Position, transaction: Transaction): boolean {
    return this.#source.saw(cut, transaction);
  }

  barrier(position: Position): Promise<void> {
    return this.#source.barrier(position);
  }

  acknowledge(position: Position): void {
    this.#source.acknowledge(position);
  }

  close(): Promise<void> {
    return this.#source.close();
  }

  async #adopt(schemas: readonly TableSchema[]): Promise<Shape[]> {
    if (schemas.some((schema) => this.#shapes.needsCatalog(schema))) await this.catalog();
    return schemas.map((schema) => this.#shapes.adopt(schema));
  }

  #unsealed(shape: Shape, range: KeyRange): KeyRange {
    const key = this.#shapes.boundKey(shape);
    if (!key) return range;
    return mapBounds(range, (sealed) => {
      const bound = unseal(String(sealed), key);
      if (bound !== undefined) return bound;
      throw new CopyAgainError(shape.schema, 'its primary key is concealed, so its copy cannot resume after a restart');
    });
  }
}

function mapBounds({ after, upTo }: KeyRange, map: (bound: KeyBound) => KeyBound): KeyRange {
  return { ...(after !== undefined && { after: map(after) }), ...(upTo !== undefined && { upTo: map(upTo) }) };
}

function shaping(shape: Shape, options: ReadOptions): ReadOptions {
  if (isUntouched(shape)) return options;
  const consume = async (batch: RowBatch): Promise<void> => {
    const rows = shapeRows(shape, batch);
    if (typeof rows === 'string') throw new CopyAgainError(shape.schema, rows);
    await options.consume(rows);
  };
  return { ...options, consume };
}
