import { unescape } from 'node:querystring';
import { WebhookSender } from '../../adapters/kits/http/index.js';
import type { Receiver } from './receiver.js';

/** Google Chat refuses a message that has any key which it does not know. */
const TAKE_ONLY_TEXT = ['chat.googleapis.com'];

export const isWebUrl = (text: string): boolean => /^https?:\/\/\S+$/i.test(text) && URL.canParse(text);

export const takesOnlyText = (url: string): boolean => TAKE_ONLY_TEXT.includes(new URL(url).hostname);

/** An error's message may quote the URL, or its host. */
function causeOf(error: unknown): string {
  if (!(error instanceof Error)) return 'unknown';
  return 'code' in error && typeof error.code === 'string' ? error.code : error.name;
}

/** The owner has chosen the URL, so unlike a caller's it may be at a private address. */
export function webhookReceiver(
  url: string,
  { textOnly = takesOnlyText(url), timeoutSeconds }: { textOnly?: boolean; timeoutSeconds: number },
): Receiver {
  const sender = new WebhookSender({ timeoutSeconds });
  const { username, password } = new URL(url);
  const login = Buffer.from(unescape(`${username}:${password}`)).toString('base64');
  return {
    async send(notification, signal) {
      const headers = {
        'content-type': 'application/json; charset=UTF-8',
        'idempotency-key': notification.id,
        ...((username || password) && { authorization: `Basic ${login}` }),
      };
      const body = JSON.stringify(textOnly ? { text: notification.text } : notification);
      await sender.post(url, { headers, body, signal }).catch((error: unknown) => {
        throw new Error(`The webhook did not take it: ${causeOf(error)}.`);
      });
    },
    close: () => sender.close(),
  };
}
