import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import { ErrorCode, JSONRPCMessageSchema } from '@modelcontextprotocol/sdk/types.js';
import type { FastifyInstance } from 'fastify';
import { DEFAULT_CALLER, isRecord, messageOf, type SocketService } from '../../core/index.js';
import { parseJsonBody } from '../a2a-inbound/index.js';
import { createServer } from './server.js';
import type { Toolbox } from './tool.js';

const failure = (id: unknown, code: number, message: string): object => ({
  jsonrpc: '2.0',
  id,
  error: { code, message },
});

/** Serves one relay, which passes the lines of its stdio on as they are. */
export async function serveRelay(
  box: Toolbox,
  ...[send, gone]: Parameters<SocketService>
): ReturnType<SocketService> {
  const server = createServer(box, box.options.agents, DEFAULT_CALLER, 'stdio');
  const transport: Transport = {
    start: () => Promise.resolve(),
    send: (message) => Promise.resolve(message).then(send),
    close: () => Promise.resolve(transport.onclose?.()),
  };
  await server.connect(transport);
  gone.addEventListener('abort', () => void server.close());

  return (line) => {
    let json: unknown;
    try {
      json = parseJsonBody(Buffer.from(line));
    } catch (error) {
      send(failure(null, ErrorCode.ParseError, messageOf(error)));
      return;
    }
    const { data } = JSONRPCMessageSchema.safeParse(json);
    if (data) transport.onmessage?.(data);
    else
      send(
        failure(
          isRecord(json) ? (json.id ?? null) : null,
          ErrorCode.InvalidRequest,
          'Not a JSON-RPC 2.0 message.',
        ),
      );
  };
}

/** Streamable HTTP without sessions: each request gets a server of its own. */
export async function addRoutes(app: FastifyInstance, box: Toolbox): Promise<void> {
  const { StreamableHTTPServerTransport } =
    await import('@modelcontextprotocol/sdk/server/streamableHttp.js');
  app.post('/mcp', async (request, reply) => {
    const body = parseJsonBody(request.body as Buffer | undefined);
    const { caller, agents } = request.identity;
    const server = createServer(
      box,
      box.options.agents.filter((agent) => agents?.includes(agent) ?? true),
      caller,
      'http',
    );
    const transport = new StreamableHTTPServerTransport();
    reply.hijack().raw.on('close', () => void server.close());
    await server.connect(transport);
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
