import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Host, RouterError } from '../../../core/index.js';
import { deferred, type Deferred } from '../../kits/agent/index.js';
import { codexErrors, Refusal } from '../errors.js';
import type { Channel } from './codex-process.js';
import type { Notification, Results, ServerRequest } from './protocol.js';

/** Codex leaves some requests of a large burst unanswered. */
const MAX_IN_FLIGHT = 32;

/** Starting a thread waits for its required MCP servers, for up to a minute. */
const TIMEOUT_MS = 120_000;

const OVERLOADED = -32001;
const OVERLOAD_TRIES = 8;

export type Reply = { result: unknown } | { error: { code: number; message: string } };

export interface Listener {
  notified(notification: Notification): void;
  asked(request: ServerRequest): void;
}

/** Codex's JSON-RPC: one object per line, without the `jsonrpc` member. */
export class Connection {
  /** Resolves once the process is gone and all it wrote has been read. */
  readonly closed: Promise<RouterError>;
  /** A request has gone unanswered, so the process may hang. */
  wentSilent = false;
  listener: Listener | undefined;
  private readonly pending = new Map<number, Deferred<unknown>>();
  private readonly limit = pLimit(MAX_IN_FLIGHT);
  private exited: RouterError | undefined;
  private lastId = 0;

  constructor(
    readonly codex: Channel,
    private readonly log: Host['log'],
  ) {
    const reading = this.read().catch((err: unknown) => log.warn({ err }, 'could not read from Codex'));
    // A stray child that holds the pipe must not keep the connection open.
    this.closed = codex.gone.then(async (how) => {
      await Promise.race([reading, sleep(1000, undefined, { ref: false })]);
      this.exited = codexErrors.exited(new Error(`Codex ended with ${how}`));
      for (const { reject } of this.pending.values()) reject(this.exited);
      return this.exited;
    });
  }

  async request<Method extends keyof Results>(method: Method, params: object): Promise<Results[Method]> {
    for (let tries = 1; ; tries++) {
      try {
        return (await this.limit(() => this.exchange(method, params))) as Results[Method];
      } catch (error) {
        if (!(error instanceof Refusal) || error.code !== OVERLOADED || tries === OVERLOAD_TRIES) throw error;
        await sleep(25 * 2 ** tries);
      }
    }
  }

  send(message: object): void {
    // Codex drops a line that holds half of a surrogate pair, and never answers it.
    const json = JSON.stringify(message, (_key, value: unknown) =>
      typeof value === 'string' ? value.toWellFormed() : value,
    );
    this.codex.writeLine(json);
  }

  private async exchange(method: string, params: object): Promise<unknown> {
    if (this.exited) throw this.exited;
    const id = ++this.lastId;
    const response = deferred<unknown>();
    const timer = setTimeout(() => {
      this.wentSilent = true;
      response.reject(codexErrors.silent(method));
    }, TIMEOUT_MS);
    this.pending.set(id, response);
    try {
      this.send({ id, method, params });
      return await response.promise;
    } finally {
      clearTimeout(timer);
      this.pending.delete(id);
    }
  }

  private async read(): Promise<void> {
    for await (const line of this.codex.lines()) {
      try {
        this.receive(JSON.parse(line) as object);
      } catch {
        // The line may hold a prompt, and so may the error.
        this.log.warn({ characters: line.length }, 'ignored a line from Codex that is not in its protocol');
      }
    }
  }

  /** Codex numbers its own requests from 0, so only `method` tells them from responses. */
  private receive(message: object): void {
    if (!('method' in message)) {
      const reply = message as Reply & { id: number };
      const response = this.pending.get(reply.id);
      if ('error' in reply) response?.reject(new Refusal(reply.error.code, reply.error.message));
      else response?.resolve(reply.result);
    } else if ('id' in message) {
      this.listener?.asked({ params: {}, ...message } as ServerRequest);
    } else {
      this.listener?.notified(message as Notification);
    }
  }
}
