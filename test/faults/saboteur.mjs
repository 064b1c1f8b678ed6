// Preloaded into the command, it makes one statement go wrong at the driver. See `sabotage` in support.ts.
import { writeSync } from 'node:fs';
import { FAILURES, interceptStatements } from './statements.mjs';

const { sink, pattern, after, skip, action } = JSON.parse(process.env.TAILRACE_TEST_FAULT);
const awaited = [after, ...Array(skip + 1).fill(pattern)].filter(Boolean).map((source) => new RegExp(source, 's'));

interceptStatements(sink, async (sql, run) => {
  if (!awaited[0]?.test(sql)) return run();
  awaited.shift();
  if (awaited.length > 0) return run();

  if (action.endsWith('after')) await run();
  writeSync(2, '{"msg":"Sabotaged."}\n');
  if (action === 'fail after') throw new Error(FAILURES[sink]);
  if (action === 'hang before') return new Promise(() => {});
  process.kill(process.pid, action === 'pause before' ? 'SIGSTOP' : 'SIGKILL');
  return run();
});
