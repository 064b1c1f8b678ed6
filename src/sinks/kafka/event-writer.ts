import { EventCursor, Kind, NO_ROW } from '../../formats/events/cursor.ts';
import type { EventFormat, TableEvents } from '../../formats/events/table-events.ts';
import type { Template } from '../../formats/events/template.ts';
import { TransactionTally } from '../../formats/events/transactions.ts';
import type { Headers } from '../../kafka/record-batch.ts';
import { type TableName, type TableSchema, tableLabel } from '../../model/schema.ts';
import type { SinkWrite } from '../../model/sink.ts';
import { regularHeaders, specialHeaders } from './headers.ts';
import type { Outlet, Topic } from './outlet.ts';
import type { Placements } from './placements.ts';
import { topicOf } from './settings.ts';

interface Route {
  readonly table: TableEvents;
  readonly label: string;
  readonly topic: Topic;
  readonly headers: Headers;
}

/** Turns writes into the records of the tables' topics, and of the transaction topic. */
export class EventWriter {
  readonly #outlet: Outlet;
  readonly #format: EventFormat;
  readonly #placements: Placements;
  readonly #event: EventCursor;
  readonly #routes = new WeakMap<TableName, Route>();
  #transactions: { readonly tally: TransactionTally; readonly topic: Topic } | undefined;

  constructor(outlet: Outlet, format: EventFormat, placements: Placements, clock: () => number) {
    this.#outlet = outlet;
    this.#format = format;
    this.#placements = placements;
    this.#event = new EventCursor(format.settings, clock);
  }

  async write(write: SinkWrite): Promise<void> {
    const outlet = this.#outlet;
    const event = this.#event;
    if (this.#format.settings.transactionBlocks && !this.#transactions) await this.#openTransactionTopic();
    // A `t` must reach partitions that are new, and an empty table gets its topic even if `t` is left out.
    if (write.kind !== 'rows') {
      const { table, topic } = await this.#openRoute(write.table);
      this.#placements.startOver(table, topic);
    }
    event.start(write);
    while (event.next()) {
      const route = this.#routes.get(event.table) ?? (await this.#resumeRoute(event.table));
      const { table, topic } = route;
      const unusual = table.images.isUnusual(event);
      const key = table.key(event, unusual);
      const value = table.value(event, unusual);
      if (value.needsRegistering || key?.needsRegistering) {
        await outlet.register(topic, 'key', key);
        await outlet.register(topic, 'value', value);
      }
      if (this.#transactions) this.#count(route);
      this.#add(
        route,
        key,
        value,
        unusual || event.counterpart !== NO_ROW ? specialHeaders(table, event) : route.headers,
      );
      if (outlet.producer.full) await outlet.producer.flush();
    }
  }

  /** Comes before each commit, where every source transaction is whole. */
  endTransaction(): void {
    if (!this.#transactions?.tally.id) return;
    this.#mark(this.#transactions.tally.end);
    this.#transactions.tally.id = '';
  }

  #add({ topic: { writer } }: Route, keyTemplate: Template | undefined, template: Template, headers: Headers): void {
    const event = this.#event;
    const { deletes, tombstones } = this.#format.settings;
    const key = keyTemplate ? this.#outlet.key(keyTemplate, event) : null;
    const value = this.#outlet.value(template, event);
    if (event.kind === Kind.truncate || event.kind === Kind.copy) {
      for (let partition = 0; partition < writer.partitionCount; partition++)
        writer.addTo(partition, null, value, headers);
      return;
    }
    if (event.kind !== Kind.delete || deletes) writer.add(key, value, headers);
    if (event.kind === Kind.delete && tombstones && key) writer.add(key, null, headers);
  }

  #count({ label }: Route): void {
    const event = this.#event;
    const tally = this.#transactions?.tally;
    if (!tally) return;
    if (event.transaction.id !== tally.id) {
      this.endTransaction();
      tally.start(event);
      if (tally.id) this.#mark(tally.begin);
    }
    event.tableOrder = tally.count(label);
  }

  #mark(template: Template): void {
    if (!this.#transactions) return;
    const { tally, topic } = this.#transactions;
    topic.writer.add(this.#outlet.key(tally.key, this.#event), this.#outlet.value(template, this.#event));
  }

  async #openRoute(name: TableName): Promise<Route> {
    const table = this.#format.of(name);
    const topic = await this.#outlet.topic(topicOf(name, this.#outlet.settings));
    const route = { table, label: tableLabel(name), topic, headers: regularHeaders(table) };
    this.#routes.set(name, route);
    return route;
  }

  async #resumeRoute(table: TableName | TableSchema): Promise<Route> {
    const route = await this.#openRoute(table);
    this.#placements.goOn(route.table, route.topic);
    return route;
  }

  /** With one partition, it has the transactions in the order of their commits. */
  async #openTransactionTopic(): Promise<void> {
    const { settings } = this.#format;
    const tally = new TransactionTally(settings);
    const topic = await this.#outlet.topic(`${settings.name}.transaction`, { partitions: 1 });
    await this.#outlet.register(topic, 'key', tally.key);
    for (const template of [tally.begin, tally.end]) await this.#outlet.register(topic, 'value', template);
    this.#transactions = { tally, topic };
  }
}
