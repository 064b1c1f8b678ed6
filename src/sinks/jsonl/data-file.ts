import type { BigIntStats } from 'node:fs';
import { type FileHandle, open, stat } from 'node:fs/promises';
import { crc32 } from 'node:zlib';
import { TailraceError } from '../../model/errors.ts';
import { unlessMissing } from '../local-file.ts';

/** Enough to hold the last line's sequence number and time. */
const TAIL_BYTES = 128;
/** The disk is asked to catch up after this much, so that a commit finds little left to wait for. */
const SYNC_AHEAD_BYTES = 32 * 1024 * 1024;

/** The committed part of a file. It is recognised by how it ends, which survives a copy to another machine. */
export interface Extent {
  readonly length: number;
  readonly tailCrc: number;
}

/** How a line starts, in one format or another. */
const LINE_STARTS = ['{"before":', '{"schema":', '{"data":', '{"op":', '{"__'];
const LONGEST_START = 10;

export const EMPTY: Extent = { length: 0, tailCrc: 0 };

/** Whether the file holds the extent, followed by nothing but what an unfinished transaction leaves. */
export async function holdsExtent(handle: FileHandle, { length, tailCrc }: Extent): Promise<boolean> {
  const tailBytes = Math.min(length, TAIL_BYTES);
  const buffer = Buffer.alloc(tailBytes + LONGEST_START);
  const { bytesRead } = await handle.read(buffer, 0, buffer.length, length - tailBytes);
  if (bytesRead < tailBytes || crc32(buffer.subarray(0, tailBytes)) !== tailCrc) return false;
  // After a power cut, what never reached the disk reads as zeros.
  return LINE_STARTS.some((start) =>
    buffer.subarray(tailBytes, tailBytes + start.length).every((byte, i) => byte === 0 || byte === start.charCodeAt(i)),
  );
}

/** The file of lines, open for its one writer. */
export class DataFile {
  readonly #path: string;
  readonly #handle: FileHandle;
  readonly #identity: BigIntStats;
  #committed: Extent;
  #written: Extent;
  /** How the file ends. An append may be shorter than that. */
  #tail: Buffer = Buffer.alloc(0);
  #unsyncedBytes = 0;
  /** It stays rejected after a failure: the system reports a lost write to one sync only. */
  #syncing: Promise<void> | undefined;

  private constructor(path: string, handle: FileHandle, identity: BigIntStats, committed: Extent) {
    this.#path = path;
    this.#handle = handle;
    this.#identity = identity;
    this.#committed = committed;
    this.#written = committed;
  }

  /** Creates the file if need be, and cuts it back to what was committed. */
  static async open(path: string, committed: Extent): Promise<DataFile> {
    const handle = await open(path, 'a+');
    try {
      const file = new DataFile(path, handle, await handle.stat({ bigint: true }), committed);
      await file.#cutBack();
      file.#tail = Buffer.alloc(Math.min(committed.length, TAIL_BYTES));
      await handle.read(file.#tail, 0, file.#tail.length, committed.length - file.#tail.length);
      return file;
    } catch (error) {
      await handle.close();
      throw error;
    }
  }

  /** Takes whole lines. */
  async append(lines: Buffer): Promise<void> {
    if (lines.length === 0) return;
    if (this.#written === this.#committed) await this.#assertUntouched();
    for (let at = 0; at < lines.length; ) at += (await this.#handle.write(lines, at)).bytesWritten;
    this.#tail = Buffer.concat([this.#tail, lines.subarray(-TAIL_BYTES)]).subarray(-TAIL_BYTES);
    this.#written = { length: this.#written.length + lines.length, tailCrc: crc32(this.#tail) };
    this.#unsyncedBytes += lines.length;
    if (this.#unsyncedBytes >= SYNC_AHEAD_BYTES && !this.#syncing) this.#syncAhead();
  }

  /** Makes the lines durable. From here on they are kept, since the state that counts them may get saved. */
  async seal(): Promise<Extent> {
    if (this.#written !== this.#committed) {
      await Promise.all([this.#syncing, this.#handle.datasync()]);
      this.#unsyncedBytes = 0;
      await this.#assertUntouched();
      this.#committed = this.#written;
    }
    return this.#committed;
  }

  /** Removes what is not sealed, if it can. The next `open` does so in any case. */
  async close(): Promise<void> {
    await this.#cutBack().catch(() => {});
    await this.#handle.close().catch(() => {});
  }

  async #cutBack(): Promise<void> {
    const { size } = await this.#handle.stat();
    if (size === this.#committed.length || !(await holdsExtent(this.#handle, this.#committed))) return;
    await this.#handle.truncate(this.#committed.length);
    await this.#handle.datasync();
  }

  #syncAhead(): void {
    this.#unsyncedBytes = 0;
    this.#syncing = this.#handle.datasync().then(() => {
      this.#syncing = undefined;
    });
    this.#syncing.catch(() => {});
  }

  async #assertUntouched(): Promise<void> {
    const now = await unlessMissing(stat(this.#path, { bigint: true }));
    const { dev, ino } = this.#identity;
    if (now?.dev === dev && now.ino === ino && Number(now.size) === this.#written.length) return;
    throw new TailraceError(
      'FILE_CHANGED',
      `${this.#path} was moved, deleted or changed while Tailrace was writing it.`,
      'Run the command again. Rotate the file only while the pipeline is stopped.',
    );
  }
}
