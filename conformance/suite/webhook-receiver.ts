import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import type { Evidence } from './check.js';
import type { ConformOptions } from './options.js';
import { headerLines } from './wire/client.js';
import { parsed } from './wire/json.js';

export interface Delivery extends Evidence {
  method: string | undefined;
  headers: IncomingHttpHeaders;
  body: unknown;
}

export interface Webhook {
  url: string;
  deliveries: Delivery[];
}

export interface WebhookReceiver {
  /** A new webhook, which answers its first `refusals` calls with 503. */
  open(refusals?: number): Webhook;
  close(): void;
}

export async function startWebhookReceiver(forwarded: ConformOptions['webhook']): Promise<WebhookReceiver> {
  const hooks = new Map<string, Webhook & { refusals: number }>();
  const server = createServer((request, response) => {
    const { method, url = '', headers } = request;
    const hook = hooks.get(url.slice(url.lastIndexOf('/') + 1));
    const receive = (body: string): void => {
      const status = !hook ? 404 : hook.deliveries.length < hook.refusals ? 503 : 200;
      const lines = [`The server called: ${String(method)} ${url}`, ...headerLines(headers), body];
      const exchange = { request: lines.join('\n'), reply: `HTTP ${status}` };
      hook?.deliveries.push({ exchange, method, headers, body: parsed(body) });
      response.writeHead(status).end();
    };
    text(request).then(receive, () => response.destroy());
  });
  await once(server.listen(forwarded?.port ?? 0, '127.0.0.1'), 'listening');
  const base =
    forwarded?.url.replace(/\/+$/, '') ?? `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    open(refusals = 0) {
      const name = randomUUID();
      const hook = { url: `${base}/${name}`, deliveries: [], refusals };
      hooks.set(name, hook);
      return hook;
    },
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}
