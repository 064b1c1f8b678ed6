import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import type { Mode } from '../../src/model/modes.ts';
import { scratchFolder } from '../support/child.ts';
import { LONG } from '../support/long.ts';
import { Rig, SOURCES, useServers } from '../support/rig.ts';
import { startRegistry } from '../support/servers/registry.ts';
import { asAvro, type Properties, startDebezium } from './debezium.ts';
import { everyType, MYSQL_COLUMNS, POSTGRES_COLUMNS, POSTGRES_SETUP } from './every-type.ts';
import { type Letter, produce } from './source-support.ts';

// What real Debezium sends must give the table that Tailrace makes from the database itself, but for what is listed.

/** For a column that Debezium sends in a form of its own, the first row's value. */
type Differences = Record<string, unknown>;

const ALWAYS = {
  mysql: { bit1: true },
  postgres: { bit1: true, bit12: 2561, bits: 5, ttz: '10:34:56.5Z', place: /"x": ?1.5/, pairs: /"b c": ?null/ },
};
const SPAN = /^10303:05:06.78/;

const SETUPS: { settings: Properties; mysql: Differences; postgres: Differences }[] = [
  { settings: { 'provide.transaction.metadata': true }, mysql: {}, postgres: { span: SPAN } },
  {
    settings: {
      'decimal.handling.mode': 'string',
      'time.precision.mode': 'connect',
      'binary.handling.mode': 'hex',
      'bigint.unsigned.handling.mode': 'precise',
      'interval.handling.mode': 'string',
      'hstore.handling.mode': 'map',
    },
    mysql: { t6: /59\.999(000)?$/, dt6: /04:05(\.0+)?$/, raw: '00ff01', bytes: '00ff', lob: 'deadbeef00' },
    postgres: {
      t6: /59\.999(000)?$/,
      ts6: /04:05(\.0+)?$/,
      bytes: '00ff',
      moments: /04:05(\.0+)?$/,
      prices: /1\.50/,
    },
  },
  {
    settings: { 'decimal.handling.mode': 'double', 'time.precision.mode': 'isostring' },
    mysql: { price: 19.9, whole: -1e18, wide: -1.2345678901234568e29, fee: 2 },
    postgres: { price: 19.9, wide: -1.2345678901234568e29, free: -12.345, prices: /1\.5,/, fee: 2, span: SPAN },
  },
  { settings: { 'time.precision.mode': 'nanoseconds' }, mysql: {}, postgres: { span: SPAN } },
  { settings: { 'time.precision.mode': 'microseconds' }, mysql: {}, postgres: { span: SPAN } },
];
const NO_SCHEMAS = { 'key.converter.schemas.enable': false, 'value.converter.schemas.enable': false };
/** The test's Databend can only send these as text. */
const INTERVALS = ['t0', 't6', 'span'];
const PLAIN_COLUMNS = ['id', 'i16', 'i32', 'i64', 'fixed', 'name', 'body', 'size', 'state'];

/** PostgreSQL's values that are stored out of their row. Debezium has no placeholder for the last. */
const TOASTED = Object.entries({
  text: "repeat('x', 3000)",
  bytea: "repeat('x', 3000)::bytea",
  jsonb: "to_jsonb(repeat('x', 3000))",
  hstore: "hstore('a', repeat('x', 3000))",
  'int[]': "array_fill(1, '{900}')",
  'text[]': "array_fill('a'::text, '{900}')",
  'uuid[]': "array_fill(md5('a')::uuid, '{300}')",
  'float8[]': "array_fill(1.5, '{900}')",
});

describe.runIf(LONG).each(SOURCES)("Debezium's %s connector", (source) => {
  const servers = useServers();

  test('fills tables with every type, in each of its modes and formats', { timeout: 900_000 }, async () => {
    const rig = await servers.rig('kafka', undefined, source);
    const definitions = rig.pick({ mysql: MYSQL_COLUMNS, postgres: POSTGRES_COLUMNS });
    // Connect's JSON converter, through which the Avro is made, reads NaN as zero.
    const every = everyType(definitions.map(([name, type, a, b]) => [name, type, a, b.replace('NaN', '2')]));
    // These names are also those that the sink's own queries give to other columns.
    const toastColumns = TOASTED.map((_, index) => `c${index}`);
    if (source === 'postgres') {
      await rig.source(`${POSTGRES_SETUP};
        CREATE TABLE toast (id INT PRIMARY KEY, n INT, ${TOASTED.map(([type], index) => `c${index} ${type}`)});
        ALTER TABLE toast ${toastColumns.map((name) => `ALTER ${name} SET STORAGE EXTERNAL`)};
        INSERT INTO toast VALUES (1, 1, ${TOASTED.map(([, value]) => value)})`);
    }
    await rig.source(
      `${every.create}; ${every.insert(1)}; CREATE TABLE turn (id INT PRIMARY KEY); INSERT INTO turn VALUES (1)`,
    );
    const engines = [...SETUPS.map(({ settings }) => settings), NO_SCHEMAS];
    const debezium = await startDebezium(
      rig.parts.sourceUrl,
      scratchFolder(),
      engines.map((settings, index) => ({ ...settings, 'topic.prefix': `engine${index}` })),
    );
    onTestFinished(() => debezium.stop());
    async function awaitTurn(count: number): Promise<void> {
      for (const index of engines.keys()) {
        const turns = async () => (await debezium.records(index)).filter(({ topic }) => topic.endsWith('.turn'));
        await expect.poll(turns, { timeout: 300_000, interval: 500 }).toHaveLength(count);
      }
    }
    await awaitTurn(1);
    await rig.source(`${every.insert(11)}; ${every.update(11)}; UPDATE every SET id = 20 WHERE id = 12;
      DELETE FROM every WHERE id = 2 ${rig.pick({ mysql: '', postgres: '; UPDATE toast SET n = 2' })}`);
    for (const id of [2, 3]) await rig.source(`INSERT INTO turn VALUES (${id})`);
    await awaitTurn(3);
    const sent = await Promise.all([...engines.keys()].map((index) => debezium.records(index)));
    await debezium.stop();
    const registry = await startRegistry();
    onTestFinished(() => registry.stop());

    async function sinkOf(sink: 'duckdb' | 'databend', mode?: Mode): Promise<Rig> {
      const { database, sinkUrl } = (await servers.rig(sink, mode, source)).parts;
      const file = `duckdb:${join(scratchFolder(), `${rig.parts.database}.duckdb`)}`;
      return new Rig({ ...rig.parts, sink, mode, database, sinkUrl: sink === 'duckdb' ? file : sinkUrl });
    }
    async function columnsOf(one: Rig, names: string[]): Promise<Record<string, string[]>> {
      const rows = await one.query(
        `SELECT ${names.map((name) => (INTERVALS.includes(name) ? `CAST(${name} AS VARCHAR)` : `"${name}"`))} FROM ${one.current('every')} t ORDER BY id`,
      );
      // Debezium spaces MySQL's JSON in two ways.
      const text = (name: string, value: unknown) => String(value).replace(name === 'doc' ? / /g : /^$/, '');
      return Object.fromEntries(names.map((name, index) => [name, rows.map((row) => text(name, row[index]))]));
    }
    const direct = { duckdb: await sinkOf('duckdb'), databend: await sinkOf('databend') };
    for (const one of Object.values(direct)) await one.once();

    const cases: [engine: number, letters: Letter[], sink: 'duckdb' | 'databend', mode: Mode][] = [
      [0, sent[0], 'duckdb', 'upsert'],
      [0, sent[0], 'databend', 'soft-delete'],
      [0, await asAvro(sent[0], registry.url, scratchFolder()), 'databend', 'append'],
      [1, await asAvro(sent[1], registry.url, scratchFolder()), 'duckdb', 'upsert'],
      [2, sent[2], 'duckdb', 'soft-delete'],
      [3, sent[3], 'duckdb', 'append'],
      [4, sent[4], 'databend', 'upsert'],
      [5, sent[5], 'duckdb', 'upsert'],
    ];
    for (const [index, [engine, letters, sink, mode]] of cases.entries()) {
      const prefix = `${rig.parts.database}-${index}`;
      const down = await sinkOf(sink, mode);
      const url = servers.kafka.url({ 'topic.prefix': prefix, 'schema.registry.url': registry.url });
      const send = (some: Letter[]) => {
        const named = some.map((letter) => ({ ...letter, topic: letter.topic.replace(/^\w+/, prefix) }));
        return produce(servers.kafka, named, { partitions: 2 });
      };
      const streamed = letters.findIndex(({ topic }) => topic.endsWith('.turn')) + 1;
      await send(letters.slice(0, streamed));
      await down.once({ source: url });
      const toast = (columns: string[]) => down.query(`SELECT ${columns} FROM ${down.current('toast')} t`);
      const toasted = source === 'postgres' && (await toast(toastColumns));
      await send(letters.slice(streamed));
      if (toasted && index === 0) await expect(down.once({ source: url })).rejects.toThrow('toast has NULL in c7');
      await down.once({ source: `${url}&null.arrays=unchanged` });
      const label = `engine ${engine} into ${sink}, ${mode}`;
      if (toasted) expect.soft([await toast(toastColumns), String(await toast(['n']))], label).toEqual([toasted, '2']);

      const differences: Differences = SETUPS[engine] ? { ...ALWAYS[source], ...SETUPS[engine][source] } : {};
      const names = SETUPS[engine] ? ['id', ...definitions.map(([name]) => name)] : PLAIN_COLUMNS;
      const alike = names.filter((name) => !(name in differences));
      expect.soft(await columnsOf(down, alike), label).toEqual(await columnsOf(direct[sink], alike));
      const all = await columnsOf(down, names);
      for (const [name, value] of Object.entries(differences)) {
        expect
          .soft(all[name][0], `${name} of ${label}`)
          .toEqual(value instanceof RegExp ? expect.stringMatching(value) : String(value));
      }
    }
  });
});
