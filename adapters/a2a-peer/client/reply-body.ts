import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { measureJson } from '../../../core/index.js';
import { peerErrors } from '../errors.js';
import { MAX_DEPTH, MAX_REPLY_BYTES, MAX_VALUES } from '../limits.js';

type Body = AsyncIterable<Uint8Array>;

const HEARTBEAT = /^(ping|heartbeat|keep-?alive)$/;

function parse(json: string): unknown {
  // The text is measured first, since it is the parsing that would exhaust the heap.
  const { values, depth } = measureJson(json, MAX_VALUES);
  if (depth > MAX_DEPTH) throw peerErrors.tooLarge(`${MAX_DEPTH} levels of nesting`);
  if (values > MAX_VALUES) throw peerErrors.tooManyValues();
  try {
    return JSON.parse(json);
  } catch {
    throw peerErrors.garbled('it is not JSON');
  }
}

/** A body that is one JSON value. Its bytes wait outside the heap until they are known to be within the limit. */
export async function jsonIn(body: Body): Promise<unknown> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body) {
    bytes += chunk.byteLength;
    if (bytes > MAX_REPLY_BYTES) throw peerErrors.tooManyBytes();
    chunks.push(chunk);
  }
  return parse(new TextDecoder().decode(Buffer.concat(chunks.splice(0))));
}

/** The JSON value of each server-sent event. The limits hold for each, so a stream may be of any length. */
async function* eventsIn(body: Body): AsyncGenerator {
  const events: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (event) => events.push(event) });
  const decoder = new TextDecoder();
  const parsed = function* (): Generator {
    for (const { event = '', data } of events.splice(0))
      if (data.trim() !== '' && !HEARTBEAT.test(event)) yield parse(data);
  };

  let bytes = 0;
  let lines = 0;
  for await (const chunk of body) {
    const text = decoder.decode(chunk, { stream: true });
    bytes += chunk.byteLength;
    lines += text.match(/^data/gm)?.length ?? 0;
    if (bytes > MAX_REPLY_BYTES) throw peerErrors.tooManyBytes();
    parser.feed(text);
    if (events.length > 0) [bytes, lines] = [0, 0];
    if (lines > MAX_VALUES) throw peerErrors.tooManyValues();
    yield* parsed();
  }
  // Some servers leave out the blank line after their last event.
  parser.feed('\n\n');
  yield* parsed();
}

/** The JSON values of a reply. Peers answer either kind of call in either way, and mislabel it, so its first byte decides. */
export async function* valuesIn(body: Body): AsyncGenerator {
  const chunks = body[Symbol.asyncIterator]();
  let first = await chunks.next();
  const startOf = (chunk: Uint8Array): string => new TextDecoder().decode(chunk).trimStart();
  while (!first.done && startOf(first.value) === '') first = await chunks.next();
  if (first.done) return;

  const head = first.value;
  const whole = async function* (): Body {
    yield head;
    yield* { [Symbol.asyncIterator]: () => chunks };
  };
  // An event stream opens with a comment, or with the name of a field.
  if (/^[:a-z]/.test(startOf(head))) yield* eventsIn(whole());
  else yield await jsonIn(whole());
}
