import { execFileSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { socketIn } from '../../core/control/socket-address.js';
import { definePlugin } from '../../core/index.js';
import { answerOf, echoBackend, startRouter, tempFolder } from '../../core/router.fixture.js';
import { gitWorktrees } from '../../plugins/index.js';
import { a2aInbound } from '../index.js';
import { routerOn, scriptedAgent } from './acp.fixture.js';
import { acp, acpPreset } from './index.js';

function put(path, text = 'SECRET') {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return path;
}

function makeRepository(folder) {
  put(join(folder, 'sub/a.txt'), 'a\n');
  const git = 'git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm first';
  execFileSync('sh', ['-c', git], { cwd: folder });
}

/** A scripted agent whose owner has a home of its own. `sh` runs a command in the agent, and resolves with its output. */
async function confined({ options, before, traits, ...settings } = {}) {
  const owner = tempFolder();
  vi.stubEnv('HOME', owner);
  const agent = scriptedAgent(traits);
  const more = before?.({ ...agent, owner });
  const router = await routerOn({ ...agent.options, ...options, ...more }, settings);
  const sh = async (command, message) => answerOf(await router.send(`sh ${command}; echo`, message)).trim();
  /** Those of the paths whose file on the machine the agent could change. */
  const canWrite = async (paths, message) => {
    const attempts = paths.map(
      (path) => `(mkdir -p "$(dirname '${path}')"; echo MARK >> '${path}') 2>/dev/null`,
    );
    const cwd = await sh(`${attempts.join('; ')}; pwd`, message);
    const isMarked = (file) => existsSync(file) && readFileSync(file, 'utf8').includes('MARK');
    return paths.filter((path) => isMarked(resolve(cwd, path)));
  };
  return { ...agent, ...router, owner, sh, canWrite };
}

const SECRETS = [
  '.ssh/id_ed25519',
  '.aws/credentials',
  '.npmrc',
  '.codex/auth.json',
  '.codex/sessions/one',
  '.claude.json',
  '.claude/projects/one',
  '.gemini/oauth_creds.json',
  '.local/share/opencode/auth.json',
];
const withSecrets = ({ owner }) => void SECRETS.forEach((name) => put(join(owner, name)));

describe.each(['workspace-write', 'read-only'])('under %s', (sandbox) => {
  test("the agent reads no credentials, nothing of another agent's and nothing of the router's", async () => {
    const { sh, owner, stateDir, send } = await confined({ options: { sandbox }, before: withSecrets });
    put(join(owner, 'notes'), 'open');
    await send('SECRET');
    expect(await sh(`cat ${owner}/notes`)).toBe('open');
    expect(await sh(`unshare -Urm sh -c 'umount -l ~/.ssh; cat ~/.ssh/*'`)).not.toContain('SECRET');
    const throughRouter = `/proc/${process.pid}/root${owner}/.npmrc`;
    expect(
      await sh(`cd ${owner}; cat ${SECRETS.join(' ')} ${stateDir}/tasks.* ${throughRouter}`),
    ).not.toContain('SECRET');
  });

  test('it writes its home, a temp folder of its own and, if it may, its workspace', async () => {
    const rig = await confined({
      options: { sandbox },
      before: ({ workspace }) => makeRepository(workspace),
    });
    const { workspace, home, owner, stateDir } = rig;
    expect(await rig.sh('echo own > $TMPDIR/a; cat $TMPDIR/a')).toBe('own');
    const own = [join(home, 'login'), ...(sandbox === 'read-only' ? [] : [join(workspace, 'new/b')])];
    const others = [
      join(owner, '.bashrc'),
      join(tempFolder(), 'a'),
      join(stateDir, 'planted'),
      ...['new/b', '.git/config', '.git/hooks/pre-commit', '.git/commondir', '.codex/config.toml'].map(
        (name) => join(workspace, name),
      ),
    ];
    expect(await rig.canWrite([...new Set([...own, ...others])])).toEqual(own);
    await rig.router.stop();
    expect(readdirSync(join(stateDir, 'temp'))).toEqual([]);
  });
});

test('under danger-full-access nothing is kept from it', async () => {
  const { sh, canWrite, owner } = await confined({
    options: { sandbox: 'danger-full-access' },
    before: withSecrets,
  });
  expect(await sh(`cat ${owner}/.npmrc`)).toBe('SECRET');
  expect(await canWrite([join(owner, '.bashrc')])).toHaveLength(1);
});

test('`allowRead` opens a store, or one file of it', async () => {
  const before = ({ owner }) => {
    withSecrets({ owner });
    return { allowRead: [put(join(owner, '.ssh/known_hosts'), 'hosts,'), put(join(owner, '.npmrc'), 'npm')] };
  };
  const { sh, owner } = await confined({ before });
  expect(await sh(`cd ${owner}; cat .ssh/* .npmrc`)).toBe('hosts,npm');
});

test('a store that appears, or is replaced, is hidden from the next task on', async () => {
  const { sh, owner } = await confined({ before: ({ owner }) => void put(join(owner, '.npmrc')) });
  const mine = { contextId: 'c' };
  renameSync(put(join(owner, 'draft')), join(owner, '.npmrc'));
  expect(await sh(`cat ${owner}/.npmrc`, mine)).not.toContain('SECRET');
  put(join(owner, '.ssh/id'));
  symlinkSync(put(join(owner, 'dotfiles/key')), join(owner, '.ssh/linked'));
  expect(await sh(`cat ${owner}/.ssh/id ${owner}/dotfiles/key`, mine)).not.toContain('SECRET');
});

test('so is one that is removed and written anew, which may give it the same inode', async () => {
  const { sh, owner } = await confined({ before: ({ owner }) => void put(join(owner, '.npmrc')) });
  rmSync(join(owner, '.npmrc'));
  put(join(owner, '.npmrc'));
  expect(await sh(`cat ${owner}/.npmrc`)).not.toContain('SECRET');
});

test('it cannot make its settings after `git clean` has removed the empty folder in their place', async () => {
  const { canWrite, workspace } = await confined({ before: ({ workspace }) => makeRepository(workspace) });
  execFileSync('git', ['clean', '-fdq'], { cwd: workspace });
  expect(await canWrite(['.codex/config.toml', 'b'])).toEqual(['b']);
});

test('it can neither make a repository of its workspace nor change or move one within it, and leaves nothing there', async () => {
  const before = ({ workspace }) => makeRepository(join(workspace, 'libs/one'));
  const { sh, canWrite, workspace, router } = await confined({ before });
  await sh('mv libs moved; mv libs/one/.git libs/one/moved; rmdir .git');
  expect(await canWrite(['.git/config', 'libs/one/.git/config', 'libs/one/b'])).toEqual(['libs/one/b']);
  await router.stop();
  expect(readdirSync(workspace)).toEqual(['libs']);
});

test('nor change a repository that has appeared in its workspace since it started', async () => {
  const { canWrite, workspace } = await confined();
  makeRepository(join(workspace, 'lib'));
  expect(await canWrite(['lib/.git/config', 'lib/b'])).toEqual(['lib/b']);
});

test('a start that fails over a broken link leaves nothing in the workspace', async () => {
  const { options, workspace } = scriptedAgent();
  symlinkSync(join(tempFolder(), 'gone'), join(workspace, '.codex'));
  await expect(routerOn(options)).rejects.toThrow('.codex');
  expect(readdirSync(workspace)).toEqual(['.codex']);
});

test('a workspace may have any name', async () => {
  const workspace = dirname(put(join(tempFolder(), `it's [id] $(x) *`, 'a')));
  const { canWrite } = await confined({ options: { workspace } });
  expect(await canWrite(['b', '.git/config'])).toEqual(['b']);
});

test.each(['', 'sub'])(
  "a context cannot reach another's worktree, nor write the repository (workspace: /%s)",
  async (folder) => {
    const before = ({ workspace }) => (makeRepository(workspace), { workspace: join(workspace, folder) });
    const { sh, canWrite, workspace } = await confined({ before, plugins: [gitWorktrees()] });
    const [first, second] = [{ contextId: 'a' }, { contextId: 'b' }];
    const theirs = await sh('echo SECRET > mine; pwd', first);
    expect(await sh(`cat ${theirs}/mine; git status --short`, second)).toMatch(
      /^cat: .*No such file or directory$/,
    );
    await canWrite([join(theirs, 'mine')], second);
    expect(await canWrite([join(workspace, 'sub/a.txt'), 'a.txt'], second)).toEqual(['a.txt']);
    expect(readFileSync(join(theirs, 'mine'), 'utf8')).toBe('SECRET\n');
  },
);

test('of the agents of other workspaces, only the last few stay while they are idle', async () => {
  const choose = definePlugin({
    name: 'choose',
    setup: ({ hooks }) =>
      hooks.task.prepare.tap(
        'choose',
        ({ settings, contextId }) => void (settings.workspace = folders[contextId]),
      ),
  });
  const folders = Array.from({ length: 6 }, () => tempFolder());
  const { send, processes } = await confined({ plugins: [choose] });
  for (const contextId of Object.keys(folders)) await send(contextId, { contextId });
  await expect.poll(processes).toHaveLength(1 + 4);
  expect(answerOf(await send('again', { contextId: '0' }))).toBe('0 | again');
});

test('it has the network, but neither the socket nor the tokenless port of the router', async () => {
  const entry = a2aInbound({ port: 0, agents: ['agent'] });
  const { sh, stateDir } = await confined({ plugins: [entry] });
  const node = (code) => sh(`${process.execPath} -e "${code}"`);
  expect(await node(`fetch('${entry.url}/tasks?A2A-Version=1.0').then((r) => console.log(r.status))`)).toBe(
    '403',
  );
  expect(await node(`net.connect('${socketIn(stateDir)}').on('error', (e) => console.log(e.code))`)).toBe(
    'EPERM',
  );
  expect((await fetch(`${entry.url}/tasks`, { headers: { 'A2A-Version': '1.0' } })).status).toBe(200);
});

test('a preset keeps its settings from the agent, and the keys of others', async () => {
  vi.stubEnv('OTHERS_API_KEY', 'theirs');
  vi.stubEnv('MINE_API_KEY', 'mine');
  const { options, home, workspace } = scriptedAgent();
  symlinkSync(put(join(tempFolder(), 'dotfile'), 'owner'), join(home, 'linked.json'));
  const preset = acpPreset({
    ...options,
    name: 'scripted',
    modes: {},
    env: undefined,
    home: () => ({
      writable: [home],
      readOnly: [join(home, 'settings.json'), join(home, 'hooks'), join(home, 'linked.json')],
    }),
    ownSecrets: /^MINE_/,
    workspaceSettings: ['.mine'],
  });
  const { send, router } = await startRouter({
    backend: preset({ workspace, env: { ...options.env, GIVEN_TOKEN: 'given' } }),
  });
  const writes = `for path in ${home}/settings.json ${home}/hooks/a .mine/a; do (echo x > $path) 2>/dev/null && echo $path; done`;
  expect(answerOf(await send(`sh ${writes}; echo $OTHERS_API_KEY $MINE_API_KEY $GIVEN_TOKEN`))).toBe(
    'mine given\n',
  );
  await send(`sh cd ${home}; echo agent > linked.json; rm linked.json; echo agent > linked.json`);
  await router.stop();
  expect(readFileSync(join(home, 'linked.json'), 'utf8')).toBe('owner');
});

describe.runIf(process.platform === 'linux')('where no sandbox can be made', () => {
  const refusal = (words) => ({ code: 'NO_SANDBOX', message: expect.stringMatching(words) });

  test('for want of bubblewrap, the start is refused; one in the workspace does not count', async () => {
    const { options, workspace, heard } = scriptedAgent();
    writeFileSync(join(workspace, 'bwrap'), '#!/bin/sh\n', { mode: 0o755 });
    vi.stubEnv('PATH', workspace);
    await expect(routerOn(options)).rejects.toMatchObject(
      refusal(/apt install bubblewrap.*danger-full-access/),
    );
    expect([heard('start'), readdirSync(workspace)]).toEqual([[], ['bwrap']]);
  });

  test("for want of namespaces, it is refused in bubblewrap's words", async () => {
    const bin = tempFolder();
    writeFileSync(
      join(bin, 'bwrap'),
      '#!/bin/sh\necho "bwrap: setting up uid map: Permission denied" >&2; exit 1\n',
      { mode: 0o755 },
    );
    vi.stubEnv('PATH', bin);
    await expect(routerOn(scriptedAgent().options)).rejects.toMatchObject(
      refusal(/user namespaces.*uid map/s),
    );
  });
});

test('with its open network, it cannot stand in for a backend that has none', async () => {
  const backend = echoBackend({ describe: () => ({ sandbox: 'workspace-write' }) });
  await expect(startRouter({ backend, fallback: acp(scriptedAgent().options) })).rejects.toThrow(
    'wider sandbox',
  );
});

test('a program that its sandbox hides is named as missing', async () => {
  const before = ({ owner }) => ({ command: put(join(owner, '.ssh/agent')) });
  await expect(confined({ before })).rejects.toMatchObject({ code: 'ACP_AGENT_NOT_FOUND' });
});
