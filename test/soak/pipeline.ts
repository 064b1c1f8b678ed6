import { onTestFinished } from 'vitest';
import { type PipelineInput, parseConfig, runPipeline } from '../../src/index.ts';
import { interceptStatements } from '../faults/statements.mjs';

/** A writer's statements, as opposed to those that answer a reader or carry a request. */
export const WRITES = /^(?!.*_tailrace_requests)(BEGIN$|COMMIT$|(INSERT|MERGE|DELETE|UPDATE|ALTER|CREATE|DROP) )/s;
export const TOUCHES_COPY = /^(CREATE TABLE|DELETE|MERGE|INSERT).*_tailrace_copy_/s;

type Run = () => Promise<unknown>;

interface Trap {
  readonly at: RegExp;
  skip: number;
  spring(run: Run): Promise<unknown>;
}

/** The pipeline that lives in this process through all the faults, as under a supervisor that starts it again. */
export class Pipeline {
  /** The last lines that it has logged. */
  readonly log: string[] = [];
  /** Failures that it has retried or ended with. */
  failures = 0;
  copiesAgain = 0;
  /** What it should never have done. */
  readonly wrongs: string[] = [];
  /** The code with which the current fault may end it. */
  mayEndWith: string | undefined;
  /** Whether it is between one run and the next, or still checking. */
  starting = false;
  /** A command that is at work. It stands in for a pipeline that has ended, which is only started again after it. */
  errand: Promise<unknown> | undefined;
  readonly #sink: string;
  readonly #input: PipelineInput;
  #trap: Trap | undefined;
  #turn: Promise<unknown> = Promise.resolve();
  #stop: (() => Promise<void>) | undefined;

  constructor(sink: string, input: PipelineInput) {
    this.#sink = sink;
    this.#input = input;
    const restore = interceptStatements(sink, (sql: string, send: Run) => {
      const run = sql === 'COMMIT' ? () => this.betweenCommits(send) : send;
      const trap = this.#trap;
      if (!trap?.at.test(sql) || trap.skip-- > 0) return run();
      this.#trap = undefined;
      return trap.spring(run);
    });
    onTestFinished(() => this.stop().finally(restore));
  }

  start(): void {
    const stopping = new AbortController();
    const ended = this.#supervise(stopping.signal);
    this.#stop = () => {
      stopping.abort();
      return ended;
    };
  }

  async stop(): Promise<void> {
    await this.#stop?.();
  }

  /** Lets `skip` matching statements through, and hands the next to `spring`. Returns whether that has happened. */
  trap(at: RegExp, skip: number, spring: Trap['spring'] = (run) => run()): () => boolean {
    const trap = { at, skip, spring };
    this.#trap = trap;
    return () => this.#trap !== trap;
  }

  /** A query of Databend looks its tables up one by one, so only one that no commit overlaps can be judged. */
  betweenCommits<T>(work: () => Promise<T>): Promise<T> {
    if (this.#sink !== 'databend') return work();
    const done = this.#turn.then(work);
    this.#turn = done.catch(() => {});
    return done;
  }

  note(line: string): void {
    this.log.push(line);
    if (this.log.length > 40) this.log.shift();
    if (process.env.TAILRACE_TEST_TRACE) console.log(new Date().toISOString().slice(14), line);
    // Only this suite writes to the sink, so a repair would hide a fault.
    if (/ had \d+ missing/.test(line)) this.wrongs.push(line);
    if (/^\S+\.(checking|savings|journal) is copied again|Every table is copied again/.test(line)) this.copiesAgain++;
  }

  async #supervise(signal: AbortSignal): Promise<void> {
    const log = (_level: string, message: string, fields?: object) => {
      if (fields && 'failures' in fields) this.failures++;
      this.note(message);
    };
    const progress = () => {
      this.starting = false;
    };
    while (!signal.aborted && this.wrongs.length === 0) {
      this.starting = true;
      await runPipeline(parseConfig(this.#input), { signal, observer: { log, progress } }).catch((error) => {
        this.failures++;
        this.note(`Ended: ${error.message}`);
        if (!error.code || error.code !== this.mayEndWith)
          this.wrongs.push(`It ended with ${error.code}: ${error.stack}`);
      });
      this.starting = true;
      await this.errand?.catch(() => {});
    }
    this.starting = false;
  }
}
