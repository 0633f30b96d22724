import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { tempFolder } from '../../core/router.fixture.js';
import { postgresForFile, startNode } from '../postgres/postgres.fixture.js';
import { sessionOn } from './console.fixture.js';

const LEDGER = fileURLToPath(new URL('../postgres/ledger-backend.fixture.mjs', import.meta.url));
const database = postgresForFile();

test("one node's console shows a conversation that runs on another, and replies to it", async () => {
  const [url, folder] = [await database.server.newDatabase(), tempFolder()];
  const start = (node) =>
    startNode(url, node, { agents: { agent: { backend: { use: LEDGER, folder, node } } } });
  const a = await start('a');
  await a.send('one', { contextId: 'c' });
  const { id: taskId } = await a.send('ask', { contextId: 'c' });

  const b = await start('b');
  const invite = async () => JSON.parse((await b.run(['console', '--no-open', '--json'])).stdout).consoles[0];
  const { read, call } = await sessionOn({ invite });
  const conversation = () => read('conversation?caller=default&agent=agent&context=c');
  expect((await conversation()).open).toEqual({ id: taskId, stage: 'asking' });
  const inReplyTo = (await b.get(taskId)).status.message.messageId;
  await call(`tasks/${taskId}/answer`, { inReplyTo, reply: { text: 'red' } });
  await expect.poll(async () => (await conversation()).open).toBeUndefined();
  const address = { caller: 'default', agent: 'agent', contextId: 'c' };
  await call('replies', { ...address, messageId: randomUUID(), text: 'two' });
  await expect.poll(async () => (await conversation()).open).toBeUndefined();

  const exchanges = await Promise.all(
    (await conversation()).tasks.map(({ id }) => read(`tasks/${id}/exchange`)),
  );
  const lines = exchanges
    .flatMap(({ remarks, answers }) => [...remarks, ...answers])
    .map(({ kind = 'answer', blocks }) => `${kind}: ${blocks[0].text}`);
  expect(lines).toEqual([
    'prompt: one',
    'answer: a: one',
    'prompt: ask',
    'request: Which?',
    'reply: red',
    'answer: a: one, ask',
    'prompt: two',
    'answer: a: one, ask, two',
  ]);
});
