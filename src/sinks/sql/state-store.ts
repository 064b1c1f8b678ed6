import { randomBytes } from 'node:crypto';
import { FencedError, ReadAgainError } from '../../model/errors.ts';
import { tableId, tableLabel } from '../../model/schema.ts';
import { assertReadableFormat, type Checkpoint, STATE_FORMAT, type TableState } from '../../model/state.ts';
import { INT64, TEXT } from '../../model/types.ts';
import { type Layout, targetName } from './layout.ts';
import { type Dialect, objectLabel, qualified, runAll, type Writer } from './warehouse.ts';

/** A table's state, and the layout of its target if it has one. */
export interface TableRecord {
  readonly state: TableState;
  readonly layout?: Layout;
}

export interface StateRow {
  /** Random. It marks the tables and files that this pipeline has made. */
  readonly pipelineId: string;
  /** The last process to start running the pipeline. */
  readonly owner: string;
  /** The owner, a command that stands in for it, or nothing after a clean stop. */
  readonly writer: string;
  readonly epoch: number;
  readonly commits: number;
  /** Absent before the first commit. */
  readonly checkpoint: Checkpoint | undefined;
}

export interface Saved extends StateRow {
  readonly records: Map<string, TableRecord>;
}

const RECORDS_PER_STATEMENT = 200;

/**
 * The pipeline's two tables: `state`, whose one row is also the fence, and `tables`, which readers can query for each
 * table's phase. A commit rewrites only the rows of `tables` that have changed.
 */
export class StateStore {
  readonly #dialect: Dialect;
  readonly #state: string;
  readonly #tables: string;
  readonly #id = randomId();
  readonly #errand: boolean;
  wroteAtMs = 0;
  /** What the state row said when this process last saw it as writer, or as about to be. */
  #epoch: number | undefined;
  #commits = 0;

  constructor(dialect: Dialect, errand: boolean) {
    this.#errand = errand;
    this.#dialect = dialect;
    this.#state = qualified(dialect, dialect.ownTable('state'));
    this.#tables = qualified(dialect, dialect.ownTable('tables'));
  }

  get commits(): number {
    return this.#commits;
  }

  async read(run: (sql: string) => Promise<unknown[][]>): Promise<Saved> {
    const row = await this.readRow(run);
    const details = await run(`SELECT detail FROM ${this.#tables} ORDER BY source_table`);
    const records = details.map(([detail]) => JSON.parse(String(detail)) as TableRecord);
    return { ...row, records: new Map(records.map((record) => [tableId(record.state.table), record])) };
  }

  async readRow(run: (sql: string) => Promise<unknown[][]>): Promise<StateRow> {
    const [row] = await run(
      `SELECT format_version, pipeline_id, owner_id, writer_id, epoch, commits, checkpoint FROM ${this.#state}`,
    );
    const [format, pipelineId, owner, writer, epoch, commits, checkpoint] = row;
    assertReadableFormat(Number(format));
    return {
      pipelineId: String(pipelineId),
      owner: String(owner),
      writer: String(writer),
      epoch: Number(epoch),
      commits: Number(commits),
      checkpoint: checkpoint === '' ? undefined : (JSON.parse(String(checkpoint)) as Checkpoint),
    };
  }

  /** Raises the epoch, which also shuts out any commit of this process's own that is still on its way. */
  async takeOver(writer: Writer, stateExists: boolean): Promise<Saved> {
    if (!stateExists && this.#epoch !== undefined) throw new FencedError();
    if (!stateExists) await this.#create(writer);
    for (;;) {
      const saved = await this.read((sql) => writer.run(sql));
      const holder = this.#errand ? saved.writer : saved.owner;
      if (this.#epoch !== undefined && saved.epoch !== this.#epoch && holder !== this.#id) throw new FencedError();
      const roles = `writer_id = '${this.#id}'${this.#errand ? '' : `, owner_id = '${this.#id}'`}`;
      const taken = await writer.update(`UPDATE ${this.#state} SET epoch = ${saved.epoch + 1}, ${roles}
        WHERE epoch = ${saved.epoch} AND commits = ${saved.commits}`);
      if (taken !== 1) continue;
      this.#epoch = saved.epoch + 1;
      this.#commits = saved.commits;
      this.wroteAtMs = Date.now();
      return saved;
    }
  }

  async resign(writer: Writer): Promise<void> {
    await writer.update(`UPDATE ${this.#state} SET writer_id = '' WHERE ${this.#isWriter}`);
  }

  /** Here, in `claim` and in `commit`, the next `takeOver` tells if a loss is for good. */
  async assertWriter(writer: Writer): Promise<void> {
    const rows = await writer.run(`SELECT 1 FROM ${this.#state} WHERE ${this.#isWriter}`);
    if (rows.length !== 1) throw new ReadAgainError();
  }

  /** Rewrites the state row as it is, so that the open transaction conflicts with any later takeover. */
  async claim(writer: Writer): Promise<void> {
    const updated = await writer.update(`UPDATE ${this.#state} SET epoch = ${this.#epoch} WHERE ${this.#isWriter}`);
    if (updated !== 1) throw new ReadAgainError();
  }

  /** Ends the open transaction. `changed` maps a table's id to its new record, or to nothing if it is gone. */
  async commit(
    writer: Writer,
    checkpoint: Checkpoint,
    changed: ReadonlyMap<string, TableRecord | undefined>,
  ): Promise<void> {
    const { literal } = this.#dialect;
    const entries = [...changed];
    for (let start = 0; start < entries.length; start += RECORDS_PER_STATEMENT) {
      const some = entries.slice(start, start + RECORDS_PER_STATEMENT);
      await writer.run(`DELETE FROM ${this.#tables} WHERE table_id IN (${some.map(([id]) => literal(id)).join(', ')})`);
      const rows = some.flatMap(([id, record]) => (record ? [this.#row(id, record)] : []));
      if (rows.length > 0) await writer.run(`INSERT INTO ${this.#tables} VALUES ${rows.join(', ')}`);
    }
    const updated = await writer.update(`UPDATE ${this.#state}
      SET commits = ${this.#commits + 1}, checkpoint = ${literal(JSON.stringify(checkpoint))}
      WHERE ${this.#isWriter} AND commits = ${this.#commits}`);
    if (updated !== 1) throw new ReadAgainError();
    await writer.run('COMMIT');
    this.#commits++;
    this.wroteAtMs = Date.now();
  }

  /** The state row goes first, as it came last: without it there is no pipeline. */
  async drop(writer: Writer): Promise<void> {
    for (const role of ['state', 'tables', 'requests', 'differences']) {
      await writer.run(`DROP TABLE IF EXISTS ${qualified(this.#dialect, this.#dialect.ownTable(role))}`);
    }
  }

  get #isWriter(): string {
    return `epoch = ${this.#epoch} AND writer_id = '${this.#id}'`;
  }

  /** The state table and its row are made by one statement, so two first runs cannot make two rows. */
  async #create(writer: Writer): Promise<void> {
    const dialect = this.#dialect;
    const [text, integer] = [TEXT, INT64].map(dialect.typeName);
    const columns = ['table_id', 'source_table', 'target_table', 'phase', 'reason', 'detail'];
    await runAll(writer, dialect.createSchema(dialect.ownTable('state').schema));
    await writer.run(
      `CREATE TABLE IF NOT EXISTS ${this.#tables} (${columns.map((name) => `${name} ${text}`).join(', ')})`,
    );
    await writer.run(`CREATE TABLE IF NOT EXISTS ${this.#state} AS SELECT
      CAST(${STATE_FORMAT} AS ${integer}) AS format_version, '${randomId()}' AS pipeline_id, '' AS owner_id, '' AS writer_id,
      CAST(0 AS ${integer}) AS epoch, CAST(0 AS ${integer}) AS commits, '' AS checkpoint`);
  }

  #row(id: string, record: TableRecord): string {
    const { table, phase, reason, schema } = record.state;
    const name = record.layout?.name ?? schema?.placement?.name ?? table.name;
    const texts = [
      id,
      tableLabel(table),
      objectLabel(targetName(this.#dialect, table, { name })),
      phase,
      reason,
      JSON.stringify(record),
    ];
    return `(${texts.map((text) => (text === undefined ? 'NULL' : this.#dialect.literal(text))).join(', ')})`;
  }
}

function randomId(): string {
  return randomBytes(6).toString('hex');
}
