import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { postgresForFile, startNode } from '../postgres/postgres.fixture.js';
import { sessionOn } from './console.fixture.js';

const SPENDING = fileURLToPath(new URL('../usage/spending-backend.fixture.mjs', import.meta.url));
const database = postgresForFile();

test("one node's console has the usage, budgets and parked tasks of another that was killed", async () => {
  const url = await database.server.newDatabase();
  const agents = { agent: { backend: { use: SPENDING }, onLimit: 'wait' } };
  const plugins = [{ use: 'budgets', tokensPerDay: 500 }];
  const [a, b] = await Promise.all(['a', 'b'].map((name) => startNode(url, name, { agents, plugins })));
  await a.send('5');
  const { id } = await a.submit('limit');
  await expect.poll(async () => (await a.get(id)).metadata.resumeAt).toBeDefined();
  const { resumeAt } = (await a.get(id)).metadata;
  await a.kill('SIGKILL');

  const json = async (...args) => JSON.parse((await b.run([...args, '--json'])).stdout);
  const { read } = await sessionOn({ invite: async () => (await json('console', '--no-open')).consoles[0] });
  const { spending, budgets, parked } = await read('usage?caller=default');
  const { rows, total } = await json('usage', '--by', 'day', 'caller');
  expect(spending).toEqual({ rows, total });
  expect(total.totalTokens).toBe(50);
  expect(budgets.rows).toMatchObject([{ tokensPerDay: 500 }]);
  expect(parked.rows).toEqual([{ id, resumeAt, title: 'limit', caller: 'default', agent: 'agent' }]);
});
