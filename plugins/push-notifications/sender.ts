import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, request } from 'undici';
import { RouterError } from '../../core/index.js';
import type { Webhook } from '../../adapters/index.js';
import type { Targets } from './targets.js';

const TIMEOUT_MS = 15_000;
const FIRST_RETRY_MS = 500;
const SLOWEST_RETRY_MS = 5 * 60_000;

interface Notification {
  /** Called for each try, so that nothing is in memory between them. It may abort the signal. */
  readBody: () => Promise<Buffer>;
  type: string;
  signal: AbortSignal;
}

/** Posts to webhooks. It follows no redirect. */
export class WebhookSender {
  private readonly dispatcher: Agent;

  constructor(
    private readonly targets: Targets,
    private readonly giveUpSeconds: number,
  ) {
    this.dispatcher = new Agent({ connect: { lookup: targets.lookup } });
  }

  /** Tries until the webhook has taken the notification. Throws if its address is refused, or once it has failed for too long. */
  async deliver(webhook: Webhook, notification: Notification): Promise<void> {
    const giveUpAt = Date.now() + this.giveUpSeconds * 1000;
    for (let pause = FIRST_RETRY_MS; ; pause = Math.min(pause * 2, SLOWEST_RETRY_MS)) {
      try {
        await this.post(webhook, notification);
        return;
      } catch (error) {
        if (error instanceof RouterError || Date.now() >= giveUpAt) throw error;
      }
      await sleep(pause, undefined, { signal: notification.signal });
    }
  }

  close(): Promise<void> {
    return this.dispatcher.destroy();
  }

  private async post(
    { url, token, authentication }: Webhook,
    { readBody, type, signal: stop }: Notification,
  ): Promise<void> {
    const body = await readBody();
    stop.throwIfAborted();
    this.targets.checkUrl(url);
    const headers = {
      'content-type': type,
      ...(token && { 'x-a2a-notification-token': token }),
      ...(authentication?.credentials && {
        authorization: `${authentication.scheme} ${authentication.credentials}`,
      }),
    };
    const signal = AbortSignal.any([stop, AbortSignal.timeout(TIMEOUT_MS)]);
    const response = await request(url, {
      method: 'POST',
      headers,
      body,
      signal,
      dispatcher: this.dispatcher,
    });
    await response.body.dump({ limit: 4096, signal });
    if (response.statusCode >= 300)
      throw new Error(`The webhook answered with status ${response.statusCode}.`);
  }
}
