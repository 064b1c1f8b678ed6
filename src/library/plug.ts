import { createHash } from 'node:crypto';
import { type PipelineConfig, type PipelineInput, parseConfig } from '../config/config.ts';
import { type Finding, UsageError } from '../model/errors.ts';
import { tableId } from '../model/schema.ts';
import type { Pacing, Sink } from '../model/sink.ts';
import { assertReadableFormat, type PipelineState, STATE_FORMAT, type TableState } from '../model/state.ts';
import { type AnyTables, type ChangeRun, runsOf } from './changes.ts';

/** The settings that apply where a program takes the changes. */
export type SourceInput = Omit<PipelineInput, 'sink' | 'sinkPassword' | 'standby' | 'http'>;

/** A program's own sink. Calls never overlap. If `commit` saves the state with the changes, each lands exactly once. */
export interface ChangeSink<Tables = AnyTables> {
  /** The same at each start, and different for each pipeline of a source. Without one, nothing stays on the source. */
  readonly id: string | undefined;
  /** The state of the last commit, if there was one. */
  load(): Promise<string | null | undefined>;
  /** In log order. Nothing of it may last before `commit`. */
  write(runs: readonly ChangeRun<Tables>[]): Promise<void>;
  /** Comes between source transactions, and now and then with no write before it. */
  commit(state: string): Promise<void>;
  /** Forgets what was written since the last commit, which may be nothing. */
  abort(): Promise<void>;
  /** Removes the state, for `dropPipeline`. */
  forget(): Promise<void>;
}

/** All of a sink but how it takes changes. */
export type Keeper = Omit<ChangeSink, 'write'>;

/** A configuration for `runPipeline`, `checkPipeline`, `readStatus` and `dropPipeline`. */
export function plugSink<Tables = AnyTables>(input: SourceInput, sink: ChangeSink<Tables>): PipelineConfig {
  return plug(input, sink, (write) => sink.write(runsOf(write) as unknown as ChangeRun<Tables>[]));
}

export function plug(input: SourceInput, sink: Keeper, write: Sink['write']): PipelineConfig {
  // Standard output takes the same settings: those of any stream of events.
  const config = parseConfig({ ...input, sink: 'jsonl:-' });
  const identity = JSON.stringify([config.name, sink.id]);
  const key = sink.id === undefined ? undefined : createHash('sha256').update(identity).digest('hex').slice(0, 16);
  return { ...config, plugged: { sink: new PluggedSink(sink, write), key } };
}

class PluggedSink implements Sink {
  readonly pacing: Pacing = { commitIntervalMs: 0, gatherMs: 0, idleSaveMs: 10_000, batchBytes: 4 * 1024 * 1024 };
  readonly write: Sink['write'];
  readonly #sink: Keeper;

  constructor(sink: Keeper, write: Sink['write']) {
    this.write = write;
    this.#sink = sink;
  }

  async readState(): Promise<PipelineState | undefined> {
    const text = await this.#load();
    return text === undefined ? undefined : parseState(text);
  }

  async check(): Promise<Finding[]> {
    return [];
  }

  open(): Promise<PipelineState | undefined> {
    return this.readState();
  }

  async begin(): Promise<void> {}

  commit({ checkpoint, tables }: PipelineState): Promise<void> {
    return this.#sink.commit(JSON.stringify({ format: STATE_FORMAT, checkpoint, tables: [...tables.values()] }));
  }

  /** A failure is not passed over, though other sinks never throw here: going on could write changes twice. */
  abort(): Promise<void> {
    return this.#sink.abort();
  }

  async drop(): Promise<boolean> {
    const hadState = (await this.#load()) !== undefined;
    await this.#sink.forget();
    return hadState;
  }

  async close(): Promise<void> {}

  /** Most stores give null for a missing key. */
  async #load(): Promise<string | undefined> {
    return (await this.#sink.load()) ?? undefined;
  }
}

function parseState(text: string): PipelineState {
  let saved: { format?: unknown; checkpoint: PipelineState['checkpoint']; tables: TableState[] } | undefined;
  try {
    saved = JSON.parse(text);
  } catch {
    // The parser's message would quote the text.
  }
  if (typeof saved?.format !== 'number') {
    throw new UsageError('The saved state is damaged.', 'Have load() return the very text that commit() was given.');
  }
  assertReadableFormat(saved.format);
  return { checkpoint: saved.checkpoint, tables: new Map(saved.tables.map((state) => [tableId(state.table), state])) };
}
