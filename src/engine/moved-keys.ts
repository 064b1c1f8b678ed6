import { cellText } from '../model/cell-text.ts';
import { Cell } from '../model/column.ts';
import { CopyAgainError } from '../model/errors.ts';
import { Op, type RowBatch } from '../model/row-batch.ts';
import type { KeyText } from '../model/source.ts';
import type { Ledger } from './ledger.ts';
import type { RunContext } from './settings.ts';
import { isFollowed } from './table-phases.ts';

/** More keys than this are not worth saving with every commit. The table is copied again instead. */
const MAX_PENDING_KEYS = 10_000;

/**
 * Has rows read again that changed key while the log left some of their values out, unless the sink has them under
 * the old key. A live table in a table sink does, and a stream's readers never do.
 */
export function queueMovedKeys({ sink }: RunContext, ledger: Ledger, batch: RowBatch): void {
  const moves = movesWithoutValues(batch);
  const state = moves.length > 0 ? ledger.table(batch.schema) : undefined;
  if (!state || !isFollowed(state) || (!state.copy && sink.publish)) return;

  const pendingKeys = [...(state.pendingKeys ?? [])];
  const saved = ledger.savedTable(batch.schema);
  // Once its ranges are behind it, a copy has every row but those that wait to be read, or were read ahead of the log.
  const hasTheRest = sink.publish && saved?.copy?.rangesDone && saved.copy.number === state.copy?.number;
  const doubtful = new Set([...(saved?.pendingKeys ?? []), ...pendingKeys].map((key) => JSON.stringify(key)));
  for (const { from, to } of moves) {
    if (hasTheRest && !doubtful.has(JSON.stringify(from))) continue;
    pendingKeys.push(to);
    doubtful.add(JSON.stringify(to));
  }
  if (pendingKeys.length > MAX_PENDING_KEYS) {
    throw new CopyAgainError(state.table, 'many rows changed key and the log left their values out');
  }
  if (pendingKeys.length > 0) ledger.setTable({ ...state, pendingKeys });
}

function movesWithoutValues(batch: RowBatch): { from: KeyText; to: KeyText }[] {
  const incomplete = batch.columns.filter(({ omittedCount }) => omittedCount > 0);
  const moves: { from: KeyText; to: KeyText }[] = [];
  if (incomplete.length === 0) return moves;
  const keyAt = (row: number): KeyText => batch.schema.key.map((index) => cellText(batch.columns[index], row));
  for (let row = 0; row < batch.length; row++) {
    if (batch.ops[row] !== Op.after || !batch.changesKey(row - 1)) continue;
    if (incomplete.some(({ states }) => states[row] === Cell.omitted))
      moves.push({ from: keyAt(row - 1), to: keyAt(row) });
  }
  return moves;
}
