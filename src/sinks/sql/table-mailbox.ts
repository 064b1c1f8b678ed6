import type { Mailbox, Request } from '../../model/requests.ts';
import { INT64, TEXT } from '../../model/types.ts';
import type { StateStore } from './state-store.ts';
import { qualified, type Warehouse, type Writer } from './warehouse.ts';

const POLL_MS = 2000;
/** A pipeline looks for requests only this long after it last wrote, so that an idle warehouse can go to sleep. */
const LISTENING_MS = 20_000;
/** A command waits for a pipeline that wrote this lately, and otherwise does the work itself. */
const ACTIVE_MS = 15_000;
/** Once the pipeline has the request, a long read or comparison may keep it from committing for a while. */
const WORKING_MS = 600_000;
/** A row expires, or is crowded out by newer ones, while the pipeline is busy with a backlog. */
const RESEND_MS = 60_000;

/** Carries requests through rows of a table, in a warehouse that many can connect to. */
export class TableMailbox implements Mailbox {
  readonly #warehouse: Warehouse;
  readonly #store: StateStore;
  readonly #table: string;
  /** By id. */
  readonly #sentAtMs = new Map<string, number>();
  #polledAtMs = 0;

  constructor(warehouse: Warehouse, store: StateStore) {
    this.#warehouse = warehouse;
    this.#store = store;
    this.#table = qualified(warehouse.dialect, warehouse.dialect.ownTable('requests'));
  }

  async create(writer: Writer): Promise<void> {
    const { typeName } = this.#warehouse.dialect;
    await writer.run(
      `CREATE TABLE IF NOT EXISTS ${this.#table} (sent_ms ${typeName(INT64)}, request ${typeName(TEXT)})`,
    );
  }

  async send(request: Request): Promise<boolean> {
    const warehouse = this.#warehouse;
    const { writer, checkpoint } = await this.#store.readRow((sql) => warehouse.read(sql));
    const isTaken = checkpoint?.requests?.includes(request.id);
    if (!isTaken && Date.now() - (this.#sentAtMs.get(request.id) ?? 0) >= RESEND_MS) {
      await warehouse.read(`DELETE FROM ${this.#table} WHERE sent_ms < ${Date.now() - WORKING_MS}`);
      await warehouse.read(
        `INSERT INTO ${this.#table} VALUES (${Date.now()}, ${warehouse.dialect.literal(JSON.stringify(request))})`,
      );
      this.#sentAtMs.set(request.id, Date.now());
    }
    const patienceMs = isTaken ? WORKING_MS : ACTIVE_MS;
    return writer !== '' && Date.now() - (checkpoint?.savedAtMs ?? 0) < patienceMs;
  }

  async take(): Promise<Request[]> {
    const now = Date.now();
    if (now - this.#polledAtMs < POLL_MS || now - this.#store.wroteAtMs > LISTENING_MS) return [];
    this.#polledAtMs = now;
    const rows = await this.#warehouse.read(
      `SELECT request FROM ${this.#table} WHERE sent_ms > ${now - WORKING_MS} ORDER BY sent_ms DESC LIMIT 10`,
    );
    return rows.reverse().map(([request]) => JSON.parse(String(request)) as Request);
  }
}
