import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

export interface WebhookSink {
  /** The URL of a webhook that adds what it takes to `taken`. If it `failsOnce`, it refuses its first call. */
  open(name: string, taken: unknown[], failsOnce: boolean): string;
  close(): Promise<void>;
}

export async function startWebhookSink(): Promise<WebhookSink> {
  const hooks = new Map<string | undefined, { taken: unknown[]; failsOnce: boolean }>();
  const server = createServer((request, response) => {
    const hook = hooks.get(request.url);
    const take = (event: unknown): void => {
      response.writeHead(!hook ? 404 : hook.failsOnce ? 503 : 200).end();
      if (hook?.failsOnce) hook.failsOnce = false;
      else hook?.taken.push(event);
    };
    json(request).then(take, () => response.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    open(name, taken, failsOnce) {
      hooks.set(`/${name}`, { taken, failsOnce });
      return `http://127.0.0.1:${(server.address() as AddressInfo).port}/${name}`;
    },
    async close() {
      server.closeAllConnections();
      await once(server.close(), 'close');
    },
  };
}
