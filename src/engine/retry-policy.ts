import { TailraceError } from '../model/errors.ts';

/** The one table of failures that pass by themselves. Anything else stops the pipeline. */
const TRANSIENT_CODES: ReadonlySet<string> = new Set([
  // The network
  'EAI_AGAIN',
  'ECONNABORTED',
  'ECONNREFUSED',
  'ECONNRESET',
  'EHOSTDOWN',
  'EHOSTUNREACH',
  'ENETDOWN',
  'ENETUNREACH',
  'ENOTFOUND',
  'EPIPE',
  'ETIMEDOUT',
  // Any source
  'BARRIER_TIMEOUT',
  // MySQL
  'ER_CLIENT_INTERACTION_TIMEOUT',
  'ER_CON_COUNT_ERROR',
  'ER_CONNECTION_KILLED',
  'ER_LOCK_DEADLOCK',
  'ER_LOCK_WAIT_TIMEOUT',
  'ER_NET_ERROR_ON_WRITE',
  'ER_NET_READ_ERROR',
  'ER_NET_READ_INTERRUPTED',
  'ER_NET_WRITE_INTERRUPTED',
  'ER_QUERY_INTERRUPTED',
  'ER_QUERY_TIMEOUT',
  'ER_SERVER_OFFLINE_MODE',
  'ER_SERVER_SHUTDOWN',
  'ER_SESSION_WAS_KILLED',
  'ER_TOO_MANY_USER_CONNECTIONS',
  'ER_USER_LIMIT_REACHED',
  'PROTOCOL_CONNECTION_LOST',
  'REPLICA_BEHIND',
  'SERVER_CHANGED',
  // PostgreSQL: the connection; then conflicts and locks; then a full, cancelling or restarting server
  'POSTGRES_CONNECTION_LOST',
  ...['08000', '08003', '08006', '40001', '40P01', '55006', '55P03'].map(postgres),
  ...['53300', '57014', '57P01', '57P02', '57P03', '57P05'].map(postgres),
  // Kafka: no answer; then leaders and coordinators on the move; then a producer that the brokers have lost track of
  ...['UNREACHABLE', 'REQUEST_TIMED_OUT', 'NETWORK_EXCEPTION', 'KAFKA_STORAGE_ERROR', 'THROTTLING_QUOTA_EXCEEDED'].map(
    kafka,
  ),
  ...['LEADER_NOT_AVAILABLE', 'NOT_LEADER_OR_FOLLOWER', 'UNKNOWN_TOPIC_OR_PARTITION', 'OFFSET_NOT_AVAILABLE'].map(
    kafka,
  ),
  ...['NOT_ENOUGH_REPLICAS', 'NOT_ENOUGH_REPLICAS_AFTER_APPEND', 'REPLICA_NOT_AVAILABLE', 'NOT_CONTROLLER'].map(kafka),
  ...['COORDINATOR_LOAD_IN_PROGRESS', 'COORDINATOR_NOT_AVAILABLE', 'NOT_COORDINATOR', 'CONCURRENT_TRANSACTIONS'].map(
    kafka,
  ),
  ...['INTERRUPTED', 'INVALID_PRODUCER_ID_MAPPING', 'INVALID_TXN_STATE', 'TRANSACTION_ABORTABLE'].map(kafka),
  ...['OUT_OF_ORDER_SEQUENCE_NUMBER', 'UNKNOWN_PRODUCER_ID'].map(kafka),
  'REGISTRY_UNAVAILABLE',
  // Kafka: a producer has stopped in the middle of a source transaction
  'KAFKA_TRANSACTION_INCOMPLETE',
  // DuckDB
  'DUCKDB_LOCKED',
  'DUCKDB_MEMORY_RAISED',
  // Databend: no answer; then busy or restarting; then locks and conflicts; then a lost transaction or session
  'DATABEND_UNREACHABLE',
  'DATABEND_UPLOAD_LOST',
  ...[1038, 1041, 1043, 1122, 2001, 2317, 3901].map(databend),
  ...[2009, 2011, 2015, 2016, 4001].map(databend),
  ...[4002, 4003, 5101, 5102, 5103, 5104, 5110, 5111, 5112].map(databend),
]);

/**
 * Databend: a table, a column or a staged file has gone, or a table has come. Starting again finds out if another writer
 * has taken over, clears up after it and copies a dropped target anew, but cannot bring back the pipeline's state.
 */
const CURED_BY_RESTART: ReadonlySet<string> = new Set([1006, 1025, 1046, 1058, 1065, 2302, 3001].map(databend));
const MAX_RESTARTS = 3;

const FIRST_DELAY_MS = 100;
const LONGEST_DELAY_MS = 30_000;

/** `retried` counts the failures of each code since the pipeline last worked. */
export function isTransient(error: unknown, retried?: ReadonlyMap<string, number>): error is TailraceError {
  if (!(error instanceof TailraceError)) return false;
  if (CURED_BY_RESTART.has(error.code)) return (retried?.get(error.code) ?? 0) < MAX_RESTARTS;
  return TRANSIENT_CODES.has(error.code);
}

/** Doubles with each failure in a row. The jitter keeps pipelines that failed together from returning together. */
export function backoffMs(failures: number): number {
  return Math.round(Math.min(FIRST_DELAY_MS * 2 ** failures, LONGEST_DELAY_MS) * (0.75 + Math.random() / 4));
}

function postgres(sqlState: string): string {
  return `POSTGRES_${sqlState}`;
}

function kafka(name: string): string {
  return `KAFKA_${name}`;
}

function databend(code: number): string {
  return `DATABEND_${code}`;
}
