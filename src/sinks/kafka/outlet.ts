import type { EventCursor } from '../../formats/events/cursor.ts';
import { newOutput, type Template } from '../../formats/events/template.ts';
import type { ValueOutput } from '../../formats/events/value-output.ts';
import type { Cluster } from '../../kafka/cluster.ts';
import type { Producer } from '../../kafka/producer.ts';
import type { TopicWriter } from '../../kafka/topic-writer.ts';
import { ensureTopic, type TopicSettings } from '../../kafka/topics.ts';
import type { KafkaSinkSettings } from './settings.ts';

export interface Topic {
  readonly name: string;
  /** A topic that is created again gets another. */
  readonly id: string | undefined;
  readonly writer: TopicWriter;
}

/** What every kind of message needs on its way to the producer: a topic, registered schemas, and room to be encoded. */
export class Outlet {
  readonly settings: KafkaSinkSettings;
  readonly producer: Producer;
  readonly #cluster: Cluster;
  readonly #key: ValueOutput;
  readonly #value: ValueOutput;

  constructor(cluster: Cluster, producer: Producer, settings: KafkaSinkSettings) {
    this.#cluster = cluster;
    this.producer = producer;
    this.settings = settings;
    this.#key = newOutput(settings.events, 'key');
    this.#value = newOutput(settings.events);
  }

  /** Asks the cluster afresh, and creates the topic if need be. */
  async topic(name: string, settings?: TopicSettings): Promise<Topic> {
    const info = await ensureTopic(this.#cluster, name, { ...this.settings.newTopics, ...settings });
    return { name, id: this.#cluster.topicId(name), writer: this.producer.writer(info) };
  }

  /** Subjects are named after the topic, as Confluent's serializers do by default. */
  async register(topic: Topic, part: 'key' | 'value', template: Template | undefined): Promise<void> {
    if (!template?.needsRegistering || template.avroSchema === undefined) return;
    template.schemaId = await this.settings.registry?.register(`${topic.name}-${part}`, template.avroSchema);
  }

  /** Valid until the next key. */
  key(template: Template, event: EventCursor): ValueOutput {
    this.#key.length = 0;
    template.write(this.#key, event);
    return this.#key;
  }

  /** Valid until the next value. */
  value(template: Template, event: EventCursor): ValueOutput {
    this.#value.length = 0;
    template.write(this.#value, event);
    return this.#value;
  }
}
