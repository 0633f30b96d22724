import type { Notification } from './notification.js';

/** Where notifications go: a webhook or a command. */
export interface Receiver {
  /** One try. What it throws is logged, so it holds no secret. */
  send(notification: Notification, signal: AbortSignal): Promise<void>;
  close?(): Promise<void>;
}
