import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect, test } from 'vitest';
import { chunk, promptOf, startRouter } from '../router.fixture.js';

/** Puts its prompt wherever a task can hold text. */
const backend = {
  name: 'parrot',
  async *run(turn) {
    const text = promptOf(turn);
    await turn.save({ task: text });
    yield { status: { message: text }, metadata: { text } };
    yield chunk(text);
    if (text.startsWith('keep')) await turn.ask(text);
  },
};

const filesWith = (folder, text) =>
  readdirSync(folder, { recursive: true }).filter(
    // Closing a descriptor of the lock would release it.
    (name) =>
      !/router\.lock|-shm/.test(name) &&
      statSync(join(folder, name)).isFile() &&
      readFileSync(join(folder, name)).includes(text),
  );

test('no file of the state folder holds the text of pruned tasks, though they were stored among others', async () => {
  const { router, send, stateDir, get } = await startRouter({ backend });
  const prompts = Array.from({ length: 600 }, (_, n) =>
    (n % 3 ? 'SECRET ' : 'keep ').repeat(1 + ((n * 37) % 900)),
  );
  const tasks = await Promise.all(prompts.map((prompt) => send(prompt)));
  await send('SECRET in the journal');
  expect(filesWith(stateDir, 'SECRET')).not.toEqual([]);
  expect(await router.prune(Date.now() + 1)).toBe(401);
  expect(filesWith(stateDir, 'SECRET')).toEqual([]);
  expect(await get(tasks[3].id)).toEqual(tasks[3]);
});

test('a prune that cannot erase says so, and the next one erases', async () => {
  const { router, send, stateDir } = await startRouter({ backend });
  await send('SECRET');
  const reader = new Database(join(stateDir, 'tasks.sqlite3'), { readonly: true });
  reader.exec('BEGIN; SELECT * FROM journal');
  await expect(router.prune(Date.now() + 1)).rejects.toMatchObject({ code: 'NOT_ERASED' });
  reader.close();
  expect([await router.prune(Date.now() + 1), filesWith(stateDir, 'SECRET')]).toEqual([0, []]);
});
