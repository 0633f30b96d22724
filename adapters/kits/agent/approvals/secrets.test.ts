import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { textOf } from '../../../../core/index.js';
import {
  answerOf,
  chunk,
  echoBackend,
  promptOf,
  startRouter,
  statusTextOf,
} from '../../../../core/router.fixture.js';
import { a2aInbound, a2aPeer } from '../../../index.js';
import { tagged } from './forms/forms.fixture.js';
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
  ['expired', 'taskId'],
  ['expired', 'contextId'],
  ['been answered by the operator', 'taskId'],
  ['been answered by the operator', 'contextId'],
])('a secret that comes once its question has %s, by %s, is not stored', async (how, key) => {
  const backend = echoBackend();
  const run = async function* (turn) {
    if (promptOf(turn) !== 'hold') return yield chunk('Heard.');
    await turn.ask('Password?', { private: true, expiresAt: how === 'expired' ? new Date() : undefined });
    yield { status: { message: 'Going on.' } };
    yield* backend.run(turn);
  };
  const started = await startRouter({ backend: { ...backend, run } });
  const { id, contextId } = await started.submit('hold');
  if (how !== 'expired')
    await replies['the operator'](started.router, await started.reach(id, 'INPUT_REQUIRED'));
  await expect.poll(async () => statusTextOf(await started.get(id))).toBe('Going on.');

  const late = await started.submit(PASSWORD, key === 'taskId' ? { taskId: id } : { contextId });
  backend.release('hold');
  await started.reach(late.id, 'COMPLETED');
  expect(await tracesIn(started)).toEqual([]);
});

test('while a secret is owed, no new prompt to the context is stored; once the task has ended, it is', async () => {
  const backend = echoBackend();
  const run = async function* (turn) {
    if (promptOf(turn) === 'hold') {
      await turn.ask('Password?', { private: true, expiresAt: new Date() });
      yield { status: { message: 'Going on.' } };
    }
    yield* backend.run(turn);
  };
  const { submit, get, reach } = await startRouter({ backend: { ...backend, run } });
  const { id, contextId } = await submit('hold');
  await expect.poll(async () => statusTextOf(await get(id))).toBe('Going on.');
  const tasks = [await submit('one', { contextId }), await submit('two', { contextId })];
  backend.release('hold');
  await reach(id, 'COMPLETED');
  tasks.push(await submit('three', { contextId }));
  expect(tasks.map(({ history }) => textOf(history[0].parts))).toEqual([
    '(not stored)',
    '(not stored)',
    'three',
  ]);
});

test('steering after a secret reply is stored, and the receipt of the reply does not tell one secret from another', async () => {
  const backend = echoBackend();
  const run = async function* (turn) {
    await turn.ask('Password?', { private: true });
    yield* backend.run(turn);
  };
  const { send, submit, reach } = await startRouter({ backend: { ...backend, run } });
  const { id: taskId } = await send('hold');
  await submit(PASSWORD, { taskId, messageId: 'reply' });
  await reach(taskId, 'WORKING');
  await submit('marlin', { taskId, messageId: 'reply' });
  const { history } = await submit('use tabs', { taskId });
  expect(history.map(({ parts }) => textOf(parts))).toEqual([
    'hold',
    'Password?',
    '(not stored)',
    'use tabs',
  ]);
});

test("a second try at a peer's secret is not stored, although the peer has not repeated its form", async () => {
  const run = async function* (turn) {
    const form = tagged('input_schema', { properties: { word: { writeOnly: true } } }, 'login');
    await turn.ask({ parts: [{ text: 'Password?' }, form] });
    yield chunk(String(textOf((await turn.ask('Wrong. Try again.')).parts) === PASSWORD));
  };
  const entry = a2aInbound({ port: 0, agents: ['agent'] });
  await startRouter({ backend: { name: 'strict', run } }, { plugins: [entry] });
  const front = await startRouter({ backend: a2aPeer({ url: entry.url }) });
  const { id: taskId } = await front.send('log in');
  await front.send('marlin', { taskId });
  expect([answerOf(await front.send(PASSWORD, { taskId })), await tracesIn(front)]).toEqual(['true', []]);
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
