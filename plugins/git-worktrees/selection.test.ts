import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { sdkClient } from '../../adapters/a2a-inbound/clients.fixture.js';
import { a2aInbound } from '../../adapters/a2a-inbound/index.js';
import { a2aPeer } from '../../adapters/a2a-peer/index.js';
import { patchOf, repository, sh, shellBackend } from '../../adapters/kits/agent/diffs/git.fixture.js';
import { WORKSPACE_URI } from '../../adapters/kits/agent/index.js';
import { RouterError } from '../../core/index.js';
import { echoBackend, message, startRouter, statusTextOf } from '../../core/router.fixture.js';
import { gitWorktrees } from './index.js';

const picking = (pick, fields) => ({ ...fields, metadata: { [WORKSPACE_URI]: pick } });
const idOf = (folder, ref) => sh(folder, `git rev-parse '${ref}^{commit}'`).trim();
const RELEASED = `git branch -m main; echo v1 > version; git add .; git commit -qm v1; git tag -am v1 v1; git branch release
  echo v2 > version; git commit -qam v2`;

/** Two agents on one workspace, with the repositories `api`, for all, and `vault`, for `callers`. */
async function routerWith({ callers = ['alice'], plugins = [], ...earlier } = {}) {
  const { own = repository(), api = repository(RELEASED), stateDir } = earlier;
  const repositories = { api: { path: api }, vault: { path: api, callers } };
  const agents = {
    agent: { backend: shellBackend(own) },
    reviewer: { backend: shellBackend(own) },
    echo: { backend: echoBackend() },
  };
  let records;
  const spy = {
    name: 'spy',
    setup: (_router, host) => void (records = host.records('git-worktree-choices')),
  };
  const all = [gitWorktrees({ repositories }), spy, ...plugins];
  const started = await startRouter(null, { agents, plugins: all, stateDir });
  const as = async (caller, text, fields, { agent = 'agent', ...configuration } = {}) =>
    (await started.router.send({ message: message(text, fields), configuration }, { agent, caller })).task;
  return { ...started, own, api, as, records };
}

const refusalOf = (sending) => sending.then(expect.unreachable, String);

test('a message picks a repository and a branch, a tag or a commit', async () => {
  const { send, api } = await routerWith();
  const v1 = idOf(api, 'v1');
  for (const base of ['release', 'v1', v1.slice(0, 8)]) {
    const task = await send('cp version seen', picking({ repository: 'api', base }));
    expect(task.metadata.workspace).toEqual({ repository: 'api', base: v1 });
    expect(patchOf(task)).toContain('+v1');
  }
  expect(patchOf(await send('cp version seen', picking({ repository: 'api', base: null })))).toContain('+v2');
  expect((await send('true', picking({}))).metadata.workspace).toBeUndefined();
});

test('a bad pick is refused with its cause, and nothing is stored', async () => {
  const { send, router, api, records } = await routerWith();
  sh(api, 'echo secret > version; git stash -q');
  const expressions = ['--all', 'main:version', ':/v1', 'main@{1}', 'main~1', 'v1..main', '@', 'main\nv1'];
  for (const [pick, cause] of [
    ['api', 'by an object'],
    [{ path: api }, 'cannot pick "path", only: repository, base, from'],
    [{ repository: api }, 'not a path. Pick one of: api.'],
    [{ repository: 'constructor' }, 'REPOSITORY_NOT_FOUND'],
    [{ repository: 7 }, 'must be a text'],
    [{ base: 'main', from: 'x' }, 'Pick one of them'],
    [{ from: 'x' }, 'no task of yours'],
    ...expressions.map((base) => [{ repository: 'api', base }, 'an option or a revision expression']),
    ...['stash', 'refs/stash', 'ORIG_HEAD', 'mian'].map((base) => [
      { repository: 'api', base },
      'Its branches: main, release.',
    ]),
  ])
    expect(await refusalOf(send('true', picking(pick))), JSON.stringify(pick)).toContain(cause);
  expect([(await router.listTasks()).totalSize, await records.list()]).toEqual([0, []]);
});

test('a context keeps its pick while its first task is queued, canceled and pruned, until it is closed', async () => {
  const { send, submit, cancel, reach, router, api, records } = await routerWith();
  const mine = { contextId: 'mine' };
  const pick = { repository: 'api', base: 'release' };
  const workspace = { repository: 'api', base: idOf(api, 'release') };
  const holding = await submit('hold', picking(pick, mine));
  sh(api, 'git branch -f release main');
  const queued = await submit('true', mine);
  expect(queued.metadata.workspace).toEqual(workspace);
  for (const other of [{ base: 'main' }, { repository: 'vault' }, { from: holding.id }])
    expect(await refusalOf(send('true', picking(other, mine)))).toContain('repository "api", base "release"');
  await cancel(queued.id);
  await reach(holding.id, 'WORKING');
  await cancel(holding.id);
  await expect
    .poll(async () => (await router.prune(Date.now() + 1), router.listTasks()))
    .toMatchObject({ totalSize: 0 });

  expect(patchOf(await send('cp version seen', mine))).toContain('+v1');
  expect((await send('true', picking(pick, mine))).metadata.workspace).toEqual(workspace);
  await router.contexts.close('mine', { agent: 'agent' });
  await expect.poll(() => records.list()).toEqual([]);

  await send('true', { contextId: 'plain' });
  expect(await refusalOf(send('true', picking(pick, { contextId: 'plain' })))).toContain('picked: nothing');
});

test('of two first messages that race with different picks, one runs', async () => {
  const { send } = await routerWith();
  const sent = ['v1', 'main'].map((base) =>
    send('cp version seen', picking({ repository: 'api', base }, { contextId: 'raced' })).then(
      ({ metadata }) => metadata.errorCode ?? 'ran',
      ({ code }) => code.toLowerCase(),
    ),
  );
  expect((await Promise.all(sent)).sort()).toEqual(['ran', 'workspace_fixed']);
});

test("a second agent goes on from the first one's task, once that has ended", async () => {
  const { as, router } = await routerWith();
  const first = await as('alice', 'echo work > new\nask', picking({ repository: 'vault' }));
  const review = (caller, pick) => as(caller, 'cp new seen', picking(pick), { agent: 'reviewer' });
  expect(await refusalOf(review('alice', { from: first.id }))).toContain('has not ended');
  const { commit } = (await router.cancelTask({ id: first.id }, { caller: 'alice' })).metadata;

  const second = await review('alice', { from: first.id });
  expect(second.metadata.workspace).toEqual({ repository: 'vault', base: commit, from: first.id });
  expect(patchOf(second)).toContain('+work');
  expect(await refusalOf(review('alice', { from: first.id, repository: 'api' }))).toContain('another repo');
  expect(await refusalOf(review('bob', { from: first.id }))).toContain('no task of yours');
});

test("another caller's repository, branch and commit look like missing ones", async () => {
  const { as, api } = await routerWith();
  const { branch, commit } = (await as('alice', 'echo work > new', picking({ repository: 'api' }))).metadata;
  sh(api, `git branch a2a-2/copy ${commit}; git update-ref refs/remotes/origin/${branch} ${commit}`);
  const start = (caller, base) => as(caller, 'cp new seen', picking({ repository: 'api', base }));
  const missing = await refusalOf(start('bob', 'missing'));
  for (const base of [branch, `refs/heads/${branch}`, `origin/${branch}`, 'a2a-2/copy', commit])
    expect((await refusalOf(start('bob', base))).replace(base, 'missing')).toBe(missing);
  expect(missing).not.toContain('a2a');
  const named = (name) => refusalOf(as('bob', 'true', picking({ repository: name })));
  expect((await named('vault')).replace('vault', 'missing')).toBe(await named('missing'));

  expect(patchOf(await start('alice', branch))).toContain('+work');
  sh(api, `git merge -q ${branch}`);
  expect(patchOf(await start('bob', commit))).toContain('+work');
});

test('a caller who has lost a repository runs nothing more in it', async () => {
  const rig = await routerWith();
  const mine = { contextId: 'mine' };
  const soon = { returnImmediately: true };
  const stateOf = async ({ router }, { id }) =>
    (await router.getTask({ id }, { caller: 'alice' })).status.state;
  const holding = await rig.as('alice', 'hold', picking({ repository: 'vault' }, mine), soon);
  const { id } = await rig.as('alice', 'echo late > new', mine, soon);
  await expect.poll(() => stateOf(rig, holding)).toBe('TASK_STATE_WORKING');
  await rig.router.stop();

  const { router, as } = await routerWith({ ...rig, callers: ['bob'] });
  expect((await router.waitForTask({ id }, { caller: 'alice' })).metadata.errorCode).toBe(
    'repository_not_found',
  );
  expect(await refusalOf(as('alice', 'true', mine))).toContain('REPOSITORY_NOT_FOUND');
});

test('a pick that nothing would obey is refused', async () => {
  const pick = picking({ repository: 'api' });
  const { as } = await routerWith();
  expect(await refusalOf(as('alice', 'true', pick, { agent: 'echo' }))).toContain('"echo" has no worktrees');
  const plain = await startRouter({ backend: shellBackend(repository()) });
  expect(await refusalOf(plain.send('true', pick))).toContain('WORKSPACE_UNSUPPORTED');

  const fallback = echoBackend();
  const backend = {
    name: 'absent',
    describe: () => ({ endpoint: 'https://peer.example' }),
    run() {
      throw new RouterError('ABSENT', 'It is away.', { outcome: 'not-started' });
    },
  };
  const failed = await (await startRouter({ backend, fallback })).send('true', pick);
  expect([failed.metadata.errorCode, fallback.runs]).toEqual(['workspace_unsupported', []]);
});

test('over A2A the cards list what may be picked, and a router in front passes a pick on', async () => {
  const entry = a2aInbound({ port: 0, agents: ['agent'] });
  const tokens = {
    name: 'tokens',
    setup: ({ hooks }) => hooks.authenticate.tap('tokens', ({ token }) => token && { caller: token }),
  };
  await routerWith({ plugins: [tokens, entry] });
  const listed = ({ capabilities }) =>
    capabilities.extensions.find(({ uri }) => uri === WORKSPACE_URI).params.repositories;
  const [alice, bob] = await Promise.all(
    ['alice', 'bob'].map((name) => sdkClient(entry.url, 'JSONRPC', name)),
  );
  const open = await (await fetch(`${entry.url}/.well-known/agent-card.json`)).json();
  expect([open, await bob.extendedCard(), await alice.extendedCard()].map(listed)).toEqual([
    ['api'],
    ['api'],
    ['api', 'vault'],
  ]);
  expect(patchOf(await alice.send('cp version seen', picking({ repository: 'vault' })))).toContain('+v2');
  await expect(bob.send('true', picking({ repository: 'vault' }))).rejects.toThrow('Pick one of: api.');

  vi.stubEnv('PEER_TOKEN', 'bob');
  const front = await startRouter({ backend: a2aPeer({ url: entry.url, tokenEnv: 'PEER_TOKEN' }) });
  expect(patchOf(await front.send('cp version seen', picking({ repository: 'api', base: 'v1' })))).toContain(
    '+v1',
  );
  expect(statusTextOf(await front.send('true', picking({ repository: 'vault' })))).toContain(
    'Pick one of: api.',
  );
});

test('a context that has to begin anew at its peer picks the same there', async () => {
  const entry = a2aInbound({ port: 0, agents: ['agent'] });
  const peer = await routerWith({ plugins: [entry] });
  const { send, cancel } = await startRouter({ backend: a2aPeer({ url: entry.url }) });
  const mine = { contextId: 'mine' };
  await send('true', picking({ repository: 'api', base: 'v1' }, mine));
  const asking = await send('ask', mine);
  const port = Number(new URL(entry.url).port);
  await peer.router.stop();
  await cancel(asking.id);

  await routerWith({ ...peer, plugins: [a2aInbound({ port, agents: ['agent'] })] });
  const next = await send('cp version seen', mine);
  expect([next.metadata.historyLost, patchOf(next)]).toEqual([true, expect.stringContaining('+v1')]);
});

test("a repository that holds the router's state keeps the router from starting", async () => {
  const api = repository();
  await expect(routerWith({ api, stateDir: join(api, 'sub/state') })).rejects.toThrow(
    /repositories\.api: .* overlap/,
  );
});
