import { describe, expect, test } from 'vitest';
import type { MysqlOptions, MysqlServer } from '../../support/servers/mysql.ts';
import { follow, type Scene, schemasOf, useMysql } from './source-harness.ts';

const BOTH = 'ON DELETE CASCADE ON UPDATE CASCADE';
const FAMILY = `
  CREATE TABLE g (note INT, id INT PRIMARY KEY);
  CREATE TABLE p (id INT PRIMARY KEY, g INT, FOREIGN KEY (g) REFERENCES g (id) ON DELETE CASCADE);
  CREATE TABLE t (id INT PRIMARY KEY, p INT, CONSTRAINT to_p FOREIGN KEY (p) REFERENCES p (id) ${BOTH});
  INSERT INTO g VALUES (0, 1), (0, 2); INSERT INTO p VALUES (10, 1), (20, 2); INSERT INTO t VALUES (100, 10);`;

const SERVERS: [string, MysqlOptions][] = [
  ['8.4', {}],
  ['5.7', { version: '5.7' }],
  ['MariaDB', { version: 'mariadb' }],
];

async function withTriggers(server: MysqlServer, setup: string, patterns: string[] = []): Promise<Scene> {
  const scene = await follow(server, setup, patterns);
  await scene.follower.reopen({ sendTriggers: true });
  return scene;
}

describe.each(SERVERS)('%s', (_, options) => {
  const server = useMysql(options);

  test('a user who may only read learns the actions', async () => {
    const { follower, database } = await follow(server(), FAMILY, ['t']);
    const parent = { namespace: database, name: 'p' };
    expect(follower.schemas[0].foreignKeys).toEqual([
      { name: 'to_p', columns: [1], parent, parentColumns: ['id'], onDelete: 'cascade', onUpdate: 'cascade' },
    ]);
  });

  test.each([
    [
      't',
      'UPDATE p SET id = id + 1; DELETE FROM p WHERE id = 11',
      'before t#0 10|after t#0 11|before t#0 20|after t#0 21|delete t#0 11',
    ],
    ['t', 'UPDATE p SET g = 2; INSERT INTO p VALUES (30, 1); SET foreign_key_checks = 0; DELETE FROM p', ''],
    ['t', 'SET binlog_row_image = MINIMAL; UPDATE p SET g = 2; DELETE FROM p WHERE id = 10', 'delete t#0 10'],
    ['t', 'BEGIN; SAVEPOINT s; DELETE FROM p; ROLLBACK TO s; COMMIT', ''],
    ['t', 'DELETE FROM g WHERE id = 1', 'cascade t'],
    ['t p', 'DELETE FROM g WHERE id = 1', 'delete p#0 1'],
    ['t p', 'DELETE FROM p WHERE id = 10', 'delete p 10,1|delete t#0 10'],
    ['t p', 'ALTER TABLE p ADD x INT AS (id) VIRTUAL; DELETE FROM g WHERE id = 1', 'schema p|alter t|cascade t'],
    ['t', 'ALTER TABLE p ADD x INT DEFAULT 7 FIRST; DELETE FROM p WHERE id = 10', 'alter t|delete t#0 10'],
    ['t', 'ALTER TABLE p CHANGE id k INT NOT NULL; DELETE FROM p WHERE k = 10', 'alter t|delete t#0 10'],
    ['t', 'ALTER TABLE t ADD x INT FIRST; DELETE FROM p WHERE id = 10', 'alter t|delete t#0 10'],
    ['t', 'SET sql_log_bin = 0; ALTER TABLE p ADD x INT FIRST; SET sql_log_bin = 1; DELETE FROM p', 'cascade t'],
    ['t', 'RENAME TABLE p TO q', 'stale t'],
    ['t', 'ALTER TABLE t DROP FOREIGN KEY to_p; DELETE FROM p; DROP TABLE p', 'alter t'],
    ['t', `ALTER TABLE t ADD g INT, ADD FOREIGN KEY (g) REFERENCES g (id) ${BOTH}`, 'schema t'],
    [
      't g',
      `ALTER TABLE t DROP FOREIGN KEY to_p; ALTER TABLE t ADD g INT, ADD FOREIGN KEY (G) REFERENCES g (ID) ON DELETE SET NULL;
       DELETE FROM g WHERE id = 2`,
      'alter t|alter t|delete g 0,2|delete t#0 2',
    ],
  ])('following %s: %s', async (tables, sql, expected) => {
    const { run } = await withTriggers(server(), FAMILY, tables.split(' '));
    expect((await run(sql)).join('|').replaceAll('trigger ', '')).toBe(expected);
  });

  test('foreign keys that come and go leave the same schemas as a new look at the catalog', async () => {
    const { run, follower } = await withTriggers(
      server(),
      `${FAMILY} CREATE TABLE top (id INT PRIMARY KEY); INSERT INTO top VALUES (0);`,
    );
    for (const sql of [
      `ALTER TABLE g ADD CONSTRAINT to_top FOREIGN KEY (note) REFERENCES top (id) ${BOTH}`,
      'ALTER TABLE top CHANGE id k INT NOT NULL',
      'ALTER TABLE top ADD x INT FIRST',
      'ALTER TABLE t ADD up INT, ADD CONSTRAINT to_self FOREIGN KEY (up) REFERENCES t (id) ON DELETE SET NULL',
      'ALTER TABLE t CHANGE id k INT NOT NULL',
      'ALTER TABLE g DROP FOREIGN KEY to_top',
    ]) {
      expect(await run(sql)).toContain('alter t');
      expect(follower.schemas, sql).toEqual(await schemasOf(follower.source));
    }
  });

  test.each([
    ['BIGINT UNSIGNED', '18446744073709551615', '18446744073709551615'],
    ['DECIMAL(30,2)', '1.5', '1.50'],
    ['BINARY(3)', "'a'", 'YQAA'],
    ['CHAR(3) COLLATE latin1_bin', "'é'", 'é'],
    ['DATE', "'2020-01-02'", '2020-01-02'],
    ['DATE', "'0000-00-00'", undefined],
    ['VARCHAR(3) COLLATE utf8mb4_bin', "'a'", 'a'],
    ['CHAR(3) COLLATE utf8mb4_general_ci', "'a'", 'a'],
    ['CHAR(3) COLLATE utf8mb4_czech_ci', "'a'", undefined],
  ])('a key of type %s with the value %s', async (type, value, expected) => {
    const { run } = await withTriggers(
      server(),
      `SET sql_mode = ''; CREATE TABLE p (id ${type} PRIMARY KEY); INSERT INTO p VALUES (${value});
       CREATE TABLE t (id INT PRIMARY KEY, p ${type}, FOREIGN KEY (p) REFERENCES p (id) ${BOTH});`,
      ['t'],
    );
    expect(await run('DELETE FROM p')).toEqual([expected ? `delete trigger t#0 ${expected}` : 'cascade t']);
  });

  test('a key of several columns may hold NULL, and a minimal image may not hold it', async () => {
    const { run } = await withTriggers(
      server(),
      `CREATE TABLE p (id INT PRIMARY KEY, a INT, b VARBINARY(300), UNIQUE (b, a));
       INSERT INTO p VALUES (1, 1, 'x'), (2, NULL, 'x'), (3, 3, 'x');
       CREATE TABLE t (id INT PRIMARY KEY, a INT, b VARBINARY(9), FOREIGN KEY (b, a) REFERENCES p (b, a) ${BOTH});`,
      ['t'],
    );
    expect(await run('UPDATE p SET a = NULL WHERE id = 1; DELETE FROM p WHERE id < 3')).toEqual([
      'before trigger t#0 eA==,1',
      'after trigger t#0 eA==,-',
    ]);
    expect(await run('SET binlog_row_image = MINIMAL; DELETE FROM p')).toEqual(['cascade t']);
  });

  test('an outcome that depends on the order of two foreign keys is not guessed', async () => {
    const { run } = await withTriggers(
      server(),
      `CREATE TABLE p (id INT PRIMARY KEY, other INT UNIQUE); INSERT INTO p VALUES (1, 1);
       CREATE TABLE t (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE SET NULL,
         FOREIGN KEY (p) REFERENCES p (other) ON DELETE CASCADE);`,
      ['t'],
    );
    expect(await run('DELETE FROM p')).toEqual(['cascade t']);
  });
});

describe('9.6', () => {
  const server = useMysql({ version: '9.6' });

  test('logs cascades itself, so it needs no triggers', async () => {
    const { run, follower } = await withTriggers(server(), FAMILY, ['t']);
    expect(await follower.source.catalog()).toMatchObject([{ unloggedCascades: [] }]);
    expect(follower.schemas[0]).not.toHaveProperty('foreignKeys');
    expect(await run('DELETE FROM g')).toEqual(['delete t 100,10']);
  });
});
