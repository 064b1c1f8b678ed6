import { onTestFinished, vi } from 'vitest';
import { TableSink } from '../../src/sinks/sql/table-sink.ts';

/** Makes the table sinks of this test ask for batches of the size that `bytes` gives when they open, if it gives one. */
export function useBatchSize(bytes: () => number | undefined): void {
  const { open } = TableSink.prototype;
  const spy = vi.spyOn(TableSink.prototype, 'open').mockImplementation(function (this: TableSink) {
    Object.assign(this.pacing, { batchBytes: bytes() ?? this.pacing.batchBytes });
    return open.call(this);
  });
  onTestFinished(() => spy.mockRestore());
}
