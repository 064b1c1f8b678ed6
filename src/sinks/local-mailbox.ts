import type { Mailbox, Request } from '../model/requests.ts';
import { ask } from './local-socket.ts';

/** Carries requests through the socket of a file's writer. */
export class LocalMailbox implements Mailbox {
  readonly #file: string;
  readonly #letGo: () => void;
  readonly #waiting = new Map<string, Request>();

  /** `letGo` closes the file if this process has it open to read. A writer that has the request may be waiting for that. */
  constructor(file: string, letGo: () => void = () => {}) {
    this.#file = file;
    this.#letGo = letGo;
  }

  async send(request: Request): Promise<boolean> {
    this.#letGo();
    const answers = await ask(this.#file, request);
    for await (const _answer of answers ?? []);
    return answers !== undefined;
  }

  /** For the socket's handler. */
  async *receive(request: unknown): AsyncGenerator<unknown> {
    this.#waiting.set((request as Request).id, request as Request);
    yield 'queued';
  }

  async take(): Promise<Request[]> {
    const requests = [...this.#waiting.values()];
    this.#waiting.clear();
    return requests;
  }
}
