import { setTimeout as sleep } from 'node:timers/promises';
import { type Attachment, isRecord, linesOf, messageOf, RouterError } from '../../../core/control/index.js';
import { EXIT } from '../../output/exit-status.js';
import { note } from '../../output/terminal.js';

const LAST_REPLIES_MS = 1000;

/** A JSON-RPC message, as far as a relay reads it. */
export interface Envelope extends Record<string, unknown> {
  params?: Record<string, unknown>;
}

function asEnvelope(message: unknown): Envelope {
  if (!isRecord(message)) return {};
  return { ...message, params: isRecord(message.params) ? message.params : undefined };
}

/** Empty for a line that is not JSON-RPC, which is the router's to answer. */
export function envelopeOf(line: string): Envelope {
  try {
    return asEnvelope(JSON.parse(line));
  } catch {
    return {};
  }
}

/** Passes JSON-RPC between stdio and the router. It owns nothing, so either may end, and it sends no request twice. */
export abstract class Relay {
  /** The client's requests that await the router's reply. */
  protected readonly pending = new Set<unknown>();
  protected attachment: Attachment | undefined;
  private hasLinked = false;

  /** The JSON-RPC error code of a request that no router has answered. */
  protected abstract readonly errorCode: number;
  protected abstract readonly routerWent: string;

  /** Resolves with the exit status, once stdin has ended. */
  async run(): Promise<number> {
    const problem = await this.link();
    // A person has typed the command, and has read why it cannot work.
    if (problem !== undefined && process.stdin.isTTY) return EXIT.noResult;
    for await (const line of linesOf(process.stdin)) {
      if (!line.trim()) continue;
      const message = envelopeOf(line);
      if (message.method !== undefined && message.id !== undefined) this.pending.add(message.id);
      await this.fromClient(message, line);
    }

    for (let waited = 0; this.pending.size > 0 && waited < LAST_REPLIES_MS; waited += 10) await sleep(10);
    return this.hasLinked ? EXIT.ok : EXIT.noResult;
  }

  protected abstract attach(): Promise<Attachment>;

  protected abstract fromClient(message: Envelope, line: string): Promise<void>;

  protected fromRouter(message: Envelope): void {
    this.toClient(message);
  }

  protected routerGone(): void {
    this.failPending(this.routerWent);
  }

  /** Resolves with the reason if there can be no link. */
  protected async link(): Promise<string | undefined> {
    if (this.attachment) return undefined;
    try {
      this.attachment = await this.attach();
      this.hasLinked = true;
      void this.passOn(this.attachment);
      return undefined;
    } catch (error) {
      const problem = error instanceof RouterError ? String(error) : messageOf(error);
      note(problem);
      return problem;
    }
  }

  protected failPending(message: string): void {
    for (const id of this.pending) this.toClient({ id, error: { code: this.errorCode, message } });
  }

  protected toClient(message: Envelope): void {
    if (message.method === undefined) this.pending.delete(message.id);
    process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  }

  private async passOn({ messages }: Attachment): Promise<void> {
    try {
      for await (const message of messages) {
        this.fromRouter(asEnvelope(message));
        if (process.stdout.writableNeedDrain) await new Promise((taken) => process.stdout.write('', taken));
      }
    } catch {
      // The router has gone, which is told below to whoever waits.
    }
    this.attachment = undefined;
    this.routerGone();
  }
}
