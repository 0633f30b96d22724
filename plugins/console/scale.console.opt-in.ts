import { expect, test } from 'vitest';
import { deferred } from '../../core/control/index.js';
import { chunk } from '../../core/router.fixture.js';
import { button, region, rows, shown, stateOn, tab, useBrowser } from './browser.fixture.js';
import { askingBackend, routerWithConsole } from './console.fixture.js';

const visit = useBrowser();

const TASKS = 100_000;
const AT_ONCE = 500;

test(
  'with 100,000 tasks the page holds 50, and finds and answers the oldest',
  { timeout: 900_000 },
  async () => {
    const { send, invite } = await routerWithConsole({ backend: askingBackend(), concurrency: AT_ONCE });
    await send('ask first', { contextId: 'oldest' });
    let made = 1;
    await Promise.all(
      Array.from({ length: AT_ONCE }, async () => {
        while (made < TASKS) await send(`task ${made++}`);
      }),
    );

    const page = await visit((await invite()).url);
    const count = page.locator('.list .pager span');
    const titles = () => rows(page).locator('.title').allInnerTexts();
    await shown(count).toBe('100,000 tasks');
    const newest = await titles();
    await button(page, 'Older').click();
    await expect.poll(async () => new Set([...newest, ...(await titles())]).size).toBe(100);
    expect(await page.locator('*').count()).toBeLessThan(650);

    await page.getByLabel('State').selectOption('Completed');
    await shown(count).toBe('99,999 tasks');
    await page.getByLabel('State').selectOption('All states');
    await page.getByLabel('Context id').fill('oldest');
    await page.keyboard.press('Enter');
    await expect.poll(titles).toEqual(['ask first']);

    await tab(page, 'Inbox').click();
    await shown(count).toBe('1 waiting');
    await rows(page).click();
    await page.getByLabel('Your answer').fill('grey');
    await button(page, 'Answer').click();
    await shown(region(page, 'Answer')).toContain('Painted grey.');

    await tab(page, 'Agents').click();
    await shown(region(page, 'agent')).toMatch(/Working\s+0\s+Queued\s+0\s+Needs input\s+0/);
  },
);

test('an answer of 10,000 chunks and a timeline of 10,000 steps are shown whole, a page at a time', async () => {
  const gate = deferred();
  const lines = Array.from({ length: 10_000 }, (_, at) => `line ${at}\n`);
  const { submit, invite } = await routerWithConsole({
    backend: {
      name: 'long',
      async *run() {
        await gate.promise;
        for (let at = 1; at <= 10_000; at++)
          yield {
            status: { message: `Step ${at}.` },
            activity: { kind: 'command', id: `c${at}`, command: `step ${at}.`, state: 'running' },
          };
        for (const line of lines) yield chunk(line, { append: true });
      },
    },
  });
  await submit('go');
  const page = await visit((await invite()).url);
  await rows(page).click();
  await shown(stateOn(page)).toBe('Working');
  gate.resolve();
  await shown(stateOn(page)).toBe('Completed');
  expect(await page.locator('*').count()).toBeLessThan(750);

  const answer = region(page, 'Answer');
  await button(answer, 'Raw').click();
  let whole = '';
  for (const part of [3, 2, 1]) {
    await shown(answer.locator('.pager span')).toBe(`Part ${part} of 3`);
    whole = (await answer.locator('pre').textContent()) + whole;
    if (part > 1) await button(answer, 'Previous part').click();
  }
  expect(whole).toBe(lines.join(''));

  const timeline = region(page, 'Timeline');
  await button(timeline, 'Earlier').click();
  await shown(timeline).toMatch(/9,904–9,953 of 10,003.*step 9902\..*End not reported\s+step 9951\./s);
  await button(timeline, 'Later').click();
  await shown(timeline).toMatch(/9,954–10,003 of 10,003.*step 9952\..*step 10000\..*Completed/s);
  expect(await timeline.innerText()).not.toContain('Running');
});
