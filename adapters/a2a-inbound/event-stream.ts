import { once } from 'node:events';
import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { EventMessage, FastifyReply } from 'fastify';
import 'fastify-sse-v2';
import { serializeSSEEvent } from 'fastify-sse-v2/lib/sse.js';
import type { Router, RouterError } from '../../core/index.js';
import { errorForCaller } from './caller-error.js';
import { offHeap } from './off-heap.js';

/** Proxies and HTTP clients drop a silent response, some after ten seconds. */
const HEARTBEAT_MS = 5000;
const HEARTBEAT = serializeSSEEvent({ comment: ' waiting' });
const HEADERS = {
  'content-type': 'text/event-stream; charset=utf-8',
  'cache-control': 'no-cache,no-transform',
  'x-accel-buffering': 'no',
};

export interface Framing {
  success: (event: unknown) => object;
  failure: (error: RouterError) => EventMessage;
  /** Aborted when the caller has gone. */
  gone: AbortSignal;
  log: Router['log'];
}

async function write(
  response: ServerResponse,
  events: AsyncGenerator,
  { success, failure, gone, log }: Framing,
  first: { event: unknown },
): Promise<void> {
  const heartbeat = setInterval(() => response.writableNeedDrain || response.write(HEARTBEAT), HEARTBEAT_MS);
  const send = (event: unknown): boolean =>
    response.write(offHeap(serializeSSEEvent({ data: JSON.stringify(success(event)) })));
  try {
    send(first.event);
    // A snapshot may be large, and a stream may be open for hours.
    first.event = undefined;
    for await (const event of events) if (!send(event)) await once(response, 'drain', { signal: gone });
  } catch (thrown) {
    const error = errorForCaller(thrown, gone, log);
    if (error) response.write(serializeSSEEvent(failure(error)));
    // The loop has not done so if the first event failed, and the stream would count as open for good.
    await events.return(undefined);
  } finally {
    clearInterval(heartbeat);
    response.end();
  }
}

/**
 * Streams events as SSE, no faster than the caller reads. An error before the first event is thrown instead.
 * Only the frames are fastify-sse-v2's: its `reply.sse` keeps two stream pipelines for each response.
 */
export async function sendEvents(
  reply: FastifyReply,
  events: AsyncGenerator,
  framing: Framing,
): Promise<void> {
  const first = { event: (await events.next()).value as unknown };
  const response = reply
    .hijack()
    .raw.writeHead(200, { ...(reply.getHeaders() as OutgoingHttpHeaders), ...HEADERS });
  void write(response, events, framing, first);
}
