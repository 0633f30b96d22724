import { createServer, request as forward } from 'node:http';
import { text } from 'node:stream/consumers';
import { createParser } from 'eventsource-parser';
import { listening } from '../../adapters/a2a-peer/peers.fixture.js';
import { parsed } from './wire/json.js';

/**
 * A proxy that spoils a good server. A fault changes in place the `card`, a `request` on its way in, a `reply`'s
 * body or the `headers`, and `result` is short for a reply's JSON-RPC result. `request` may return a body to answer
 * with, and `event` the events to send in place of one.
 */
export async function brokenServer(upstream, fault) {
  const server = createServer((incoming, response) =>
    relay(incoming, response).catch(() => response.destroy()),
  );
  const url = await listening(server);

  async function relay(incoming, response) {
    const written = await text(incoming);
    const body = parsed(written);
    const headers = { ...incoming.headers };
    for (const name of ['host', 'connection', 'content-length']) Reflect.deleteProperty(headers, name);
    const call = {
      path: incoming.url,
      headers,
      body,
      method: body?.method,
      params: body?.params,
      incoming,
      response,
    };
    const answer = await fault.request?.(call);
    if (answer) {
      const envelope = { jsonrpc: '2.0', id: body?.id ?? null, ...answer };
      return response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(envelope));
    }

    const reply = await new Promise((resolve, reject) => {
      const outgoing = forward(
        upstream + call.path,
        { method: incoming.method, headers, agent: false },
        resolve,
      );
      response.on('close', () => outgoing.destroy());
      outgoing.on('error', reject).end(body ? JSON.stringify(body) : written);
    });
    const head = { ...reply.headers };
    delete head['content-length'];
    fault.headers?.(head, call);
    response.writeHead(reply.statusCode, head);
    if (reply.headers['content-type']?.startsWith('text/event-stream')) return relayEvents(reply, call);

    const json = parsed((await text(reply)).replaceAll(upstream, url));
    if (call.path.endsWith('agent-card.json')) fault.card?.(json);
    else if (json) fault.reply?.(json, call);
    if (json?.result) fault.result?.(json.result, call);
    response.end(JSON.stringify(json));
  }

  async function relayEvents(reply, call) {
    const parser = createParser({
      onEvent({ data }) {
        const frame = JSON.parse(data);
        for (const result of fault.event?.(frame.result, frame) ?? [frame.result]) {
          call.response.write(`data: ${JSON.stringify(call.method ? { ...frame, result } : frame)}\n\n`);
        }
      },
    });
    for await (const piece of reply.setEncoding('utf8')) parser.feed(piece);
    if (!fault.neverCloses) call.response.end();
  }

  return url;
}
