import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect, createServer as createTcpServer } from 'node:net';
import { json } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { AgentCard, Message, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from '@a2a-js/sdk';
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from '@a2a-js/sdk/server';
import { jsonRpcHandler, restHandler, UserBuilder } from '@a2a-js/sdk/server/express';
import express from 'express';
import { onTestFinished } from 'vitest';
import { textOf } from '../../core/index.js';

export async function listening(server, port = 0) {
  await once(server.listen(port, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.closeAllConnections?.();
    server.close();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

/** Passes connections on to `target`. `mute` drops what the target says, and `cut` ends every connection. */
export async function tapTo(target) {
  const sockets = new Set();
  const tap = { mute: () => false, down: false, cut: () => sockets.forEach((socket) => socket.destroy()) };
  const server = createTcpServer((near) => {
    if (tap.down) return near.destroy();
    const far = connect(new URL(typeof target === 'function' ? target() : target).port, '127.0.0.1');
    let request = '';
    near.on('data', (bytes) => (request += bytes)).pipe(far);
    far
      .on('data', (bytes) => tap.mute(request) || near.write(bytes))
      .on('end', () => tap.mute(request) || near.end());
    for (const socket of [near, far]) sockets.add(socket.on('error', () => {}));
    near.on('close', () => far.destroy());
  });
  onTestFinished(tap.cut);
  return Object.assign(tap, { url: await listening(server) });
}

export function cardFor(url, { binding = 'JSONRPC', streaming = true, legacy = false } = {}) {
  const place = legacy
    ? { url, protocolVersion: '0.3.0', preferredTransport: binding }
    : { supportedInterfaces: [{ url, protocolBinding: binding, protocolVersion: '1.0' }] };
  const modes = { defaultInputModes: ['text/plain'], defaultOutputModes: ['text/plain'] };
  return {
    name: 'peer',
    description: 'A peer.',
    version: '1',
    capabilities: { streaming },
    skills: [],
    ...modes,
    ...place,
  };
}

/** Serves `card(request)` at every path. */
export const cardServer = (card) =>
  listening(createServer((request, response) => response.end(JSON.stringify(card(request)))));

/** The SDK's gRPC service on `grpcUrl`. The card at `url` names `advertised`, which a test may change. */
async function stockGrpc(handlers, options) {
  const [grpc, current, legacy] = await Promise.all([
    import('@grpc/grpc-js'),
    import('@a2a-js/sdk/server/grpc'),
    import('@a2a-js/sdk/compat/v0_3/server/grpc'),
  ]);
  const server = new grpc.Server();
  const metadata = [];
  const userBuilder = (call) => (metadata.push(call.metadata.getMap()), handlers.userBuilder());
  if (options.legacy)
    server.addService(legacy.LegacyA2AService, legacy.legacyGrpcService({ ...handlers, userBuilder }));
  else server.addService(current.A2AService, current.grpcService({ ...handlers, userBuilder }));
  const credentials = options.tls
    ? grpc.ServerCredentials.createSsl(null, [{ private_key: options.tls.key, cert_chain: options.tls.cert }])
    : grpc.ServerCredentials.createInsecure();
  const port = await promisify(server.bindAsync).call(server, '127.0.0.1:0', credentials);
  onTestFinished(() => server.forceShutdown());
  const peer = { grpcUrl: `http://127.0.0.1:${port}`, advertised: `127.0.0.1:${port}`, metadata };
  return Object.assign(peer, { url: await cardServer(() => cardFor(peer.advertised, options)) });
}

/** A server made of the SDK's own parts. `work(text, task)` publishes through `task.status`, `.chunk` and `.reply`. */
export async function stockPeer(work, options = {}) {
  const heard = [];
  const contexts = new Map();
  const words = (text, ids) => ({
    messageId: crypto.randomUUID(),
    role: 'ROLE_AGENT',
    parts: [{ text }],
    ...ids,
  });
  const publisher = (bus, ids) => ({
    status(state, text) {
      const status = {
        state: `TASK_STATE_${state}`,
        timestamp: new Date().toISOString(),
        message: text && words(text, ids),
      };
      bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ ...ids, status })));
    },
    chunk(text, fields, artifactId = 'out') {
      const artifact = { artifactId, parts: [{ text }] };
      bus.publish(
        AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ ...ids, artifact, ...fields })),
      );
    },
  });
  const executor = {
    async execute({ taskId, contextId, userMessage, task }, bus) {
      const history = [Message.toJSON(userMessage)];
      const text = textOf(history[0].parts);
      heard.push(text);
      contexts.set(taskId, contextId);
      if (text === 'bare') {
        bus.publish(AgentEvent.message(Message.fromJSON(words('A bare message', { contextId }))));
      } else {
        bus.publish(
          AgentEvent.task(
            task ??
              Task.fromJSON({ id: taskId, contextId, status: { state: 'TASK_STATE_SUBMITTED' }, history }),
          ),
        );
        await work(text, publisher(bus, { taskId, contextId }));
      }
      bus.finished();
    },
    cancelTask: async (taskId, bus) =>
      publisher(bus, { taskId, contextId: contexts.get(taskId) }).status('CANCELED'),
  };

  const supportedInterfaces = ['JSONRPC', 'HTTP+JSON', 'GRPC'].flatMap((protocolBinding) =>
    ['1.0', '0.3'].map((protocolVersion) => ({ url: 'http://127.0.0.1/', protocolBinding, protocolVersion })),
  );
  const card = AgentCard.fromJSON({ ...cardFor('', options), supportedInterfaces });
  const handlers = {
    requestHandler: new DefaultRequestHandler(card, new InMemoryTaskStore(), executor),
    userBuilder: UserBuilder.noAuthentication,
    legacyCompat: { enabled: true },
  };
  if (options.binding === 'GRPC')
    return Object.assign(await stockGrpc(handlers, options), { heard, contexts });
  const app = express();
  app.get('/.well-known/agent-card.json', ({ headers }, response) =>
    response.json(cardFor(`http://${headers.host}/a2a`, options)),
  );
  app.use('/a2a', options.binding === 'HTTP+JSON' ? restHandler(handlers) : jsonRpcHandler(handlers));
  return { url: await listening(createServer(app)), heard, contexts };
}

/** A peer whose every JSON-RPC reply is written by the test. */
export async function rawPeer(answer, card = cardFor) {
  const calls = [];
  const server = createServer(async (request, response) => {
    const send = (status, body) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    if (request.method === 'GET') return send(200, card(`http://${request.headers.host}/`));
    const { id, method, params } = await json(request);
    calls.push({ method, params, headers: request.headers });
    answer({
      method,
      params,
      response,
      result: (result) => send(200, { jsonrpc: '2.0', id, result }),
      error: (code, message, status = 200) => send(status, { jsonrpc: '2.0', id, error: { code, message } }),
      event(result) {
        if (!response.headersSent) response.writeHead(200, { 'content-type': 'text/event-stream' });
        return response.write(`data: ${JSON.stringify({ jsonrpc: '2.0', id, result })}\n\n`);
      },
    });
  });
  const sends = () => calls.filter(({ method }) => method.startsWith('Send'));
  return { url: await listening(server), calls, sends };
}
