import { MODES } from '../../src/model/modes.ts';
import type { Contender } from '../model.ts';
import { readyMerge, toDatabend } from './databend.ts';
import { debezium, leanDebezium } from './debezium.ts';
import { debeziumToKafka, toKafka, toKafkaAsAvro } from './kafka.ts';
import { iterator, limit, pgLogicalReplication, pgRecvlogical, zongji } from './readers.ts';
import { canalLines, duckdb, jsonl, plainLines, toDuckdb, verify } from './tailrace.ts';

/** Rivals stand side by side, so that they run in the same minute. */
export const CONTENDERS: readonly Contender[] = [
  ...[limit, jsonl, debezium, duckdb, verify],
  ...[canalLines, plainLines, toDuckdb('soft-delete'), toDuckdb('append'), leanDebezium],
  ...[pgRecvlogical, zongji, pgLogicalReplication, iterator],
  ...[toKafka, debeziumToKafka, toKafkaAsAvro],
  ...[readyMerge, ...MODES.map(toDatabend)],
];
