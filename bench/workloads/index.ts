import type { Workload } from '../model.ts';
import { pgbench, sysbench } from './oltp.ts';
import { orders } from './orders.ts';
import { hotRows, largeValues, manyTables, noKey, nonAscii, tenRows, uuidKeys, wideRows } from './shapes.ts';
import type { Spelling } from './sql.ts';

export const WORKLOADS: readonly ((sql: Spelling, scale: number) => Workload)[] = [
  ...[orders, sysbench, pgbench],
  ...[wideRows, largeValues, nonAscii, uuidKeys, hotRows, noKey, tenRows, manyTables],
];
