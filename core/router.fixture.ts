import { randomUUID } from 'node:crypto';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';
import { createRouter } from '../index.js';
import { deferred } from './control/index.js';
import { defineBackend, errors, RouterError, textOf } from './index.js';
import { defaultStorage } from './control/default-storage.js';

/** A folder that is removed when the test ends. */
export function tempFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'a2a-test-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/** Until the test ends, time passes only as the test says, and by its interval at each look of an `expect.poll`. */
export function fakeClock(toFake = ['setTimeout', 'clearTimeout', 'Date']) {
  vi.useFakeTimers({ toFake });
  onTestFinished(() => void vi.useRealTimers());
}

export function message(text, fields = {}) {
  return { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text }], ...fields };
}

export function chunk(text, fields = {}) {
  return { artifact: { artifactId: 'reply', parts: [{ text }] }, ...fields };
}

export const answerOf = (task) => textOf(task.artifacts?.[0]?.parts);
export const statusTextOf = (task) => textOf(task.status.message?.parts);
export const promptOf = (turn) => textOf(turn.message.parts);

export const aborted = (signal) =>
  new Promise((resolve) => (signal.aborted ? resolve() : signal.addEventListener('abort', resolve)));

/** The text that a client has put together from a stream's events. */
export function streamedAnswer(events) {
  let text = '';
  for (const { task, artifactUpdate } of events) {
    if (task) text = answerOf(task);
    if (artifactUpdate) text = (artifactUpdate.append ? text : '') + textOf(artifactUpdate.artifact.parts);
  }
  return text;
}

export async function collect(events) {
  const all = [];
  for await (const event of events) all.push(event);
  return all;
}

/** Echoes its prompt. A prompt that starts with "hold" waits for `release(prompt)` or for the turn's signal. */
export function echoBackend(members = {}) {
  const gates = new Map();
  const gate = (prompt) => gates.get(prompt) ?? gates.set(prompt, deferred()).get(prompt);
  const runs = [];
  return defineBackend({
    name: 'echo',
    runs,
    release: (prompt) => gate(prompt).resolve(),
    async *run(turn) {
      const prompt = promptOf(turn);
      runs.push(prompt);
      if (prompt.startsWith('hold')) await Promise.race([gate(prompt).promise, aborted(turn.signal)]);
      turn.signal.throwIfAborted();
      yield chunk(prompt, { lastChunk: true });
    },
    ...members,
  });
}

/** Meets a usage limit at the prompt "work", and answers any other with "Done.". */
export const limitedBackend = (resetsAt) => ({
  name: 'limited',
  *run(turn) {
    if (promptOf(turn) === 'work')
      throw new RouterError('PROVIDER_USAGE_LIMIT', 'No.', { limit: { resetsAt } });
    yield chunk('Done.', { lastChunk: true });
  },
});

/** A router whose one agent is called `agent`, with short ways to call it. It stops when the test ends. */
export async function startRouter(agent, { stateDir = tempFolder(), plugins, agents } = {}) {
  const logLines = [];
  const router = await createRouter(
    { stateDir, agents: agents ?? { agent }, plugins, logLevel: 'debug' },
    { logStream: { write: (line) => logLines.push(line) } },
  );
  onTestFinished(() => router.stop());
  const scope = { agent: 'agent' };
  const get = (id) => router.getTask({ id });
  return {
    router,
    stateDir,
    logLines,
    get,
    send: async (text, fields) => (await router.send({ message: message(text, fields) }, scope)).task,
    submit: async (text, fields) => {
      const params = { message: message(text, fields), configuration: { returnImmediately: true } };
      return (await router.send(params, scope)).task;
    },
    stream: (text, fields) => router.stream({ message: message(text, fields) }, scope),
    cancel: (id) => router.cancelTask({ id }),
    /** The task, once it is in `state`. */
    reach: async (id, state) => {
      await expect.poll(async () => (await get(id)).status.state).toBe(`TASK_STATE_${state}`);
      return get(id);
    },
  };
}

/** A plugin whose store is away for every other call of these methods, once `isFlaky()` holds. */
export function flakyStore(methods, isFlaky = () => true) {
  async function storage({ stateDir }) {
    const { store, queue } = defaultStorage(stateDir);
    let calls = 0;
    const away = () => Promise.reject(errors.storeUnavailable(new Error('away')));
    const flaky = (name) => [
      name,
      (...given) => (isFlaky() && calls++ % 2 === 0 ? away() : store[name](...given)),
    ];
    return { queue, store: { ...store, ...Object.fromEntries(methods.map(flaky)) } };
  }
  return { name: 'flaky-store', storage };
}
