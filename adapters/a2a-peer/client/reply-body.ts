import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { isRecord, measureJson } from '../../../core/index.js';
import { peerErrors } from '../errors.js';
import { MAX_DEPTH, MAX_REPLY_BYTES, MAX_VALUES } from '../limits.js';

type Body = AsyncIterable<Uint8Array>;

const HEARTBEAT = /^(ping|heartbeat|keep-?alive)$/;
/** Servers that also speak OpenAI's API end a stream with `[DONE]`. */
const NO_CONTENT = /^\s*(\[DONE\]\s*)?$/;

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

const [QUOTE, BACKSLASH, OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET] = Buffer.from('"\\{}[]');

/** Gives the places in each chunk at which a JSON object or list of the top level has ended. */
function endFinder(): (chunk: Uint8Array) => number[] {
  let depth = 0;
  let inString = false;
  let isEscaped = false;
  return (chunk) => {
    const ends: number[] = [];
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at];
      if (isEscaped) isEscaped = false;
      else if (byte === QUOTE) inString = !inString;
      else if (inString) isEscaped = byte === BACKSLASH;
      else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) depth++;
      else if ((byte === CLOSE_BRACE || byte === CLOSE_BRACKET) && --depth === 0) ends.push(at + 1);
    }
    return ends;
  };
}

/**
 * A body of one JSON value, or of one after another, as LiteLLM streams. The bytes of each wait outside the heap until
 * they are known to be within the limit.
 */
async function* documentsIn(body: Body): AsyncGenerator {
  const endsIn = endFinder();
  const pieces: Uint8Array[] = [];
  let bytes = 0;
  const add = (piece: Uint8Array): void => {
    bytes += piece.byteLength;
    if (bytes > MAX_REPLY_BYTES) throw peerErrors.tooManyBytes();
    pieces.push(piece);
  };
  const takeText = (): string => {
    bytes = 0;
    return new TextDecoder().decode(Buffer.concat(pieces.splice(0)));
  };
  for await (const chunk of body) {
    let start = 0;
    for (const end of endsIn(chunk)) {
      add(chunk.subarray(start, end));
      start = end;
      yield parse(takeText());
    }
    add(chunk.subarray(start));
  }
  const rest = takeText();
  if (rest.trim() !== '') yield parse(rest);
}

/** A body that is one JSON value. */
export async function jsonIn(body: Body): Promise<unknown> {
  for await (const value of documentsIn(body)) return value;
  throw peerErrors.garbled('it is empty');
}

/** The parser holds back a CR at the end of a chunk until it sees whether LF follows, which may be never. */
function lineEndFixer(): (text: string) => string {
  let afterCr = false;
  return (text) => {
    const rest = afterCr && text.startsWith('\n') ? text.slice(1) : text;
    if (text !== '') afterCr = text.endsWith('\r');
    return rest.replace(/\r\n?/g, '\n');
  };
}

/** The JSON value of each server-sent event. The limits hold for each, so a stream may be of any length. */
async function* eventsIn(body: Body): AsyncGenerator {
  const events: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (event) => events.push(event) });
  const decoder = new TextDecoder();
  const withLineFeeds = lineEndFixer();
  const parsed = function* (): Generator {
    for (const { event = '', data } of events.splice(0)) {
      if (NO_CONTENT.test(data) || HEARTBEAT.test(event)) continue;
      yield event === 'error' && !/^\s*\{/.test(data) ? { error: data } : parse(data);
    }
  };

  let bytes = 0;
  let lines = 0;
  for await (const chunk of body) {
    const text = withLineFeeds(decoder.decode(chunk, { stream: true }));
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

const isBatch = (value: unknown): value is unknown[] =>
  Array.isArray(value) && value.length > 0 && value.every((item) => isRecord(item) && 'jsonrpc' in item);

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
  else for await (const value of documentsIn(whole())) yield* isBatch(value) ? value : [value];
}
