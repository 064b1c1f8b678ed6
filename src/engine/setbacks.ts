import { CopyAgainError, LogLostError, OtherSourceError, TailraceError } from '../model/errors.ts';
import type { TableSchema } from '../model/schema.ts';
import type { Source } from '../model/source.ts';
import { copyAgain } from './copy-again.ts';
import type { Ledger } from './ledger.ts';
import type { RunContext } from './settings.ts';
import { isFollowed, needingCopy } from './table-phases.ts';

/** A failure after which the log alone cannot keep some tables right. */
export type Setback = CopyAgainError | LogLostError | OtherSourceError;

const DAY_MS = 24 * 60 * 60 * 1000;
const RECONCILE =
  'run once with --reconcile, which copies every table again and removes the rows that the source lacks';

export function isSetback(error: unknown): error is Setback {
  return error instanceof CopyAgainError || error instanceof LogLostError || error instanceof OtherSourceError;
}

/** Marks those tables stale, before anything else is committed. `agreed`: the user has said yes to `--reconcile`. */
export async function freezeTables(
  context: RunContext,
  ledger: Ledger,
  { cause, atMs }: { readonly cause: Setback; readonly atMs: number },
  agreed: boolean,
): Promise<void> {
  if (cause instanceof CopyAgainError) {
    copyAgain(context, ledger, cause);
  } else {
    // An earlier try was saved, though it reported failure. It must not count as a second loss.
    if (ledger.checkpoint.lostLogAtMs === atMs) return;
    if (!agreed) await refuseIfDoubtful(context.source, ledger, cause);
    const advice = cause.fix ? ` To prevent this: ${cause.fix}` : '';
    context.observer.log('warn', `${cause.message} Every table is copied again.${advice}`, { code: cause.code });
    for (const state of ledger.tables.values()) {
      if (!isFollowed(state) && state.phase !== 'stale') continue;
      const frozen = needingCopy(state.table, state, 'the log that it needs is gone');
      ledger.setTable({ ...frozen, lostLog: state.published });
    }
    // A new position replaces what the source kept for the old one, and with it the sign of the loss.
    await ledger.commit();
    ledger.startOver(await context.source.start(ledger.position), atMs);
  }
  await ledger.commit();
}

async function refuseIfDoubtful(source: Source, ledger: Ledger, cause: LogLostError | OtherSourceError): Promise<void> {
  const { lostLogAtMs, hasCarriedRows } = ledger.checkpoint;
  if (cause instanceof OtherSourceError) {
    throw new TailraceError(
      cause.code,
      cause.message,
      `Correct the source URL or, if this is now the source, ${RECONCILE}.`,
    );
  }
  if (lostLogAtMs !== undefined && Date.now() - lostLogAtMs < DAY_MS) {
    const message = `${cause.message} That is the second time within a day, so the tables are not copied again unasked.`;
    throw new TailraceError('LOG_LOST_AGAIN', message, `${cause.fix ?? 'Find out what causes it.'} Then ${RECONCILE}.`);
  }
  if (!hasCarriedRows) return;
  for (const entry of await source.catalog()) {
    if ('schema' in entry && ledger.table(entry.table)?.published && (await hasRows(source, entry.schema))) return;
  }
  throw new TailraceError(
    'SOURCE_EMPTY',
    `${cause.message} The source now has no row in any of the pipeline's tables, so the sink is left as it is.`,
    `Restore the source or, if it is meant to be empty, ${RECONCILE}.`,
  );
}

async function hasRows(source: Source, schema: TableSchema): Promise<boolean> {
  const found = new Error('A row was found.');
  try {
    await source.readRange(
      schema,
      {},
      { batchBytes: 1, consume: async ({ length }) => (length > 0 ? Promise.reject(found) : undefined) },
    );
    return false;
  } catch (error) {
    if (error !== found) throw error;
    return true;
  }
}
