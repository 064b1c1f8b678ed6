import { copyTransaction } from '../../model/changes.ts';
import { type Comparison, differenceCount } from '../../model/requests.ts';
import type { TableState } from '../../model/state.ts';
import { TableDifference } from './difference.ts';
import { clearDifferences, recordDifferences } from './differences.ts';
import type { Target } from './layout.ts';
import type { ModeWriter } from './modes.ts';
import type { WriterParts } from './parts.ts';
import { qualified } from './warehouse.ts';

/** What becomes of a copy's rows: they are the target, or its difference is applied, perhaps to an emptied target. */
export type Rows = 'inPlace' | 'compare' | 'replace';

export interface Reconciled {
  /** The next unused one. */
  readonly nextSequence: number;
  readonly comparison?: Comparison;
}

/** The part of publishing a copy that is done in the transaction. */
export async function reconcile(
  parts: WriterParts,
  modes: ModeWriter,
  { state, target, copy, rows }: { state: TableState; target: Target; copy: Target; rows: Rows },
  nextSequence: number,
): Promise<Reconciled> {
  const { dialect, writer, misfits } = parts;
  if (state.compared) await clearDifferences(parts, state.table);
  if (rows === 'inPlace') {
    await misfits.publish(copy.name, target);
    return { nextSequence };
  }

  if (rows === 'replace') await modes.truncate(target, nextSequence, copyTransaction());
  const difference = await TableDifference.find(dialect, writer, target, copy);
  let comparison: Comparison | undefined;
  if (state.phase === 'live') {
    const counts = await recordDifferences(parts, state.table, [target, copy], difference);
    comparison = { atMs: Date.now(), repaired: state.copy?.serves !== 'verify', rows: difference.copyRows, ...counts };
    if (!comparison.repaired || differenceCount(comparison) === 0) return { nextSequence, comparison };
  }

  const table = qualified(dialect, target.name);
  if (!difference.isEmpty) {
    await difference.removeStrays(writer);
    await modes.apply(target, difference.changes(nextSequence + 1));
    await writer.unstage();
  }
  await misfits.publish(copy.name, target);
  if (target.layout.mode !== 'append') return { nextSequence, comparison };
  const [[last]] = await writer.run(`SELECT max(__seq) FROM ${table}`);
  return { nextSequence: Math.max(nextSequence, Number(last) + 1), comparison };
}
