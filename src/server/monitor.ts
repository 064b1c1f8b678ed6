import { resolve } from 'node:path';
import type { PipelineConfig } from '../config/config.ts';
import { filePathOf } from '../config/sink-place.ts';
import type { Observer, Progress } from '../model/progress.ts';

export const STATES = ['standby', 'starting', 'retrying', 'blocked', 'copying', 'behind', 'streaming'] as const;
export type State = (typeof STATES)[number];

export interface Failure {
  readonly atMs: number;
  readonly code: string;
  readonly message: string;
  readonly fix: string | undefined;
}

export interface Sample {
  readonly atMs: number;
  changesPerSecond: number;
  readonly copiedPerSecond: number;
  readonly lagMs: number | undefined;
}

const SAMPLE_MS = 1000;
const SAMPLES_KEPT = 900;
const MEASURE_LOG_MS = 10_000;
/** These two are on top of the commit interval. */
const LAG_ALLOWED_MS = 60_000;
const STEADY_GAP_MS = 15_000;

/** Keeps what a pipeline tells its observer. It asks the sink nothing, so watching keeps no warehouse awake. */
export class Monitor implements Observer {
  readonly name: string;
  readonly source: string;
  readonly sink: string;
  readonly lagAllowedMs: number;
  readonly samples: Sample[] = [];
  latest: Progress | undefined;
  lastFailure: Failure | undefined;
  readonly failuresByCode = new Map<string, number>();
  retainedBytes: number | undefined;
  readonly #timer = setInterval(() => this.#sample(), SAMPLE_MS).unref();
  readonly #steadyGapMs: number;
  #standby = false;
  #failing = false;
  #sampled = { atMs: Date.now(), changes: 0, copiedRows: 0 };
  #measureAtMs = 0;

  constructor(config: PipelineConfig) {
    const { name, source, sink, commitIntervalMs = 0 } = config;
    const path = filePathOf(config);
    this.name = name;
    this.source = addressOf(source);
    this.sink = path === undefined ? addressOf(new URL(sink)) : `${sink.split(':')[0]}:${resolve(path)}`;
    this.lagAllowedMs = LAG_ALLOWED_MS + commitIntervalMs;
    this.#steadyGapMs = STEADY_GAP_MS + commitIntervalMs;
  }

  get state(): State {
    if (this.#standby) return 'standby';
    if (this.#failing) return 'retrying';
    if (!this.latest) return 'starting';
    const phases = new Set([...this.latest.tables.values()].map(({ phase }) => phase));
    if (phases.has('blocked')) return 'blocked';
    if (phases.has('copying') || phases.has('stale')) return 'copying';
    if (phases.size === 0) return 'starting';
    return this.latest.lagMs > this.lagAllowedMs ? 'behind' : 'streaming';
  }

  log(_level: 'info' | 'warn', message: string, fields: Record<string, string | number> = {}): void {
    const { code, fix, role, passed } = fields;
    if (passed && passed === this.lastFailure?.code) this.#failing = false;
    if (role) {
      this.#standby = role === 'standby';
      this.#failing = false;
      this.latest = this.retainedBytes = undefined;
    }
    if (code === undefined) return;
    this.lastFailure = { atMs: Date.now(), code: String(code), message, fix: fix?.toString() };
    this.failuresByCode.set(String(code), (this.failuresByCode.get(String(code)) ?? 0) + 1);
    this.#failing = true;
  }

  /** A retry reports too, so a failure has passed only once something was committed, or the sink is newer than it. */
  progress(progress: Progress): void {
    if (this.#failing) {
      const committed = this.latest !== undefined && progress.changes > this.latest.changes;
      this.#failing = !committed && Date.now() - progress.lagMs <= (this.lastFailure?.atMs ?? 0);
    }
    this.latest = progress;
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #sample(): void {
    const atMs = Date.now();
    const { changes = 0, copiedRows = 0, lagMs } = this.latest ?? {};
    const before = this.#sampled;
    const rate = (added: number): number => Math.round((Math.max(0, added) * 1000) / Math.max(1, atMs - before.atMs));
    const [changesPerSecond, copiedPerSecond] = [changes - before.changes, copiedRows - before.copiedRows].map(rate);
    const spread = this.#spreadBack(changesPerSecond, atMs);
    if (this.samples.push({ atMs, changesPerSecond: spread, copiedPerSecond, lagMs }) > SAMPLES_KEPT)
      this.samples.shift();
    this.#sampled = { atMs, changes, copiedRows };
    if (this.latest && atMs >= this.#measureAtMs) void this.#measureLog(this.latest);
  }

  /** Changes count when they commit, so a steady flow would plot as spikes. Returns each second's share since the last. */
  #spreadBack(perSecond: number, atMs: number): number {
    const last = this.samples.findLastIndex((sample) => sample.changesPerSecond > 0);
    if (perSecond === 0 || last < 0 || atMs - this.samples[last].atMs > this.#steadyGapMs) return perSecond;
    const since = this.samples.slice(last + 1);
    const share = perSecond / (since.length + 1);
    for (const sample of since) sample.changesPerSecond = share;
    return share;
  }

  async #measureLog(progress: Progress): Promise<void> {
    this.#measureAtMs = Number.POSITIVE_INFINITY;
    // The pipeline itself tells of a source that does not answer.
    this.retainedBytes = await progress.retainedBytes().catch(() => undefined);
    this.#measureAtMs = Date.now() + MEASURE_LOG_MS;
  }
}

/** With no user, password or parameter. */
function addressOf({ protocol, host, pathname }: URL): string {
  return `${protocol}${host && `//${host}`}${pathname}`;
}
