import type { Digest, DigestDialect } from './checks/digest.ts';
import type { Spelling } from './workloads/sql.ts';

export type Dialect = 'mysql' | 'postgres';

export interface Column {
  readonly name: string;
  /** A decimal has two digits after the point. */
  readonly kind: 'integer' | 'double' | 'decimal' | 'text' | 'json' | 'datetime';
  readonly type: string;
  /** Its first value, as SQL over the row's number `n`. */
  readonly value: string;
}

export interface Table {
  readonly name: string;
  /** Tables that are alike share this very array. */
  readonly columns: readonly Column[];
  /** The key is the first column. */
  readonly hasKey: boolean;
}

/** Scenarios run in order, each on the tables as the one before left them. */
export interface Workload {
  readonly tables: readonly Table[];
  readonly scenarios: readonly Scenario[];
  /** Fills the tables before the first scenario. */
  fill?(): Iterable<string>;
}

export interface Scenario {
  readonly name: string;
  readonly kind: 'snapshot' | 'catch-up' | 'steady';
  /** Whether every path runs in it, and not only the main ones. */
  readonly isReference?: boolean;
  /** Whether even the main readers run only once, to save time. */
  readonly isSlow?: boolean;
  /** How many row events it gives a reader. */
  readonly events: number;
  write?(): Iterable<string>;
  /** A condition for the rows that its writes leave behind, if those are not all. A stream starts without the others. */
  written?(table: Table): string;
}

/** A throwaway server with a database named `shop`. */
export interface Source {
  readonly dialect: Dialect;
  readonly title: string;
  readonly url: string;
  readonly sql: Spelling;
  readonly digestDialect: DigestDialect;
  /** The schema in its events and topics, and the one where its tables land in `shop.duckdb`. */
  readonly schema: { readonly own: string; readonly inDuckdb: string };
  readonly debeziumProperties: Readonly<Record<string, string>>;
  /** The process whose family does the server's work. */
  readonly pid: number;
  /** Runs statements, always in the same session. Returns the first row of a query. */
  run(sql: string): Promise<unknown[]>;
  /** Runs a query in a session of its own, and fetches all its rows. */
  fetch(sql: string): Promise<unknown[]>;
  /** Drops what readers have left on the server. */
  forgetReaders(): Promise<void>;
  /** Leaves the database empty, and the disk free of its log. */
  reset(): Promise<void>;
  stop(): Promise<void>;
}

export interface Command {
  readonly program: string;
  readonly args: readonly string[];
}

/** One contender in one round. */
export interface Job {
  /** Unique, and fit to name a slot, a topic or a database. */
  readonly name: string;
  readonly folder: string;
  readonly source: Source;
  readonly tables: readonly Table[];
  readonly scenario: Scenario;
  /** Of the source after the scenario's writes: of all rows, or of those that it has `written`. */
  expected(rows: 'all' | 'written'): Promise<Digest>;
}

/** A reader that stands where the scenario's writes begin. */
export interface Trial {
  /** It exits once it has caught up, or in a steady scenario runs until it is stopped. */
  command(): Promise<Command>;
  /** Throws unless the output is right. `printed` is the command's standard output. */
  check(printed: string): Promise<void>;
  /** For a steady scenario: gives the highest value that the output shows in a column. */
  watch?(column: string): () => Promise<number>;
}

export interface Contender {
  readonly name: string;
  readonly title: string;
  /** The contenders whose speed is to be beaten. */
  readonly rivals?: readonly string[];
  /** It runs in every shape and round. The others run once, in the reference scenarios. */
  readonly isMain?: boolean;
  runsIn(scenario: Scenario, dialect: Dialect): boolean;
  /** Installs what it needs, or says what is missing, before any time is spent on a workload. */
  install?(): Promise<unknown>;
  /** It comes before the scenario's writes, and is not timed. */
  prepare(job: Job): Promise<Trial>;
}
