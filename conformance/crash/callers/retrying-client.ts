import { setTimeout as sleep } from 'node:timers/promises';
import { Failure } from '../../suite/check.js';
import { jsonRpcClient } from '../../suite/wire/json-rpc-client.js';
import { at, type JsonObject, textAt } from '../../suite/wire/json.js';
import type { Deployment, RouterNode } from '../deployments/deployment.js';
import type { SeededRandom } from '../seeded-random.js';
import type { Counters } from '../report/counters.js';
import { TIMEOUT_MS, Violation } from '../violation.js';

const RETRY_MS = 25;
const RETRYABLE = -32000;
const HEADERS = { 'a2a-version': '1.0', accept: 'application/json, text/event-stream' };

export class Refusal extends Error {
  constructor(
    /** Such as `TASK_NOT_FOUND`. */
    readonly reason: string,
    readonly retryable: boolean,
    readonly details: unknown,
  ) {
    super(`The router refused a call with ${reason}.`);
  }
}

export interface Call {
  /** The summary counts it under this name. */
  operation: string;
  url(node: RouterNode): string;
  method: string;
  params: JsonObject;
  /** Makes the reader of one try, which gets each result and says whether the call has served. */
  reader(calledAt: number): (result: unknown) => boolean;
}

/** One caller's client of the deployment: JSON-RPC, answered by a body or by a stream of events. */
export class RetryingClient {
  constructor(
    private readonly deployment: Pick<Deployment, 'nodes'>,
    private readonly random: SeededRandom,
    private readonly counters: Counters,
    readonly signal: AbortSignal,
  ) {}

  /** Makes the same call, on any node, until it has served or is refused for good. */
  async call(call: Call): Promise<void> {
    this.counters.add('operations', call.operation);
    const deadline = Date.now() + TIMEOUT_MS;
    let cause = 'no router is up';
    while (Date.now() < deadline) {
      this.signal.throwIfAborted();
      const nodes = this.deployment.nodes();
      if (nodes.length > 0) {
        const failure = await this.attempt(call, this.random.pick(nodes));
        if (failure === undefined) return;
        this.counters.add('retries', call.operation);
        cause = failure;
      }
      await sleep(RETRY_MS);
    }
    throw new Violation('unsettled', `"${call.operation}" came to no end: ${cause}`);
  }

  /** Resolves with why the call has to be made again, if it has. */
  private async attempt(call: Call, node: RouterNode): Promise<string | undefined> {
    const endpoint = { url: call.url(node), tenant: '', token: undefined, timeoutMs: TIMEOUT_MS };
    const read = call.reader(performance.now());
    try {
      const stream = await jsonRpcClient({ ...endpoint, headers: HEADERS }).stream(call.method, call.params);
      try {
        while (await stream.advance()) if (read(stream.events.at(-1))) return undefined;
      } finally {
        stream.close();
      }
      if (!stream.error) return stream.exchange.reply.slice(-300);
      const { code, details } = stream.error;
      const reason = textAt(details, '0.reason') || String(code);
      throw new Refusal(
        reason,
        code === RETRYABLE || stream.status === 503,
        at(stream.bodies.at(-1), 'error'),
      );
    } catch (error) {
      if (error instanceof Failure || (error instanceof Refusal && error.retryable)) return String(error);
      throw error;
    }
  }
}

/** For a `catch`: these refusals are fair, and any other goes on. */
export const allowing =
  (...reasons: string[]) =>
  (error: unknown): void => {
    if (!(error instanceof Refusal && reasons.includes(error.reason))) throw error;
  };
