import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { promisify } from 'node:util';
import { AgentCard, Message, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from '@a2a-js/sdk';
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from '@a2a-js/sdk/server';
import { agentCardHandler, jsonRpcHandler, restHandler, UserBuilder } from '@a2a-js/sdk/server/express';
import { A2AService, grpcService, UserBuilder as GrpcUserBuilder } from '@a2a-js/sdk/server/grpc';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import express from 'express';
import { onTestFinished } from 'vitest';
import { listening } from '../../adapters/a2a-peer/peers.fixture.js';
import { textOf } from '../../core/index.js';
import { PROMPTS } from './suite.fixture.js';

/** An agent that does nothing wrong itself, so that every finding is the SDK's. */
function obligingExecutor() {
  const held = new Map();
  const words = (text, ids) => ({ messageId: randomUUID(), role: 'ROLE_AGENT', parts: [{ text }], ...ids });
  const publishStatus = (bus, ids, state, text) => {
    const message = text && words(text, ids);
    const status = { state: `TASK_STATE_${state}`, timestamp: new Date().toISOString(), message };
    bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ ...ids, status })));
  };
  return {
    async execute({ taskId, contextId, userMessage, task }, bus) {
      const ids = { taskId, contextId };
      const history = [Message.toJSON(userMessage)];
      const prompt = textOf(history[0].parts);
      if (prompt === PROMPTS.direct) {
        bus.publish(AgentEvent.message(Message.fromJSON(words('A bare message', { contextId }))));
        return bus.finished();
      }
      const status = { state: 'TASK_STATE_SUBMITTED', timestamp: new Date().toISOString() };
      bus.publish(AgentEvent.task(task ?? Task.fromJSON({ id: taskId, contextId, status, history })));
      publishStatus(bus, ids, 'WORKING');
      held.set(taskId, { ids });
      if (prompt === PROMPTS.long) await new Promise((release) => held.set(taskId, { ids, release }));
      else if (prompt === PROMPTS.ask) publishStatus(bus, ids, 'INPUT_REQUIRED', 'Which colour?');
      else if (prompt === PROMPTS.auth) publishStatus(bus, ids, 'AUTH_REQUIRED', 'Log in first.');
      else {
        const artifact = { artifactId: 'reply', parts: [{ text: `Re: ${prompt}` }] };
        bus.publish(
          AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ ...ids, artifact, lastChunk: true })),
        );
        publishStatus(bus, ids, 'COMPLETED');
      }
      bus.finished();
    },
    async cancelTask(taskId, bus) {
      const { ids, release } = held.get(taskId);
      publishStatus(bus, ids, 'CANCELED');
      release?.();
    },
  };
}

/** The SDK's handler, store, webhook sender and three transports, all as they come. */
export async function stockServer(
  capabilities = { streaming: true, pushNotifications: true },
  { legacyRest = false } = {},
) {
  const app = express();
  const url = await listening(createServer(app));
  const grpc = new Server();
  const grpcPort = await promisify(grpc.bindAsync.bind(grpc))(
    '127.0.0.1:0',
    ServerCredentials.createInsecure(),
  );
  onTestFinished(() => grpc.forceShutdown());

  const addresses = { JSONRPC: `${url}/rpc`, 'HTTP+JSON': `${url}/rest`, GRPC: `127.0.0.1:${grpcPort}` };
  const supportedInterfaces = Object.entries(addresses).map(([protocolBinding, address]) => ({
    url: address,
    protocolBinding,
    protocolVersion: '1.0',
  }));
  if (legacyRest) supportedInterfaces.push({ ...supportedInterfaces[1], protocolVersion: '0.3' });
  const card = AgentCard.fromJSON({
    name: 'stock',
    description: 'A stock SDK server.',
    version: '1',
    capabilities,
    defaultInputModes: ['text/plain'],
    defaultOutputModes: ['text/plain'],
    skills: [{ id: 'echo', name: 'Echo', description: 'Repeats.', tags: ['echo'] }],
    supportedInterfaces,
  });
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), obligingExecutor());
  const handlers = { requestHandler, userBuilder: UserBuilder.noAuthentication };
  app.use('/.well-known/agent-card.json', agentCardHandler({ agentCardProvider: requestHandler }));
  app.use('/rpc', jsonRpcHandler(handlers));
  app.use('/rest', restHandler({ ...handlers, legacyCompat: { enabled: legacyRest } }));
  grpc.addService(A2AService, grpcService({ requestHandler, userBuilder: GrpcUserBuilder.noAuthentication }));
  return url;
}
