import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { codexAppServer } from '../../adapters/index.js';
import { repository, sh } from '../../adapters/kits/agent/diffs/git.fixture.js';
import { commandIn, launch, MAIN, PATH } from '../../cli/cli.fixture.js';
import { NO_GIT_CONFIG } from '../../cli/commands/tasks/apply/apply.fixture.js';
import { CODEX_BIN, offlineCodex } from '../../conformance/codex/codex.fixture.js';
import { tempFolder } from '../../core/router.fixture.js';
import { gitWorktrees } from '../git-worktrees/index.js';
import { button, expectAccessible, region, rows, shown, tabTo, useBrowser } from './browser.fixture.js';
import { EVERY_CHANGE, FILES_TO_CHANGE, reviewing } from './changes.fixture.js';
import { routerWithConsole } from './console.fixture.js';

const visit = useBrowser();

const changesOn = (page) => region(page, 'Changes');
const checkOn = (page) => page.getByRole('group', { name: 'Check', exact: true });
const listOn = (page) => page.getByRole('list', { name: 'Changed files' }).getByRole('button');
const fileOn = (page, name) =>
  page.locator('.diff-file').filter({ has: page.locator('.diff-title').getByText(name, { exact: true }) });
const oneLine = (text) => text.replace(/\s+/g, ' ').trim();
const linesIn = async (file) => (await file.locator('.diff-row').allTextContents()).slice(1);

/** The page of the newest task. */
async function newestOf({ invite }) {
  const page = await visit((await invite()).url, { permissions: ['clipboard-read', 'clipboard-write'] });
  await rows(page).first().click();
  return page;
}

/** Runs a line as the owner's shell would, with the built command on its PATH. */
function shell(line, cwd, env = {}) {
  const home = env.HOME ?? tempFolder();
  const bin = join(home, 'bin');
  mkdirSync(bin, { recursive: true });
  writeFileSync(join(bin, 'a2a-router'), `#!/bin/sh\nexec '${process.execPath}' '${MAIN}' "$@"\n`, {
    mode: 0o755,
  });
  return launch('sh', ['-c', line], {
    cwd,
    env: { ...NO_GIT_CONFIG, ...env, HOME: home, PATH: `${bin}:${PATH}` },
  }).exited;
}

async function pipedPatch({ stateDir }, { id }) {
  const folder = tempFolder();
  await shell(`a2a-router tasks diff ${id} | cat > piped`, folder, { A2A_ROUTER_STATE_DIR: stateDir });
  return readFileSync(join(folder, 'piped'));
}

async function press(locator) {
  await tabTo(locator);
  await locator.page().keyboard.press('Enter');
}

async function copied(page, name) {
  await page.evaluate(() => navigator.clipboard.writeText(''));
  await press(button(page, name));
  const read = () => page.evaluate(() => navigator.clipboard.readText());
  await expect.poll(read).not.toBe('');
  return read();
}

async function downloaded(page) {
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    press(button(page, 'Download patch')),
  ]);
  return readFileSync(await download.path());
}

test("the real Codex's work in a worktree is shown with its check, and the command applies it", async () => {
  const rig = await offlineCodex();
  repository(FILES_TO_CHANGE, rig.workspace);
  const config = join(rig.root, "the owner's config.json");
  const backend = { use: 'codex-app-server', workspace: rig.workspace, sandbox: 'workspace-write' };
  const plugins = [{ use: 'git-worktrees', check: 'grep 20 cart.js' }];
  writeFileSync(config, JSON.stringify({ agents: { codex: { backend } }, plugins }));
  const { start, run } = commandIn(rig.root, rig.env);
  await start(['--config', config]);
  const send = (text) => run(['send', 'codex', text, '--context', 'cart', '--config', config]);
  expect(await send('$ sed -i s/10/20/ cart.js')).toMatchObject({ status: 0 });
  expect(await send('$ mv old.txt new.txt')).toMatchObject({ status: 0 });
  const [url] = /http\S+/.exec((await run(['console', '--config', config])).stdout);
  const page = await newestOf({ invite: () => ({ url }) });

  await shown(listOn(page)).toMatch(/^old.txt → new.txt\s+renamed$/);
  await shown(checkOn(page)).toMatch(/^Check passed\s+grep 20 cart.js\s+exit status 0/);
  await press(checkOn(page).locator('summary'));
  await shown(checkOn(page)).toContain('Math.min(cart.length, 20)');
  const command = await copied(page, 'Copy command');
  expect(await page.locator('.diff-take .code').textContent()).toBe(command);
  expect(await shell(command, rig.workspace, { ...rig.env, HOME: rig.root })).toMatchObject({ status: 0 });
  expect(sh(rig.workspace, 'git status --short')).toBe('M  cart.js\nR  old.txt -> new.txt\n');

  await changesOn(page).getByRole('link', { name: 'an earlier task' }).click();
  await shown(listOn(page)).toMatch(/^cart.js\s+\+1 −1$/);
});

test('the answers of an agent that was sent back to work are numbered', async () => {
  const rig = await offlineCodex();
  const backend = codexAppServer({
    bin: CODEX_BIN,
    workspace: repository('', rig.workspace),
    env: rig.env,
    sandbox: 'workspace-write',
  });
  const plugins = [gitWorktrees({ check: 'false', fixRounds: 1, sandbox: 'danger-full-access' })];
  const router = await routerWithConsole({ backend }, { plugins });
  await router.send('$ echo new | tee b.txt');
  const page = await newestOf(router);
  await shown(region(page, 'Answer').locator('h3 small')).toBe(
    'Codex response, 1 of 2\nCodex response, 2 of 2',
  );
});

test('every kind of change is shown for what it is, and taken exactly, by keyboard alone', async () => {
  const router = await reviewing(FILES_TO_CHANGE, { check: 'echo 12 tests passed' });
  const task = await router.send(EVERY_CHANGE);
  const page = await newestOf(router);
  await shown(changesOn(page)).toContain('18 files changed +13 −5');
  expect((await listOn(page).allInnerTexts()).map(oneLine)).toEqual([
    '<i>tricky.html added +3 −0',
    '"byte\\377" added +1 −0',
    'cart.js +1 −1',
    'dos.txt +1 −1',
    'empty added',
    'end.txt +1 −1',
    'gone.txt deleted +0 −1',
    'grown.bin binary',
    'kind deleted +0 −1',
    'kind added symbolic link +1 −0',
    'link added symbolic link +1 −0',
    'logo.png added binary',
    'lost.bin deleted binary',
    'old.txt → new.txt renamed +1 −0',
    'run.sh mode 100644 → 100755 (executable)',
    'say "ü".txt added +1 −0',
    'space at endU+0020 added +1 −0',
    'b.txt → sub/b moved.txt renamed',
    'twoU+000Alines added +1 −0',
  ]);
  await shown(page.locator('.diff-note').filter({ hasText: 'Binary' })).toBe(
    'Binary file, 8,894 bytes → 8,899 bytes\nBinary file, 4 bytes\nBinary file, 5 bytes',
  );
  expect(await linesIn(fileOn(page, 'dos.txt'))).toEqual([' oneU+000D', '-twoU+000D', '+two']);
  expect(await linesIn(fileOn(page, 'end.txt'))).toEqual(['-last', '+last', '\\ No newline at end of file']);
  expect(await linesIn(fileOn(page, '<i>tricky.html'))).toEqual([
    '+<img src=x onerror=alert(1)>',
    '+if (a) U+202E bU+200B',
    '+diff --git a/x b/x',
  ]);
  expect(await changesOn(page).locator('img, i').count()).toBe(0);
  await shown(fileOn(page, 'cart.js').locator('.added .hljs-keyword')).toBe('return');
  const changedWords = () => [...CSS.highlights.get('added-words')].map(String);
  await expect.poll(() => page.evaluate(changedWords)).toContain('20');
  expect(await page.getByRole('region', { name: /^(Diff|Artifact)$/ }).count()).toBe(0);
  await expectAccessible(page);

  const piped = await pipedPatch(router, task);
  const command = await copied(page, 'Copy command');
  expect(Buffer.from(await copied(page, 'Copy patch'))).toEqual(piped);
  expect(await downloaded(page)).toEqual(piped);
  expect(await shell(command, router.workspace)).toMatchObject({ status: 0 });
  expect(sh(router.workspace, `git diff ${task.metadata.commit}`)).toBe('');

  await press(button(page, 'Fold all'));
  await expect.poll(() => page.locator('.diff-row').count()).toBe(0);
  await press(listOn(page).filter({ hasText: 'cart.js' }));
  await shown(page.locator('.diff-title:focus[aria-expanded=true]')).toContain('cart.js');
  await page.keyboard.press('Space');
  await shown(page.locator('.diff-title:focus[aria-expanded=false]')).toContain('cart.js');
  await page.reload();
  await shown(changesOn(page)).toContain('18 files changed +13 −5');
});

test('a task whose check fails shows its output and patch, and bytes that are not UTF-8 are only downloaded', async () => {
  const router = await reviewing('', { check: 'seq 100; echo "<b>1 failed</b>"; exit 3', fixRounds: 0 });
  const task = await router.send(String.raw`printf 'caf\351\n' > b.txt`);
  const page = await newestOf(router);
  await shown(checkOn(page)).toMatch(/^Check failed.*exit status 3.*\n100\n<b>1 failed<\/b>/s);
  expect(await checkOn(page).innerText()).not.toContain('went on');
  expect(await linesIn(fileOn(page, 'b.txt'))).toEqual(['-b', '+caf\\xE9']);
  await shown(changesOn(page)).toContain('This patch is not UTF-8, so the clipboard cannot carry it.');
  expect(await button(page, 'Copy patch').count()).toBe(0);
  expect(await downloaded(page)).toEqual(await pipedPatch(router, task));
  await expectAccessible(page);
});

test('a task that breaks off while it fixes its check says that the check is older than its patch', async () => {
  const router = await reviewing(
    '',
    { check: 'false', fixRounds: 1 },
    { fixes: ['echo fix > b.txt; false'] },
  );
  await router.send('echo first > b.txt');
  const page = await newestOf(router);
  await shown(checkOn(page)).toMatch(/^Check failed.*may not be what was checked/s);
  expect(await linesIn(fileOn(page, 'b.txt'))).toEqual(['-b', '+fix']);
});

test.each([
  ['completes', ({ send }, taskId) => send('yes', { taskId }), 'Check passed'],
  ['is canceled', ({ router }, id) => router.cancelTask({ id }), 'Not checked'],
])('a task that %s while it is watched shows its changes, once', async (_, end, verdict) => {
  const router = await reviewing('', { check: 'true' });
  const { id } = await router.send('echo half > half.txt\nask');
  const page = await newestOf(router);
  await region(page, 'Request').waitFor();
  expect(await changesOn(page).count()).toBe(0);
  await end(router, id);
  await shown(listOn(page)).toContain('half.txt');
  await shown(checkOn(page)).toContain(verdict);
  expect(await page.locator('.diff-row.added').allTextContents()).toEqual(['+half']);
  expect(await page.getByRole('region', { name: /^(Diff|Artifact)$/ }).count()).toBe(0);
});

test('a patch that is too large is said to be missing, and the command brings the work all the same', async () => {
  const router = await reviewing('', {}, { maxOutputBytes: 20_000 });
  await router.send('seq 10000 > large.txt');
  const page = await newestOf(router);
  await shown(changesOn(page)).toMatch(
    /Not in the patch. The patch is too large.*large.txt.*takes the commits of a2a/s,
  );
  expect(await button(page, 'Download patch').count()).toBe(0);
  expect(await shell(await copied(page, 'Copy command'), router.workspace)).toMatchObject({ status: 0 });
  expect(sh(router.workspace, 'git status --short')).toBe('A  large.txt\n');
});

test('a change in a submodule, which no patch of a worktree holds, is named', async () => {
  const router = await reviewing(
    `git -c protocol.file.allow=always submodule -q add ${repository()} lib; git commit -qm lib`,
  );
  await router.send('echo more >> lib/b.txt; echo more >> b.txt');
  const page = await newestOf(router);
  await shown(listOn(page)).toMatch(/^b.txt\s+\+1 −0$/);
  await shown(changesOn(page)).toMatch(/Not in the patch\..*\nlib\n.*Submodules stay as they are/s);
  await expectAccessible(page);
});

test("a backend's own patch shows a submodule, and keeps text that is no patch", async () => {
  const link = `git update-index --add --cacheinfo 160000,${'1'.repeat(40)},lib`;
  const text = `Run <this> first.\n${sh(repository(link), 'git diff --cached')}`;
  const backend = {
    name: 'patcher',
    async *run() {
      yield {
        artifact: { artifactId: 'diff', parts: [{ text, mediaType: 'text/x-diff' }] },
        lastChunk: true,
      };
    },
  };
  const router = await routerWithConsole({ backend });
  await router.send('patch');
  const page = await newestOf(router);
  await shown(listOn(page)).toMatch(/^Text that could not be parsed\s+lib added\s+submodule/);
  await shown(changesOn(page)).toMatch(/git may apply it.*Run <this> first.*Subproject commit 1{40}/s);
  expect(await button(page, 'Copy command').count()).toBe(0);
  expect(await copied(page, 'Copy patch')).toBe(text);
  await expectAccessible(page);
});
