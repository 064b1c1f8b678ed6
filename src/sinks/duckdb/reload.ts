import { setTimeout as sleep } from 'node:timers/promises';
import type { DuckDBConnection } from '@duckdb/node-api';
import { quoteStandard as quote } from '../sql/warehouse.ts';
import { errorClass } from './database.ts';
import { literal } from './dialect.ts';

/** No file's catalog has a dot in its name. */
const STAND_IN = quote('tailrace.reloading');
/** A query that has just been ended may keep the file attached a little longer. */
const QUERY_PATIENCE_MS = 60_000;
const RETRY_MS = 50;

/**
 * Drops all that DuckDB holds of the file in memory, and reads it again from the disk. A commit that fails half way can
 * leave rows behind in memory, which show once the table is next written to, and which a checkpoint would keep.
 */
export async function reload(connection: DuckDBConnection, path: string): Promise<void> {
  await connection.run('ROLLBACK').catch(() => {});
  await connection.run('PRAGMA disable_checkpoint_on_shutdown');
  const [[name]] = await (await connection.run('SELECT current_database()')).getRowsJson();
  const catalog = quote(String(name));
  await connection.run(`ATTACH ':memory:' AS ${STAND_IN}; USE ${STAND_IN}; DETACH ${catalog}`);
  for (const deadline = performance.now() + QUERY_PATIENCE_MS; ; await sleep(RETRY_MS)) {
    try {
      await connection.run(`ATTACH ${literal(`duckdb:${path}`)} AS ${catalog}`);
      break;
    } catch (error) {
      if (errorClass(error) !== 'Resource In Use' || performance.now() > deadline) throw error;
    }
  }
  await connection.run(`USE ${catalog}; DETACH ${STAND_IN}; PRAGMA enable_checkpoint_on_shutdown`);
}
