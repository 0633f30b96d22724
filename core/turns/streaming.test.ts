import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { deferred } from '../control/index.js';
import { answerOf, chunk, fakeClock, startRouter } from '../router.fixture.js';
import { defaultStorage } from '../control/default-storage.js';

test('a backend that pauses between its chunks runs ahead of the disk, by a bounded number', async () => {
  fakeClock(['setTimeout', 'clearTimeout', 'performance']);
  const commits = [];
  async function storage({ stateDir }) {
    const { store, queue } = defaultStorage(stateDir);
    const counted = (change) => (commits.push(change.entries.length), change);
    return { queue, store: { ...store, append: (...given) => store.append(...given).then(counted) } };
  }
  async function* run() {
    for (let n = 0; n < 2000; n++) {
      yield chunk('x', { append: true });
      await setImmediate();
    }
  }
  const { send } = await startRouter(
    { backend: { name: 'piped', run } },
    { plugins: [{ name: 'counting', storage }] },
  );
  expect(answerOf(await send('go'))).toHaveLength(2000);
  expect(commits.length).toBeLessThan(20);
  expect(Math.max(...commits)).toBeLessThanOrEqual(256);
});

test('the last chunks of a burst reach their readers, though the backend then falls silent', async () => {
  const done = deferred();
  async function* run() {
    for (const text of 'abcd') {
      yield chunk(text, { append: true });
      await setImmediate();
    }
    await done.promise;
  }
  const { submit, get } = await startRouter({ backend: { name: 'piped', run } });
  const { id } = await submit('go');
  await expect.poll(async () => answerOf(await get(id))).toBe('abcd');
  done.resolve();
});
