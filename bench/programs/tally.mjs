import { writeSync } from 'node:fs';

/** Reads every value of each change, and ends the process after the last change, as Debezium's runner does. */
export function startTally(events) {
  let [left, oldValues, values, sum] = [Number(events), 0, 0, 0];
  return (before, after) => {
    for (const name in before) if (before[name] !== undefined) oldValues++;
    for (const name in after) if (after[name] !== undefined) values++;
    sum += Number(after.id) + after.customer_id + after.qty + after.note.length + after.email.length;
    if (--left > 0) return;
    writeSync(1, `${values} ${sum}\n`);
    writeSync(2, `${oldValues} old values\n`);
    process.exit(0);
  };
}
