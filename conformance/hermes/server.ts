import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { isRecord } from '../../core/index.js';
import { HermesError, type HermesParams, METHODS } from './methods.js';
import { type HermesAgent, type HermesTask, HermesTasks, statusOf } from './tasks.js';

export interface ScriptedHermesOptions {
  agent: HermesAgent;
  token?: string;
  /** `false` is how Hermes serves a further profile. @default true */
  streaming?: boolean;
  /** @default 300000 */
  replyTimeoutMs?: number;
  /** @default 5000 */
  keepaliveMs?: number;
  /** @default 5 */
  maxTurns?: number;
  /** POSTs a minute. @default 60 */
  rateLimit?: number;
}

export interface ScriptedHermes {
  url: string;
  /** Every call that got past the guards, in order. */
  calls: { method: string; params: HermesParams }[];
  tasks: HermesTasks;
  /** Cuts every connection, as a network would. */
  cutConnections(): void;
  close(): Promise<void>;
}

const MAX_BODY_BYTES = 1024 * 1024;
const ORPHAN_MS = 300_000;

/** `url`, `stateTransitionHistory` and the security fields are in shapes from before 1.0. */
function cardOf(url: string, { token, streaming = true }: ScriptedHermesOptions): object {
  return {
    name: 'hermes-scripted',
    description: 'A scripted stand-in for Hermes Agent.',
    version: '1.0.0',
    url,
    provider: { organization: 'Hermes Agent', url },
    supportedInterfaces: [{ url, protocolBinding: 'JSONRPC', protocolVersion: '1.0' }],
    capabilities: {
      streaming,
      pushNotifications: true,
      stateTransitionHistory: false,
      extendedAgentCard: false,
    },
    defaultInputModes: ['text/plain'],
    defaultOutputModes: ['text/plain'],
    skills: [{ id: 'toolset.web', name: 'web', description: 'The web.', tags: ['web'] }],
    ...(token && {
      securitySchemes: { bearer: { type: 'http', scheme: 'bearer' } },
      security: [{ bearer: [] }],
    }),
  };
}

/** The body is read by `Content-Length` alone, so a chunked one counts as empty. */
async function bodyOf(request: IncomingMessage): Promise<Record<string, unknown>> {
  const length = Number(request.headers['content-length'] ?? 0);
  const written = await text(request);
  if (length > MAX_BODY_BYTES) throw new HermesError(-32700, 'payload too large', 413);
  try {
    const body: unknown = length === 0 ? {} : JSON.parse(written);
    if (isRecord(body)) return body;
  } catch {
    // It is refused below, like a batch.
  }
  throw new HermesError(-32700, 'parse error', 400);
}

/** One POST and no retry, with the reply cut to 2,000 characters. */
function notify(task: HermesTask): void {
  const status = statusOf({ ...task, reply: task.reply.slice(0, 2000) });
  const body = JSON.stringify({ statusUpdate: { taskId: task.id, contextId: task.contextId, status } });
  if (task.webhook) fetch(task.webhook, { method: 'POST', body }).catch(() => undefined);
}

function reply(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}

/**
 * Serves, on loopback, what Hermes' A2A gateway is documented to do, with its departures from A2A. It signs no
 * webhook, writes no transcript and serves one profile.
 *
 * @example
 * const hermes = await startScriptedHermes({ agent: (text) => `You said: ${text}` });
 */
export async function startScriptedHermes(options: ScriptedHermesOptions): Promise<ScriptedHermes> {
  const {
    agent,
    token,
    replyTimeoutMs = 300_000,
    keepaliveMs = 5000,
    maxTurns = 5,
    rateLimit = 60,
  } = options;
  const tasks = new HermesTasks({ agent, replyTimeoutMs, maxTurns, notify });
  const calls: ScriptedHermes['calls'] = [];
  const posts: number[] = [];

  function get({ url, headers }: IncomingMessage): object | undefined {
    if (url === '/.well-known/agent-card.json' || url === '/.well-known/agent.json')
      return cardOf(`http://${headers.host ?? ''}/`, options);
    if (url === '/metrics') return { inbound_total: calls.length };
    return url === '/' || url === '/health' ? { status: 'ok', agent: 'hermes-scripted' } : undefined;
  }

  async function post(request: IncomingMessage, response: ServerResponse): Promise<void> {
    let id: unknown = null;
    try {
      if (token && request.headers.authorization !== `Bearer ${token}`)
        throw new HermesError(-32050, 'unauthorized', 401);
      const body = await bodyOf(request);
      id = body.id ?? null;
      if (posts.filter((time) => time > Date.now() - 60_000).length >= rateLimit)
        throw new HermesError(-32051, 'rate limit exceeded', 429);
      posts.push(Date.now());
      if (!['1.0', '1.0.0'].includes(String(request.headers['a2a-version'] ?? '1.0')))
        throw new HermesError(-32602, 'unsupported A2A-Version');

      const call = { method: String(body.method), params: (body.params ?? {}) as HermesParams };
      const method = METHODS.get(call.method);
      if (!method) throw new HermesError(-32601, 'method not found');
      calls.push(call);
      const result = await method({ tasks, params: call.params, id, response, keepaliveMs });
      if (result !== undefined) reply(response, 200, { jsonrpc: '2.0', id, result });
    } catch (error) {
      if (!(error instanceof HermesError)) throw error;
      reply(response, error.status, {
        jsonrpc: '2.0',
        id,
        error: { code: error.code, message: error.message },
      });
    }
  }

  const server = createServer((request, response) => {
    response.setHeader('connection', 'close');
    const page = request.method === 'GET' ? get(request) : undefined;
    if (request.method === 'POST') post(request, response).catch(() => response.destroy());
    else reply(response, page ? 200 : 404, page ?? { error: 'not found' });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const sweeper = setInterval(() => tasks.sweep(ORPHAN_MS), 60_000).unref();
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    calls,
    tasks,
    cutConnections: () => server.closeAllConnections(),
    async close() {
      clearInterval(sweeper);
      tasks.shutDown();
      server.closeAllConnections();
      await new Promise((closed) => server.close(closed));
    },
  };
}
