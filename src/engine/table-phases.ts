import type { TableName } from '../model/schema.ts';
import type { Phase, TableState, TableStates } from '../model/state.ts';

/** Whether the log is read for this table. */
export function isFollowed(state: TableState): boolean {
  return state.phase === 'live' || (state.copy !== undefined && !state.copy.isStill);
}

/** A command cannot tell the pipeline's rules for any other table, so it leaves those alone. */
export function hasHadSchema({ schema, lastSchema }: TableState): boolean {
  return (schema ?? lastSchema) !== undefined;
}

export function awaitsCopy(state: TableState): boolean {
  return (state.phase === 'copying' || state.phase === 'stale') && state.copy === undefined;
}

export function copyIsFinished({ copy, pendingKeys }: TableState): boolean {
  return copy?.rangesDone === true && !pendingKeys;
}

export function hasRowsToRead({ copy, pendingKeys }: TableState): boolean {
  return copy?.rangesDone === false || pendingKeys !== undefined;
}

/** Tables that lost their log were frozen at one commit, and readers get them back at one. */
export function readyToPublish(tables: TableStates): TableState[] {
  const states = [...tables.values()];
  const healed = states.every((state) => !state.lostLog || copyIsFinished(state));
  return states.filter((state) => copyIsFinished(state) && (healed || !state.lostLog));
}

/** Freezes the table, and abandons any copy under way, so that a new one starts. */
export function needingCopy(table: TableName, previous: TableState | undefined, reason?: string): TableState {
  const { wanted, lostLog } = previous ?? {};
  return { ...unfollowed(table, previous, previous?.published ? 'stale' : 'copying', reason), wanted, lostLog };
}

export function unfollowed(
  { namespace, name }: TableName,
  previous: TableState | undefined,
  phase: Phase,
  reason?: string,
): TableState {
  return {
    published: false,
    ...previous,
    table: { namespace, name },
    phase,
    reason,
    lastSchema: previous?.schema ?? previous?.lastSchema,
    ...{ schema: undefined, copy: undefined, pendingKeys: undefined },
    ...{ alter: undefined, wanted: undefined, lostLog: undefined },
  };
}

/** A side copy is one of a live table, to compare it with. Whatever asked for it still does, so it starts again. */
export function withoutSideCopy(state: TableState): TableState {
  return state.phase === 'live' && state.copy ? { ...state, copy: undefined, pendingKeys: undefined } : state;
}

/** The state of a table whose copy has finished. */
export function afterCopy(state: TableState): TableState {
  const { table, wanted, copy, published, reason } = state;
  const startsEmpty = !published || copy?.serves === 'verify' ? state.startsEmpty : undefined;
  const copied = { ...state, published: true, copiedAtMs: Date.now(), startsEmpty, spoiledCopies: undefined };
  if (copy?.isStill) return unfollowed(table, copied, 'stale', reason);
  return {
    ...copied,
    phase: 'live',
    wanted: wanted?.action === copy?.serves ? undefined : wanted,
    ...{ copy: undefined, reason: undefined, lostLog: undefined },
  };
}
