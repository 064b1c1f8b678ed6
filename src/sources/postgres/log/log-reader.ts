import type { Alter } from '../../../model/alter.ts';
import type { ChangeBuffer } from '../../../model/change-buffer.ts';
import { ReadAgainError } from '../../../model/errors.ts';
import type { RowBatch } from '../../../model/row-batch.ts';
import type { Reading } from '../catalog.ts';
import { unknownInput } from '../errors.ts';
import { type Lsn, lsnText, type PostgresPosition } from '../position.ts';
import type { UnseenCommits } from '../visibility.ts';
import { cutHolds, type Followed, isBreak } from './followed-table.ts';
import type { FollowedTables } from './followed-tables.ts';
import {
  commitEnd,
  Message,
  type MessagePlace,
  type PostgresTransaction,
  parseBegin,
  parseRelation,
  parseTruncate,
  type RelationMessage,
} from './messages.ts';
import { RowDecoder } from './row-decoder.ts';

/** The server may leave this much of its log unflushed, and so unsent, with no commit in it. */
const UNSENT_TAIL_BYTES = 1 << 20;

/**
 * A schema can change only between transactions. One that changes it after its first row is read to its end for its
 * layouts alone, and then again, with the change made beforehand. This outlives the stream for that purpose.
 */
export class Rehearsal {
  xid: number | undefined;
  relations: readonly RelationMessage[] = [];
}

export interface LogReaderOptions {
  readonly from: PostgresPosition;
  readonly tables: FollowedTables;
  readonly unseen: UnseenCommits;
  /** Absent where the log cannot be read twice. */
  readonly rehearsal: Rehearsal | undefined;
}

interface KnownRelation {
  readonly message: RelationMessage;
  /** Null if no followed table has its rows. Undefined until its first row. */
  table: Followed | null | undefined;
  decoder: RowDecoder | undefined;
}

/** Turns pgoutput's messages into the buffer's rows and events. */
export class LogReader {
  lsn: Lsn;
  /** The message just offered cannot be read until the catalog has been read again. */
  needsCatalog = false;
  readonly #buffer: ChangeBuffer;
  readonly #options: LogReaderOptions;
  readonly #tables: FollowedTables;
  readonly #relations = new Map<number, KnownRelation>();
  #transaction: PostgresTransaction | undefined;
  #lastCommit: PostgresTransaction | undefined;
  #timeMs: number | undefined;
  /** The end of the log at the last reading of the catalog, and when the stream was last level with it. */
  #logEnd: Lsn = 0;
  #levelAtMs = 0;
  /** Whether the buffer has had anything since its last commit. */
  #hasAdded = false;
  /** The layouts that the open transaction's rows have brought. */
  readonly #layouts = new Set<RelationMessage>();
  #rehearsing = false;
  #message: MessagePlace | undefined;
  #decoder: RowDecoder | undefined;

  constructor(buffer: ChangeBuffer, options: LogReaderOptions) {
    this.#buffer = buffer;
    this.#options = options;
    this.#tables = options.tables;
    this.lsn = options.from.lsn;
    this.#lastCommit = options.from.lastCommit;
  }

  /** Returns false if the same message has to be offered again. */
  read(message: MessagePlace): boolean {
    try {
      return this.#read(message);
    } catch (error) {
      throw error instanceof RangeError ? unknownInput('a message that ends too soon') : error;
    }
  }

  #read(message: MessagePlace): boolean {
    const kind = message.view.getUint8(message.start);
    const transaction = this.#transaction;
    if (!transaction) {
      if (kind !== Message.begin) throw unknownInput('a message outside any transaction');
      this.#begin(parseBegin(message));
    } else if (kind === Message.insert || kind === Message.update || kind === Message.delete) {
      return this.#row(message, transaction);
    } else if (kind === Message.commit) {
      this.#commit(commitEnd(message, transaction), transaction);
    } else if (kind === Message.relation) {
      const relation = parseRelation(message);
      this.#relations.set(relation.oid, { message: relation, table: undefined, decoder: undefined });
    } else if (kind === Message.truncate) {
      return this.#truncate(parseTruncate(message), transaction);
    } else if (kind !== Message.type && kind !== Message.origin) {
      throw unknownInput(`a message of the unknown kind ${kind}`);
    }
    return true;
  }

  /** The server has sent every commit before this. */
  pass(lsn: Lsn): void {
    if (this.#transaction || lsn < this.lsn) return;
    this.lsn = lsn;
    // The server says this in the middle of a backlog too, where it does not mean that there is nothing newer.
    const isLevel = this.#logEnd - lsn <= UNSENT_TAIL_BYTES;
    if (isLevel) this.#levelAtMs = Date.now();
    this.#timeMs = isLevel ? undefined : Math.max(this.#levelAtMs, this.#lastCommit?.timeMs ?? 0) || undefined;
    this.reportPosition();
  }

  adopt(reading: Reading): void {
    this.needsCatalog = false;
    this.#logEnd = reading.lsn;
    this.#options.unseen.see(reading.snapshot);
    this.#tables.adopt(reading);
    if (this.#transaction) this.#addEvents();
    else this.#settle();
  }

  reportPosition(): void {
    this.#mark(undefined);
    if (this.lsn >= this.#tables.dueAt) this.#settle();
  }

  #begin(transaction: PostgresTransaction): void {
    this.#transaction = transaction;
    if (this.#layouts.size > 0) this.#layouts.clear();
    const { rehearsal } = this.#options;
    if (rehearsal?.xid !== transaction.origin.txId || !this.#tables.hasSeen(rehearsal.xid)) return;
    const alters: Alter[] = [];
    for (const table of this.#tables.all) {
      const relations = rehearsal.relations.filter(({ oid }) => this.#tables.ownerOf(oid) === table);
      const schema = this.#takes(table, transaction) && table.schemaAcross(relations, rehearsal.xid);
      if (schema) alters.push(table.alterTo(schema));
    }
    if (alters.length > 0) this.#mark(alters);
  }

  #commit(end: Lsn, { origin, timeMs }: PostgresTransaction): void {
    const { rehearsal, unseen } = this.#options;
    if (rehearsal && this.#rehearsing) {
      rehearsal.xid = origin.txId;
      rehearsal.relations = [...this.#layouts];
      throw new ReadAgainError();
    }
    unseen.add(origin.txId);
    this.#lastCommit = this.#transaction;
    this.#transaction = undefined;
    this.lsn = end;
    this.#timeMs = timeMs;
    this.reportPosition();
  }

  #row(message: MessagePlace, transaction: PostgresTransaction): boolean {
    const relation = this.#relations.get(message.view.getUint32(message.start + 1));
    if (!relation) throw unknownInput('a row of a table that it had not described');
    if (relation.table === undefined) {
      const owner = this.#tables.ownerOf(relation.message.oid);
      // It may be a new partition.
      if (!owner && this.#tables.anyPartitioned && !this.#catalogCovers(transaction)) return false;
      relation.table = owner ?? null;
    }
    const { table } = relation;
    if (table === null || !this.#takes(table, transaction)) return true;
    if (relation.decoder?.schema !== table.schema) return this.#prepare(relation, table, transaction);
    if (this.#rehearsing) return true;
    this.#message = message;
    this.#decoder = relation.decoder;
    this.#buffer.addRows(table.schema, transaction, this.#decode);
    this.#hasAdded = true;
    return true;
  }

  readonly #decode = (batch: RowBatch): void => this.#decoder?.decode(batch, this.#message as MessagePlace);

  /** Takes one step towards a decoder for the relation. Returns whether the row is done with. */
  #prepare(relation: KnownRelation, table: Followed, transaction: PostgresTransaction): boolean {
    this.#layouts.add(relation.message);
    if (this.#rehearsing) return true;
    if (!this.#catalogCovers(transaction)) return false;
    const { rehearsal } = this.#options;
    const outcome = table.decoderFor(relation.message, transaction.origin.txId);
    if (outcome instanceof RowDecoder) relation.decoder = outcome;
    else if (isBreak(outcome)) this.#tables.end(table, outcome);
    else if (!this.#hasAdded) this.#mark([table.alterTo(outcome)]);
    else if (rehearsal && rehearsal.xid !== transaction.origin.txId) this.#rehearsing = true;
    else this.#tables.end(table, { kind: 'schema', reason: 'its columns changed in the middle of a transaction' });
    this.#addEvents();
    return false;
  }

  #truncate(oids: readonly number[], transaction: PostgresTransaction): boolean {
    if (this.#rehearsing) return true;
    if (this.#tables.anyPartitioned && !this.#catalogCovers(transaction)) return false;
    const leaves = new Set(oids);
    for (const table of new Set(oids.map((oid) => this.#tables.ownerOf(oid)))) {
      if (table && this.#takes(table, transaction)) this.#tables.truncate(table, leaves, transaction);
    }
    this.#addEvents();
    return true;
  }

  #takes({ ended, cut }: Followed, transaction: PostgresTransaction): boolean {
    return !ended && !(cut && cutHolds(cut, transaction));
  }

  #catalogCovers({ origin }: PostgresTransaction): boolean {
    this.needsCatalog = !this.#tables.hasSeen(origin.txId);
    return !this.needsCatalog;
  }

  #settle(): void {
    const alters = this.#tables.settle(this.lsn);
    this.#addEvents();
    if (this.#hasAdded || alters.length > 0) this.#mark(alters.length > 0 ? alters : undefined);
  }

  #addEvents(): void {
    for (const event of this.#tables.events.splice(0)) {
      this.#buffer.addEvent(event);
      this.#hasAdded = true;
    }
  }

  #mark(alters: readonly Alter[] | undefined): void {
    const { lsn } = this;
    const { from } = this.#options;
    const position: PostgresPosition = { lsn, subscription: from.subscription, lastCommit: this.#lastCommit };
    const logBytes = lsn - from.lsn;
    this.#buffer.commit({ kind: 'commit', position, label: lsnText(lsn), timeMs: this.#timeMs, logBytes, alters });
    this.#hasAdded = false;
  }
}
