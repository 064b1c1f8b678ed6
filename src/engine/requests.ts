import { ACTIONS, type Request, type Wanted } from '../model/requests.ts';
import { tableLabel } from '../model/schema.ts';
import type { TableState } from '../model/state.ts';
import type { Ledger } from './ledger.ts';
import type { RunContext } from './settings.ts';
import { hasHadSchema, needingCopy, withoutSideCopy } from './table-phases.ts';

const SCHEDULE_LOOK_MS = 1000;

/** Marks the tables that a command or the schedule wants compared or copied again. */
export class Requests {
  readonly #context: RunContext;
  readonly #ledger: Ledger;
  #lookedAtMs = Number.NEGATIVE_INFINITY;

  constructor(context: RunContext, ledger: Ledger) {
    this.#context = context;
    this.#ledger = ledger;
  }

  /** Only at a source commit. */
  async adopt(): Promise<void> {
    const { sink, errand } = this.#context;
    const arrived = [...(errand ? [errand] : []), ...((await sink.mailbox?.take()) ?? [])];
    const fresh = arrived.filter((request) => this.#ledger.noteRequest(request.id));
    for (const request of fresh) this.#adoptRequest(request);
    if (fresh.length > 0) await this.#ledger.commit();
    this.#followSchedule();
  }

  #adoptRequest({ action, rowsPerSecond, tables }: Request): void {
    for (const table of tables) {
      const state = this.#ledger.table(table);
      if (!state || state.phase === 'excluded' || state.phase === 'dropped') continue;
      const ready = state.phase === 'blocked' ? needingCopy(table, state) : state;
      if (this.#context.errand && !hasHadSchema(state)) continue;
      // What was read before the request may be older than what it is about.
      const copy = ready.copy && { ...ready.copy, serves: undefined };
      this.#ledger.setTable(
        wanting(withoutSideCopy({ ...ready, copy, spoiledCopies: undefined }), { action, rowsPerSecond }),
      );
    }
  }

  #followSchedule(): void {
    const { sink, settings } = this.#context;
    const { everyMs, rowsPerSecond } = settings.verify;
    if (everyMs === undefined || !sink.publish || performance.now() - this.#lookedAtMs < SCHEDULE_LOOK_MS) return;
    this.#lookedAtMs = performance.now();
    for (const state of this.#ledger.tables.values()) {
      if (state.phase !== 'live' || state.wanted || state.startsEmpty) continue;
      if (Date.now() - (state.copiedAtMs ?? 0) >= everyMs)
        this.#ledger.setTable(wanting(state, { action: 'repair', rowsPerSecond }));
    }
  }
}

/** Counts the rows that the sink has found to differ from their before images, and has their tables repaired. */
export function noteDrift({ sink, settings, observer }: RunContext, ledger: Ledger): void {
  for (const [id, rows] of sink.takeDrift?.() ?? []) {
    const state = ledger.tables.get(id);
    if (!state) continue;
    // Nobody has asked for this read, so it is as gentle as a scheduled one.
    const { rowsPerSecond } = state.wanted ?? settings.verify;
    ledger.setTable(wanting({ ...state, drifted: (state.drifted ?? 0) + rows }, { action: 'repair', rowsPerSecond }));
    const table = tableLabel(state.table);
    observer.log('warn', `${table} is repaired because rows differed from the log's image of them.`, { table, rows });
  }
}

/** Of two wishes, the one that does more stands for both. */
function wanting(state: TableState, wanted: Wanted): TableState {
  const earlier = state.wanted?.action ?? wanted.action;
  const action = ACTIONS.indexOf(earlier) > ACTIONS.indexOf(wanted.action) ? earlier : wanted.action;
  return { ...state, wanted: { ...wanted, action } };
}
