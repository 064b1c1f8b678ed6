import { TailraceError } from '../../model/errors.ts';
import { openNamelessFile } from '../nameless-file.ts';
import type { Writer } from '../sql/warehouse.ts';
import { FILE_SCAN, literal, readFiles, UPLOAD_FOLDER } from './dialect.ts';
import type { Session } from './session.ts';

const UPLOAD_NAME = /^client\/load\/(\d+)$/;
/** What Databend answers when a file is not Parquet, or has gone. */
const UNREADABLE_FILE = ['DATABEND_1046', 'DATABEND_1006', 'DATABEND_3001'];
const DDL = /^(ALTER|CREATE|DROP) /;
const DML = /^(DELETE|INSERT|MERGE|UPDATE) /;
/** DDL on a hidden copy or on a table of the state. Sent late, it fails, or at worst has a copy start again. */
const HARMLESS_IF_LATE = /^\w+ TABLE (IF (NOT )?EXISTS )?"([^"]|"")*"\."_tailrace_/;

export class DatabendWriter implements Writer {
  readonly #session: Session;
  readonly #uploads: Session;
  readonly #uploaded = new Set<string>();
  #claim: (() => Promise<void>) | undefined;
  #inTransaction = false;

  /** With a session of their own, uploads run beside the statements. */
  constructor(session: Session, uploads: Session) {
    this.#session = session;
    this.#uploads = uploads;
  }

  async run(sql: string): Promise<unknown[][]> {
    if (sql.split(FILE_SCAN).length > 2) throw new Error('A statement scans staged files twice.');
    if (/^(BEGIN|COMMIT|ROLLBACK)$/.test(sql)) this.#inTransaction = sql === 'BEGIN';
    const isChange = DML.test(sql) || (DDL.test(sql) && !HARMLESS_IF_LATE.test(sql));
    if (!isChange || this.#inTransaction || !this.#claim) return this.#session.query(sql);

    await this.#session.query('BEGIN');
    await this.#claim();
    // Databend commits the open transaction before it plans DDL, and gives up on the DDL if that fails.
    const rows = await this.#session.query(sql);
    if (DML.test(sql)) await this.#session.query('COMMIT');
    return rows;
  }

  async update(sql: string): Promise<number> {
    return Number((await this.#session.query(sql))[0]?.[0] ?? 0);
  }

  fence(claim: () => Promise<void>): void {
    this.#claim = claim;
  }

  async stage(parquet: Buffer, rowCount: number): Promise<string> {
    await this.#upload(parquet);
    // The driver does not tell the name that it chose, but it does put it into the statement.
    const file = String((await this.#uploads.query('SELECT $tailrace_upload'))[0][0]).slice(UPLOAD_FOLDER.length);
    this.#uploaded.add(file);
    // The driver does not notice a broken upload.
    const [found] = await rowsIfReadable(this.#uploads.query(`SELECT count(*) FROM ${readFiles([file])}`));
    if (Number(found?.[0]) !== rowCount)
      throw new TailraceError('DATABEND_UPLOAD_LOST', 'An upload did not reach Databend.');
    return file;
  }

  /** MERGE is one statement, which reads the table as it was before. */
  async detach(relation: string): Promise<string> {
    return relation;
  }

  async unstage(files: readonly string[] = [...this.#uploaded]): Promise<void> {
    for (const file of files) {
      await this.run(`REMOVE ${UPLOAD_FOLDER}${file}`);
      this.#uploaded.delete(file);
    }
  }

  async findLeftovers(markerColumn: string): Promise<string[]> {
    const removals: string[] = [];
    for (const [path] of await this.run(`LIST ${UPLOAD_FOLDER}`)) {
      const name = UPLOAD_NAME.exec(String(path))?.[1];
      if (name && (await this.#hasColumn(UPLOAD_FOLDER + name, markerColumn)))
        removals.push(`REMOVE ${UPLOAD_FOLDER}${name}`);
    }
    return removals;
  }

  async #hasColumn(file: string, column: string): Promise<boolean> {
    const columns = this.run(`SELECT column_name FROM infer_schema(location => ${literal(file)})`);
    return (await rowsIfReadable(columns)).some(([name]) => name === column);
  }

  /** The driver takes only a path. */
  async #upload(parquet: Buffer): Promise<void> {
    const file = await openNamelessFile('wx+');
    try {
      await file.write(parquet, 0, parquet.length, 0);
      await this.#uploads.call((connection) =>
        connection.loadFile("SET VARIABLE tailrace_upload = '@_databend_load'", `/dev/fd/${file.fd}`),
      );
    } finally {
      await file.close();
    }
  }
}

async function rowsIfReadable(fileQuery: Promise<unknown[][]>): Promise<unknown[][]> {
  try {
    return await fileQuery;
  } catch (error) {
    if (error instanceof TailraceError && UNREADABLE_FILE.includes(error.code)) return [];
    throw error;
  }
}
