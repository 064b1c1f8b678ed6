import { readTransactions } from '../../dist/index.js';
import { startTally } from './tally.mjs';

const [source, stateFile, events] = process.argv.slice(2);
const tally = startTally(events);
for await (const transaction of readTransactions({ source, once: true, copyExistingRows: false }, { stateFile })) {
  for await (const change of transaction) if (change.op !== 'truncate') tally(change.before, change.after);
  transaction.ack();
}
