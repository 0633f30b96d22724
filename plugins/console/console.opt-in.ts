import { expect, test } from 'vitest';
import { COUNT, escalating, runsIn } from '../../adapters/codex/app-server/asking/asking.fixture.js';
import { codexAppServer } from '../../adapters/index.js';
import { CODEX_BIN, offlineCodex } from '../../conformance/codex/codex.fixture.js';
import { deferred } from '../../core/control/index.js';
import { answerOf, chunk } from '../../core/router.fixture.js';
import {
  button,
  expectAccessible,
  region,
  rows,
  shown,
  stateOn,
  tab,
  tabTo,
  useBrowser,
} from './browser.fixture.js';
import { askingBackend, routerWithConsole } from './console.fixture.js';

const visit = useBrowser();

async function open(backend = askingBackend(), more = {}) {
  const started = await routerWithConsole({ backend }, more);
  return { ...started, backend, page: await visit((await started.invite()).url) };
}

async function openCodex(options, rigOptions) {
  const rig = await offlineCodex(rigOptions);
  const backend = codexAppServer({ bin: CODEX_BIN, workspace: rig.workspace, env: rig.env, ...options });
  return { ...rig, ...(await open(backend)) };
}

test("the real Codex's command is approved in the inbox, and a double click decides only what was shown", async () => {
  const options = { sandbox: 'read-only', approvalPolicy: 'on-request', approver: 'operator' };
  const { page, send, workspace } = await openCodex(options, { script: escalating });
  await send(`${COUNT} ; echo again >> count`);
  await shown(tab(page, 'Inbox')).toBe('Inbox 1');
  await tab(page, 'Inbox').click();
  await rows(page).click();
  await shown(region(page, 'Request')).toMatch(/echo ran >> count.*I need it/s);
  expect(runsIn(workspace)).toBe(0);

  await button(page, 'Approve').dblclick();
  await button(page, 'Show the request').click();
  await shown(region(page, 'Request')).toContain('echo again');
  await button(page, 'Deny').click();
  await shown(region(page, 'Answer')).toContain('over');
  await shown(region(page, 'Timeline')).toMatch(
    /Completed\s+exit status 0.*echo ran >> count.*Denied, not run.*echo again/s,
  );
  await shown(region(page, 'Usage')).toMatch(/Total\s+45/);
  await shown(page.locator('.list')).toContain('Nothing waits for you.');
  expect(runsIn(workspace)).toBe(1);
});

test("the real Codex's file change is shown before it is approved, and its diff after", async () => {
  const patch = JSON.stringify('*** Begin Patch\n*** Add File: new.txt\n+fresh\n*** End Patch\n');
  const script = ({ toolOutputs }, reply) =>
    toolOutputs.length ? reply.say('done') : reply.code(`text(await tools.apply_patch(${patch}))`);
  const { page, send } = await openCodex({ sandbox: 'read-only', approvalPolicy: 'on-request' }, { script });
  await send('edit');
  await rows(page).click();
  await shown(region(page, 'Request')).toMatch(/add \S+new\.txt\s+\+\s*fresh/);
  await button(page, 'Approve').click();
  await shown(region(page, 'Changes').locator('.diff-row.added .line')).toBe('fresh');
});

test("the real Codex's question is answered with one of its options", async () => {
  const options = ['red', 'blue'].map((label) => ({ label, description: `like ${label}` }));
  const questions = [{ id: 'colour', header: 'Colour', question: 'Which colour?', options }];
  const call = { type: 'function_call', name: 'request_user_input', namespace: 'message_user', call_id: 'c' };
  const script = ({ toolOutputs }, reply) =>
    toolOutputs.length
      ? reply.say(toolOutputs[0])
      : reply.item({ ...call, arguments: JSON.stringify({ questions }) });
  const { page, send } = await openCodex(
    {},
    { script, settings: ['features.default_mode_request_user_input = true'] },
  );
  await send('go');
  await rows(page).click();
  await button(page, 'blue').click();
  await button(page, 'Answer').click();
  await shown(region(page, 'Answer')).toContain('{"colour":{"answers":["blue"]}}');
});

test('a request that takes the place of the one on screen has no buttons until it is asked for', async () => {
  const { page, send, reach } = await open();
  const { id } = await send('approve a b');
  await rows(page).click();
  await button(page, 'Approve').waitFor();
  await send('', { taskId: id, parts: [{ data: { decision: 'deny' } }] });
  await button(page, 'Show the request').waitFor();
  expect(await button(page, 'Approve').count()).toBe(0);
  await button(page, 'Show the request').click();
  await button(page, 'Approve').click();
  expect(answerOf(await reach(id, 'COMPLETED'))).toBe('caller deny a, operator approve b');
});

test('the keyboard alone sends, cancels, filters, approves and answers', async () => {
  const { page, send, reach } = await open();
  const { keyboard } = page;
  const use = (locator, key) => tabTo(locator, key).then(() => keyboard.press('Enter'));

  await use(tab(page, 'Send'));
  await tabTo(page.getByLabel('Message'));
  await keyboard.type('hold on');
  await keyboard.press('Control+Enter');
  await shown(stateOn(page)).toBe('Working');
  await use(button(page, 'Cancel task'));
  await use(button(page, 'Yes, cancel it'));
  await shown(stateOn(page)).toBe('Canceled');

  const [question, request] = [await send('ask'), await send('approve ls')];
  await tabTo(page.getByLabel('State'), 'Shift+Tab');
  await keyboard.type('Needs i');
  await shown(rows(page).locator('.title')).toBe('approve ls\nask');
  await tabTo(rows(page).first());
  await keyboard.press('ArrowDown');
  await keyboard.press('Enter');
  await tabTo(page.getByLabel('Your answer'));
  await keyboard.type('teal');
  await use(button(page, 'Answer'));
  expect(answerOf(await reach(question.id, 'COMPLETED'))).toBe('Painted teal.');

  await shown(rows(page).locator('.title')).toBe('approve ls');
  await keyboard.press('Escape');
  await keyboard.press('Enter');
  await use(button(page, 'Approve'));
  expect(answerOf(await reach(request.id, 'COMPLETED'))).toBe('operator approve ls');
});

test('a message runs once, although it is clicked twice and its first reply is lost', async () => {
  const { page, backend } = await open();
  await tab(page, 'Send').click();
  await page.getByLabel('Message').fill('once');
  await page.route('**/messages', (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await button(page, 'Send').click();
  await shown(page.getByRole('alert')).toBe('The router did not answer. The message may have arrived.');
  await button(page, 'Send').dblclick();
  await shown(region(page, 'Answer')).toContain('once');
  await shown(page.locator('.list .pager span')).toBe('1 task');
  expect(backend.runs).toEqual(['once']);
});

test('an answer is shown while it streams, also after a reload, and replaced text goes', async () => {
  const gates = [deferred(), deferred()];
  const { page, submit } = await open({
    name: 'slow',
    async *run() {
      yield chunk('one');
      await gates[0].promise;
      yield chunk(' two', { append: true });
      await gates[1].promise;
      yield chunk('anew', { lastChunk: true });
    },
  });
  const answer = region(page, 'Answer').locator('p');
  await submit('go');
  await rows(page).click();
  await shown(answer).toBe('one');
  gates[0].resolve();
  await shown(answer).toBe('one two');
  await page.reload();
  await shown(answer).toBe('one two');
  gates[1].resolve();
  await shown(answer).toBe('anew');
  await shown(region(page, 'Timeline').locator('b')).toBe('Queued\nBegan work\nCompleted');
});

test('an agent is healthy or not by its check, and without one is not called either', async () => {
  let ok = true;
  const checked = askingBackend({ check: async () => [{ id: 'peer', ok, message: ok ? 'Up.' : 'Down.' }] });
  const { page, send } = await open(undefined, {
    agents: { agent: { backend: checked }, plain: { backend: askingBackend() } },
  });
  await send('ask');
  await tab(page, 'Agents').click();
  await shown(region(page, 'agent')).toMatch(/Healthy\s+Up\..*Needs input\s+1/s);
  await shown(region(page, 'plain')).toMatch(/Health unknown.*Needs input\s+0/s);
  ok = false;
  await button(page, 'Check again').click();
  await shown(region(page, 'agent')).toMatch(/Unhealthy\s+Down\./);
});

test('the page is light or dark as the system is', async () => {
  const { page } = await open();
  const brightness = () =>
    page.locator('html').evaluate((root) => {
      const { color, backgroundColor } = globalThis.getComputedStyle(root);
      return [color, backgroundColor].map((rgb) => (Number(/\d+/.exec(rgb)[0]) > 127 ? 'light' : 'dark'));
    });
  expect(await brightness()).toEqual(['dark', 'light']);
  await page.emulateMedia({ colorScheme: 'dark' });
  expect(await brightness()).toEqual(['light', 'dark']);
});

test('the list, the inbox and the agents are accessible', async () => {
  const { page, send } = await open();
  await send('done');
  await send('ask');
  await shown(rows(page).locator('.title')).toBe('ask\ndone');
  await expectAccessible(page);
  await rows(page).first().click();
  await page.getByLabel('Your answer').waitFor();
  await expectAccessible(page);
  await tab(page, 'Agents').click();
  await shown(region(page, 'agent')).toContain('Health unknown');
  await expectAccessible(page);
});
