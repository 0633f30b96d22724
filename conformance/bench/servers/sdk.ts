import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from '@a2a-js/sdk';
import {
  AgentEvent,
  type AgentExecutor,
  DefaultRequestHandler,
  InMemoryTaskStore,
  type TaskStore,
} from '@a2a-js/sdk/server';
import { jsonRpcHandler, UserBuilder } from '@a2a-js/sdk/server/express';
import express from 'express';
import { chunksFor, hasGaps, HOLD } from './script.js';

/** An echo agent on the official SDK and Express. Given a migrated SQLite file, it uses the SDK's database store. */
async function storeOn(file: string | undefined): Promise<TaskStore> {
  if (file === undefined) return new InMemoryTaskStore();
  const [{ DatabaseTaskStore }, { Kysely, SqliteDialect }, { default: Database }] = await Promise.all([
    import('@a2a-js/sdk/server/database'),
    import('kysely'),
    import('better-sqlite3'),
  ]);
  const database = new Database(file);
  // As durable as the router's, and faster than SQLite's default journal.
  database.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL');
  return new DatabaseTaskStore(new Kysely({ dialect: new SqliteDialect({ database }) }));
}

const executor: AgentExecutor = {
  async execute({ taskId, contextId, userMessage }, bus) {
    const prompt = String(userMessage.parts[0]?.content?.value);
    const status = (state: string) => ({ state, timestamp: new Date().toISOString() });
    const update = (state: string) =>
      AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status: status(state) }));
    const task = Task.fromJSON({ id: taskId, contextId, status: status('TASK_STATE_SUBMITTED') });
    bus.publish(AgentEvent.task(Object.assign(task, { history: [userMessage] })));
    bus.publish(update('TASK_STATE_WORKING'));
    if (prompt === HOLD) await once(process, 'exit');
    for (const { text, ...flags } of chunksFor(prompt)) {
      const artifact = { artifactId: 'reply', parts: [{ text }] };
      bus.publish(
        AgentEvent.artifactUpdate(
          TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact, ...flags }),
        ),
      );
      if (hasGaps(prompt)) await setImmediate();
    }
    bus.publish(update('TASK_STATE_COMPLETED'));
    bus.finished();
  },
  cancelTask: () => Promise.resolve(),
};

const supportedInterfaces = [
  { url: 'http://127.0.0.1/', protocolBinding: 'JSONRPC', protocolVersion: '1.0' },
];
const card = AgentCard.fromJSON({ name: 'echo', capabilities: { streaming: true }, supportedInterfaces });
const requestHandler = new DefaultRequestHandler(card, await storeOn(process.argv[2]), executor);
const server = express()
  .use(jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }))
  .listen(0, '127.0.0.1');
await once(server, 'listening');
console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
