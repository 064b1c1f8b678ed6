import { closeSync, existsSync, fstatSync, openSync, readSync } from 'node:fs';

const TAIL_BYTES = 4096;

/** Gives a whole number from the `after` of a growing file's last whole line, or 0 while there is none. */
export function watchLines(file: string, column: string): () => Promise<number> {
  const tail = Buffer.alloc(TAIL_BYTES);
  return async () => {
    if (!existsSync(file)) return 0;
    const descriptor = openSync(file, 'r');
    const length = readSync(descriptor, tail, 0, TAIL_BYTES, Math.max(0, fstatSync(descriptor).size - TAIL_BYTES));
    closeSync(descriptor);
    const line = tail.toString('utf8', 0, length).split('\n').at(-2);
    return line ? (JSON.parse(line).after?.[column] ?? 0) : 0;
  };
}
