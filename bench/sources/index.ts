import type { Dialect, Source } from '../model.ts';
import { startMysqlSource } from './mysql.ts';
import { startPostgresSource } from './postgres.ts';

export const SOURCES: Record<Dialect, () => Promise<Source>> = {
  mysql: startMysqlSource,
  postgres: startPostgresSource,
};
