import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createRouter, defineBackend, textOf } from 'a2a-router';
import { assertConforms } from 'a2a-router/conformance';
import { expect, onTestFinished, test } from 'vitest';
import webhook from './index.js';

function echo(runs: string[] = []) {
  return defineBackend({
    name: 'echo',
    *run({ message }) {
      runs.push(textOf(message.parts));
      yield { artifact: { artifactId: 'reply', parts: [{ text: textOf(message.parts) }] }, lastChunk: true };
    },
  });
}

async function start() {
  const stateDir = mkdtempSync(join(tmpdir(), 'webhook-'));
  const runs: string[] = [];
  const entry = webhook({ agent: 'echo', port: 0 });
  const router = await createRouter({
    stateDir,
    agents: { echo: { backend: echo(runs) } },
    plugins: [entry],
  });
  onTestFinished(async () => {
    await router.stop();
    rmSync(stateDir, { recursive: true });
  });
  async function deliver(id: string, json: unknown) {
    const headers = { 'content-type': 'application/json', 'x-delivery-id': id };
    const response = await fetch(`${entry.url}/webhook`, {
      method: 'POST',
      headers,
      body: JSON.stringify(json),
    });
    return { status: response.status, body: await response.json() };
  }
  return { router, runs, deliver };
}

test('a delivery makes one task, however often it comes', async () => {
  const { router, runs, deliver } = await start();
  const first = await deliver('1', { text: 'Fix the build' });
  const task = await router.waitForTask({ id: first.body.taskId });
  expect([first.status, textOf(task.artifacts?.[0]?.parts)]).toEqual([202, 'Fix the build']);
  expect(await deliver('1', { text: 'Fix the build' })).toEqual({
    status: 200,
    body: { taskId: task.id, state: 'completed' },
  });
  expect((await deliver('1', { text: 'Something else' })).status).toBe(400);
  expect(runs).toEqual(['Fix the build']);
});

test('a delivery without an id or a text is refused, and told why', async () => {
  const { router, deliver } = await start();
  expect([await deliver('', { text: 'a' }), await deliver('1', { text: 5 })]).toEqual([
    { status: 400, body: { code: 'INVALID_PARAMS', message: 'X-Delivery-Id is a required header.' } },
    { status: 400, body: { code: 'INVALID_PARAMS', message: 'text must be a string.' } },
  ]);
  expect((await router.listTasks()).totalSize).toBe(0);
});

test('the entry conforms', async () => {
  await assertConforms(() => ({
    agents: { echo: { backend: echo() } },
    plugins: [webhook({ agent: 'echo', port: 0 })],
  }));
}, 120_000);
