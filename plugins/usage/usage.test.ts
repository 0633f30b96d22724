import { expect, test, vi } from 'vitest';
import { codexAppServer } from '../../adapters/index.js';
import { CODEX_BIN, offlineCodex } from '../../conformance/codex/codex.fixture.js';
import { flakyStore, message, startRouter } from '../../core/router.fixture.js';
import { executionPreferences } from '../index.js';
import { spending, travelTo, usageReader } from './usage.fixture.js';

async function counting(backend = spending(), plugins = []) {
  const usage = usageReader();
  return { ...(await startRouter({ backend }, { plugins: [usage, ...plugins] })), usage };
}

test('running, failed and canceled tasks count, each for its caller, and pruning keeps the sums', async () => {
  travelTo('2027-03-01T12:00Z');
  const { send, submit, cancel, router, usage } = await counting();
  await send('10\n30');
  await send('5\nfail');
  await router.send({ message: message('7') }, { agent: 'agent', caller: 'a/"b"' });
  const held = await submit('100\nhold');
  await expect.poll(() => usage.since()).toMatchObject([{}, { tasks: 2, totalTokens: 135 }]);

  vi.setSystemTime(Date.now() + 60_000);
  await cancel(held.id);
  expect(await router.prune(Date.now() + 1000)).toBe(4);
  const rows = await usage.since();
  expect(rows).toMatchObject([
    { day: '2027-03-01', caller: 'a/"b"', agent: 'agent', model: 'unknown', tasks: 1, totalTokens: 7 },
    { caller: 'default', tasks: 3, completed: 1, totalTokens: 135 },
  ]);
  expect(rows[1].workedMs).toBeGreaterThanOrEqual(60_000);
});

test('tokens count on the day when they come, and a wait for an answer is no work', async () => {
  travelTo('2027-03-01T12:00Z');
  const { send, usage } = await counting();
  const asked = await send('10\nask\n25');
  vi.setSystemTime('2027-03-02T12:00Z');
  await send('yes', { taskId: asked.id });
  const second = { day: '2027-03-02', tasks: 1, totalTokens: 15 };
  expect(await usage.since()).toMatchObject([{ day: '2027-03-01', tasks: 0, totalTokens: 10 }, second]);
  expect(await usage.since('2027-03-02')).toMatchObject([second]);
  const { rows, endsAt } = await usage.today();
  expect([rows, endsAt]).toMatchObject([[second], new Date('2027-03-03T00:00Z')]);
  expect(rows[0].workedMs).toBeLessThan(3_600_000);
});

test('a commit that is tried again counts once', async () => {
  const { send, usage } = await counting(spending(), [flakyStore(['append'])]);
  await send('10\n30');
  expect(await usage.since()).toMatchObject([{ tasks: 1, totalTokens: 30 }]);
});

test.each([
  [
    { inputTokens: 9, cachedInputTokens: 4, outputTokens: 2 },
    { cachedTokens: 4, totalTokens: 11 },
  ],
  [
    { inputTokens: 1, cachedReadTokens: 8, totalTokens: 20 },
    { cachedTokens: 8, totalTokens: 20 },
  ],
  [
    { totalTokens: 1e308, dollars: 3 },
    { inputTokens: 0, totalTokens: 1e12 },
  ],
])('the usage %j counts as %j', async (given, sums) => {
  const { send, usage } = await counting();
  await send(JSON.stringify({ usage: given }));
  expect(await usage.since()).toMatchObject([sums]);
});

test('a backend that lowers its count takes nothing back', async () => {
  const { send, usage } = await counting();
  await send('10', { taskId: (await send('50\nask\n20')).id });
  expect(await usage.since()).toMatchObject([{ totalTokens: 50 }]);
});

const model = (id, isDefault) => ({ id, isDefault, efforts: ['low'], defaultEffort: 'low' });
const OFFERING = { settings: ['model'], models: [model('small', false), model('large', true)] };
const naming = (name) => JSON.stringify({ status: {}, metadata: { model: name } });

test.each([
  ['its default', OFFERING, [], '1', 'large'],
  ['the one chosen', OFFERING, [executionPreferences({ defaultModel: 'small' })], '1', 'small'],
  ['the one that it names', OFFERING, [], `${naming('other')}\n1`, 'other'],
  ['not known without a default', { settings: ['model'] }, [], '1', 'unknown'],
  ['not known by a name that is none', {}, [], `${naming('\u001b[2J')}\n1`, 'unknown'],
])("a backend's model is %s", async (_, description, plugins, prompt, name) => {
  const { send, usage } = await counting(spending(description), plugins);
  await send(prompt);
  expect(await usage.since()).toMatchObject([{ model: name, tasks: 1, totalTokens: 1 }]);
});

test('the sums of the real Codex are what its model has counted', async () => {
  const { workspace, env, model: scripted } = await offlineCodex();
  const { send, usage } = await counting(codexAppServer({ bin: CODEX_BIN, workspace, env }));
  await send('next', { contextId: (await send('$ echo hello')).contextId });
  expect(scripted.requests).toHaveLength(3);
  expect(await usage.since()).toMatchObject([
    { model: scripted.requests[0].body.model, tasks: 2, inputTokens: 30, outputTokens: 15, totalTokens: 45 },
  ]);
});

test('tokens that a task never reported are unknown, unless it never ran', async () => {
  const usage = usageReader();
  const { send, submit, cancel } = await startRouter(
    { backend: spending(), concurrency: 1 },
    { plugins: [usage] },
  );
  const total = async () => usage.summaryOf(await usage.since(), []).total;
  await send('0');
  expect(await total()).toMatchObject({ tasks: 1, unreported: 0, inputTokens: 0, totalTokens: 0 });
  await send('fail');
  expect(await total()).toMatchObject({ tasks: 2, unreported: 1, inputTokens: null, totalTokens: null });

  await submit('9\nhold');
  await expect.poll(total).toMatchObject({ inputTokens: null, totalTokens: 9 });
  await cancel((await submit('queued')).id);
  expect(await total()).toMatchObject({ tasks: 3, unreported: 1 });
});
