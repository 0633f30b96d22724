import type { Webhook } from '../../adapters/index.js';
import { retryDelivery, WebhookSender } from '../../adapters/kits/http/index.js';
import type { Targets } from './targets.js';

interface Notification {
  /** Called for each try, so that nothing is in memory between them. It may abort the signal. */
  readBody: () => Promise<Buffer>;
  type: string;
  signal: AbortSignal;
}

/** Posts to callers' webhooks: with their credentials, and only where a webhook may be. */
export class PushSender {
  private readonly sender: WebhookSender;

  constructor(
    private readonly targets: Targets,
    private readonly giveUpSeconds: number,
  ) {
    this.sender = new WebhookSender({ lookup: targets.lookup });
  }

  /** Tries until the webhook has taken the notification. Throws if its address is refused, or once it has failed for too long. */
  deliver(webhook: Webhook, notification: Notification): Promise<void> {
    return retryDelivery(() => this.post(webhook, notification), {
      giveUpAt: Date.now() + this.giveUpSeconds * 1000,
      signal: notification.signal,
    });
  }

  close(): Promise<void> {
    return this.sender.close();
  }

  private async post(
    { url, token, authentication }: Webhook,
    { readBody, type, signal }: Notification,
  ): Promise<void> {
    const body = await readBody();
    signal.throwIfAborted();
    this.targets.checkUrl(url);
    const headers = {
      'content-type': type,
      ...(token && { 'x-a2a-notification-token': token }),
      ...(authentication?.credentials && {
        authorization: `${authentication.scheme} ${authentication.credentials}`,
      }),
    };
    await this.sender.post(url, { headers, body, signal });
  }
}
