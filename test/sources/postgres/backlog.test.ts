import { describe, expect, test } from 'vitest';
import { type Rig, usePostgres } from '../../support/rig.ts';
import { POSTGRES_VERSIONS } from '../../support/servers/postgres.ts';
import type { Follower } from '../mysql/source-harness.ts';
import { follow, newCopies, otherSession, rigWith, setSystem, slotValue, superuser, value } from './support.ts';

const TABLE = 'CREATE TABLE t (id int PRIMARY KEY, v text)';
const SMALL_WINDOWS = { leastBacklogBytes: 20_000, windowBytes: 100_000 };
const COPIES = 'SELECT count(*) FROM pg_replication_slots WHERE temporary AND database = current_database()';
const ROWS = 6000;

/** Transactions of many sizes, one of which spans all the others. Returns what a stream should make of them. */
async function writeBacklog(rig: Rig, follower: Follower): Promise<string[]> {
  await follower.stream.close();
  const long = await otherSession(rig);
  await long.query('BEGIN; INSERT INTO t VALUES (0, 0)');
  const ids = Array.from({ length: ROWS }, (_, index) => index + 1);
  for (let first = 1, size = 1; first <= ROWS; first += size, size = (size * 7) % 1999) {
    await rig.source(`INSERT INTO t SELECT n, n FROM generate_series(${first}, ${Math.min(first + size - 1, ROWS)}) n`);
  }
  await long.query('COMMIT');
  return [...ids, 0].map((id) => `insert t ${id},${id}`);
}

describe.each(POSTGRES_VERSIONS)('PostgreSQL %s', (version) => {
  const servers = usePostgres({ version, settings: { max_replication_slots: 4 } });

  test('a backlog comes in windows, each change once, and then the stream goes live', async () => {
    const rig = await rigWith(servers, TABLE);
    const follower = await follow(rig.parts.sourceUrl, SMALL_WINDOWS);
    const expected = await writeBacklog(rig, follower);
    await follower.reopen({ batchBytes: 20_000 });
    const lines: string[] = [];
    while (lines.length === 0) lines.push(...(await follower.take()));
    expect(await value(rig, COPIES)).toBe('2');
    // A restart in the middle, with the slot still where it was.
    let committed = 0;
    while (committed < ROWS / 3) {
      const before = follower.commit;
      lines.push(...(await follower.take()));
      if (follower.commit !== before) committed = lines.length;
    }
    await follower.reopen();
    expect([...lines, ...(await follower.catchUp())]).toEqual(expected);

    await rig.source('DELETE FROM t WHERE id = 1');
    expect(await follower.catchUp()).toEqual(['delete t 1,-']);
    await expect.poll(() => value(rig, COPIES)).toBe('0');
    follower.source.acknowledge(follower.position);
    await expect.poll(() => slotValue(rig, 'confirmed_flush_lsn')).toBe(follower.commit?.label);
  });

  test('the end of a window does not pass for the end of the log, which would show no lag', async () => {
    const rig = await rigWith(servers, TABLE);
    const follower = await follow(rig.parts.sourceUrl, { ...SMALL_WINDOWS, windowBytes: 1_000_000 });
    await follower.stream.close();
    await rig.source('INSERT INTO t VALUES (1, 1)');
    await rig.source("CREATE SCHEMA s; CREATE TABLE s.noise AS SELECT repeat('x', 1000) FROM generate_series(1, 6000)");
    await follower.reopen();
    while ((await follower.take()).length === 0);
    await follower.take();
    expect(follower.commit?.logBytes).toBeGreaterThan(900_000);
    expect(follower.commit?.timeMs).toBe(follower.transactions[0].timeMs);
    await follower.catchUp();
    expect(follower.commit?.timeMs).toBeUndefined();
  });

  test.each(['no slot to spare', 'one slot to spare', 'no room for temporary files'])(
    'with %s, all of it comes',
    async (lack) => {
      const rig = await rigWith(servers, TABLE);
      const follower = await follow(rig.parts.sourceUrl, {
        ...SMALL_WINDOWS,
        windowBytes: lack.startsWith('one') ? 100_000 : 1 << 30,
      });
      const expected = await writeBacklog(rig, follower);
      if (lack.endsWith('slot to spare')) {
        await (await superuser(servers)).query(`SELECT pg_create_physical_replication_slot('taken' || n, false, true)
        FROM generate_series((SELECT count(*) + 1 FROM pg_replication_slots WHERE NOT temporary), ${lack.startsWith('one') ? 3 : 4}) n`);
      } else {
        await setSystem(servers, 'work_mem', '64kB');
        await setSystem(servers, 'temp_file_limit', '250kB');
      }
      await follower.reopen();
      expect(await follower.catchUp()).toEqual(expected);
    },
  );

  test('commits at and across the ends of windows come once each', async () => {
    const rig = await rigWith(servers, TABLE);
    const follower = await follow(rig.parts.sourceUrl, { leastBacklogBytes: 1, windowBytes: 1 });
    await follower.stream.close();
    await rig.source(`DO $$ BEGIN FOR n IN 1..${ROWS} LOOP INSERT INTO t VALUES (n, n); COMMIT; END LOOP; END $$`);
    await follower.reopen();
    expect(await follower.catchUp()).toEqual(Array.from({ length: ROWS }, (_, at) => `insert t ${at + 1},${at + 1}`));
  });

  test('a transaction larger than a batch arrives whole, and the slot has moved when the run ends', async () => {
    const rig = await rigWith(servers, TABLE);
    await rig.once();
    await rig.source("INSERT INTO t SELECT n, repeat('x', 200) FROM generate_series(1, 150000) n");
    const end = await value(rig, 'SELECT pg_current_wal_lsn()');
    await rig.once();
    expect(await rig.query('SELECT count(*)::int, sum(length(v))::int FROM public.t')).toEqual([[150_000, 30_000_000]]);
    expect(newCopies(rig)).toEqual([]);
    await expect.poll(() => slotValue(rig, `confirmed_flush_lsn >= '${end}'`)).toBe('t');
  });
});
