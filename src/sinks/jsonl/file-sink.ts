import { stat } from 'node:fs/promises';
import { CheckFailedError, type Finding, TailraceError } from '../../model/errors.ts';
import type { Pacing, Sink, SinkOptions, SinkWrite } from '../../model/sink.ts';
import type { PipelineState, TableStates } from '../../model/state.ts';
import { explained } from '../file-errors.ts';
import { realFile, unlessMissing } from '../local-file.ts';
import { LocalMailbox } from '../local-mailbox.ts';
import { checkPlace } from '../local-place.ts';
import { type Claim, claim } from '../local-socket.ts';
import { checkContent } from './check.ts';
import { DataFile } from './data-file.ts';
import { LineWriter } from './line-writer.ts';
import { StateFile } from './state-file.ts';

const CHUNK_BYTES = 1024 * 1024;
const NOT_A_FILE_FIX = 'Name a file, or use jsonl:- to write to a pipe.';

interface Files {
  /** The data file, with links resolved, so that every name for it leads to the same state. */
  readonly path: string;
  readonly stateFile: StateFile;
}

/** JSON lines in a file. Lines are appended as they come, and count once the state beside the file says so. */
export class FileSink implements Sink {
  /** A commit waits for the disk twice, and no line is written meanwhile. */
  readonly pacing: Pacing = {
    commitIntervalMs: 1000,
    showsWrites: true,
    gatherMs: 1000,
    idleSaveMs: 10_000,
    batchBytes: 2 * 1024 * 1024,
  };
  readonly mailbox: LocalMailbox;
  readonly #typedPath: string;
  readonly #name: string;
  readonly #lines: LineWriter;
  #files: Files | undefined;
  #claim: Claim | undefined;
  #data: DataFile | undefined;

  constructor(path: string, options: SinkOptions) {
    this.#typedPath = path;
    this.mailbox = new LocalMailbox(path);
    this.#name = options.name;
    this.#lines = new LineWriter(options, CHUNK_BYTES, (lines) => this.#openData.append(lines));
  }

  readState(): Promise<PipelineState | undefined> {
    return this.#withFiles(async ({ stateFile }) => (await stateFile.read())?.state);
  }

  async check(): Promise<Finding[]> {
    try {
      const finding = await this.#withFiles(
        async ({ path, stateFile }) =>
          (await checkPlace(path, NOT_A_FILE_FIX)) ??
          (await checkContent(path, (await stateFile.read())?.extent)).finding,
      );
      return finding ? [finding] : [];
    } catch (error) {
      if (!(error instanceof TailraceError)) throw error;
      return [{ level: 'obstacle', message: error.message, fix: error.fix }];
    }
  }

  open(): Promise<PipelineState | undefined> {
    return this.#withFiles(async ({ path, stateFile }) => {
      await this.abort();
      throwIfObstacle(await checkPlace(path, NOT_A_FILE_FIX));
      this.#claim ??= await claim(path, (request) => this.mailbox.receive(request));
      const saved = await stateFile.read();
      const { extent, finding } = await checkContent(path, saved?.extent);
      throwIfObstacle(finding);
      this.#data = await DataFile.open(path, extent);
      // This marks the file as ours before its first line, and makes a commit that was in doubt durable.
      await stateFile.save({ extent, state: saved?.state });
      return saved?.state;
    });
  }

  async begin(tables: TableStates): Promise<void> {
    this.#lines.begin(tables);
    if (!this.#data) await this.open();
  }

  write(write: SinkWrite): Promise<void> {
    return explained(this.#typedPath, async () => {
      await this.#lines.write(write);
      await this.#lines.flush();
    });
  }

  commit(state: PipelineState): Promise<void> {
    return this.#withFiles(async ({ stateFile }) => {
      await this.#openData.append(await this.#lines.finish());
      await stateFile.save({ extent: await this.#openData.seal(), state });
    });
  }

  async abort(): Promise<void> {
    await this.#lines.discard();
    await this.#data?.close();
    this.#data = undefined;
    await this.#files?.stateFile.close();
  }

  drop(): Promise<boolean> {
    return this.#withFiles(async ({ path, stateFile }) => {
      if (!(await stateFile.read())) return false;
      this.#claim ??= await claim(path);
      await this.abort();
      const saved = await stateFile.read();
      // Once the state is gone, nothing could tell where the committed lines end.
      if (saved && (await unlessMissing(stat(path)))?.isFile()) await (await DataFile.open(path, saved.extent)).close();
      await stateFile.remove();
      return saved !== undefined;
    });
  }

  async close(): Promise<void> {
    await this.abort();
    await this.#claim?.release().catch(() => {});
    this.#claim = undefined;
  }

  get #openData(): DataFile {
    if (!this.#data) throw new Error('The sink is not open.');
    return this.#data;
  }

  #withFiles<T>(use: (files: Files) => Promise<T>): Promise<T> {
    return explained(this.#typedPath, async () => {
      if (!this.#files) {
        const path = await realFile(this.#typedPath);
        this.#files = { path, stateFile: new StateFile(path, this.#name) };
      }
      return use(this.#files);
    });
  }
}

function throwIfObstacle(finding: Finding | undefined): void {
  if (finding?.level === 'obstacle') throw new CheckFailedError([finding]);
}
