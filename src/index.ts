/// <reference types="node" preserve="true" />

export type { PipelineConfig, PipelineInput, SinkConfig, SinkInput } from './config/config.ts';
export { parseConfig, parseSinkConfig } from './config/config.ts';
export { loadConfig } from './config/load.ts';
export type { TableReport, VerifyOptions } from './errands.ts';
export { resyncTables, verifyPipeline } from './errands.ts';
export type { AnyTables, Change, ChangeRun } from './library/changes.ts';
export type { ChangeSink, SourceInput } from './library/plug.ts';
export { plugSink } from './library/plug.ts';
export type { Row, Value } from './library/rows.ts';
export type { ReaderOptions, SourceTransaction } from './library/transactions.ts';
export { dropReader, readTransactions } from './library/transactions.ts';
export type { Finding } from './model/errors.ts';
export { TailraceError, UsageError } from './model/errors.ts';
export type { Observer, Progress } from './model/progress.ts';
export type { Comparison, Difference } from './model/requests.ts';
export type { QueryResult } from './model/sink.ts';
export type { CheckReport, Dropped, PipelineStatus, RunOptions, TableStatus } from './pipeline.ts';
export { checkPipeline, dropPipeline, querySink, readStatus, runPipeline } from './pipeline.ts';
