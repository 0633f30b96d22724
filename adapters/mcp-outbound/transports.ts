import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import {
  ErrorCode,
  isJSONRPCRequest,
  type JSONRPCMessage,
  JSONRPCMessageSchema,
} from '@modelcontextprotocol/sdk/types.js';
import { DEFAULT_CALLER, hasCode, isRecord, messageOf, type SocketService } from '../../core/index.js';
import { HTTP_DEFAULTS, type HttpApp, httpErrors, RequestMemory } from '../kits/http/index.js';
import { createServer } from './server.js';
import type { Shared } from './tools/tool.js';

const failure = (id: unknown, code: number, message: string): object => ({
  jsonrpc: '2.0',
  id,
  error: { code, message },
});

const MAX_ENVELOPE_CHARACTERS = 4096;

/** A request's id, read without its params, which are the only object in it. A client waits for a reply with that id. */
function idIn(line: string): unknown {
  const from = line.indexOf('{', line.indexOf('{') + 1);
  const to = line.lastIndexOf('}', line.lastIndexOf('}') - 1) + 1;
  const envelope = from < 0 ? line : `${line.slice(0, from)}0${line.slice(to)}`;
  if (envelope.length > MAX_ENVELOPE_CHARACTERS) return null;
  try {
    const json: unknown = JSON.parse(envelope);
    return isRecord(json) ? (json.id ?? null) : null;
  } catch {
    return null;
  }
}

/** Serves one relay, which passes the lines of its stdio on as they are. */
export async function serveRelay(
  shared: Shared,
  ...[send, gone]: Parameters<SocketService>
): ReturnType<SocketService> {
  const maxBytes = shared.options.maxBodyBytes ?? HTTP_DEFAULTS.maxBodyBytes;
  /** The large requests that are open: how to release the memory of each, and its id. */
  const held = new Map<() => void, unknown>();
  const releaseWhere = (isOver: (id: unknown) => boolean): void => {
    for (const [release, id] of held) if (isOver(id) && held.delete(release)) release();
  };

  const server = createServer(shared, shared.options.agents, DEFAULT_CALLER, 'stdio');
  const transport: Transport = {
    start: () => Promise.resolve(),
    send(message) {
      if ('id' in message) releaseWhere((id) => id === message.id);
      return Promise.resolve(message).then(send);
    },
    close: () => Promise.resolve(transport.onclose?.()),
  };
  await server.connect(transport);
  gone.addEventListener('abort', () => {
    releaseWhere(() => true);
    void server.close();
  });

  const receive = (line: string, hold: (release: () => void) => void): JSONRPCMessage => {
    const bytes = Buffer.byteLength(line);
    if (bytes > maxBytes) throw httpErrors.bodyTooLarge(maxBytes);
    const memory = new RequestMemory(hold);
    memory.reserve(bytes);
    const { data } = JSONRPCMessageSchema.safeParse(memory.parse(line));
    if (!data) throw new Error('Not a JSON-RPC 2.0 message.');
    return data;
  };

  return (line) => {
    let release: (() => void) | undefined;
    try {
      const message = receive(line, (given) => (release = given));
      if (release && isJSONRPCRequest(message) && !gone.aborted) held.set(release, message.id);
      else release?.();
      // A canceled request gets no reply.
      if ('method' in message && message.method === 'notifications/cancelled')
        releaseWhere((id) => id === message.params?.requestId);
      transport.onmessage?.(message);
    } catch (error) {
      release?.();
      if (hasCode(error, 'PARSE_ERROR')) send(failure(null, ErrorCode.ParseError, messageOf(error)));
      else send(failure(idIn(line), ErrorCode.InvalidRequest, messageOf(error)));
    }
  };
}

/** Streamable HTTP without sessions: each request gets a server of its own. */
export async function addRoutes(app: HttpApp, shared: Shared): Promise<void> {
  const { StreamableHTTPServerTransport } =
    await import('@modelcontextprotocol/sdk/server/streamableHttp.js');
  app.post('/mcp', async (request, reply) => {
    const { body } = request;
    if (body === undefined) throw httpErrors.parseError();
    const { caller, agents = shared.options.agents } = request.identity;
    const server = createServer(shared, agents, caller, 'http');
    const transport = new StreamableHTTPServerTransport();
    await server.connect(transport);
    reply.hijack().raw.on('close', () => void server.close());
    await transport.handleRequest(request.raw, reply.raw, body);
  });
  app.route({
    method: ['GET', 'DELETE'],
    url: '/mcp',
    handler: (_request, reply) =>
      reply
        .code(405)
        .header('allow', 'POST')
        .send(failure(null, ErrorCode.InvalidRequest, 'Use POST.')),
  });
}
