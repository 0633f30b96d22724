import { expect, test } from 'vitest';
import { limitedBackend, message } from '../../core/router.fixture.js';
import { button, expectAccessible, PHONE, rows, shown, tab, tabTo, useBrowser } from './browser.fixture.js';
import { askingBackend, routerWithConsole } from './console.fixture.js';

const visit = useBrowser();

const RESUME_AT = new Date('2099-05-06T07:08:00Z');
const LONG_NAME = `https://id.example/#${'x'.repeat(80)}`;

const titles = (page) => shown(rows(page).locator('.title'));

/** Sends the `tasks` first, each `[caller, text, contextId]`. */
async function open(tasks, browserOptions) {
  const limited = { backend: limitedBackend(RESUME_AT), onLimit: 'wait' };
  const { router, invite } = await routerWithConsole(undefined, {
    agents: { agent: { backend: askingBackend() }, limited },
  });
  const send = (caller, text, contextId) =>
    router.send({ message: message(text, { contextId }) }, { agent: 'agent', caller });
  for (const task of tasks) await send(...task);
  return { router, send, page: await visit((await invite()).url, browserOptions) };
}

test('the keyboard alone filters by caller, searches prompts and answers, and opens a conversation', async () => {
  const { page } = await open([
    ['alice', 'mend the parser', 'main'],
    ['bob', 'test the parser', 'main'],
    ['bob', 'ask', 'paint'],
    ['bob', 'teal', 'paint'],
  ]);
  const { keyboard } = page;
  const search = async (text) => {
    await keyboard.press('ControlOrMeta+a');
    await keyboard.type(text);
  };
  await shown(rows(page).locator('.caller')).toBe('bob\nbob\nalice');
  await tabTo(page.getByRole('searchbox', { name: 'Search' }));
  await search('painted');
  await titles(page).toBe('ask');
  await search('"parser AND (');
  await shown(page.locator('.list')).toContain('No task here has all of these words.');
  await search('parser');
  await titles(page).toBe('test the parser\nmend the parser');

  await tabTo(page.getByLabel('Caller'));
  await keyboard.type('alice');
  await titles(page).toBe('mend the parser');
  await page.reload();
  await titles(page).toBe('mend the parser');
  await page.goBack();
  await titles(page).toBe('test the parser\nmend the parser');

  await tabTo(rows(page).first());
  await keyboard.press('ArrowDown');
  await tabTo(page.getByRole('link', { name: 'Conversation main' }).last());
  await keyboard.press('Enter');
  const conversation = page.getByRole('list', { name: 'Conversation' });
  await shown(conversation).toContain('mend the parser');
  expect(await conversation.innerText()).not.toContain('test the parser');
});

test('a key that is typed just as the search begins is kept, and a link still changes the box', async () => {
  const { page } = await open([
    ['alice', 'mend the parser'],
    ['alice', 'parse it'],
  ]);
  const box = page.getByRole('searchbox', { name: 'Search' });
  await box.evaluate((input) => {
    const type = () => {
      input.value += 'r';
      input.dispatchEvent(new Event('input'));
    };
    globalThis.addEventListener('hashchange', type, { once: true });
  });
  await box.fill('parse');
  await titles(page).toBe('mend the parser');
  expect(await box.inputValue()).toBe('parser');
  await tab(page, 'Tasks').click();
  await expect.poll(() => box.inputValue()).toBe('');
});

test('a search that the router refuses says why', async () => {
  const { page } = await open([]);
  await page.getByRole('searchbox', { name: 'Search' }).fill('a'.repeat(1001));
  await shown(page.getByRole('alert')).toMatch(/search.*1000/);
});

test('the title counts what waits, also in a hidden tab, and the inbox goes by caller', async () => {
  const { page, send } = await open([['alice', 'ask alice', 'c']]);
  const title = () => expect.poll(() => page.title());
  await title().toBe('(1) a2a-router');
  await tab(page, 'Inbox').click();
  await titles(page).toBe('ask alice');
  // Playwright has every page believe that it is in front.
  const setHidden = (value) =>
    page.evaluate((hidden) => {
      Object.defineProperty(globalThis.document, 'hidden', { value: hidden, configurable: true });
      globalThis.document.dispatchEvent(new Event('visibilitychange'));
    }, value);
  await setHidden(true);
  await send('bob', 'login bob');
  await title().toBe('(2) a2a-router');
  await send('alice', 'teal', 'c');
  await title().toBe('(1) a2a-router');

  await setHidden(false);
  await titles(page).toBe('login bob');
  await page.getByLabel('Caller').selectOption('alice');
  await shown(page.locator('.list')).toContain('Nothing of this caller waits for you.');
  await expectAccessible(page);
});

test('the back button and a reload return to an older page, and the link to the tasks to the first', async () => {
  const { page } = await open(Array.from({ length: 52 }, (_, at) => ['alice', `task ${at}`]));
  const count = () => expect.poll(() => rows(page).count());
  await rows(page).first().click();
  await button(page, 'Older').click();
  await count().toBe(2);
  await page.goBack();
  await count().toBe(50);
  await button(page, 'Older').click();
  await count().toBe(2);
  await rows(page).first().click();
  await page.getByRole('link', { name: 'Agents' }).click();
  await count().toBe(0);
  await page.goBack();
  await count().toBe(2);
  await page.reload();
  await count().toBe(2);

  await page.getByRole('link', { name: 'Agents' }).click();
  await page.getByRole('link', { name: 'Tasks', exact: true }).click();
  await count().toBe(50);
});

test('a phone shows a parked task with its time, long names, older pages, and a task in place of the list', async () => {
  const many = Array.from({ length: 50 }, (_, at) => ['alice', `task ${at}`]);
  const { page, router } = await open([...many, [LONG_NAME, 'y'.repeat(300), 'z'.repeat(100)]], {
    viewport: PHONE,
    locale: 'en-GB',
    timezoneId: 'UTC',
  });
  const parked = { message: message('work'), configuration: { returnImmediately: true } };
  await router.send(parked, { agent: 'limited', caller: 'bob' });
  await shown(rows(page).first()).toMatch(/work.*until 6 May 2099, 07:08.*Parked.*bob/s);
  await expectAccessible(page);

  await button(page, 'Older').click();
  await shown(page.locator('.rows .caller')).toBe('alice\nalice');
  await tabTo(rows(page).first(), 'Shift+Tab');
  await page.keyboard.press('ArrowDown');
  await page.keyboard.press('Enter');
  await rows(page).last().waitFor({ state: 'detached' });
  await page.locator('#task-title:focus').waitFor();
  await page.keyboard.press('Escape');
  await rows(page).last().and(page.locator(':focus')).waitFor();

  await page.getByRole('link', { name: 'Agents' }).click();
  await page.getByRole('link', { name: 'Latest task' }).first().waitFor();
  await expectAccessible(page);
});
