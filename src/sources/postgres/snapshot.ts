import { CopyAgainError } from '../../model/errors.ts';
import { RowBatch } from '../../model/row-batch.ts';
import { tableId } from '../../model/schema.ts';
import type { KeyBound, KeyRange, KeyText, ReadOptions } from '../../model/source.ts';
import { hasCode } from '../findings.ts';
import type { Definition } from './catalog/definition.ts';
import { BEGIN_READ, readDefinitions } from './catalog.ts';
import { type ConnectionPool, type PostgresConnection, quoteName, quoteTable } from './connect.ts';
import { Code } from './errors.ts';
import { valueBreak } from './evolution/compare.ts';
import { Frame } from './frames.ts';
import { readHead } from './head.ts';
import { columnNumbers, type PostgresTable, signature, typedColumns } from './native-table.ts';
import type { Head, Names } from './position.ts';
import { type Bound, KeySql } from './snapshot/key-sql.ts';
import { CopyRowReader } from './values/copy-row.ts';
import { CrossCheckReader } from './values/cross-check.ts';
import { planDecoder } from './values/decoder.ts';

const KEYS_A_STATEMENT = 500;
/** Adding up a batch's size takes a look at every column. */
const BYTES_BETWEEN_LOOKS = 16 * 1024;

/** One table's rows as one snapshot has them. */
interface View {
  readonly connection: PostgresConnection;
  readonly definition: Definition;
  readonly head: Head;
}

interface ReadPlan {
  readonly reader: Pick<CopyRowReader, 'addRow'>;
  readonly list: string;
  readonly format: 'text' | 'binary';
}

export class TableReader {
  readonly #pool: ConnectionPool;
  readonly #names: Names;
  readonly #table: PostgresTable;
  /** The children of a table that is merely inherited from are tables of their own. */
  readonly #from: string;

  constructor(pool: ConnectionPool, names: Names, table: PostgresTable) {
    this.#pool = pool;
    this.#names = names;
    this.#table = table;
    this.#from = `${table.native.partitioned ? '' : 'ONLY '}${quoteTable(table)}`;
  }

  nextRange(after: KeyBound | undefined, rows: number): Promise<KeyRange> {
    return this.#inView(async ({ connection, definition }) => {
      const range: KeyRange = after === undefined ? {} : { after };
      const sql = (await KeySql.of(connection, definition)).boundSql(this.#from, range, Math.max(Math.floor(rows), 1));
      // With no statistics yet, the planner would sort the rest of the table for each range.
      const [last] = await connection.query<{ bound: Bound }>(`SET LOCAL enable_sort = off; ${sql}`);
      return last ? { ...range, upTo: last.bound } : range;
    });
  }

  readRange(range: KeyRange, options: ReadOptions): Promise<void> {
    return this.#inView(async ({ connection, definition }) => {
      await this.#copy(connection, (await KeySql.of(connection, definition)).inRange(range), options);
    });
  }

  readKeys(keys: readonly KeyText[], options: ReadOptions): Promise<void> {
    return this.#inView(async ({ connection, definition }) => {
      const key = await KeySql.of(connection, definition);
      for (let start = 0; start < keys.length; start += KEYS_A_STATEMENT) {
        await this.#copy(connection, key.among(keys.slice(start, start + KEYS_A_STATEMENT)), options);
      }
    });
  }

  readWhole(options: ReadOptions): Promise<Head> {
    return this.#inView(async ({ connection, head }) => {
      await this.#copy(connection, 'true', options);
      return head;
    });
  }

  /** The lock is any reader's. It comes before the snapshot, since an older snapshot finds a rewritten table empty. */
  async #inView<Result>(read: (view: View) => Promise<Result>): Promise<Result> {
    const table = this.#table;
    try {
      return await this.#pool.use(async (connection) => {
        const head = await readHead(connection, `${BEGIN_READ}; LOCK TABLE ${this.#from} IN ACCESS SHARE MODE`);
        const { tables } = await readDefinitions(connection, [table.native.oid], this.#names, this.#pool.address.user);
        const definition = tables.get(tableId(table));
        if (!definition || !isAsFollowed(table, definition))
          throw new CopyAgainError(table, 'it changed during its copy');
        const result = await read({ connection, definition, head });
        await connection.query('COMMIT');
        return result;
      });
    } catch (error) {
      if (!hasCode(error, Code.noTable, Code.noSchema, Code.denied)) throw error;
      throw new CopyAgainError(table, 'it went out of reach during its copy');
    }
  }

  async #copy(connection: PostgresConnection, condition: string, options: ReadOptions): Promise<void> {
    const { batchBytes, consume } = options;
    const { reader, list, format } = planRead(this.#table, options);

    const batch = new RowBatch(this.#table);
    const frames = connection.borrow();
    frames.sendQuery(`COPY (SELECT ${list} FROM ${this.#from} WHERE ${condition}) TO STDOUT (FORMAT ${format})`);
    for (let unlooked = 0; frames.kind !== Frame.readyForQuery; ) {
      if (!frames.next()) {
        await frames.more();
      } else if (frames.kind === Frame.copyData) {
        reader.addRow(batch, frames.view, frames.start, frames.end);
        unlooked += frames.end - frames.start;
        if (unlooked < Math.min(BYTES_BETWEEN_LOOKS, batchBytes / 16)) continue;
        unlooked = 0;
        if (batch.byteSize < batchBytes) continue;
        await consume(batch);
        batch.clear();
      }
    }
    frames.release();
    if (batch.length > 0) await consume(batch);
  }
}

function planRead({ columns, native }: PostgresTable, { crossCheck }: ReadOptions): ReadPlan {
  const all = columns.map(({ name, type }, index) => ({
    sql: quoteName(name),
    logical: type,
    native: native.columns[index].value,
  }));
  if (crossCheck) {
    const reader = new CrossCheckReader(all);
    return { reader, list: reader.selectList, format: 'binary' };
  }
  const reader = new CopyRowReader(all.map((column) => planDecoder(column.logical, column.native)));
  return { reader, list: all.map(({ sql }) => sql).join(', '), format: 'text' };
}

/** What concerns only the log, such as partitions and the publication, is for the stream to find. */
function isAsFollowed(table: PostgresTable, now: Definition): boolean {
  return (
    !valueBreak(table, now) &&
    table.native.keyOid === now.schema.native.keyOid &&
    String(columnNumbers(table)) === String(columnNumbers(now.schema)) &&
    signature(typedColumns(table)) === signature(typedColumns(now.schema))
  );
}
