import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { postgresForFile, startNode } from '../postgres/postgres.fixture.js';

const SPENDING = fileURLToPath(new URL('spending-backend.fixture.mjs', import.meta.url));
const database = postgresForFile();

async function nodesWith(plugins) {
  const url = await database.server.newDatabase();
  const agents = { agent: { backend: { use: SPENDING } } };
  return Promise.all(['a', 'b'].map((name) => startNode(url, name, { agents, plugins })));
}
const totalOn = async (node) => JSON.parse((await node.run(['usage', '--json'])).stdout).total;

test('nodes add to the same sums, exactly, through a kill and a prune', async () => {
  const nodes = await nodesWith([]);
  await Promise.all(Array.from({ length: 40 }, (_, at) => nodes[at % 2].send('5')));
  expect(await totalOn(nodes[0])).toMatchObject({ tasks: 40, totalTokens: 2000 });

  const { id } = await nodes[0].submit('1e9');
  await expect.poll(async () => (await nodes[0].get(id)).metadata.usage?.totalTokens).toBeGreaterThan(100);
  await Promise.all(nodes.map((node) => node.kill('SIGKILL')));
  await Promise.all(nodes.map((node) => node.start()));
  await expect.poll(async () => (await nodes[0].get(id)).status.state).toBe('TASK_STATE_FAILED');
  const { totalTokens } = (await nodes[0].get(id)).metadata.usage;
  expect((await nodes[0].run(['tasks', 'prune', '--older-than', '0s'])).stdout).toContain('41 tasks');
  expect(await totalOn(nodes[1])).toMatchObject({ tasks: 41, totalTokens: 2000 + totalTokens });
});

test('a day that is spent on one node is spent on all', async () => {
  const nodes = await nodesWith([{ use: 'budgets', tokensPerDay: 50 }]);
  await nodes[0].send('5');
  for (const node of nodes) await expect(node.send('1')).rejects.toThrow('a day is spent');
});
