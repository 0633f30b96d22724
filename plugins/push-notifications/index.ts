import { defineFactory, MAX_SECONDS, type Plugin, Type } from '../../core/index.js';
import { Deliveries } from './deliveries.js';
import type { Resolver } from './targets.js';
import { webhooksFor } from './webhooks.js';

const GIVE_UP_SECONDS = 24 * 60 * 60;

const Options = Type.Object({
  allowHosts: Type.Optional(
    Type.Array(
      Type.Refine(
        Type.String(),
        (host) => /^([\w.-]+|\[?[\da-f:.]*:[\da-f:.]*:[\da-f:.]*\]?)$/i.test(host),
        () => 'must be a name or an address, with no scheme, port or wildcard',
      ),
      { description: 'Loopback, private or link-local hosts that webhooks may be at, on any port.' },
    ),
  ),
  giveUpSeconds: Type.Optional(
    Type.Number({
      minimum: 0,
      maximum: MAX_SECONDS,
      default: GIVE_UP_SECONDS,
      description: 'How long one event is tried before its webhook is dropped.',
    }),
  ),
  resolver: Type.Optional(
    Type.Unsafe<Resolver>(
      Type.Unknown({ description: "In code only: looks names up in place of the system's resolver." }),
    ),
  ),
});

/**
 * Calls the webhooks that callers register for their tasks.
 *
 * @example
 * plugins: [pushNotifications({ allowHosts: ['hooks.internal'] })]
 */
export const pushNotifications = defineFactory(
  Options,
  ({ allowHosts = [], giveUpSeconds = GIVE_UP_SECONDS, resolver }): Plugin => {
    let deliveries: Deliveries | undefined;
    return {
      name: 'push-notifications',
      async setup(router, host) {
        const [{ Targets }, { PushSender }] = await Promise.all([
          import('./targets.js'),
          import('./sender.js'),
        ]);
        const targets = new Targets(allowHosts, resolver);
        deliveries = new Deliveries(router, host, new PushSender(targets, giveUpSeconds));
        host.services.provide('webhooks', webhooksFor(router, host, targets, deliveries));
        router.hooks.sweep.tapPromise('push-notifications', async (away) => deliveries?.resume(away));
        router.hooks.card.tap('push-notifications', ({ capabilities }) => {
          capabilities.pushNotifications = true;
        });
      },
      start: () => deliveries?.start(),
      stop: () => deliveries?.close(),
    };
  },
);

export default pushNotifications;
