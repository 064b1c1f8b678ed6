import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, vi } from 'vitest';
import type { Mode } from '../../src/model/modes.ts';
import { withUrl } from '../commands/support.ts';
import { createBank, startTransfers, TOTAL } from '../support/bank.ts';
import { scratchFolder } from '../support/child.ts';
import { Dice } from '../support/dice.ts';
import { Rig, type SourceKind } from '../support/rig.ts';
import { startDatabend } from '../support/servers/databend.ts';
import { startProxy, type TcpProxy } from '../support/servers/proxy.ts';
import { Pipeline } from './pipeline.ts';
import { type Source, startSource } from './source.ts';

export type TableSink = 'duckdb' | 'databend';

const PATIENCE_MS = 120_000;
const STREAM_TIMEOUT_MS = 20_000;
const WRITERS = 2;
const PAUSE_BETWEEN_TRANSFERS_MS = 60;
export const BANK = ['checking', 'savings', 'journal'];
/** A DuckDB file is out of reach for a moment while it changes hands. */
export const READ_CUT_OFF = ['WRITER_GONE', 'DUCKDB_LOCKED', 'NOT_ANSWERING'];

/** A bank that takes transfers all the time, a pipeline that reaches both ends through proxies, and a reader. */
export class Scene {
  dice!: Dice;
  sink!: TableSink;
  source!: Source;
  proxies!: { source: TcpProxy; sink: TcpProxy };
  pipeline!: Pipeline;
  /** Its sessions and queries reach both ends directly. */
  rig!: Rig;
  /** The source and the sink, as the pipeline is given them. */
  urls!: [source: string, sink: string];
  /** How many reads have seen all of the bank's tables live. */
  reads = 0;
  /** How many did not balance, while a commit that the reader could not hold back came in between. */
  straddled = 0;
  /** Statements time out within seconds. */
  impatient = false;
  #stopTransfers: (() => Promise<void>) | undefined;

  static async start(kind: SourceKind, sink: TableSink, mode: Mode, seed: number): Promise<Scene> {
    const [source, databend] = await Promise.all([
      startSource(kind),
      sink === 'databend' ? startDatabend() : undefined,
    ]);
    const proxies = { source: await startProxy(source.port), sink: await startProxy(databend ? databend.port : 0) };
    onTestFinished(async () => {
      await Promise.all([proxies.source.stop(), proxies.sink.stop(), databend?.stop()]);
    });
    const session = await source.connect();
    const path = join(scratchFolder(), `${source.name}.duckdb`);
    const sinkUrl = databend ? databend.dsn(source.name) : `duckdb:${path}`;
    if (databend)
      expect(new URL(sinkUrl).hostname, 'the proxy reaches only loopback').toMatch(/^(127.0.0.1|localhost)$/);
    const urls = [
      withUrl(session.url, { port: String(proxies.source.port) }),
      // Without the driver's own retries, each failure reaches Tailrace.
      databend ? withUrl(`${sinkUrl}&retry_count=1`, { port: String(proxies.sink.port) }) : sinkUrl,
    ];
    const parts = { sink, mode, database: source.name, source: session, path, sourceUrl: urls[0], sinkUrl };
    const rig = new Rig({ ...parts, root: undefined as never, kafka: undefined });
    const input = { source: urls[0], sink: urls[1], mode, commitInterval: 0, copyChunkRows: 1000 };
    const pipeline = new Pipeline(sink, input);
    const scene = Object.assign(new Scene(), { dice: new Dice(seed), sink, source, proxies, pipeline, rig, urls });
    shortenTimeouts(scene);
    await createBank(rig);
    await scene.startTransfers();
    onTestFinished(() => scene.stopTransfers().catch(() => {}));
    return scene;
  }

  async startTransfers(): Promise<void> {
    this.#stopTransfers = await startTransfers(undefined as never, this.rig, WRITERS, PAUSE_BETWEEN_TRANSFERS_MS);
  }

  async stopTransfers(): Promise<void> {
    const stop = this.#stopTransfers;
    this.#stopTransfers = undefined;
    await stop?.();
  }

  /** After the server has been restarted or replaced. */
  async reconnect(): Promise<void> {
    this.rig.parts.source.close();
    this.rig = new Rig({ ...this.rig.parts, source: await this.source.connect() });
    await this.startTransfers();
  }

  async until(what: string, condition: () => unknown, intervalMs = 10): Promise<void> {
    const deadline = Date.now() + PATIENCE_MS;
    while (!(await condition())) {
      expect(this.pipeline.wrongs).toEqual([]);
      if (Date.now() > deadline) throw new Error(`It never came to pass that ${what}.`);
      await sleep(intervalMs);
    }
  }

  /** Reads until the sink has all that the source has committed by now. Each read must see whole transactions. */
  async recovered(): Promise<void> {
    const [[moved]] = await this.rig.source('SELECT sum(amount) FROM journal');
    await this.until(
      'the sink caught up',
      async () => ((await this.read()) ?? -1) >= Number(moved),
      this.sink === 'duckdb' ? 100 : 700,
    );
  }

  /** Checks the bank's two sums, and returns how much has been moved. Nothing unless all its tables are live. */
  read(): Promise<number | undefined> {
    return this.pipeline.betweenCommits(() => this.#read());
  }

  async #read(): Promise<number | undefined> {
    const { rig } = this;
    // DuckDB's lock does not keep out a reader in the writer's own process.
    if (this.pipeline.starting) return undefined;
    if (this.reads === 0) {
      const phases = await rig.phases().catch(unlessCutOff);
      if (!BANK.every((table) => phases?.[table] === 'live')) return undefined;
    }
    const sum = (column: string, table: string) =>
      `(SELECT CAST(sum(${column}) AS BIGINT) FROM ${rig.current(table)} x)`;
    const labels = BANK.map((table) => `'${rig.parts.source.namespace}.${table}'`);
    const commits = `SELECT commits FROM ${rig.ownTable('state')}`;
    const rows = await rig
      .query(`SELECT (${commits}), (SELECT count(*) FROM ${rig.ownTable('tables')} WHERE phase = 'live' AND source_table IN (${labels})),
        ${sum('balance', 'checking')}, ${sum('balance', 'savings')}, ${sum('amount', 'journal')}`)
      .catch(unlessCutOff);
    const [commit, live, checking, savings, moved] = (rows?.[0] ?? []).map(Number);
    if (live !== BANK.length) return undefined;
    const half = Number(TOTAL) / 2;
    const balances = checking === half - moved && savings === half + moved;
    // Another process has committed meanwhile, or a COMMIT that was given up has arrived.
    if (!balances && this.sink === 'databend' && Number(await rig.query(commits)) !== commit) {
      this.straddled++;
      return undefined;
    }
    expect({ checking, savings }, 'whole transactions').toEqual({ checking: half - moved, savings: half + moved });
    this.reads++;
    return moved;
  }
}

function unlessCutOff(error: { code: string }): undefined {
  if (!READ_CUT_OFF.includes(error.code)) throw error;
}

/** A stream's timeout is set once, so it is always short. A statement's is short only when asked for. */
function shortenTimeouts(scene: Scene): void {
  const { setTimeout } = globalThis;
  vi.stubGlobal('setTimeout', (action: () => void, ms: number, ...values: []) => {
    const shorten = ms === STREAM_TIMEOUT_MS || (ms > STREAM_TIMEOUT_MS && scene.impatient);
    return setTimeout(action, shorten ? Math.max(3000, ms / 150) : ms, ...values);
  });
  onTestFinished(() => void vi.unstubAllGlobals());
}
