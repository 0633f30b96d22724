import { createParser } from 'eventsource-parser';
import { Agent, type Dispatcher, request } from 'undici';
import { type Exchange, Failure } from '../check.js';
import { headerLines, type Reply } from './client.js';
import { parsed } from './json.js';
import type { Outcome } from './outcome.js';
import { type Frame, Stream } from './stream.js';

export interface HttpRequest {
  method: string;
  url: string;
  headers: Record<string, string>;
  body?: string;
  timeoutMs: number;
}

/** Reads a binding's result or error out of a JSON body. */
export type Unwrap = (body: unknown, status: number) => Outcome;

const MAX_REPLY_CHARACTERS = 64 * 1024 * 1024;

/** It follows no redirect. Each call has its own connection, so that dropping one disturbs no other. */
const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0, pipelining: 0 });

interface Opened {
  exchange: Exchange;
  response: Dispatcher.ResponseData;
}

async function open({ method, url, headers, body }: HttpRequest, signal: AbortSignal): Promise<Opened> {
  const lines = [`${method} ${url}`, ...headerLines(headers), body ?? ''];
  const exchange = { request: lines.join('\n').trimEnd(), reply: '' };
  try {
    const response = await request(url, { method, headers, body, signal, dispatcher });
    // A body that is dropped unread reports that as an error.
    response.body.on('error', () => undefined);
    exchange.reply = [`HTTP ${response.statusCode}`, ...headerLines(response.headers), ''].join('\n');
    return { exchange, response };
  } catch (error) {
    exchange.reply = `(${String(error)})`;
    throw new Failure('a reply', [{ exchange }]);
  }
}

async function* textOf({ exchange, response }: Opened): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  for await (const bytes of response.body as AsyncIterable<Buffer>) {
    const text = decoder.decode(bytes, { stream: true });
    exchange.reply += text;
    if (exchange.reply.length > MAX_REPLY_CHARACTERS) throw new Error('the reply is larger than 64 MiB');
    yield text;
  }
}

async function jsonOf(opened: Opened): Promise<unknown> {
  let whole = '';
  for await (const text of textOf(opened)) whole += text;
  return parsed(whole);
}

export async function callHttp(call: HttpRequest, unwrap: Unwrap = (result) => ({ result })): Promise<Reply> {
  const opened = await open(call, AbortSignal.timeout(call.timeoutMs));
  const { exchange, response } = opened;
  const body = await jsonOf(opened).catch((error: unknown) => {
    exchange.reply += `\n(${String(error)})`;
    throw new Failure('a whole reply', [opened]);
  });
  const { statusCode: status, headers } = response;
  return { exchange, status, headers, body, ...unwrap(body, status) };
}

async function* framesOf(opened: Opened, unwrap: Unwrap): AsyncGenerator<Frame> {
  const { statusCode, headers } = opened.response;
  const frameOf = (body: unknown): Frame => ({ body, ...unwrap(body, statusCode) });
  if (!String(headers['content-type']).startsWith('text/event-stream')) {
    yield frameOf(await jsonOf(opened));
    return;
  }
  const ready: string[] = [];
  const parser = createParser({ onEvent: ({ data }) => ready.push(data) });
  for await (const text of textOf(opened)) {
    parser.feed(text);
    yield* ready.splice(0).map((data) => frameOf(parsed(data)));
  }
}

export async function streamHttp(call: HttpRequest, unwrap: Unwrap): Promise<Stream> {
  const { timeoutMs } = call;
  const controller = new AbortController();
  const timer = setTimeout(
    () => controller.abort(new Error(`nothing within ${timeoutMs / 1000} s`)),
    timeoutMs,
  );
  const headers = { accept: 'text/event-stream', ...call.headers };
  const opened = await open({ ...call, headers }, controller.signal).finally(() => clearTimeout(timer));
  return new Stream({
    exchange: opened.exchange,
    frames: framesOf(opened, unwrap),
    status: opened.response.statusCode,
    headers: opened.response.headers,
    timeoutMs,
    close: () => controller.abort(),
  });
}
