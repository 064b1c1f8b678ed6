import { describe, expect, test } from 'vitest';
import { type Rig, useServers } from '../support/rig.ts';

const T = 'CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1);';
const ONLY_T = { tables: 't' };

const copiedAgain = (rig: Rig) => rig.log.filter((line) => line.includes('copied again because'));

describe.each(['8.4', 'mariadb'] as const)('%s', (version) => {
  const servers = useServers({ version, flags: version === 'mariadb' ? ['--performance-schema'] : [] });

  /** Copies `t`, and returns a function that runs statements while the pipeline is stopped and then compares. */
  async function copied(setup: string): Promise<[Rig, (sql: string) => Promise<void>]> {
    const rig = await servers.rig('duckdb');
    await rig.source(setup);
    await rig.once(ONLY_T);
    const follow = async (sql: string): Promise<void> => {
      await rig.source(sql);
      await rig.once(ONLY_T);
      await rig.expectEqual('t');
    };
    return [rig, follow];
  }

  test('the common changes read no row from the source again', async () => {
    const [rig] =
      await copied(`CREATE TABLE t (id INT PRIMARY KEY, a INT, c VARCHAR(9), e ENUM('x','y')) CHARSET latin1;
      INSERT INTO t VALUES (1, 10, 'é', 'y'), (2, NULL, NULL, 'x')`);
    const rowsRead = () =>
      rig.source(`SELECT count_fetch FROM performance_schema.table_io_waits_summary_by_table
        WHERE object_schema = DATABASE() AND object_name = 't'`);
    expect(Number(await rowsRead())).toBeGreaterThan(0);
    await rig.source(`INSERT INTO t VALUES (3, 30, 'c', 'x'); ALTER TABLE t ADD b INT AFTER a, ADD w INT DEFAULT 40;
      INSERT INTO t VALUES (4, 11, 21, 'c', 'x', NULL); ALTER TABLE t CHANGE a total BIGINT FIRST, MODIFY id BIGINT;
      ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4; ALTER TABLE t MODIFY e ENUM('new','x','y') NOT NULL, DROP b;
      ALTER TABLE t ADD made DATETIME(6) NOT NULL DEFAULT NOW(6), ADD INDEX (c); OPTIMIZE TABLE t;
      INSERT INTO t (id, total, c, e) VALUES (5000000000, 5000000000, '😀', 'new')`);
    const before = await rowsRead();
    await rig.once(ONLY_T);
    expect(await rowsRead()).toEqual(before);
    await rig.expectEqual('t');
    expect(await rig.query('SELECT w FROM t ORDER BY id')).toEqual([[40], [40], [40], [null], [40]]);
  });

  test('DDL on other tables never disturbs the stream, understood or not', async () => {
    const [rig, follow] = await copied(`${T} CREATE TABLE other (n INT)`);
    const check = version === 'mariadb' ? 'CHECK (n > 0)' : 'CONSTRAINT pos CHECK (n > 0)';
    await follow(
      `ALTER TABLE other MODIFY n INT ${check}; ALTER TABLE other ADD s SERIAL; INSERT INTO t VALUES (2, 2)`,
    );
    expect(copiedAgain(rig)).toEqual([]);
  });

  test('a unique index on a long text adds no column', async () => {
    const index = version === 'mariadb' ? 's' : '(MD5(s))';
    const [rig, follow] = await copied(`CREATE TABLE t (id INT PRIMARY KEY, s TEXT, UNIQUE (${index}))`);
    await follow("INSERT INTO t VALUES (1, 'a'); UPDATE t SET s = 'b'");
    expect([await rig.query('SELECT * FROM t'), copiedAgain(rig)]).toEqual([[[1, 'b']], []]);
  });

  test('a change as gh-ost makes it, with every table selected', async () => {
    const rig = await servers.rig('duckdb', 'append');
    await rig.source(T);
    const pipeline = rig.start();
    await rig.awaitEqual('t');
    await rig.source(`CREATE /* gh-ost */ TABLE _t_ghc (id BIGINT AUTO_INCREMENT PRIMARY KEY, hint VARCHAR(64) CHARSET ascii);
      CREATE /* gh-ost */ TABLE _t_gho LIKE t; ALTER /* gh-ost */ TABLE _t_gho ADD w INT DEFAULT 9 AFTER id;
      INSERT INTO _t_ghc (hint) VALUES ('state'); INSERT INTO t VALUES (2, 2);
      INSERT IGNORE INTO _t_gho (id, v) SELECT id, v FROM t LOCK IN SHARE MODE;
      CREATE /* gh-ost */ TABLE _t_del (id INT PRIMARY KEY) COMMENT = 'ghost-cut-over-sentry';
      LOCK TABLES t WRITE, _t_del WRITE; DROP /* gh-ost */ TABLE IF EXISTS _t_del; UNLOCK TABLES;
      RENAME /* gh-ost */ TABLE t TO _t_del, _t_gho TO t; INSERT INTO t VALUES (3, 8, 3); DROP TABLE _t_ghc, _t_del`);
    await rig.awaitEqual('t');
    await pipeline.stop();
    await rig.source('UPDATE t SET v = 4 WHERE id = 3');
    await rig.once();
    expect(await rig.query('SELECT id, w, v FROM t_current ORDER BY id')).toEqual([
      [1, 9, 1],
      [2, 9, 2],
      [3, 8, 4],
    ]);
    expect(await rig.query("SELECT id FROM t WHERE __op = 'c' AND id = 2")).toEqual([[2]]);
  });

  test("a parent's change as pt-online-schema-change makes it keeps its cascades coming", async () => {
    const rig = await servers.rig('duckdb');
    const reference = (name: string) => `CONSTRAINT ${name} FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE`;
    await rig.source(`CREATE TABLE p (id INT PRIMARY KEY); CREATE TABLE t (id INT PRIMARY KEY, p INT, ${reference('k')});
      INSERT INTO p VALUES (1), (2), (3); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)`);
    const options = { tables: 'p,t' };
    await rig.once(options);
    await rig.source(`CREATE TABLE _p_new LIKE p; ALTER TABLE _p_new ADD w INT DEFAULT 9 FIRST;
      CREATE TRIGGER pt_osc_del AFTER DELETE ON p FOR EACH ROW DELETE IGNORE FROM _p_new WHERE id <=> OLD.id;
      INSERT LOW_PRIORITY IGNORE INTO _p_new (id) SELECT id FROM p; DELETE FROM p WHERE id = 1;
      RENAME TABLE p TO _p_old, _p_new TO p; ALTER TABLE t DROP FOREIGN KEY k, ADD ${reference('_k')}; DROP TABLE _p_old`);
    await rig.once(options);
    rig.log.length = 0;
    await rig.source('DELETE FROM p WHERE id = 2');
    await rig.once(options);
    await rig.expectEqual('p', 't');
    expect([await rig.query('SELECT id FROM t'), copiedAgain(rig)]).toEqual([[[3]], []]);
  });

  test('partitions are dropped, truncated and exchanged', async () => {
    const [rig, follow] = await copied(`CREATE TABLE t (id INT PRIMARY KEY) PARTITION BY RANGE (id)
        (PARTITION a VALUES LESS THAN (10), PARTITION b VALUES LESS THAN (20), PARTITION c VALUES LESS THAN MAXVALUE);
      INSERT INTO t VALUES (5), (15), (50); CREATE TABLE x (id INT PRIMARY KEY); INSERT INTO x VALUES (60)`);
    await follow('ALTER TABLE t DROP PARTITION a');
    await follow('ALTER TABLE t TRUNCATE PARTITION b');
    await follow('ALTER TABLE t EXCHANGE PARTITION c WITH TABLE x');
    expect(await rig.query('SELECT id FROM t')).toEqual([[60]]);
  });

  test('a parent that is not selected cascades in place, through its own DDL too', async () => {
    const [rig, follow] = await copied(`CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1), (2), (3);
      CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, FOREIGN KEY (a) REFERENCES p (id) ON DELETE CASCADE ON UPDATE CASCADE,
        FOREIGN KEY (b) REFERENCES p (id) ON DELETE SET NULL ON UPDATE SET NULL);
      INSERT INTO t VALUES (1, 1, 2), (2, 2, 1), (3, 3, 2)`);
    await follow(`DELETE FROM p WHERE id = 1; ALTER TABLE p ADD x INT DEFAULT 3 FIRST; ALTER TABLE t ADD y INT FIRST;
      UPDATE p SET id = 7 WHERE id = 2; SET foreign_key_checks = 0; DELETE FROM p WHERE id = 3`);
    expect(await rig.query('SELECT id, a, b FROM t ORDER BY id')).toEqual([
      [2, 7, null],
      [3, 3, null],
    ]);
    expect(copiedAgain(rig)).toEqual([]);
  });

  test('cascades that cannot be worked out end equal by a new copy', async () => {
    const [rig, follow] = await copied(`CREATE TABLE g (id INT PRIMARY KEY); INSERT INTO g VALUES (1), (2);
      CREATE TABLE p (k VARCHAR(9) PRIMARY KEY, g INT, FOREIGN KEY (g) REFERENCES g (id) ON DELETE CASCADE);
      CREATE TABLE t (id INT PRIMARY KEY, k VARCHAR(9), FOREIGN KEY (k) REFERENCES p (k) ON DELETE CASCADE);
      INSERT INTO p VALUES ('a', 1), ('é', 2), ('c', 2); INSERT INTO t VALUES (1, 'a'), (2, 'É'), (3, 'c')`);
    await follow('DELETE FROM g WHERE id = 1');
    await follow("DELETE FROM p WHERE k = 'é'");
    expect([await rig.query('SELECT id FROM t'), copiedAgain(rig).length]).toEqual([[[3]], 2]);
  });

  test('a column that is computed from a foreign key follows its cascades', async () => {
    const [rig, follow] = await copied(`CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1), (2);
      CREATE TABLE t (id INT PRIMARY KEY, p INT, twice INT AS (p * 2) VIRTUAL,
        FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE ON UPDATE CASCADE);
      INSERT INTO t (id, p) VALUES (1, 1), (2, 2)`);
    await follow('DELETE FROM p WHERE id = 1');
    expect(copiedAgain(rig)).toEqual([]);
    await follow('UPDATE p SET id = 9');
    expect(await rig.query('SELECT twice FROM t')).toEqual([[18]]);
  });

  test('a write that is logged as a statement', async () => {
    const [rig, follow] = await copied(T);
    await follow("SET binlog_format = 'STATEMENT'; /* job */ UPDATE t SET v = 2");
    expect(await rig.query('SELECT v FROM t')).toEqual([[2]]);
  });

  test('a lax rebuild needs a new copy only if the table holds an impossible date', async () => {
    const [rig, follow] = await copied(`CREATE TABLE t (id INT PRIMARY KEY, v SMALLINT, d DATETIME);
      INSERT INTO t VALUES (1, 1, '2021-02-28')`);
    await follow("SET sql_mode = ''; ALTER TABLE t MODIFY v INT");
    expect(copiedAgain(rig)).toEqual([]);
    await follow(`SET sql_mode = 'ALLOW_INVALID_DATES'; INSERT INTO t VALUES (2, 2, '2021-02-30');
      SET sql_mode = ''; ALTER TABLE t ALGORITHM = COPY, FORCE`);
    expect(copiedAgain(rig)).toHaveLength(1);
  });
});
