import { expect, test } from 'vitest';
import { COUNT, escalating, runsIn } from '../../adapters/codex/app-server/asking/asking.fixture.js';
import { codexAppServer } from '../../adapters/index.js';
import { CODEX_BIN, killAppServer, offlineCodex } from '../../conformance/codex/codex.fixture.js';
import { deferred } from '../../core/control/index.js';
import { chunk, message } from '../../core/router.fixture.js';
import {
  button,
  expectAccessible,
  region,
  shown,
  styleOf,
  tab,
  tabTo,
  useBrowser,
} from './browser.fixture.js';
import { reviewing } from './changes.fixture.js';
import { askingBackend, routerWithConsole } from './console.fixture.js';

const visit = useBrowser();

const inC = { contextId: 'c' };
const replyBox = (page) => page.getByRole('textbox', { name: 'Reply', exact: true });
const said = (page) => page.locator('.remark > :not(:first-child), .answer .markdown');
const receipt = (page) => page.locator('.receipt');

async function open(backend = askingBackend(), more = {}) {
  const started = await routerWithConsole({ backend }, more);
  const page = await visit((await started.invite()).url);
  await tab(page, 'Send').waitFor();
  const show = (caller = 'default') =>
    page.goto(new URL(`#/conversation?caller=${caller}&agent=agent&context=c`, page.url()).href);
  return { ...started, backend, page, show };
}

async function reply(page, text, key = 'Control+Enter') {
  await replyBox(page).fill(text);
  await page.keyboard.press(key);
}

test("a reply steers the real Codex's running turn, and the next goes on in its thread", async () => {
  const rig = await offlineCodex();
  const { page, show, submit, router } = await open(
    codexAppServer({ bin: CODEX_BIN, workspace: rig.workspace, env: rig.env }),
  );
  const { id } = await submit('hold', inC);
  await show();
  await shown(said(page)).toBe('hold\nbefore');
  await shown(page.locator('.effect')).toContain('Steers the working task');
  await reply(page, 'use **tabs**');
  await shown(receipt(page)).toContain('joined the open task');
  await shown(page.locator('.answer strong')).toBe('tabs');
  const { metadata } = await router.waitForTask({ id });
  expect(rig.recordOf(metadata.codexThreadId).match(/"type":"task_started"/g)).toHaveLength(1);

  await shown(page.locator('.effect')).toContain('Starts the next task');
  await reply(page, 'thanks', 'Meta+Enter');
  await shown(said(page)).toBe('hold\nuse **tabs**\nhold | use tabs\nthanks\nhold | use tabs | thanks');
  await page.getByRole('link', { name: 'Open the task' }).first().click();
  expect(page.url()).toContain(`task=${id}`);
});

test('an approval whose Codex has ended says so before the click, and after it', async () => {
  const rig = await offlineCodex({ script: escalating });
  const { page, show, send } = await open(
    codexAppServer({ bin: CODEX_BIN, workspace: rig.workspace, env: rig.env, approvalPolicy: 'on-request' }),
  );
  await send(COUNT, inC);
  await show();
  await button(page, 'Approve').waitFor();
  await killAppServer(rig);
  await shown(region(page, 'Request')).toContain('Approving runs nothing.');
  await button(page, 'Approve anyway').click();
  await shown(page.locator('.from-reply')).toMatch(/Approve\s+It was not carried out/);
  expect(runsIn(rig.workspace)).toBe(0);
});

test('the keyboard alone replies and answers, and a reply is never the answer to an unseen request', async () => {
  const { page, show, send, get } = await open();
  const { keyboard } = page;
  const use = (locator) => tabTo(locator, 'Shift+Tab').then(() => keyboard.press('Enter'));
  await send(
    '# Plan\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n```js\nconst wide = "' + 'x'.repeat(200) + '";\n```',
    inC,
  );
  await show();
  await tabTo(replyBox(page));
  await keyboard.type('ask');
  await keyboard.press('Control+Enter');
  await shown(receipt(page)).toContain('is the next task');
  await button(page, 'Show the request').waitFor();
  await keyboard.type('yes');
  await keyboard.press('Control+Enter');
  await shown(page.getByRole('alert')).toContain('was not taken for the answer');
  expect(await replyBox(page).inputValue()).toBe('yes');

  await use(button(page, 'Show the request'));
  await tabTo(page.getByLabel('Your answer'));
  expect(await page.getByText('Which colour?').count()).toBe(1);
  await expectAccessible(page);
  await keyboard.type('teal');
  await keyboard.press('Control+Enter');
  await shown(said(page)).toMatch(/\nask\nWhich colour\?\nteal\nPainted teal\.$/);
  await shown(page.locator('.remark b')).toBe('default\ndefault\nagent asked\nThe operator replied');

  const { id } = await send('approve ls', inC);
  await button(page, 'Show the request').waitFor();
  expect(await button(page, 'Approve').count()).toBe(0);
  await page.reload();
  await tabTo(button(page, 'Approve'));
  expect((await get(id)).status.state).toBe('TASK_STATE_INPUT_REQUIRED');
  await keyboard.press('Enter');
  await shown(said(page)).toMatch(/\nls\nApprove\noperator approve ls$/);
});

test('a reply that meets a task which has just ended is the next task, and the page says so', async () => {
  const { page, show, submit, reach, backend } = await open();
  const { id } = await submit('hold', inC);
  await show();
  await shown(page.locator('.effect')).toContain('Steers the working task');
  await page.route('**/replies', async (route) => {
    backend.release('hold');
    await reach(id, 'COMPLETED');
    await route.continue();
  });
  await reply(page, 'too late');
  await shown(receipt(page)).toContain('could no longer be steered');
  await shown(said(page)).toBe('hold\nhold\ntoo late\ntoo late');
  expect(backend.runs).toEqual(['hold', 'too late']);
});

test('a draft outlives a lost response, a reload and a restart, runs once, and is then gone', async () => {
  const { page, show, send, router, stateDir, backend } = await open();
  await send('one', inC);
  await show();
  await page.route('**/replies', (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await reply(page, 'two');
  await shown(page.locator('.composer .problem')).toContain('may have arrived');
  await shown(said(page)).toBe('one\none\ntwo\ntwo');
  await page.reload();
  expect(await replyBox(page).inputValue()).toBe('two');

  await router.stop();
  await page.getByText('Offline', { exact: true }).waitFor();
  await routerWithConsole({ backend }, { stateDir });
  await page.getByText('Live', { exact: true }).waitFor();
  await button(page, 'Send').click();
  await shown(receipt(page)).toContain('nothing ran again');
  await page.reload();
  expect(await replyBox(page).inputValue()).toBe('');
  await reply(page, 'two');
  await expect.poll(() => backend.runs).toEqual(['one', 'two', 'two']);
});

test('a reply that is on its way when the page is reloaded runs once', async () => {
  const { page, show, send, backend } = await open();
  await send('one', inC);
  await show();
  const arrived = deferred();
  await page.route('**/replies', (route) => route.fetch().then(arrived.resolve), { times: 1 });
  await reply(page, 'two');
  await arrived.promise;
  await page.reload();
  await reply(page, 'two, edited');
  await shown(page.getByRole('alert')).toContain('reached the router before');
  await button(page, 'Send as a new message').click();
  await expect.poll(() => backend.runs).toEqual(['one', 'two', 'two, edited']);
});

test("another caller's conversation of the same name is apart, and a reply there is marked as the operator's", async () => {
  const { page, show, send, router } = await open();
  await router.send({ message: message('hers', inC) }, { agent: 'agent', caller: 'alice' });
  await show();
  await shown(page.getByRole('alert')).toBe('default has no conversation “c” with agent.');
  await send('mine', inC);
  await shown(said(page)).toBe('mine\nmine');
  await replyBox(page).fill('unsent');

  await show('alice');
  await shown(said(page)).toBe('hers\nhers');
  await shown(page.locator('.thread')).toContain('alice can read it');
  expect(await replyBox(page).inputValue()).toBe('');
  await reply(page, 'go on');
  await shown(said(page)).toBe('hers\nhers\ngo on\ngo on');
  await shown(page.locator('.from-prompt b')).toBe('alice\nThe operator');
  await page.getByRole('link', { name: 'Open the task' }).last().click();
  await shown(page.locator('.task header')).toContain('The operator, for alice, asked agent');
  await expectAccessible(page);

  await router.contexts.close('c', { agent: 'agent' });
  await show();
  await shown(region(page, 'No reply')).toContain('closed');
  expect(await page.getByLabel('Your reply, which was not sent').inputValue()).toBe('unsent');
});

test('a request and a list look in a conversation as they do in a task', async () => {
  const { page, show, send } = await open();
  await send('- item', inC);
  await send('approve make', inC);
  await show();
  expect(await styleOf(page.locator('.markdown ul'), 'list-style-type')).toBe('disc');
  await shown(page.locator('.answer-bar b')).toBe('agent');
  expect(await tab(page, 'Tasks').getAttribute('aria-current')).toBe('page');
  const look = () =>
    Promise.all(
      ['padding', 'row-gap', 'border-top-width'].map((name) => styleOf(region(page, 'Request'), name)),
    );
  expect(await look()).toEqual(['14px 16px', '10px', '1px']);
  await page.getByRole('link', { name: 'Open the task' }).last().click();
  await region(page, 'Timeline').waitFor();
  expect(await look()).toEqual(['14px 16px', '10px', '1px']);
});

test('an answer in the last status is Markdown, also after a draft', async () => {
  const { page, show, send } = await open({
    name: 'peer',
    async *run() {
      yield chunk('A draft');
      yield {
        status: { state: 'TASK_STATE_COMPLETED', message: 'It is **done**' },
        metadata: { answerInStatus: true },
      };
    },
  });
  await send('go', inC);
  await show();
  await shown(page.locator('.answer strong')).toBe('done');
});

test('a task has its counts and its check in the conversation, and its branch on its own page', async () => {
  const { send, invite } = await reviewing('', { check: 'grep -q good b.txt', fixRounds: 0 });
  await send('echo good > b.txt', inC);
  const { metadata } = await send('echo bad > b.txt', inC);
  const page = await visit((await invite()).url);
  await page.getByRole('link', { name: 'Conversation c' }).first().click();
  const footers = page.locator('.exchange footer');
  await shown(footers.first()).toMatch(/^Completed\s+1 file changed \+1 −1\s+Check passed/);
  await shown(footers.last()).toMatch(/^Failed\s+1 file changed \+1 −1\s+Check failed/);
  await expectAccessible(page);
  await page.getByRole('link', { name: 'Review the changes' }).last().click();
  await shown(page.locator('.task > header dl')).toBe(`Branch\n${metadata.branch}`);
});

test('a conversation of 1,000 tasks opens at its end with ten of them, and goes back on request', async () => {
  const { page, show, submit, router } = await open();
  let last;
  for (let at = 1; at <= 1000; at++) last = await submit(`task ${at}`, inC);
  await router.waitForTask({ id: last.id });
  const prompts = page.locator('.from-prompt .prose');
  const from = (first, count) => Array.from({ length: count }, (_, at) => `task ${first + at}`).join('\n');
  let reads = 0;
  page.on('request', (request) => (reads += Number(request.url().includes('/exchange'))));
  await show();
  await shown(prompts).toBe(from(991, 10));
  await shown(page.locator('.conversation > header')).toContain('1,000 tasks');
  const { y, height } = await replyBox(page).boundingBox();
  expect([reads, y > 0 && y + height < page.viewportSize().height]).toEqual([10, true]);

  await button(page, 'Show earlier (990 tasks)').click();
  await shown(prompts).toBe(from(961, 40));
  expect(reads).toBe(40);
  await reply(page, 'task 1001');
  await shown(prompts).toBe(from(961, 41));
});
