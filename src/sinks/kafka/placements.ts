import { hash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { TableEvents } from '../../formats/events/table-events.ts';
import type { TopicWriter } from '../../kafka/topic-writer.ts';
import { CopyAgainError } from '../../model/errors.ts';
import type { Topic } from './outlet.ts';
import { type Placement, writePlacement } from './state-topic.ts';

/** Keeps track of where each table's rows have gone, since topics and the URL can change under the pipeline. */
export class Placements {
  readonly #byTopic: Map<string, Placement>;
  readonly #stateWriter: TopicWriter;

  constructor(saved: ReadonlyMap<string, Placement>, stateWriter: TopicWriter) {
    this.#byTopic = new Map(saved);
    this.#stateWriter = stateWriter;
  }

  /** For a truncate or a copy, after which earlier events no longer count. */
  startOver(table: TableEvents, topic: Topic): void {
    this.#keep(topic, keysOf(table, topic));
  }

  /** For changes, which must follow their rows' earlier events in one partition. */
  goOn(table: TableEvents, topic: Topic): void {
    const { schema } = table.images;
    const partitions = topic.writer.partitionCount;
    const keys = keysOf(table, topic);
    const was = this.#byTopic.get(topic.name);
    if (was && was.topicId !== topic.id) throw new CopyAgainError(schema, 'its topic was deleted');
    if (was && keys && was.partitions !== partitions)
      throw new CopyAgainError(schema, 'its topic has new partitions, which moves its keys');
    if (was?.keys && keys && was.keys !== keys)
      throw new CopyAgainError(schema, 'its keys are now written another way, which moves them to other partitions');
    this.#keep(topic, keys);
  }

  #keep({ name, id, writer }: Topic, keys: string | undefined): void {
    const placement = { topicId: id, partitions: writer.partitionCount, ...(keys && { keys }) };
    if (isDeepStrictEqual(placement, this.#byTopic.get(name))) return;
    this.#byTopic.set(name, placement);
    writePlacement(this.#stateWriter, name, placement);
  }
}

function keysOf(table: TableEvents, { writer }: Topic): string | undefined {
  if (table.images.schema.key.length === 0 || writer.partitionCount === 1) return undefined;
  return hash('sha1', JSON.stringify(table.keyShape), 'base64');
}
