import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { isRecord } from '../../core/index.js';
import { ModelReply, refuse } from './reply.js';
import { chatCompletions } from './wires/chat-completions.js';
import { gemini } from './wires/gemini.js';
import { messages } from './wires/messages.js';
import { responses } from './wires/responses.js';
import type { Conversation, Fields } from './wires/wire.js';

const WIRES = [responses, messages, gemini, chatCompletions];

/** One call from an agent to the model. */
export interface ModelRequest {
  /** The user's newest message. */
  prompt: string;
  /** Every user message of the conversation, oldest first. */
  prompts: string[];
  /** What tools have returned since the newest message. */
  toolOutputs: string[];
  /** The model that the agent asks for. */
  model: string;
  /** Only Codex tells it. */
  threadId: string | undefined;
  body: Fields;
}

/** Decides one model response. The response completes when the script returns. */
export type ModelScript = (request: ModelRequest, reply: ModelReply) => unknown;

/** Gives the image for a prompt, in base64, or nothing to refuse it. */
export type ImageScript = (prompt: string) => string | undefined;

export interface ScriptedModel {
  url: string;
  /** Every request that the script has been given, in order. */
  requests: ModelRequest[];
  /** The `host:port` or URL of all that it was asked for as a proxy. It passes nothing on. */
  refused: string[];
  close(): Promise<void>;
}

function requestOf({ entries, model, threadId }: Conversation, body: Fields): ModelRequest {
  const prompts = entries.flatMap((entry) => ('prompt' in entry ? entry.prompt : []));
  const toolOutputs = entries
    .slice(entries.findLastIndex((entry) => 'prompt' in entry) + 1)
    .flatMap((entry) => ('toolOutput' in entry ? entry.toolOutput : []));
  return { prompt: prompts.at(-1) ?? '', prompts, toolOutputs, model, threadId, body };
}

async function bodyOf(incoming: IncomingMessage): Promise<Fields> {
  const body = await json(incoming);
  if (!isRecord(body)) throw new TypeError('The request is not a JSON object.');
  return body;
}

async function serveImage(
  incoming: IncomingMessage,
  response: ServerResponse,
  draw: ImageScript,
): Promise<void> {
  const image = draw(String((await bodyOf(incoming)).prompt));
  if (image === undefined) refuse(response, 400, 'refused by the script');
  else
    response
      .writeHead(200, { 'content-type': 'application/json' })
      .end(JSON.stringify({ created: 0, data: [{ b64_json: image }] }));
}

/** The variables that make the model an agent's proxy for all but loopback, so that nothing can leave the machine. */
export function proxyVariables(modelUrl: string): Record<string, string> {
  const proxies = { HTTP_PROXY: modelUrl, HTTPS_PROXY: modelUrl, ALL_PROXY: modelUrl, NO_PROXY: '127.0.0.1' };
  const lowerCase = Object.entries(proxies).map(([name, value]) => [name.toLowerCase(), value] as const);
  return { ...proxies, ...Object.fromEntries(lowerCase) };
}

/**
 * Serves a model provider on loopback whose every answer comes from `script`. It speaks the streaming forms of OpenAI's
 * Responses and Chat Completions, Anthropic's Messages and the Gemini API, and with `draw` OpenAI's Images API.
 *
 * @example
 * const model = await startScriptedModel(({ prompt }, reply) => reply.say(`You said: ${prompt}`));
 */
export async function startScriptedModel(script: ModelScript, draw?: ImageScript): Promise<ScriptedModel> {
  const requests: ModelRequest[] = [];
  const refused: string[] = [];
  const server = createServer((incoming, response) => {
    const [path = ''] = (incoming.url ?? '').split('?');
    const wire = WIRES.find((candidate) => candidate.path.test(path));
    if (!path.startsWith('/')) refused.push(path);
    if (draw && path === '/v1/images/generations') {
      serveImage(incoming, response, draw).catch((error: unknown) => refuse(response, 500, String(error)));
      return;
    }
    if (!wire) {
      refuse(response, 404, 'not served by the scripted model');
      return;
    }
    const reply = new ModelReply(response, wire);
    const answer = async (): Promise<void> => {
      const body = await bodyOf(incoming);
      const conversation = wire.read(body, path);
      if (conversation.isAside) {
        reply.say('Untitled');
      } else {
        const request = requestOf(conversation, body);
        requests.push(request);
        await script(request, reply);
      }
      reply.complete();
    };
    answer().catch((error: unknown) => {
      reply.fail('invalid_prompt', `The model script threw: ${String(error)}`);
    });
  });
  server.on('connect', ({ url = '' }, socket) => {
    refused.push(url);
    // An agent may hang up before it has read the refusal.
    socket.on('error', () => undefined).end('HTTP/1.1 403 Forbidden\r\n\r\n', () => socket.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const address = server.address();
  if (!isRecord(address)) throw new Error('The scripted model has no port.');
  return {
    url: `http://127.0.0.1:${String(address.port)}`,
    requests,
    refused,
    async close() {
      server.closeAllConnections();
      await once(server.close(), 'close');
    },
  };
}
