import { CopyAgainError } from '../model/errors.ts';
import { tableLabel } from '../model/schema.ts';
import type { TableState } from '../model/state.ts';
import type { Ledger } from './ledger.ts';
import type { RunContext } from './settings.ts';
import { needingCopy } from './table-phases.ts';

/** A table's rows have changed in a way that the log does not tell, as they may do again at any time. */
export class UntoldChangeError extends CopyAgainError {}

/** Freezes a table until a new copy is in, and says why. */
export function copyAgain({ observer }: RunContext, ledger: Ledger, cause: CopyAgainError): void {
  const previous = ledger.table(cause.table);
  let state: TableState = needingCopy(cause.table, previous, cause.message);
  if (cause.textColumns.length > 0) {
    state = { ...state, textColumns: [...new Set([...(state.textColumns ?? []), ...cause.textColumns])] };
  }
  if (cause instanceof UntoldChangeError && (previous?.phase !== 'live' || previous.wanted)) {
    state = { ...state, spoiledCopies: (state.spoiledCopies ?? 0) + 1 };
  }
  ledger.setTable(state);
  const table = tableLabel(cause.table);
  observer.log('info', `${table} is copied again because ${cause.message}.`, { table });
}
