import { writeFileSync } from 'node:fs';
import { mkdir, readdir, rm, rmdir, unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { explained } from '../file-errors.ts';

const OWN_FILE = /^changes-\d+\.parquet$/;

/** The folder of staged files. Each is written in one go, since each step of an asynchronous write would wait behind the decoder. */
export class Scratch {
  readonly #folder: string;
  readonly #files = new Set<string>();
  #written = 0;

  constructor(databasePath: string) {
    this.#folder = `${databasePath}.scratch`;
  }

  async open(): Promise<void> {
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    await this.#sweep();
  }

  async add(parquet: Buffer): Promise<string> {
    const file = join(this.#folder, `changes-${this.#written++}.parquet`);
    await explained(file, async () => writeFileSync(file, parquet));
    this.#files.add(file);
    return file;
  }

  /** Nothing waits for it. A file that stays is removed at the close. */
  remove(files: readonly string[] = [...this.#files]): void {
    for (const file of files) if (this.#files.delete(file)) unlink(file).catch(() => {});
  }

  async close(): Promise<void> {
    await this.#sweep();
    // This fails if someone else keeps files there.
    await rmdir(this.#folder).catch(() => {});
  }

  async #sweep(): Promise<void> {
    for (const name of await readdir(this.#folder))
      if (OWN_FILE.test(name)) await rm(join(this.#folder, name), { force: true });
  }
}
