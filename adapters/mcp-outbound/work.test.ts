import { expect, onTestFinished, test, vi } from 'vitest';
import { startRouter } from '../../core/router.fixture.js';
import { gitWorktrees } from '../../plugins/git-worktrees/index.js';
import { fixingBackend } from '../../plugins/git-worktrees/worktrees.fixture.js';
import { a2aInbound } from '../a2a-inbound/index.js';
import { a2aPeer } from '../a2a-peer/index.js';
import { startHermes } from '../hermes-plugin/hermes-plugin.fixture.js';
import { patchOf, repository, sh } from '../kits/agent/diffs/git.fixture.js';
import { taskIdOf } from './job.js';
import { mcpRouter } from './mcp.fixture.js';

const CHECK = '! grep -r broken --include=*.txt .';

function worktrees(api) {
  const repositories = { api: { path: api }, vault: { path: api, callers: ['alice'] } };
  return gitWorktrees({ repositories, check: CHECK, fixRounds: 1, sandbox: 'danger-full-access' });
}

async function codingRouter(fixes) {
  const api = repository('git tag v1; echo api > b.txt; git commit -qam api');
  const rig = await mcpRouter({ backend: fixingBackend(repository(), fixes), plugins: [worktrees(api)] });
  return { ...rig, api, chat: (message, more) => rig.tool('chat', { message, mode: 'sync', ...more }) };
}

async function allPages({ tool }, { bridge_task_id: task_id }, artifact_id) {
  const pages = [];
  for (let offset = 0; offset !== undefined; offset = pages.at(-1).next_offset)
    pages.push(await tool('task_get', { task_id, artifact_id, offset }));
  return { pages, text: pages.map(({ result }) => result).join('') };
}

test('a chat picks its repository and its base, or goes on from a job, and says what changed', async () => {
  const { chat, tool, tools, api } = await codingRouter();
  expect(tools.find(({ name }) => name === 'hermes_chat').description).toContain('(one of: api)');
  const edits = "rm sub/c.txt; echo ++ >> b.txt; printf '\\0' > 'é b.bin'; chmod +x a.txt; : > empty";
  const first = await chat(edits, { repository: 'api', base: 'v1' });
  const apply = `a2a-router tasks apply ${taskIdOf(first.bridge_task_id)}`;
  const totals = { files: 5, added: 1, removed: 1, apply };
  expect(first.check).toEqual({ passed: true, command: CHECK, rounds: 1, exit_code: 0 });
  expect(first.changes).toEqual({
    ...totals,
    stat: ['M a.txt', 'M b.txt +1 -0', 'A empty', 'D sub/c.txt +0 -1', 'A é b.bin'],
  });
  expect((await tool('tasks_list')).tasks[0].changes).toEqual(totals);

  const second = await chat('cp b.txt seen', { from: first.bridge_task_id });
  expect((await allPages({ tool }, second, 'diff')).text).toContain('+b\n+++\n');
  expect((await chat('mv a.txt z.txt')).changes.stat).toEqual(['R a.txt => z.txt']);
  expect(await chat('true', { repository: api })).toMatchObject({ error: { code: 'repository_not_found' } });
  expect(await chat('true', { base: '' })).not.toHaveProperty('changes');
});

test('a job that was sent back has both answers, and one that still fails has the output', async () => {
  const { chat } = await codingRouter(['echo whole > b.txt']);
  expect(await chat('echo broken > b.txt')).toMatchObject({
    result: 'done\n\n[The check failed, and the agent was sent back. Attempt 2:]\nfixed',
    check: { passed: true, rounds: 2 },
  });
  expect(await chat('echo broken > b.txt')).toMatchObject({
    state: 'failed',
    error: { code: 'check_failed' },
    check: { passed: false, rounds: 2, exit_code: 1, output: expect.stringContaining('b.txt:broken') },
    changes: { stat: ['M b.txt +1 -1'] },
  });
});

test("a failed job's patch and stat are paged exactly, on one read of the task", async () => {
  const rig = await codingRouter();
  const job = await rig.chat("for n in $(seq 150); do seq -f 'ü %g\r' 20 > file-$n; done\nfail");
  expect(job.changes).toMatchObject({ files: 150, added: 3000 });
  expect(job.changes.stat.length).toBeLessThan(150);
  const patch = patchOf(await rig.router.getTask({ id: taskIdOf(job.bridge_task_id) }));

  // Each plugin has a router of its own.
  const getTask = vi.spyOn(Object.getPrototypeOf(rig.router), 'getTask');
  onTestFinished(() => getTask.mockRestore());
  const { pages, text } = await allPages(rig, job, 'diff');
  expect(text).toBe(patch.toString());
  expect(pages.length).toBeGreaterThan(3);
  expect(getTask.mock.calls.filter(([{ includeArtifacts }]) => includeArtifacts)).toHaveLength(1);
  expect((await allPages(rig, job, 'stat')).text.split('\n')).toHaveLength(150);
});

test("a canceled job's patch that is no UTF-8 comes as base64", async () => {
  const rig = await codingRouter();
  const { bridge_task_id: task_id } = await rig.chat("printf 'caf\\351\\n' > b.txt\nask", {
    repository: 'api',
  });
  const job = await rig.tool('task_cancel', { task_id });
  expect(job).toMatchObject({ state: 'canceled', changes: { stat: ['M b.txt +1 -1'] } });
  const { pages, text } = await allPages(rig, job, 'diff');
  expect(pages[0].encoding).toBe('base64');
  sh(rig.api, "git apply; printf 'caf\\351\\n' | cmp - b.txt", Buffer.from(text, 'base64'));
});

test("a peer's check, answers and patch come through, to MCP and to Hermes", async () => {
  const entry = a2aInbound({ port: 0, agents: ['agent'] });
  const backend = fixingBackend(repository(), ['echo whole > b.txt']);
  await startRouter({ backend }, { plugins: [entry, worktrees(repository())] });
  const { tool } = await mcpRouter({ backend: a2aPeer({ url: entry.url }) });
  const chat = (message, more) => tool('chat', { message, mode: 'sync', ...more });

  const fixed = await chat('echo broken > b.txt', { repository: 'api' });
  expect(fixed).toMatchObject({
    result: expect.stringMatching(/^done.*Attempt 2.*fixed$/s),
    check: { rounds: 2 },
  });
  const failed = await chat('echo broken > b.txt', { from: fixed.bridge_task_id });
  expect(failed).toMatchObject({ state: 'failed', check: { passed: false }, changes: { files: 1 } });
  expect(failed.error.message).toContain('The check');
  expect(failed.changes.apply).toBeUndefined();
  expect((await allPages({ tool }, failed, 'diff')).text).toContain('-whole\n+broken');

  const { task } = await startHermes(entry.url).ask({ message: 'echo broken > b.txt' });
  expect(task.artifacts.map(({ artifactId }) => artifactId)).toEqual(['reply', 'reply-2', 'diff', 'check']);
  expect(task.metadata).toMatchObject({ errorCode: 'check_failed', check: { passed: false, rounds: 2 } });
});
