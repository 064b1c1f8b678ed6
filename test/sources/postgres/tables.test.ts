import { describe, expect, test } from 'vitest';
import { firstOf } from '../../support/long.ts';
import { ALL_SINKS, usePostgres } from '../../support/rig.ts';
import { POSTGRES_VERSIONS } from '../../support/servers/postgres.ts';
import { awaitPhase, inTurn, newCopies, obstacles, otherSession, rigWith, superuser, value } from './support.ts';

const PLAIN = 'CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1)';
const TOASTED = 'CREATE TABLE t (id int PRIMARY KEY, v int, s text); ALTER TABLE t ALTER s SET STORAGE EXTERNAL';
const PARTITIONED = `CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
  CREATE TABLE p1 PARTITION OF t FOR VALUES FROM (0) TO (10); INSERT INTO t VALUES (1, 'a'), (2, 'b')`;
const P2 = 'CREATE TABLE p2 PARTITION OF t FOR VALUES FROM (10) TO (20)';
const PUBLISHED = 'SELECT string_agg(tablename, $$,$$ ORDER BY tablename) FROM pg_publication_tables';

describe.each(firstOf(1, POSTGRES_VERSIONS.toReversed()))('PostgreSQL %s', (version) => {
  const servers = usePostgres({ version });

  describe('row identity', () => {
    test.each([
      ['no key', 'CREATE TABLE t (v int)', /t has no primary key.*REPLICA IDENTITY FULL/],
      ['a deferrable key', 'CREATE TABLE t (v int PRIMARY KEY DEFERRABLE)', /is deferrable.*REPLICA IDENTITY FULL/],
      [
        'identity NOTHING',
        'CREATE TABLE t (v int PRIMARY KEY); ALTER TABLE t REPLICA IDENTITY NOTHING',
        /IDENTITY DEFAULT/,
      ],
      ['no log', 'CREATE UNLOGGED TABLE t (v int PRIMARY KEY)', /SET LOGGED/],
    ])('a table with %s is refused before anything changes, and its fix works', async (_name, create, message) => {
      const rig = await rigWith(servers, `${create}; INSERT INTO t VALUES (1)`);
      await expect(rig.once()).rejects.toThrow(new RegExp(message, 's'));
      expect(await value(rig, 'SELECT count(*) FROM pg_publication')).toBe('0');
      await rig.source('UPDATE t SET v = 2');
      await rig.source(/ALTER TABLE.*;/.exec((await obstacles(rig))[0])?.[0] as string);
      await rig.once();
      await rig.expectEqual('t');
    });

    test('a table that loses its identity is withdrawn and blocked, and comes back when it has one', async () => {
      const rig = await rigWith(servers, `${PLAIN}; CREATE TABLE other (id int PRIMARY KEY)`);
      rig.start();
      await awaitPhase(rig, 't', 'live');
      await rig.source('ALTER TABLE t DROP CONSTRAINT t_pkey');
      await awaitPhase(rig, 't', 'blocked');
      expect(await value(rig, PUBLISHED)).toBe('other');
      await rig.source('UPDATE t SET v = 2; INSERT INTO other VALUES (1)');
      await rig.awaitEqual('other');
      await rig.source('ALTER TABLE t ADD PRIMARY KEY (id)');
      await rig.awaitEqual('t');
    });

    test('a deferrable key, an identity index and an inherited table', async () => {
      const rig = await rigWith(
        servers,
        `CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, v text); ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t VALUES (1, 'a'), (2, 'b');
        CREATE TABLE u (id int PRIMARY KEY, code text NOT NULL UNIQUE); ALTER TABLE u REPLICA IDENTITY USING INDEX u_code_key;
        INSERT INTO u VALUES (1, 'a'), (2, 'b');
        CREATE TABLE child (PRIMARY KEY (id)) INHERITS (u); INSERT INTO child VALUES (7, 'z')`,
      );
      await rig.once();
      await rig.source("UPDATE t SET id = 3 - id; UPDATE u SET id = id + 10; UPDATE u SET code = 'c' WHERE id = 11");
      await rig.once();
      await rig.expectEqual('t', 'child');
      expect(await rig.query('SELECT * FROM public.u ORDER BY id')).toEqual([
        [11, 'c'],
        [12, 'b'],
      ]);
      expect(newCopies(rig)).toEqual([]);
    });

    test('a commit comes in its turn, though its rows were logged before a restart or prepared', async () => {
      const rig = await rigWith(servers, PLAIN);
      await rig.once();
      const early = await otherSession(rig);
      await early.query('BEGIN; INSERT INTO t VALUES (2, 2)');
      for (const id of [3, 4]) await rig.source(`BEGIN; INSERT INTO t VALUES (${id}, 0); PREPARE TRANSACTION 'p${id}'`);
      await rig.source('INSERT INTO t VALUES (5, 5)');
      await rig.once();
      await rig.expectEqual('t');
      await early.query('COMMIT');
      await inTurn(rig, "COMMIT PREPARED 'p3'", "ROLLBACK PREPARED 'p4'");
      await rig.once();
      await rig.expectEqual('t');
    });
  });

  describe('TOAST', () => {
    test.each(ALL_SINKS)('unchanged values survive updates and key changes during the copy, in %s', async (sink) => {
      const rig = await rigWith(
        servers,
        `${TOASTED}; INSERT INTO t SELECT n, 0, repeat(md5(n::text), 80) FROM generate_series(1, 120) n`,
        sink,
      );
      const pipeline = rig.start({ copyChunkRows: 10, copyRate: 40 });
      // Rows keep crossing from the end that is not copied yet to the end that is.
      for (let id = 120; id > 60; id--) {
        await rig.source(
          `UPDATE t SET id = -id WHERE id = ${id}; UPDATE t SET v = v + 1 WHERE id % 7 = ${id % 7}; SELECT pg_sleep(0.04)`,
        );
      }
      await rig.source('UPDATE t SET s = NULL WHERE id = 2');
      await rig.awaitEqual('t');
      await pipeline.stop();
      expect(newCopies(rig)).toEqual([]);
    });

    test('a copy ends while rows keep changing key', async () => {
      const rig = await rigWith(
        servers,
        `${TOASTED}; INSERT INTO t SELECT n, 0, repeat(md5(n::text), 80) FROM generate_series(1, 1000) n`,
      );
      // Under the rate limit each round lasts long enough for some move to fall into it.
      const pipeline = rig.start({ copyRate: 400 });
      for (let move = 0; !rig.log.some((line) => line.startsWith('Copied')); move++) {
        await rig.source(
          `UPDATE t SET id = -id WHERE id IN (${1 + (move % 1000)}, ${-1 - (move % 1000)}); SELECT pg_sleep(0.002)`,
        );
      }
      await rig.awaitEqual('t');
      await pipeline.stop();
      expect(newCopies(rig)).toEqual([]);
    });

    test('a key that is itself stored out of line, and a table with no key', async () => {
      const rig = await rigWith(
        servers,
        `CREATE TABLE t (k text, v int); ALTER TABLE t ALTER k SET STORAGE EXTERNAL; ALTER TABLE t ADD PRIMARY KEY (k);
        INSERT INTO t VALUES (repeat('k', 2500), 1);
        CREATE TABLE bag (LIKE t INCLUDING STORAGE); ALTER TABLE bag REPLICA IDENTITY FULL; INSERT INTO bag SELECT * FROM t`,
      );
      await rig.once();
      await rig.source('UPDATE t SET v = 2; UPDATE bag SET v = 2; UPDATE bag SET v = 3');
      await rig.once();
      await rig.expectEqual('t', 'bag');
      expect(newCopies(rig)).toEqual([]);
    });
  });

  test('a stored generated column is followed on 18, and left out with a notice before', async () => {
    const rig = await rigWith(
      servers,
      `CREATE TABLE t (id int PRIMARY KEY, g int GENERATED ALWAYS AS (a * 2) STORED, a int);
      ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t (id, a) VALUES (1, 1)`,
    );
    await rig.once();
    await rig.source('UPDATE t SET a = 5');
    await rig.once();
    expect(await rig.query('SELECT * FROM public.t')).toEqual([version === '18' ? [1, 10, 5] : [1, 5]]);
    expect(rig.log.some((line) => line.includes('left out: g'))).toBe(version !== '18');
    if (version !== '18') return;
    await rig.source(
      'CREATE TABLE v (a int, g int GENERATED ALWAYS AS (a) VIRTUAL); ALTER TABLE v REPLICA IDENTITY FULL',
    );
    expect(await obstacles(rig)).toEqual([expect.stringContaining('generated column g')]);
  });

  describe('partitions', () => {
    test('new ones, empty attached ones and TRUNCATE of all cost no copy', async () => {
      const rig = await rigWith(servers, PARTITIONED);
      await rig.once();
      await inTurn(rig, P2, 'UPDATE t SET id = 11 WHERE id = 1', 'CREATE TABLE p3 (v text, id int NOT NULL)');
      await rig.source('ALTER TABLE t ATTACH PARTITION p3 FOR VALUES FROM (20) TO (30)');
      await rig.once();
      await rig.expectEqual('t');
      rig.start();
      await rig.source(`CREATE TABLE p4 PARTITION OF t FOR VALUES FROM (30) TO (40) PARTITION BY HASH (id);
        CREATE TABLE p40 PARTITION OF p4 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        INSERT INTO t VALUES (21, 'c'), (31, 'd'); UPDATE t SET v = v || '!'`);
      await rig.awaitEqual('t');
      await rig.source("TRUNCATE t; INSERT INTO t VALUES (3, 'e')");
      await rig.awaitEqual('t');
      expect(await rig.phases()).toEqual({ t: 'live' });
      expect(newCopies(rig)).toEqual([]);
    });

    test('rows that come and go with one are found', async () => {
      const rig = await rigWith(servers, `${PARTITIONED}; ${P2}; INSERT INTO t VALUES (11, 'c')`);
      await rig.once({ tables: 't' });
      for (const change of [
        'TRUNCATE p2',
        'ALTER TABLE t DETACH PARTITION p1',
        'ALTER TABLE t ATTACH PARTITION p1 FOR VALUES FROM (0) TO (10)',
        'ALTER TABLE t DETACH PARTITION p1; DELETE FROM p1 WHERE id = 1; ALTER TABLE t ATTACH PARTITION p1 DEFAULT',
        `CREATE TABLE p3 (LIKE t); INSERT INTO p3 VALUES (21, 'd'); ALTER TABLE t ATTACH PARTITION p3 FOR VALUES FROM (20) TO (30)`,
        "ALTER TABLE p2 SET UNLOGGED; INSERT INTO t VALUES (12, 'e'); ALTER TABLE p2 SET LOGGED",
        'DROP TABLE p3',
      ]) {
        await rig.source(change);
        await rig.once({ tables: 't' });
        await rig.expectEqual('t');
      }
    });

    test("with no key, a new one never makes the application's UPDATE fail", async () => {
      const rig = await rigWith(
        servers,
        `${PARTITIONED.replace(' PRIMARY KEY', '')}; ALTER TABLE p1 REPLICA IDENTITY FULL`,
      );
      await rig.once();
      await inTurn(rig, P2, "INSERT INTO t VALUES (11, 'c')", "UPDATE t SET v = 'd'");
      await expect(rig.once()).rejects.toThrow('ALTER TABLE "public"."p2" REPLICA IDENTITY FULL');
      await rig.source('ALTER TABLE p2 REPLICA IDENTITY FULL');
      await rig.once();
      await rig.expectEqual('t');
    });
  });

  test('tables that are created, recreated, swapped and dropped later', async () => {
    const rig = await rigWith(servers, PLAIN);
    rig.start();
    await rig.awaitEqual('t');
    await rig.source(
      `DROP TABLE t; ${PLAIN.replace('(1, 1)', '(2, 2)')}; CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u VALUES (3, 3)`,
    );
    await rig.awaitEqual('t', 'u');
    await rig.source(
      'ALTER TABLE t RENAME TO x; ALTER TABLE u RENAME TO t; ALTER TABLE x RENAME TO u; UPDATE t SET v = 9',
    );
    await rig.awaitEqual('t', 'u');
    await expect.poll(() => rig.phases()).toEqual({ t: 'live', u: 'live' });
    await inTurn(rig, 'INSERT INTO u VALUES (4, 4)', 'DROP TABLE u');
    await awaitPhase(rig, 'u', 'dropped');
    expect(await rig.query('SELECT id FROM public.u ORDER BY id')).toEqual([[2], [4]]);
  });

  test('a table that left the publication for a while is copied again, and one that is deselected leaves it', async () => {
    const rig = await rigWith(servers, `${PLAIN}; CREATE TABLE u (id int PRIMARY KEY)`);
    await rig.once();
    const alter = `ALTER PUBLICATION ${await value(rig, 'SELECT pubname FROM pg_publication')}`;
    await inTurn(rig, `${alter} DROP TABLE t`, 'UPDATE t SET v = 2', `${alter} ADD TABLE t`);
    await rig.once({ tables: 't' });
    await rig.expectEqual('t');
    expect(await value(rig, PUBLISHED)).toBe('t');
  });

  test('row-level security is an obstacle until the user may bypass it', async () => {
    const rig = await rigWith(servers, `${PLAIN}; ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY`);
    await expect(rig.once()).rejects.toThrow('ALTER ROLE "tailrace" BYPASSRLS');
    const root = await superuser(servers);
    await root.query('ALTER ROLE tailrace BYPASSRLS');
    await rig.once().finally(() => root.query('ALTER ROLE tailrace NOBYPASSRLS'));
    expect(await rig.query('SELECT * FROM public.t')).toEqual([[1, 1]]);
  });
});

describe('names that clash in the sink', () => {
  const servers = usePostgres();
  const tables = 'public.t,a.*,a_b.*';
  const SCHEMAS = `CREATE SCHEMA a; CREATE SCHEMA a_b; CREATE TABLE a.b_c (id int PRIMARY KEY); CREATE TABLE a_b.c (id int PRIMARY KEY);
    INSERT INTO a.b_c VALUES (1); INSERT INTO a_b.c VALUES (2)`;

  test('columns that differ only in case, or have the name of an added one, are named', async () => {
    const rig = await rigWith(servers, `CREATE TABLE t (id int PRIMARY KEY, "V" int, v int); ${SCHEMAS}`);
    expect(await obstacles(rig, { tables })).toEqual([expect.stringMatching(/\bV\b.*\bv\b|\bv\b.*\bV\b/)]);
    await rig.source('ALTER TABLE t RENAME "V" TO __deleted');
    expect(await obstacles(rig, { tables, mode: 'soft-delete' })).toEqual([expect.stringContaining('__deleted')]);
    await rig.once({ tables });
    expect(await rig.query('SELECT (SELECT id FROM a.b_c), (SELECT id FROM a_b.c)')).toEqual([[1, 2]]);
  });
});
