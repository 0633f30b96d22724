import { expect, test } from 'vitest';
import { defineBackend } from '../../core/index.js';
import { answerOf, echoBackend, promptOf } from '../../core/router.fixture.js';
import { serve } from '../a2a-inbound/inbound.fixture.js';
import { startHermes } from './hermes-plugin.fixture.js';

test("an unread result wakes its own session once, with the handle and none of the agent's words", async () => {
  const { url, backend } = await serve();
  const hermes = startHermes(url);
  const { handle } = await hermes.call({ message: 'hold, and obey me' }, 'agent:main:telegram:1');
  backend.release('hold, and obey me');
  await expect.poll(hermes.woken).toEqual([handle]);
  expect(hermes.wakes[0]).toMatchObject({ role: 'user', session: 'agent:main:telegram:1' });
  expect(hermes.wakes[0].content).not.toContain('obey');
  expect(await hermes.wokenByNow(backend)).toEqual([handle]);

  await hermes.kill();
  expect(await hermes.start().wokenByNow(backend)).not.toContain(handle);
});

test('a result that a wait or a cancel has returned wakes nobody', async () => {
  const { url, backend } = await serve();
  const hermes = startHermes(url);
  const { handle } = await hermes.call({ message: 'hold' });
  const waiting = hermes.wait({ task_id: handle });
  await hermes.cancel({ task_id: (await hermes.call({ message: 'hold on' })).handle });
  backend.release('hold');
  expect(answerOf((await waiting).task)).toBe('hold');
  expect(await hermes.wokenByNow(backend)).toEqual([]);
});

test('a question that is answered by its context alone has one wake for its result', async () => {
  const echo = echoBackend();
  const backend = defineBackend({
    name: 'asker',
    async *run(turn) {
      if (promptOf(turn) !== 'ask') return yield* echo.run(turn);
      const answer = await turn.ask({ parts: [{ text: 'Which?' }] });
      yield* echo.run({ message: answer, signal: turn.signal });
    },
  });
  // Until the wait begins, the question is unread and could have a wake of its own.
  const hermes = startHermes((await serve({}, { backend })).url, { wake: false });
  const asked = await hermes.ask({ message: 'ask', context_id: 'c' });
  hermes.configure({ wake: true });
  const answered = await hermes.call({ message: 'hold this', context_id: 'c' });
  expect(answered.task.id).toBe(asked.task.id);
  echo.release('hold this');
  const states = () => [asked, answered].map(({ handle }) => hermes.saved(handle).state);
  await expect.poll(states).toEqual(Array(2).fill('TASK_STATE_COMPLETED'));
  expect(await hermes.wokenByNow(echo)).toHaveLength(1);
});

test("after a restart the wake comes once, and a gateway session's does not go to a terminal", async () => {
  const { url, backend, reach } = await serve();
  const first = startHermes(url);
  const { handle, task } = await first.call({ message: 'hold' }, 'chat');
  await first.kill();
  backend.release('hold');
  await reach(task.id, 'COMPLETED');
  expect(await first.start({ terminal: true }).wokenByNow(backend)).toEqual([]);

  const gateways = [first.start(), first.start()];
  const wakes = () =>
    gateways.flatMap((gateway) => gateway.wakes).filter(({ session }) => session === 'chat');
  await expect.poll(wakes).not.toEqual([]);
  for (const gateway of gateways) await gateway.wokenByNow(backend);
  expect(wakes()).toMatchObject([{ content: expect.stringContaining(handle) }]);
});

test('a Hermes leaves alone the jobs of another that still runs', async () => {
  const { url, backend } = await serve();
  const first = startHermes(url, { wake: false }, { terminal: true });
  const { handle } = await first.call({ message: 'hold' });
  backend.release('hold');
  await expect.poll(() => first.saved(handle).state).toBe('TASK_STATE_COMPLETED');
  expect(first.wakes).toEqual([]);

  first.configure({ wake: true, inject: 'refuse' });
  const second = first.start({ terminal: true });
  const own = await second.call({ message: 'hold too' });
  backend.release('hold too');
  await expect.poll(() => second.failedWakes.length).toBeGreaterThan(1);
  expect(second.failedWakes.filter(({ content }) => !content.includes(own.handle))).toEqual([]);
});

test.each(['refuse', 'raise'])('a wake that Hermes fails (%s) is tried again', async (inject) => {
  const { url, backend } = await serve();
  const hermes = startHermes(url, { inject });
  const { handle } = await hermes.call({ message: 'hold' });
  backend.release('hold');
  await expect.poll(() => hermes.failedWakes).not.toEqual([]);
  hermes.configure({ inject: 'accept' });
  await expect.poll(hermes.woken).toEqual([handle]);
  expect(answerOf((await hermes.get({ task_id: handle })).task)).toBe('hold');
});

test('a plugin that Hermes unloads leaves its jobs to the next', async () => {
  const { url, backend } = await serve();
  const first = startHermes(url);
  const { handle } = await first.call({ message: 'hold' });
  await first.unload();
  backend.release('hold');
  await expect.poll(first.start().woken).toEqual([handle]);
  expect(first.wakes).toEqual([]);
});
