import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { textOf } from '../../../../core/index.js';
import { answerOf, startRouter } from '../../../../core/router.fixture.js';
import { a2aInbound, a2aPeer } from '../../../index.js';
import { asksForSecret } from './secrets.js';
import { PASSWORD, passwordBackend, replies } from './secrets.fixture.js';

/** The places in which a router has the password. */
async function tracesIn({ router, stateDir, logLines }) {
  const { totalSize } = await router.listTasks({ search: PASSWORD });
  const files = readdirSync(stateDir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .filter(({ parentPath, name }) => readFileSync(join(parentPath, name)).includes(PASSWORD));
  return [
    ...(totalSize > 0 ? ['search'] : []),
    ...(files.length > 0 ? ['files'] : []),
    ...(logLines.join('').includes(PASSWORD) ? ['log'] : []),
  ];
}

describe.each(Object.entries(replies))('the reply of %s', (_who, reply) => {
  test.each([false, true])('to a secret question reaches the agent alone (restart: %s)', async (restarts) => {
    const agent = { backend: passwordBackend() };
    let started = await startRouter(agent);
    const asked = await started.send('log in');
    if (restarts) {
      await started.router.stop();
      started = await startRouter(agent, { stateDir: started.stateDir });
    }
    await reply(started.router, asked);

    const done = await started.reach(asked.id, 'COMPLETED');
    expect([answerOf(done), textOf(done.history.at(-1).parts)]).toEqual(['Logged in.', '(not stored)']);
    expect(await tracesIn(started)).toEqual([]);
  });

  test('to any other question is stored', async () => {
    const started = await startRouter({ backend: passwordBackend({ isSecret: false }) });
    const asked = await started.send('log in');
    await reply(started.router, asked);
    await started.reach(asked.id, 'COMPLETED');
    expect(await tracesIn(started)).toEqual(['search', 'files']);
  });

  test("to a peer's secret question stays in neither router", async () => {
    const entry = a2aInbound({ port: 0, agents: ['agent'] });
    const peer = await startRouter({ backend: passwordBackend() }, { plugins: [entry] });
    const front = await startRouter({ backend: a2aPeer({ url: entry.url }) });
    const asked = await front.send('log in');
    await reply(front.router, asked);

    expect(answerOf(await front.reach(asked.id, 'COMPLETED'))).toBe('Logged in.');
    expect([await tracesIn(front), await tracesIn(peer)]).toEqual([[], []]);
  });
});

test.each([
  [{ type: 'question', questions: [{ id: 'a' }, { id: 'b', isSecret: true }] }, true],
  [{ type: 'question', schema: { properties: { pin: { writeOnly: true } } } }, true],
  [{ properties: { login: { properties: { pin: { writeOnly: true } } } } }, true],
  [{ type: 'question', questions: [{ question: 'What is "isSecret":true for?', isSecret: false }] }, false],
  [{ type: 'approval', arguments: { writeOnly: true } }, false],
])('%j asks for a secret: %s', (data, expected) => {
  expect(asksForSecret([{ text: 'Tell me.' }, { data }])).toBe(expected);
});
