export { retryDelivery } from './retries.js';
export { type WebhookPost, WebhookSender, type WebhookSenderOptions } from './sender.js';
