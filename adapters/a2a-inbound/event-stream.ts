import type { EventMessage, FastifyReply } from 'fastify';

/** Proxies and HTTP clients drop a silent response, some after ten seconds. */
const HEARTBEAT_MS = 5000;

export interface Framing {
  success: (event: unknown) => object;
  failure: (error: unknown) => EventMessage;
  /** Aborted when the caller has gone. */
  gone: AbortSignal;
}

/** The promise's value, or `undefined` after a heartbeat's time. */
function orSilence<T>(promise: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => resolve(undefined), HEARTBEAT_MS);
    void promise.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** Never throws: fastify-sse-v2 would turn that into an unhandled rejection. */
async function* frames(
  first: unknown,
  events: AsyncGenerator,
  framing: Framing,
): AsyncGenerator<EventMessage> {
  const { success, failure, gone } = framing;
  try {
    yield { data: JSON.stringify(success(first)) };
    let next = events.next();
    while (!gone.aborted) {
      const step = await orSilence(next);
      if (step?.done) return;
      yield step ? { data: JSON.stringify(success(step.value)) } : { comment: ' waiting' };
      if (step) next = events.next();
    }
  } catch (error) {
    if (!gone.aborted) yield failure(error);
  }
}

/** Streams events as SSE, no faster than the caller reads. An error before the first event is thrown instead. */
export async function sendEvents(
  reply: FastifyReply,
  events: AsyncGenerator,
  framing: Framing,
): Promise<void> {
  const first: unknown = (await events.next()).value;
  // fastify-sse-v2 does not end its source when the caller goes.
  const end = (): void => void events.return(undefined);
  if (framing.gone.aborted) end();
  else framing.gone.addEventListener('abort', end);
  reply.header('x-accel-buffering', 'no').sse(frames(first, events, framing));
}
