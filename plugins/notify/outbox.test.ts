import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test, vi } from 'vitest';
import { commandIn, launch, MAIN } from '../../cli/cli.fixture.js';
import { reloadable } from '../../core/members/reload.fixture.js';
import { echoBackend, flakyStore, tempFolder } from '../../core/router.fixture.js';
import { receiver } from '../push-notifications/receiver.fixture.js';
import { notify } from './index.js';
import { bodiesOf, eventsOf, refuse, routerWith } from './notify.fixture.js';
import { MAX_WAITING } from './outbox.js';

const LEDGER = fileURLToPath(new URL('../postgres/ledger-backend.fixture.mjs', import.meta.url));

/** A webhook that refuses until `isUp` is set. */
async function downReceiver() {
  const refused = [];
  const hook = await receiver(
    (response, _call, body) => !hook.isUp && refused.push(body) && refuse(response),
  );
  return Object.assign(hook, { refused, isUp: false });
}

test('a notification outlives kill -9 with its id, and its command answers the task', async () => {
  const [home, hook] = [tempFolder(), await downReceiver()];
  const config = join(home, "it's mine.json");
  const agents = { agent: { backend: { use: LEDGER, folder: home, node: 'a' } } };
  writeFileSync(config, JSON.stringify({ agents, plugins: [{ use: 'notify', urlEnv: 'HOOK' }] }));
  const { start, run } = commandIn(home, { HOOK: `${hook.url}SECRET` });
  const first = await start(['--config', config]);
  await run(['send', 'agent', 'ask', '--config', config]);
  await expect.poll(() => first.stderr).toContain('The webhook did not take it: HTTP_503.');
  first.child.kill('SIGKILL');
  await first.exited;

  hook.isUp = true;
  const second = await start(['--config', config]);
  await expect.poll(() => bodiesOf(hook)).toEqual([hook.refused[0]]);
  const line = hook.refused[0].commands.answer.replace('a2a-router', `"${process.execPath}" "${MAIN}"`);
  expect(await launch('sh', ['-c', line], { env: { HOME: home } }).exited).toMatchObject({ status: 0 });
  await expect.poll(() => eventsOf(hook)).toEqual(['asked', 'completed']);
  expect(first.stdout + first.stderr + second.stdout + second.stderr).not.toContain('SECRET');
});

test('a question that has been answered meanwhile is not told', async () => {
  const hook = await downReceiver();
  const { send, stored } = await routerWith([notify({ url: hook.url })]);
  const { id } = await send('ask');
  await expect.poll(() => hook.refused.length).toBeGreaterThan(0);
  await send('this', { taskId: id });
  hook.isUp = true;
  await expect.poll(stored).toEqual([]);
  expect(eventsOf(hook)).toEqual(['completed']);
});

test('one that is always refused holds up no other', async () => {
  const hook = await receiver((response, _call, { event }) => event === 'failed' && refuse(response, 400));
  const { send, stored } = await routerWith([notify({ url: hook.url })]);
  for (const prompt of ['fail', 'echo']) await send(prompt);
  await expect.poll(() => eventsOf(hook)).toEqual(['completed']);
  await expect.poll(stored).toMatchObject([{ event: 'failed' }]);
});

test.each([
  ['HTTP_302', (response) => response.writeHead(302, { location: '/elsewhere' }).end(), 15],
  ['TimeoutError', () => true, 0.05],
  ['UND_ERR_SOCKET', (response) => response.destroy(), 15],
])('it gives up after its time, and logs %s but not the URL', async (cause, respond, timeoutSeconds) => {
  const hook = await receiver(respond);
  const plugin = notify({ url: `${hook.url}SECRET`, giveUpSeconds: 0, timeoutSeconds });
  const { send, stored, logLines, router } = await routerWith([plugin]);
  await send('echo');
  await expect.poll(stored).toEqual([]);
  expect(logLines.find((line) => line.includes('gave up on a notification'))).toContain(cause);
  expect(logLines.join() + JSON.stringify(router.facts())).not.toMatch(/SECRET|127\.0\.0\.1/);
});

test('a receiver that hangs delays no task, and only the newest and the questions are kept for it', async () => {
  const held = [];
  const hook = await receiver((response, call) => call === 1 && held.push(response));
  const { send, stored } = await routerWith([notify({ url: hook.url, timeoutSeconds: 600 })], {
    concurrency: 50,
  });
  const [asking, oldest] = [await send('ask'), await send('echo')];
  for (let sent = 0; sent < MAX_WAITING; sent += 100)
    await Promise.all(Array.from({ length: 100 }, () => send('echo')));
  await expect.poll(async () => (await stored()).length).toBe(MAX_WAITING);
  const kept = (await stored()).map(({ taskId }) => taskId);
  expect([kept.includes(asking.id), kept.includes(oldest.id), hook.calls]).toEqual([true, false, 1]);
  held[0].end();
});

test('after a reload with a mended URL, what waits and what an old turn ends go there, once', async () => {
  const [dead, hook] = [await downReceiver(), await receiver()];
  vi.stubEnv('HOOK', dead.url);
  const backend = echoBackend();
  const { send, submit, reload } = await reloadable(() => ({
    agents: { agent: { backend } },
    plugins: [notify({ urlEnv: 'HOOK' })],
  }));
  const [ended, held] = [await send('echo'), await submit('hold')];
  await expect.poll(() => dead.refused.length > 0 && backend.runs.includes('hold')).toBe(true);
  await reload(undefined, { environment: { HOOK: hook.url } });
  const told = () => bodiesOf(hook).map(({ taskId }) => taskId);
  await expect.poll(told).toEqual([ended.id]);
  backend.release('hold');
  await expect.poll(told).toEqual([ended.id, held.id]);
});

test('a store that is away now and then loses none', async () => {
  const hook = await receiver();
  let isFlaky = false;
  const plugins = [flakyStore(['updateRecords'], () => isFlaky), notify({ url: hook.url })];
  const { send, stored } = await routerWith(plugins);
  isFlaky = true;
  await send('echo');
  await expect.poll(stored).toEqual([]);
  expect(eventsOf(hook)).toEqual(['completed']);
});
