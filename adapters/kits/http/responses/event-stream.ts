import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import type { FastifyReply } from 'fastify';
import type { Router, RouterError } from '../../../../core/index.js';
import { errorForCaller } from './errors.js';
import { offHeap } from './off-heap.js';

/** Proxies and HTTP clients drop a silent response, some after ten seconds. */
const HEARTBEAT_MS = 5000;
const HEARTBEAT = ': waiting\n\n';
const HEADERS = {
  'content-type': 'text/event-stream; charset=utf-8',
  'cache-control': 'no-cache,no-transform',
  'x-accel-buffering': 'no',
};

/** How `reply.sendEvents` turns events into frames. */
export interface EventFormat<Event> {
  /** The JSON of an event. @default the event itself */
  data?: (event: Event) => unknown;
  /** The last frame of a stream that fails. @default `{ event: 'error', data: { code, message } }` */
  failure?: (error: RouterError) => { event?: 'error'; data: unknown };
}

/** JSON has no line break, so it is one `data` line. */
const frameOf = (data: unknown): string => `data: ${JSON.stringify(data)}\n\n`;

function failureFrameOf(error: RouterError, { failure }: Pick<EventFormat<unknown>, 'failure'>): string {
  const { code, message } = error;
  const { event, data } = failure?.(error) ?? { event: 'error', data: { code, message } };
  return `${event ? `event: ${event}\n` : ''}${frameOf(data)}`;
}

async function write<Event>(
  response: ServerResponse,
  taken: Event[],
  events: AsyncGenerator<Event>,
  format: EventFormat<Event>,
  gone: AbortSignal,
  log: Router['log'],
): Promise<void> {
  const heartbeat = setInterval(() => response.writableNeedDrain || response.write(HEARTBEAT), HEARTBEAT_MS);
  const send = (event: Event): boolean =>
    response.write(offHeap(frameOf(format.data ? format.data(event) : event)));
  // A snapshot may be large, and a stream may be open for hours. An async function keeps even its temporary values while it waits.
  const sendTaken = (): void => taken.splice(0).forEach(send);
  try {
    sendTaken();
    for await (const event of events) if (!send(event)) await once(response, 'drain', { signal: gone });
  } catch (thrown) {
    const error = errorForCaller(thrown, gone, log);
    if (error) response.write(failureFrameOf(error, format));
    // The loop has not done so if the first event failed, and the stream would count as open for good.
    await events.return(undefined);
  } finally {
    clearInterval(heartbeat);
    response.end();
  }
}

export async function sendEvents<Event>(
  reply: FastifyReply,
  events: AsyncGenerator<Event>,
  format: EventFormat<Event>,
  log: Router['log'],
): Promise<void> {
  const first = await events.next();
  const { raw } = reply.hijack();
  for (const [name, value] of Object.entries(reply.getHeaders()))
    if (value !== undefined) raw.setHeader(name, value);
  void write(
    raw.writeHead(200, HEADERS),
    first.done ? [] : [first.value],
    events,
    format,
    reply.request.gone,
    log,
  );
}
