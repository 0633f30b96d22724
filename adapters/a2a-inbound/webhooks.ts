import type { CommitParticipant, Router, SendScope } from '../../core/index.js';

export interface WebhookScope extends SendScope {
  /** The version of A2A that the caller speaks, and in which its webhook is called. */
  version: '1.0' | '0.3';
}

type Params = Record<string, unknown>;

/** A2A's push notification operations, on the params and results of 1.0. A plugin provides them. */
export interface Webhooks {
  create(params: Params, scope: WebhookScope): Promise<object>;
  get(params: Params, scope: WebhookScope): Promise<object>;
  list(params: Params, scope: WebhookScope): Promise<object>;
  delete(params: Params, scope: WebhookScope): Promise<object>;
  /** Checks a config that comes with a message, and returns what stores it with that. */
  withMessage(config: unknown, scope: WebhookScope): CommitParticipant;
}

const provided = new WeakMap<Router, Webhooks>();

export function provideWebhooks(router: Router, webhooks: Webhooks): void {
  provided.set(router, webhooks);
}

export function webhooksOf(router: Router): Webhooks | undefined {
  return provided.get(router);
}
