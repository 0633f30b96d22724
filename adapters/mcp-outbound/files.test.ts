import { execFileSync } from 'node:child_process';
import { linkSync, mkdirSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { backgroundRouter, relayIn } from '../../cli/relay.fixture.js';
import { scriptedHermes } from '../../conformance/hermes/hermes.fixture.js';
import { tempFolder } from '../../core/router.fixture.js';
import { fileParts } from './files.js';
import { mcpRouter } from './mcp.fixture.js';

function write(file, content = 'made-up secret') {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content);
}

/** A home with a project in it, which holds a router's config and state. */
function project() {
  const home = tempFolder();
  const folder = join(home, 'shop');
  const at = (path) => join(folder, path);
  vi.stubEnv('HOME', home);
  vi.stubEnv('CLAUDE_CONFIG_DIR', at('claude'));
  vi.stubEnv('KUBECONFIG', at('cluster.yaml'));
  const hidden = ['../.ssh/id', '../notes.txt', '../shop-2/a', 'cluster.yaml', '.env', 'api/.env.local'];
  const state = ['tasks.sqlite3', 'files/task/a', 'worktrees/mine/a.txt', 'worktrees/theirs/a.txt'];
  for (const path of [
    ...hidden,
    'secrets.env',
    'claude/projects/chat',
    ...state.map((name) => `.state/${name}`),
  ])
    write(at(path));
  const host = { config: { file: at('config.yaml'), stateDir: at('.state') } };
  return { home, at, read: (names, from = folder, limit = 100) => fileParts(names, from, host, limit) };
}

test('files become parts with their bytes, names and media types', async () => {
  const { at, read } = project();
  const files = [
    ['src/cart.ts', Buffer.from('\ufeffé\r\n'), 'text/plain'],
    ['a b.json', Buffer.from('{}'), 'text/plain'],
    ['logo.png', Buffer.from([137, 80, 0]), 'image/png'],
    ['latin.txt', Buffer.from([233]), 'application/octet-stream'],
    ['.env.example', Buffer.alloc(0), 'text/plain'],
  ];
  for (const [name, bytes] of files) write(at(name), bytes);
  expect(await read(files.map(([name]) => name))).toEqual(
    files.map(([name, bytes, mediaType]) => ({
      raw: bytes.toString('base64'),
      filename: name.split('/').at(-1),
      mediaType,
    })),
  );
  symlinkSync('logo.png', at('link.png'));
  expect(await read([at('link.png'), '~/shop/logo.png'])).toMatchObject([{ raw: 'iVAA' }, { raw: 'iVAA' }]);
});

test.each([
  ['~/.ssh/id', 'not in your working folder'],
  ['../notes.txt', 'not in your working folder'],
  ['../shop-2/a', 'not in your working folder'],
  ['../missing', 'not in your working folder'],
  ['link', 'a link out of it'],
  ['linked-folder/id', 'a link out of it'],
  ['hard-link', 'is a hard link'],
  ['cluster.yaml', 'may hold credentials'],
  ['.env', 'may hold credentials'],
  ['api/.env.local', 'may hold credentials'],
  ['.env.linked', 'may hold credentials'],
  ['secrets.env', 'may hold credentials'],
  ['.state/tasks.sqlite3', "other callers' work"],
  ['.state/files/task/a', "other callers' work"],
  ['.state/worktrees/theirs/a.txt', "other callers' work"],
  ['claude/projects/chat', "other callers' work"],
  ['link-to-state', "other callers' work"],
  ['missing', 'does not exist'],
  ['api', 'not a plain file'],
  ['pipe', 'not a plain file'],
  ['a\0b', 'cannot be read'],
])('%j is refused', async (name, cause) => {
  const { at, read } = project();
  symlinkSync('../.ssh/id', at('link'));
  symlinkSync('../.ssh', at('linked-folder'));
  symlinkSync('.state/tasks.sqlite3', at('link-to-state'));
  write(at('settings/production'));
  symlinkSync('settings/production', at('.env.linked'));
  linkSync(at('../.ssh/id'), at('hard-link'));
  execFileSync('mkfifo', [at('pipe')]);
  await expect(read([name])).rejects.toThrow(cause);
});

test('an agent in a worktree can send its own files, and no other of the state folder', async () => {
  const { at, read } = project();
  const mine = at('.state/worktrees/mine');
  expect(await read(['a.txt'], mine)).toMatchObject([{ filename: 'a.txt' }]);
  await expect(read(['../theirs/a.txt'], mine)).rejects.toThrow('not in your working folder');
  await expect(read(['theirs/a.txt'], dirname(mine))).rejects.toThrow("other callers' work");
});

test('a working folder gives no files if it is the home, above it, a credential store, or has become a link', async () => {
  const { home, at, read } = project();
  for (const folder of [home, dirname(home)])
    await expect(read([join(home, 'notes.txt')], folder)).rejects.toThrow("only from a project's folder");
  await expect(read(['id'], join(home, '.ssh'))).rejects.toThrow('may hold credentials');
  renameSync(at('.'), join(home, 'moved'));
  symlinkSync('shop-2', join(home, 'shop'));
  await expect(read(['a'])).rejects.toThrow('a link out of it');
});

test("the limit holds for a chat's files together", async () => {
  const { at, read } = project();
  write(at('a'), 'x'.repeat(50));
  write(at('b'), 'x'.repeat(51));
  expect(await read(['a', 'a'])).toHaveLength(2);
  await expect(read(['a', 'b'])).rejects.toThrow('With "b" the files have more than 100 bytes');
  await expect(read(['a'], at('.'), 0)).rejects.toThrow('takes no files');
});

test('over HTTP no file is read, also for a client that names a folder', async () => {
  const { at } = project();
  write(at('a.txt'));
  const { tool, client, hermes } = await mcpRouter();
  await client.notification({ method: 'notifications/a2a-router/folder', params: { path: at('.') } });
  expect((await tool('chat', { message: 'a', files: [at('a.txt')] })).error.code).toBe('file_not_allowed');
  expect(hermes.heard).toEqual([]);
});

test("a peer gets a file from the relay's folder, and nothing if one is refused", async () => {
  const [{ home, at }, hermes] = [project(), await scriptedHermes()];
  write(at('plan.md'), 'the plan');
  backgroundRouter(home);
  const { tool } = await relayIn(home, { HERMES_A2A_ENDPOINT: hermes.url }, { cwd: at('.') });
  const chat = (files) => tool('chat', { message: 'read', files });
  expect((await chat(['plan.md', '../notes.txt'])).error.code).toBe('file_not_allowed');
  expect((await chat(['plan.md'])).state).toBe('completed');
  expect(hermes.heard).toEqual([expect.stringMatching(/read.*the plan/s)]);
});
