import { expect, test, vi } from 'vitest';
import { RouterError } from '../../core/index.js';
import { message, promptOf } from '../../core/router.fixture.js';
import { budgets } from '../budgets/index.js';
import { spending, travelTo } from '../usage/usage.fixture.js';
import { expectAccessible, region, shown, tab, tabTo, useBrowser } from './browser.fixture.js';
import { routerWithConsole } from './console.fixture.js';

const visit = useBrowser();

const NOW = '2027-03-02T12:00:00Z';
const RESET = '2027-03-02T15:30:00.000Z';
const LONG_NAME = 'a-service-account-with-a-very-long-name@projects.example.com';

const limited = {
  name: 'limited',
  run(turn) {
    if (!promptOf(turn).startsWith('Rename')) return spending().run(turn);
    throw new RouterError('SPENT', 'It is spent.', { limit: { resetsAt: new Date(RESET) } });
  },
};

/** The cells of each row, but for those that hold a duration. */
const tableOf = (page, name) =>
  expect.poll(() =>
    region(page, name)
      .locator('tbody tr, tfoot tr')
      .evaluateAll((rows) =>
        rows.map(({ cells }) =>
          [...cells].filter(({ dataset }) => dataset.label !== 'Time').map((cell) => cell.textContent.trim()),
        ),
      ),
  );

test('usage, budgets and parked tasks are shown, for all callers or for one', async () => {
  travelTo('2027-03-01T12:00Z');
  const plugins = [
    budgets({ tokensPerDay: 10_000, tokensPerTask: 5000, callers: { alice: { tokensPerDay: 1000 } } }),
  ];
  const { router, invite } = await routerWithConsole({ backend: limited, onLimit: 'wait' }, { plugins });
  const send = (caller, text, configuration) =>
    router.send({ message: message(text), configuration }, { agent: 'agent', caller });
  await send('alice', '70');
  vi.setSystemTime(NOW);
  await send(
    'alice',
    JSON.stringify({ usage: { inputTokens: 1000, cachedInputTokens: 400, outputTokens: 200 } }),
  );
  await send(LONG_NAME, 'fail');
  await send('bob', 'Rename the cart', { returnImmediately: true });

  const page = await visit((await invite()).url, { timezoneId: 'UTC', locale: 'en-GB' });
  await page.clock.setFixedTime(NOW);
  await tab(page, 'Usage').click();
  const unknown = ['unknown', 'unknown', 'unknown'];
  await tableOf(page, 'By day and caller').toEqual([
    ['2027-03-02', LONG_NAME, '1', '0', ...unknown, 'unknown'],
    ['2027-03-02', 'alice', '1', '1', '1,000', '400', '200', '1,200'],
    ['2027-03-01', 'alice', '1', '1', ...unknown, '70'],
    ['Total', '', '3', '2', '1,000', '400', '200', 'at least 1,270'],
  ]);
  await tableOf(page, 'Budgets').toEqual([
    ['All callers together', '5,000', '10,000', 'at least 1,200', '8,800'],
    ['alice', '5,000', '1,000', '1,200', 'Nothing left'],
  ]);
  await shown(region(page, 'Budgets')).toContain('3 Mar 2027, 00:00 (in 12 h 0 min)');
  await tableOf(page, 'Parked tasks').toEqual([
    ['Rename the cart', 'bob', 'agent', '15:30:00 (in 3 h 30 min)'],
  ]);
  await expectAccessible(page);

  await page.getByLabel('Period').selectOption('Today');
  await page.getByRole('option', { name: 'alice' }).waitFor({ state: 'attached' });
  await tabTo(page.getByLabel('Caller', { exact: true }));
  // Past the long name.
  await page.keyboard.press('ArrowDown');
  await page.keyboard.press('ArrowDown');
  await tableOf(page, 'By day and caller').toMatchObject(
    [{ 1: 'alice' }, { 7: '1,200' }].map((cells) => expect.objectContaining(cells)),
  );
  await shown(region(page, 'Parked tasks')).toContain('No task waits');
  await page.getByLabel('Caller', { exact: true }).selectOption('bob');
  await tableOf(page, 'Budgets').toHaveLength(1);
  await page.getByRole('link', { name: 'Rename the cart' }).click();
  await shown(page.locator('#task-title')).toBe('Rename the cart');
});

test('a router without budgets or tasks says so', async () => {
  const page = await visit((await (await routerWithConsole({ backend: spending() })).invite()).url);
  await tab(page, 'Usage').click();
  await shown(page.locator('main')).toMatch(/No budget is set\..*No task waits.*Nothing has been counted/s);
  await expectAccessible(page);
});
