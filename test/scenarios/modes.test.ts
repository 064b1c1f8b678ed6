import { describe, expect, test } from 'vitest';
import { startCommand } from '../support/command.ts';
import { TABLE_SINKS, useServers } from '../support/rig.ts';

const servers = useServers();

describe.each(TABLE_SINKS)('%s', (sink) => {
  test.each(['upsert', 'soft-delete'] as const)('the products walk-through in %s', async (mode) => {
    const rig = await servers.rig(sink, mode);
    const products = (from: number, count: number) =>
      `INSERT INTO products (name, description) VALUES ${Array.from({ length: count }, (_, i) => `('item ${from + i}', 'about ${from + i}')`)}`;
    const ids = async () => (await rig.query('SELECT id FROM products ORDER BY id')).flat();
    const range = (from: number, to: number) => Array.from({ length: to - from + 1 }, (_, i) => from + i);
    await rig.source(`
      CREATE TABLE products (id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(255) NOT NULL, description VARCHAR(512)) AUTO_INCREMENT = 10;
      ${products(10, 10)}`);
    const pipeline = startCommand(rig.args('run', '--commit-interval', '100ms'));
    await expect.poll(ids).toEqual(range(10, 19));

    await rig.source(products(20, 5));
    await expect.poll(ids).toEqual(range(10, 24));

    await rig.source("UPDATE products SET name = 'renamed' WHERE id = 10");
    await expect
      .poll(() => rig.query('SELECT name, description FROM products WHERE id = 10'))
      .toEqual([['renamed', 'about 10']]);

    await rig.source('DELETE FROM products WHERE id = 12');
    await expect
      .poll(() => rig.query('SELECT * FROM products WHERE id = 12'))
      .toEqual(mode === 'upsert' ? [] : [[12, 'item 12', 'about 12', true]]);
    expect(await pipeline.end('SIGTERM')).toMatchObject({ status: 0, stdout: '' });
    await rig.expectEqual('products');
  });

  test('an insert replaces a row whose delete was never logged', async () => {
    const rig = await servers.rig(sink);
    await rig.source('CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (5, 5)');
    await rig.once();
    await rig.source('SET sql_log_bin = 0; DELETE FROM t WHERE id = 5; SET sql_log_bin = 1');
    await rig.source('INSERT INTO t VALUES (5, 50), (6, 60)');
    await rig.once();
    await rig.expectEqual('t');
  });

  test('soft-delete keeps last values, revives a key, and leaves alone what the user removed', async () => {
    const rig = await servers.rig(sink, 'soft-delete');
    const rows = () => rig.query('SELECT id, v, __deleted FROM t ORDER BY id');
    await rig.source('CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)');
    await rig.once();
    await rig.source(
      'UPDATE t SET v = 10 WHERE id = 1; DELETE FROM t WHERE id = 1; UPDATE t SET id = 4 WHERE id = 2; INSERT INTO t VALUES (5, 5); DELETE FROM t WHERE id = 5',
    );
    await rig.once();
    expect(await rows()).toEqual([
      [1, 10, true],
      [2, 2, true],
      [3, 3, false],
      [4, 2, false],
      [5, 5, true],
    ]);
    await rig.source('TRUNCATE t; INSERT INTO t VALUES (1, 11)');
    await rig.once();
    expect(await rows()).toEqual([
      [1, 11, false],
      [2, 2, true],
      [3, 3, true],
      [4, 2, true],
      [5, 5, true],
    ]);
  });

  test('append keeps each change in log order, with its transaction and before image', async () => {
    const rig = await servers.rig(sink, 'append');
    await rig.source('CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)');
    await rig.once();
    // The clock runs backwards, and the order must not follow it.
    await rig.source(`
      BEGIN; INSERT INTO t VALUES (2, 2); UPDATE t SET v = 3 WHERE id = 2; COMMIT;
      SET timestamp = 1000; UPDATE t SET id = 5 WHERE id = 1; SET timestamp = DEFAULT;
      DELETE FROM t WHERE id = 2; TRUNCATE t; INSERT INTO t VALUES (5, 9)`);
    await rig.once();

    const changes = await rig.query(
      'SELECT __op, id, v, CAST(__before AS VARCHAR), __transaction_id, __committed_at FROM t ORDER BY __seq',
    );
    expect(changes.map((row) => row.slice(0, 4))).toEqual([
      ['r', 1, 1, null],
      ['c', 2, 2, null],
      ['u', 2, 3, '{"id":2,"v":2}'],
      ['d', 1, 1, '{"id":1,"v":1}'],
      ['c', 5, 1, null],
      ['d', 2, 3, '{"id":2,"v":3}'],
      ['t', null, null, null],
      ['c', 5, 9, null],
    ]);
    const transactions = changes.map((row) => row[4]);
    expect(transactions.map((id) => transactions.indexOf(id))).toEqual([0, 1, 1, 3, 3, 5, 6, 7]);
    expect(await rig.query('SELECT * FROM t_current')).toEqual([[5, 9]]);
    const at = changes.map((row) => row[5]);
    expect(await rig.query('SELECT id, v, valid_from, valid_to FROM t_versions ORDER BY __seq')).toEqual([
      [1, 1, at[0], at[3]],
      [2, 2, at[1], at[2]],
      [2, 3, at[2], at[5]],
      [5, 1, at[4], at[6]],
      [5, 9, at[7], null],
    ]);
  });

  test('the versions of rows that are alike end one at a time', async () => {
    const rig = await servers.rig(sink, 'append');
    await rig.source('CREATE TABLE t (v INT)');
    await rig.once();
    await rig.source('INSERT INTO t VALUES (1), (1), (1); DELETE FROM t LIMIT 1; UPDATE t SET v = 2 LIMIT 1');
    await rig.once();
    expect(await rig.query('SELECT v, valid_to IS NULL FROM t_versions ORDER BY __seq')).toEqual([
      [1, false],
      [1, false],
      [1, true],
      [2, true],
    ]);
  });
});
