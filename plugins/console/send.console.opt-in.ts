import { expect, test } from 'vitest';
import { PIXEL } from '../../adapters/codex/app-server/codex.fixture.js';
import { codexAppServer } from '../../adapters/index.js';
import { repository } from '../../adapters/kits/agent/diffs/git.fixture.js';
import { CODEX_BIN, offlineCodex } from '../../conformance/codex/codex.fixture.js';
import { RouterError } from '../../core/index.js';
import { message } from '../../core/router.fixture.js';
import { executionPreferences, gitWorktrees } from '../index.js';
import { MAX_FILE_BYTES } from './api/index.js';
import {
  button,
  expectAccessible,
  region,
  shown,
  stateOn,
  tab,
  tabTo,
  useBrowser,
} from './browser.fixture.js';
import { askingBackend, routerWithConsole } from './console.fixture.js';

const visit = useBrowser();

const field = (page, name) => page.getByRole('textbox', { name, exact: true });
const choice = (page, name) => page.getByRole('combobox', { name, exact: true });
const picker = (page) => page.getByLabel('Attach files');
const file = (name, content) => ({
  name,
  mimeType: 'application/octet-stream',
  buffer: Buffer.from(content),
});

async function open(backend = askingBackend(), more = {}) {
  const started = await routerWithConsole({ backend }, more);
  const page = await visit((await started.invite()).url);
  await tab(page, 'Send').click();
  return { ...started, backend, page };
}

test('the real Codex gets the repository, base, model and files that were chosen by keyboard', async () => {
  const script = ({ prompt, toolOutputs }, reply) =>
    toolOutputs.length
      ? reply.say(toolOutputs[0])
      : reply.command(`cat b.txt "${/saved at: (.*notes\.txt)/.exec(prompt)[1]}"`, { login: false });
  const rig = await offlineCodex({ script });
  const api = repository(
    'echo of-old > b.txt; git commit -qam old; git branch old; echo new > b.txt; git commit -qam new',
  );
  const { page, router } = await open(
    codexAppServer({ bin: CODEX_BIN, workspace: repository('', rig.workspace), env: rig.env }),
    { plugins: [gitWorktrees({ repositories: { api: { path: api } } }), executionPreferences()] },
  );
  const { keyboard } = page;
  const enter = (locator, text) => tabTo(locator).then(() => keyboard.type(text));
  await enter(field(page, 'Context'), 'release');
  await enter(choice(page, 'Repository'), 'api');
  await enter(field(page, 'Base'), 'old');
  await enter(field(page, 'Message'), 'read');
  // Playwright does not wait for the page to begin reporting choosers, and a key alone could overtake that.
  const [chooser] = await Promise.all([
    page.waitForEvent('filechooser'),
    tabTo(picker(page)).then(() => keyboard.press('Space')),
  ]);
  await chooser.setFiles([
    file('notes.txt', 'of-the-notes'),
    file('pixel.png', Buffer.from(PIXEL, 'base64')),
  ]);
  await tabTo(choice(page, 'Model'));
  // Past the choice of none, and past the agent's default.
  await keyboard.press('ArrowDown');
  await keyboard.press('ArrowDown');
  const model = await choice(page, 'Model').inputValue();
  await expectAccessible(page);
  await keyboard.press('Control+Enter');

  await shown(region(page, 'Answer')).toMatch(/of-old\s+of-the-notes/);
  const [{ body }] = rig.model.requests;
  expect(body.model).toBe(model);
  expect(router.describe('agent').models.find(({ id }) => id === model).isDefault).toBe(false);
  expect(JSON.stringify(body.input)).toContain('"type":"input_image"');
  await shown(page.locator('.task > header dd')).toMatch(new RegExp(`^api\\nold\\n(a2a/.*\\n)?${model}$`));

  await tab(page, 'Send').click();
  await field(page, 'Context').fill('release');
  await shown(page.locator('.effect')).toContain('It stays in the repository api, from old.');
  expect(await choice(page, 'Repository').count()).toBe(0);
});

test('only what the agent supports is offered', async () => {
  const words = askingBackend({ describe: () => ({ inputModes: ['text/plain'] }) });
  const { page } = await open(undefined, {
    agents: { agent: { backend: askingBackend() }, words: { backend: words } },
  });
  await picker(page).waitFor();
  expect(await page.getByLabel(/^(Repository|Base|Model)/).count()).toBe(0);
  const offered = page.waitForResponse('**/offer?agent=words');
  await choice(page, 'Agent').selectOption('words');
  await (await offered).finished();
  await field(page, 'Message').fill('count');
  expect(await picker(page).count()).toBe(0);
});

test('a name is trimmed, and the page says beforehand which conversation it joins', async () => {
  const { page, send, router } = await open();
  const effect = page.locator('.effect');
  await send('one', { contextId: 'mine' });
  for (const caller of ['alice', 'bob'])
    await router.send({ message: message('one', { contextId: 'hers' }) }, { agent: 'agent', caller });
  await shown(effect).toContain('Starts a new conversation');
  await field(page, 'Message').fill('two');
  await field(page, 'Context').fill('hers ');
  await page.keyboard.press('Enter');
  await shown(effect).toBe(
    'Starts a new conversation “hers”, as the caller “default”. It does not join alice’s conversation or bob’s conversation of that name.',
  );
  await expectAccessible(page);

  await field(page, 'Context').fill('mine ');
  await shown(effect).toBe('Joins your conversation “mine”, which has 1 task.');
  await page.keyboard.press('Meta+Enter');
  await shown(stateOn(page)).toBe('Completed');
  expect((await router.listTasks()).tasks.map(({ contextId }) => contextId)).toEqual(['mine', 'mine']);
});

test('a file past the limit is refused at once, and none is left out silently after a reload', async () => {
  const { page, backend } = await open();
  await field(page, 'Message').fill('see');
  await picker(page).setInputFiles([file('small.txt', 'x'), file('large.bin', Buffer.alloc(MAX_FILE_BYTES))]);
  await shown(page.getByRole('alert')).toMatch(/^Not attached: large\.bin.*may have 10 MiB in all/);
  await shown(page.getByRole('list', { name: 'Files' }).locator('li > span')).toBe('small.txt 1 byte');

  await page.reload();
  await button(page, 'Send').click();
  await shown(page.getByRole('alert')).toContain('small.txt is no longer attached');
  expect(backend.runs).toEqual([]);
  await button(page, 'Remove small.txt').click();
  await button(page, 'Send').click();
  await expect.poll(() => backend.runs).toEqual(['see']);
});

test('a refusal says why, and the draft outlives it, a reload and a restart, until it is sent', async () => {
  const refuse = () => {
    throw new RouterError('INVALID_PARAMS', 'Not on a Sunday.');
  };
  const plugins = [{ name: 'sunday', setup: (router) => router.hooks.task.admit.tap('sunday', refuse) }];
  const { page, router, stateDir, backend } = await open(undefined, { plugins });
  const problem = page.locator('.composer .problem');
  const typed = () => Promise.all(['Context', 'Message'].map((name) => field(page, name).inputValue()));
  await button(page, 'Send').click();
  await shown(problem).toBe('Write a message first.');
  await field(page, 'Context').fill('c');
  await field(page, 'Message').fill('kept');
  await button(page, 'Send').click();
  await shown(problem).toBe('Not on a Sunday.');
  await page.reload();
  expect(await typed()).toEqual(['c', 'kept']);

  await router.stop();
  await button(page, 'Send').click();
  await shown(problem).toContain('The router did not answer.');
  await routerWithConsole({ backend }, { stateDir });
  await page.getByText('Live', { exact: true }).waitFor();
  await button(page, 'Send').click();
  await shown(stateOn(page)).toBe('Completed');
  await tab(page, 'Send').click();
  expect([await typed(), backend.runs]).toEqual([['', ''], ['kept']]);
});
