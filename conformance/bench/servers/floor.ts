import { randomUUID } from 'node:crypto';
import Database from 'better-sqlite3';
import Fastify from 'fastify';
import type { Message } from '../../../core/index.js';

/** The least that a durable server does: one route, and one insert that shares its commit with the others of its moment. */
const database = new Database(process.argv[2]);
database.exec(
  'PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE tasks (id TEXT PRIMARY KEY, task TEXT)',
);
const insert = database.prepare('INSERT INTO tasks VALUES (?, ?)');

const waiting: { id: string; json: string; done: () => void }[] = [];
const commit = database.transaction((rows: typeof waiting) =>
  rows.forEach(({ id, json }) => insert.run(id, json)),
);
function flush(): void {
  const rows = waiting.splice(0);
  commit(rows);
  for (const { done } of rows) done();
}

const app = Fastify().post<{ Body: { id: number; params: { message: Message } } }>('/', async ({ body }) => {
  const { message } = body.params;
  const status = { state: 'TASK_STATE_COMPLETED', timestamp: new Date().toISOString() };
  const task = {
    id: randomUUID(),
    status,
    history: [message],
    artifacts: [{ artifactId: 'reply', parts: message.parts }],
  };
  await new Promise<void>(
    (done) => waiting.push({ id: task.id, json: JSON.stringify(task), done }) === 1 && setImmediate(flush),
  );
  return { jsonrpc: '2.0', id: body.id, result: { task } };
});
console.log(`${await app.listen({ host: '127.0.0.1', port: 0 })}/`);
