import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { reach } from '../../cli/commands/reload.fixture.js';
import { answerOf, tempFolder } from '../../core/router.fixture.js';
import { postgresForFile, startNode } from './postgres.fixture.js';

const database = postgresForFile();

const LIMITED = `import { RouterError } from 'a2a-router';
export default ({ node }) => ({
  name: 'limited',
  *run({ message }) {
    const text = message.parts.map((part) => part.text).join('+');
    if (text === 'limit')
      throw new RouterError('SPENT', 'Spent.', { limit: { resetsAt: new Date(Date.now() + 3_600_000) } });
    yield { artifact: { artifactId: 'reply', parts: [{ text: node + ': ' + text }] } };
  },
});`;

test('a task waits quietly while two nodes wait out limits, and a message to either wakes a parked one', async () => {
  const [url, use] = [await database.server.newDatabase(), join(tempFolder(), 'limited.ts')];
  writeFileSync(use, LIMITED);
  const waiting = async (node, text) => {
    const { id } = await node.submit(text);
    await expect.poll(async () => (await node.get(id)).metadata.resumeAt).toBeDefined();
    return id;
  };
  const start = (node) =>
    startNode(url, node, {
      agents: { a: { backend: { use, node }, onLimit: 'wait' } },
      options: { awaySeconds: 4 },
    });
  const one = await start('one');
  const first = await waiting(one, 'limit');
  const two = await start('two');
  const second = await waiting(two, 'limit');
  await expect.poll(async () => (await two.get(second)).status.message.parts[0].text).toMatch(/^SPENT/);

  const queued = await waiting(one, 'queued');
  // Each node looks at the task once a second.
  const statuses = new Set();
  for (let look = 0; look < 40; look++, await sleep(100))
    statuses.add((await one.get(queued)).status.message.messageId);
  expect(statuses.size).toBeLessThanOrEqual(2);

  await two.submit('now', { taskId: first });
  expect(answerOf(await reach(two, first, 'COMPLETED'))).toMatch(/^one: A limit .*\+now$/);
  expect(answerOf(await reach(two, queued, 'COMPLETED'))).toBe('one: queued');
  await one.cancel(second);
  await reach(one, second, 'CANCELED');
});
