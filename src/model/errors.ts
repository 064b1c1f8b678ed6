import type { TableName } from './schema.ts';

/** Something that a check found. An obstacle prevents the pipeline or, if it names a table, that table. */
export interface Finding {
  readonly level: 'obstacle' | 'warning' | 'note';
  readonly message: string;
  /** The SQL, setting or option that removes it. */
  readonly fix?: string;
  readonly table?: TableName;
  /** That of the failure which showed it, if one did. */
  readonly code?: string;
  /** It is a failure that may pass by itself. */
  readonly transient?: boolean;
  /** The one of the selection's patterns that matches no table, if that is what was found. */
  readonly pattern?: string;
}

/** A failure to show to the user as it is. Its text never holds a password or a row value. */
export class TailraceError extends Error {
  /** What the retry policy goes by. */
  readonly code: string;
  readonly fix: string | undefined;

  constructor(code: string, message: string, fix?: string) {
    super(message);
    this.code = code;
    this.fix = fix;
  }
}

/** Wrong usage or configuration. Nothing was changed. */
export class UsageError extends TailraceError {
  constructor(message: string, fix?: string) {
    super('USAGE', message, fix);
  }
}

export class NoSavedStateError extends UsageError {
  constructor(pipelineName: string) {
    super(
      `The sink has no saved state for the pipeline "${pipelineName}".`,
      'Check the sink and --name, or start the pipeline with `tailrace run`.',
    );
  }
}

export class CheckFailedError extends UsageError {
  readonly obstacles: readonly Finding[];

  constructor(obstacles: readonly Finding[]) {
    super(obstacles.map(describeFinding).join('\n'));
    this.obstacles = obstacles;
  }

  /** Whether nothing but an outage is in the way. */
  get mayPass(): boolean {
    return this.obstacles.every(({ transient }) => transient);
  }
}

export class FencedError extends TailraceError {
  constructor() {
    super('FENCED', 'Another process has taken over this pipeline, so this one has stopped.', 'Run only one of them.');
  }
}

/** The source is the same server, but its log no longer goes on from the pipeline's position. */
export class LogLostError extends TailraceError {
  /** `fix` names the setting that keeps log for longer. */
  constructor(message: string, fix?: string) {
    super('LOG_LOST', message, fix);
  }
}

/** The source's address leads to another server or cluster than the one whose log the pipeline has read. */
export class OtherSourceError extends TailraceError {
  constructor(message: string) {
    super('OTHER_SOURCE', message);
  }
}

/** One table cannot go on as it is. The open commit is abandoned, and that table is copied again. */
export class CopyAgainError extends TailraceError {
  readonly table: TableName;
  /** Columns that the new copy must keep as exact text. */
  readonly textColumns: readonly string[];

  constructor(table: TableName, reason: string, textColumns: readonly string[] = []) {
    super('COPY_AGAIN', reason);
    this.table = table;
    this.textColumns = textColumns;
  }
}

/** Nothing is wrong, but the open commit is abandoned and the log is read again from the saved position. */
export class ReadAgainError extends TailraceError {
  constructor() {
    super('READ_AGAIN', 'The log has to be read again.');
  }
}

/** Whether another process is the pipeline's writer: it has fenced this one out, or it holds the file. */
export function isOvertaken(error: unknown): boolean {
  return error instanceof TailraceError && (error.code === 'FENCED' || error.code === 'ALREADY_RUNNING');
}

export function obstacleFrom({ code, message, fix }: TailraceError): Finding {
  return { level: 'obstacle', message, fix, code };
}

export function describeFinding({ message, fix }: Pick<Finding, 'message' | 'fix'>): string {
  return fix ? `${message}\n  Fix: ${fix}` : message;
}
