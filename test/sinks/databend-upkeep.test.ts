import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { parseConfig, runPipeline } from '../../src/index.ts';
import { LONG } from '../support/long.ts';
import { useServers } from '../support/rig.ts';

const servers = useServers();
const COMMITS = 2000;
const WINDOW = 200;
/** Upkeep comes every 50th commit, and a commit adds a segment or two. */
const MAX_SEGMENTS = 110;
/** CPU time hardly depends on what else the machine does, but it is read in whole seconds. */
const MAX_SLOWDOWN = 1.25;

const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

function cpuMs(pid: number): number {
  const time = execFileSync('ps', ['-o', 'time=', '-p', String(pid)], { encoding: 'utf8' });
  return time.split(':').reduce((sum, part) => sum * 60 + Number(part), 0) * 1000;
}

test.runIf(LONG && !process.env.TAILRACE_TEST_DATABEND_DSN)(
  'small commits leave a bounded number of segments and no staged file, and grow no dearer',
  { timeout: 3_600_000 },
  async () => {
    const rig = await servers.rig('databend');
    const { sourceUrl, sinkUrl, database } = rig.parts;
    const { query, pid } = servers.databend;
    await rig.source('CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (0, 0)');
    await rig.once();
    let committed = () => {};
    let changes = 0;
    const progress = (now) => {
      if (now.changes > changes) committed();
      changes = now.changes;
    };
    const stopping = new AbortController();
    const config = parseConfig({ source: sourceUrl, sink: sinkUrl, commitInterval: 0 });
    const ended = runPipeline(config, { signal: stopping.signal, observer: { log() {}, progress } });
    const segments = async (table: string) =>
      Number((await query(`SELECT count(*) FROM fuse_segment('${database}', '${table}')`))[0][0]);

    const windows = [];
    for (let commit = 0; commit < COMMITS; ) {
      const [times, cpuBeforeMs] = [[], cpuMs(pid)];
      let [most, staged] = [0, 0];
      while (times.length < WINDOW) {
        const applied = new Promise<void>((resolve) => (committed = resolve));
        commit++;
        await rig.source(`INSERT INTO t VALUES (${commit}, 0), (${commit >> 1}, 0) ON DUPLICATE KEY UPDATE v = v + 1`);
        const startedAtMs = performance.now();
        await Promise.race([applied, ended]);
        times.push(performance.now() - startedAtMs);
        // A step that shares no factor with upkeep's meets every part of its cycle.
        if (commit % 7 > 0) continue;
        most = Math.max(most, await segments('t'), await segments('_tailrace_state'));
        staged = Math.max(staged, (await query('LIST @~/client/load/')).length);
      }
      const engineCpuMs = (cpuMs(pid) - cpuBeforeMs) / WINDOW;
      windows.push({ commit, engineCpuMs, medianMs: Math.round(median(times)), segments: most, staged });
      console.log(JSON.stringify(windows.at(-1)));
    }
    stopping.abort();
    await ended;

    await rig.expectEqual('t');
    expect(windows.filter(({ segments, staged }) => segments > MAX_SEGMENTS || staged > 0)).toEqual([]);
    expect(windows.at(-1).engineCpuMs).toBeLessThanOrEqual(windows[0].engineCpuMs * MAX_SLOWDOWN);
  },
);
