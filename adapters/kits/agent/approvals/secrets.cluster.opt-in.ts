import { expect, test, vi } from 'vitest';
import { textOf } from '../../../../core/index.js';
import { answerOf, startRouter } from '../../../../core/router.fixture.js';
import { postgres } from '../../../../plugins/postgres/index.js';
import { postgresForFile } from '../../../../plugins/postgres/postgres.fixture.js';
import { PASSWORD, passwordBackend, replies } from './secrets.fixture.js';

const database = postgresForFile();

test.each(Object.entries(replies))('on PostgreSQL, a secret from %s is not stored', async (_who, reply) => {
  vi.stubEnv('DATABASE_URL', await database.server.newDatabase());
  const plugins = [postgres({ urlEnv: 'DATABASE_URL', node: 'a', drainSeconds: 0 })];
  const { router, send, reach } = await startRouter({ backend: passwordBackend() }, { plugins });
  const asked = await send('log in');
  await reply(router, asked);

  const done = await reach(asked.id, 'COMPLETED');
  expect([answerOf(done), textOf(done.history.at(-1).parts)]).toEqual(['Logged in.', '(not stored)']);
  expect((await router.listTasks({ search: PASSWORD })).totalSize).toBe(0);
});
