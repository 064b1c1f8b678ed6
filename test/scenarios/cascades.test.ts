import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { MAX_CASCADED_ROWS } from '../../src/engine/cascades/cascades.ts';
import { parseConfig, verifyPipeline } from '../../src/index.ts';
import { plainTextMatch } from '../../src/sources/mysql/schema/exact-references.ts';
import { firstOf } from '../support/long.ts';
import { type Rig, TABLE_SINKS, TABLE_VARIANTS, useServers } from '../support/rig.ts';

const servers = useServers();
const seed = Number(process.env.TAILRACE_TEST_SEED ?? 1);
const copiedAgain = (rig: Rig) => rig.log.filter((line) => line.includes('copied again because'));
// IGNORE does not cover a cascade that would repeat a child's key.
const refused = (error: { code: string }) => expect(error.code).toBe('ER_FOREIGN_DUPLICATE_KEY_WITH_CHILD_INFO');

/** A chain whose middle key holds its foreign key, a tree, a keyless table with two parents, and a SET NULL. */
const TABLES = `
  CREATE TABLE p (id INT PRIMARY KEY);
  CREATE TABLE c (p INT, n INT, note TEXT, PRIMARY KEY (p, n),
    FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE ON UPDATE CASCADE);
  CREATE TABLE g (id INT PRIMARY KEY, p INT, n INT, note TEXT,
    FOREIGN KEY (p, n) REFERENCES c (p, n) ON DELETE SET NULL ON UPDATE CASCADE);
  CREATE TABLE tree (id INT PRIMARY KEY, up INT, p INT, FOREIGN KEY (up) REFERENCES tree (id) ON DELETE CASCADE,
    FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE ON UPDATE SET NULL);
  CREATE TABLE link (g INT, tree INT, FOREIGN KEY (g) REFERENCES g (id) ON DELETE CASCADE ON UPDATE CASCADE,
    FOREIGN KEY (tree) REFERENCES tree (id) ON DELETE CASCADE)`;
const CHILDREN = ['c', 'g', 'tree', 'link'];

const small = fc.integer({ min: 1, max: 4 });
const statement = fc
  .tuple(fc.nat(15), small, small, small)
  .map(
    ([kind, a, b, c]) =>
      [
        `INSERT IGNORE INTO p VALUES (${a}), (${b})`,
        `INSERT IGNORE INTO c SELECT id, ${a}, 'c${b}' FROM p`,
        `INSERT IGNORE INTO g SELECT p * 4 + n, p, n, 'g${a}' FROM c`,
        `INSERT IGNORE INTO tree VALUES (${a}, NULL, ${b}), (${a + 4}, ${a}, NULL), (${c + 8}, ${a + 4}, ${c})`,
        'INSERT INTO link SELECT g.id, tree.id FROM g, tree ORDER BY 1, 2 LIMIT 6',
        `INSERT IGNORE INTO p VALUES (${c})`,
        `DELETE FROM p WHERE id = ${a}`,
        `UPDATE IGNORE p SET id = ${b} WHERE id = ${a}`,
        `DELETE FROM c WHERE n = ${a} AND p <= ${b}`,
        `UPDATE IGNORE c SET n = ${b} WHERE n = ${a}`,
        `UPDATE IGNORE g SET id = id + 20 * ${a} WHERE p = ${b}`,
        `UPDATE IGNORE g SET p = ${a}, n = ${b}, note = 'moved' WHERE id % 4 = ${c - 1}`,
        `DELETE FROM tree WHERE id IN (${a}, ${b + 4})`,
        `DELETE FROM g WHERE id % 4 = ${a - 1}`,
        `REPLACE INTO p VALUES (${a})`,
        `UPDATE g SET note = 'n${a}'`,
      ][kind],
  );

test.each(firstOf(4, TABLE_VARIANTS))('random cascades reach %s in mode %s with no new copy', async (sink, mode) => {
  const rig = await servers.rig(sink, mode);
  await rig.source(TABLES);
  // In one variant the first parent is not copied at all.
  const options = mode === 'soft-delete' ? { exclude: 'p' } : {};
  await rig.once(options);
  const backlogs = fc.array(statement, { minLength: 40, maxLength: 40 });
  for (const backlog of fc.sample(backlogs, { seed, numRuns: sink === 'duckdb' ? 6 : 2 })) {
    for (const sql of backlog) await rig.source(sql).catch(refused);
    await rig.once(options);
    await rig.expectEqual(...CHILDREN);
  }
  expect(copiedAgain(rig)).toEqual([]);
});

test('a cascaded change has the whole row, and the transaction of its cause', async () => {
  const rig = await servers.rig('duckdb', 'append');
  await rig.source(`${TABLES}; INSERT INTO p VALUES (1); INSERT INTO c VALUES (1, 2, 'kept')`);
  await rig.once();
  await rig.source('DELETE FROM p');
  await rig.once();
  const cause = "SELECT __transaction_id FROM p WHERE __op = 'd'";
  expect(await rig.query(`SELECT __op, p, n, note FROM c WHERE __transaction_id = (${cause})`)).toEqual([
    ['d', 1, 2, 'kept'],
  ]);
});

test('many parents are worked out in parts, and one with too many children has them copied again', async () => {
  const rig = await servers.rig('duckdb');
  const half = MAX_CASCADED_ROWS / 2 + 1;
  const numbers =
    'WITH RECURSIVE k (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM k WHERE i < 399) SELECT a.i * 400 + b.i AS i FROM k a, k b';
  await rig.source(`CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (0), (1), (2);
    CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE SET NULL);
    INSERT INTO c SELECT i, i % 2 FROM (${numbers}) n WHERE i < ${half * 2}`);
  await rig.once();
  const children = 'SELECT count(*), count(p) FROM c';
  await rig.source('DELETE FROM p WHERE id < 2');
  await rig.once();
  expect([await rig.query(children), copiedAgain(rig)]).toEqual([[[`${half * 2}`, '0']], []]);
  await rig.source('UPDATE c SET p = 2');
  await rig.once();
  await rig.source('DELETE FROM p');
  await rig.once();
  expect(await rig.query(children)).toEqual([[`${half * 2}`, '0']]);
  expect(copiedAgain(rig)).toEqual([expect.stringContaining('one cascade changed very many of its rows')]);
});

test("a child's first copy gets to its end while parents are being deleted", async () => {
  const rig = await servers.rig('duckdb');
  const ids = Array.from({ length: 600 }, (_, id) => id);
  await rig.source(`CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES ${ids.map((id) => `(${id})`)};
    CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
    INSERT INTO c VALUES ${ids.map((id) => `(${id}, ${(id * 7) % 600})`)}`);
  rig.start({ tables: 'c', copyRate: 200 });
  for (let id = 0; !rig.log.some((line) => line.startsWith('Copied')); id++) {
    await rig.source(`DELETE FROM p WHERE id = ${id % 300}; DO SLEEP(0.02)`);
  }
  await rig.awaitEqual('c');
  expect(copiedAgain(rig)).toEqual([]);
});

/** A chain in the default collation, whose middle key is half text that ignores case, and half text that does not. */
const TEXT_TABLES = `
  CREATE TABLE p (id CHAR(36) PRIMARY KEY);
  CREATE TABLE c (p CHAR(36), n VARCHAR(9) COLLATE utf8mb4_bin, PRIMARY KEY (p, n),
    FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE ON UPDATE CASCADE);
  CREATE TABLE g (id INT AUTO_INCREMENT PRIMARY KEY, p CHAR(36), n VARCHAR(9) COLLATE utf8mb4_bin,
    FOREIGN KEY (p, n) REFERENCES c (p, n) ON DELETE SET NULL ON UPDATE CASCADE)`;
const word = fc.constantFrom("'a-k'", "'A-k'", "'A-K'", "'ak'", "'AK'", "''");
const textStatement = fc
  .tuple(fc.nat(8), word, word)
  .map(
    ([kind, a, b]) =>
      [
        `INSERT IGNORE INTO p VALUES (${a}), (${b})`,
        `INSERT IGNORE INTO c SELECT upper(id), ${a} FROM p`,
        `INSERT IGNORE INTO c SELECT lower(id), ${a} FROM p`,
        'INSERT INTO g (p, n) SELECT upper(p), n FROM c',
        'INSERT INTO g (p, n) SELECT lower(p), n FROM c',
        `DELETE FROM p WHERE id = ${a}`,
        `UPDATE IGNORE p SET id = ${b} WHERE id = ${a}`,
        `UPDATE IGNORE c SET n = ${b} WHERE n = ${a}`,
        `DELETE FROM c WHERE n = ${a}`,
      ][kind],
  );

test.each(TABLE_SINKS)('cascades on plain text in any case reach %s with no new copy', async (sink) => {
  const rig = await servers.rig(sink);
  await rig.source(TEXT_TABLES);
  await rig.once();
  const backlogs = fc.array(textStatement, { minLength: 30, maxLength: 30 });
  for (const backlog of fc.sample(backlogs, { seed, numRuns: sink === 'duckdb' ? 6 : 2 })) {
    for (const sql of backlog) await rig.source(sql).catch(refused);
    await rig.once();
    await rig.expectEqual('c', 'g');
  }
  expect(copiedAgain(rig)).toEqual([]);
});

test.each([
  ['duckdb', "INSERT INTO c VALUES ('ké', '')", "DELETE FROM p WHERE id = 'ke'"],
  ['duckdb', 'DO 0', "INSERT INTO c VALUES ('ké', ''); DELETE FROM p WHERE id = 'ke'"],
  ['duckdb', "UPDATE p SET id = 'ké'; INSERT INTO c VALUES ('ke', '')", 'DELETE FROM p'],
  ['duckdb', "INSERT INTO c VALUES ('ke', 'n'); INSERT INTO g VALUES (1, 'ke', 'n ')", 'DELETE FROM c'],
  ['databend', "INSERT INTO c VALUES ('\u212ae', '')", 'DELETE FROM p'],
] as const)('text that is not plain is left to the server in %s: %s; %s', async (sink, before, after) => {
  const rig = await servers.rig(sink);
  await rig.source(`${TEXT_TABLES}; INSERT INTO p VALUES ('ke'); ${before}`);
  await rig.once();
  await rig.source(after);
  await rig.once();
  expect(await rig.source('SELECT p FROM c UNION ALL SELECT p FROM g WHERE p IS NOT NULL')).toEqual([]);
  await rig.expectEqual('c', 'g');
  expect(copiedAgain(rig)).not.toEqual([]);
});

test('each collation that is taken to tell plain text apart does so', async () => {
  const rig = await servers.rig('duckdb');
  const letters = Array.from({ length: 95 }, (_, index) => String.fromCharCode(32 + index));
  const texts = ['', ...letters].flatMap((a) => letters.slice(1).map((b) => a + b));
  await rig.source('CREATE TABLE texts (s VARBINARY(2))');
  await rig.source('INSERT INTO texts VALUES ?', [['', ...texts].map((text) => [text])]);
  const counts = {
    plainText: texts.length + 1,
    plainTextInAnyCase: new Set(texts.map((s) => s.toLowerCase())).size + 1,
  };
  const all = await rig.source('SELECT COLLATION_NAME, CHARACTER_SET_NAME FROM information_schema.COLLATIONS');
  const known = all.filter(([collation]) => plainTextMatch(String(collation)));
  expect(known.length).toBeGreaterThan(10);
  for (const [collation, charset] of known) {
    const [[count]] = await rig.source(
      `SELECT count(DISTINCT CONVERT(s USING ${charset}) COLLATE ${collation}) FROM texts`,
    );
    expect(Number(count), String(collation)).toBe(counts[plainTextMatch(String(collation)) as keyof typeof counts]);
  }
});

test('a copy that cascades keep spoiling is taken at one moment, so that a run and a verify end', async () => {
  const rig = await servers.rig('duckdb');
  const ids = Array.from({ length: 100 }, (_, id) => id);
  await rig.source(`CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES ${ids.map((id) => `(${id})`)};
    CREATE TABLE m (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
    CREATE TABLE c (id INT PRIMARY KEY, m INT, FOREIGN KEY (m) REFERENCES m (id) ON DELETE CASCADE);
    INSERT INTO m SELECT id, id FROM p; INSERT INTO c SELECT id, id FROM p; DELETE FROM p WHERE id < 10`);
  let deleting = true;
  const deleter = (async () => {
    while (deleting) await rig.source('INSERT INTO p VALUES (-1); DELETE FROM p WHERE id = -1; DO SLEEP(0.005)');
  })();
  const stopDeleting = () => {
    deleting = false;
    return deleter;
  };
  onTestFinished(stopDeleting);
  const options = { tables: 'c', copyRate: 300 };
  await rig.once(options);
  await rig.expectEqual('c');
  expect(await rig.phases()).toEqual({ c: 'stale' });
  expect(rig.log.at(-1)).toMatch(/as it was at one moment. It stays stale.*a delete in \S+\.p may have cascaded/);
  const config = parseConfig({ source: rig.parts.sourceUrl, sink: rig.parts.sinkUrl, ...options });
  expect(await verifyPipeline(config)).toMatchObject([{ failure: expect.stringContaining('It is stale') }]);

  await stopDeleting();
  await rig.source('DELETE FROM p WHERE id < 20');
  await rig.once({ tables: 'c' });
  await rig.expectEqual('c');
  expect(await rig.phases()).toEqual({ c: 'live' });
});
