import type { LookupFunction } from 'node:net';
import type { Agent } from 'undici';

export interface WebhookPost {
  headers: Record<string, string>;
  body: Buffer | string;
  signal: AbortSignal;
}

export interface WebhookSenderOptions {
  /** Looks host names up, and may refuse them. @default the system's resolver */
  lookup?: LookupFunction;
  /** The longest that one post may take. @default 15 */
  timeoutSeconds?: number;
}

/** Posts to webhooks. It follows no redirect, and reads little of an answer. */
export class WebhookSender {
  private dispatcher: Agent | undefined;

  constructor(private readonly options: WebhookSenderOptions = {}) {}

  /** One try. Throws unless the webhook takes it; for a status that it answers with, the code is such as `HTTP_404`. */
  async post(url: string, { headers, body, signal: stop }: WebhookPost): Promise<void> {
    const { lookup, timeoutSeconds = 15 } = this.options;
    const { Agent, request } = await import('undici');
    stop.throwIfAborted();
    const dispatcher = (this.dispatcher ??= new Agent({ connect: { lookup } }));
    // Node may collect a signal of `AbortSignal.timeout` that only `AbortSignal.any` holds, which then never fires.
    const late = new AbortController();
    const timer = setTimeout(
      () => late.abort(new DOMException('The webhook did not answer in time.', 'TimeoutError')),
      timeoutSeconds * 1000,
    );
    const signal = AbortSignal.any([stop, late.signal]);
    try {
      const response = await request(url, { method: 'POST', headers, body, signal, dispatcher });
      // The status decides. The body is read only so that the connection can be used again.
      await response.body.dump({ limit: 4096, signal }).catch(() => undefined);
      const status = response.statusCode;
      if (status >= 300)
        throw Object.assign(new Error(`The webhook answered with status ${status}.`), {
          code: `HTTP_${status}`,
        });
    } finally {
      clearTimeout(timer);
    }
  }

  /** Ends its connections. */
  async close(): Promise<void> {
    await this.dispatcher?.destroy();
  }
}
