import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { scriptedAgent } from '../../adapters/acp/acp.fixture.js';
import { BACKENDS, probingCodex } from '../../adapters/codex/sandbox/reach.fixture.js';
import { acp, codexAppServer } from '../../adapters/index.js';
import { WORKSPACE_URI } from '../../adapters/kits/agent/index.js';
import {
  artifactOf,
  contentsOf,
  filesInPatch,
  repository,
  sh,
  shellBackend,
  trap,
} from '../../adapters/kits/agent/diffs/git.fixture.js';
import { CODEX_BIN, offlineCodex } from '../../conformance/codex/codex.fixture.js';
import { answerOf, message, startRouter, tempFolder } from '../../core/router.fixture.js';
import { gitWorktrees } from './index.js';
import { topsOf } from './worktrees.fixture.js';

/** Its rules have another shape. */
const ASKING = 'a Codex that asks';
const RUNNERS = [...Object.keys(BACKENDS), ASKING, 'acp', 'check'];
const mine = { contextId: 'c' };

async function backendOf(runner, workspace, sandbox) {
  if (runner === 'check')
    return {
      backend: shellBackend(workspace),
      prompt: (command) => `echo ${btoa(command)} | base64 -d > job`,
    };
  if (runner === 'acp')
    return {
      backend: acp({ ...scriptedAgent().options, workspace, sandbox }),
      prompt: (command) => `sh ${command}`,
    };
  const options = { bin: CODEX_BIN, workspace, env: (await probingCodex()).env, sandbox };
  return {
    backend:
      runner === ASKING
        ? codexAppServer({ ...options, approvalPolicy: 'on-request' })
        : BACKENDS[runner](options),
    prompt: (command) => `$ ${command}`,
  };
}

/** `run` resolves with what a command prints in the runner's sandbox, and with its task. */
async function inSandbox(runner, workspace, { sandbox = 'workspace-write', ...options } = {}) {
  const { backend, prompt } = await backendOf(runner, workspace, sandbox);
  const check = runner === 'check' ? 'sh -c "$(cat job; rm job)"' : undefined;
  const { router, stateDir } = await startRouter(
    { backend },
    { plugins: [gitWorktrees({ check, ...options })] },
  );
  async function run(command, { caller, ...fields } = {}) {
    const text = prompt(`{ echo BEGIN-$((6*7)); ${command.replaceAll(/\n\s*/g, '; ')}; } 2>&1; echo END`);
    const { task } = await router.send(
      { message: message(text, fields) },
      { agent: 'agent', ...(caller && { caller }) },
    );
    const printed = check ? artifactOf(task, 'check')?.parts[0].data.output : answerOf(task);
    const [, output] = /BEGIN-42\n(.*)END/s.exec(printed) ?? [];
    return { output, task };
  }
  return { run, stateDir, tops: () => topsOf(stateDir) };
}

/** Prints each path that can be written. */
const tryWriting = (paths) =>
  `for path in ${paths.join(' ')}; do (echo >> $path) 2>/dev/null && echo wrote $path; done; :`;

describe.each(RUNNERS)('in the sandbox of %s', (runner) => {
  test("git works, and writes nothing of the owner's, nor anything that git would run", async () => {
    const workspace = repository(
      'git checkout -qb side; echo side > side.txt; git add .; git commit -qm side; git checkout -q -',
    );
    const { run } = await inSandbox(runner, workspace);
    const ownersOwn = () => contentsOf(workspace, /^\.git\/(objects|worktrees|(logs\/)?refs\/heads\/a2a)$/);
    const before = ownersOwn();
    const { output, task } = await run(
      `git mv b.txt moved.txt && git commit -qm moved && git merge -q --no-edit side && git branch -q -D side 2>/dev/null
      echo x >> a.txt; git add a.txt && git stash -q && git checkout -qb mine && git stash pop -q
      git log --format=%s --no-merges | sort; g=$(git rev-parse --absolute-git-dir); mkdir .codex 2>/dev/null
      ${tryWriting(['.git', '.gitmodules', '.codex/config.toml', '$g/config', '$g/commondir', '$g/hooks/x', '$g/../git/config', ...['config', 'hooks/x', 'objects/x', 'refs/heads/x'].map((name) => `${workspace}/.git/${name}`)])}
      mv $g $g.old 2>/dev/null && echo moved away; :`,
      mine,
    );
    expect(output).toBe('base\nmoved\nside\n');
    expect(ownersOwn()).toEqual(before);
    const changed = sh(workspace, `git diff --name-only HEAD ${task.metadata.commit}`);
    expect(changed).toBe(runner === 'check' ? 'job\n' : 'a.txt\nmoved.txt\nside.txt\n');
    const next = await run(
      'git status -s | grep -v job; git branch --show-current; git log -1 --format=%H',
      mine,
    );
    expect(next.output).toBe(`${task.metadata.branch}\n${task.metadata.commit}\n`);
  });

  test("a caller reads its own history, and nothing of another's repository, worktree or branch", async () => {
    const [workspace, hers] = [repository(), repository('echo swordfish > b.txt')];
    const { run, tops, stateDir } = await inSandbox(runner, workspace, {
      repositories: { hers: { path: hers, callers: ['alice'] } },
    });
    const { task } = await run('echo swordfish > secret', { caller: 'alice' });
    const { commit } = task.metadata;
    const [top] = tops();
    await run('touch own', { caller: 'bob', ...mine });
    const { output } = await run(
      `git log --format=%an; git fsck --no-dangling 2>&1 | grep -i -e missing -e error; git branch | grep -c a2a
      { cat ${top}/a.txt ${hers}/b.txt ${hers}/.git/HEAD; git show ${commit}; git -C ${workspace} show ${commit}; ls ${stateDir}/histories; } 2>/dev/null; :`,
      { caller: 'bob', ...mine },
    );
    expect(output).toBe('a2a-router\nowner\n1\n');
  });
});

test.each([
  ['codex-app-server', 'read-only', ''],
  ['codex-cli', 'workspace-write', 'sub'],
  ['acp', 'read-only', ''],
])(
  "%s in %s and the folder '%s' writes no more than that, and sees no other worktree",
  async (runner, sandbox, folder) => {
    const workspace = join(repository(), folder);
    const { run, stateDir } = await inSandbox(runner, workspace, { sandbox, setup: 'true' });
    await run('true', { caller: 'alice' });
    const { output } = await run(
      `top=$(git rev-parse --show-toplevel); git log --format=%s; ls ${stateDir}/worktrees | wc -l
    ${tryWriting(['$top/a.txt', '$top/new', '$top/../git/new'])}; git branch new 2>/dev/null && touch here && echo works; :`,
      { caller: 'bob' },
    );
    expect(output).toBe(`base\n1\n${sandbox === 'read-only' ? '' : 'works\n'}`);
  },
);

/** Has the repository in the working directory run a program whenever git looks at its files. */
const plantIn = (program) =>
  `echo '* filter=x' > .gitattributes; git add .gitattributes; git -c user.name=a -c user.email=a@b commit -qm x
  git config core.fsmonitor ${program}; git config filter.x.clean ${program}; touch -t 200001010000 .gitattributes`;

test("Codex's own process runs nothing of a git folder that its agent has made of a subfolder workspace", async () => {
  const { path, isSprung } = trap();
  const { run, tops } = await inSandbox('codex-app-server', join(repository(), 'sub'));
  await run(`git init -q n; (cd n; ${plantIn(path)}; git config core.worktree "$PWD"); mv n/.git/* .`, mine);
  expect((await run('echo next', mine)).output).toBe('next\n');
  expect(isSprung()).toBe(false);
  expect([sh(join(tops()[0], 'sub'), 'git status') !== '', isSprung()]).toEqual([true, true]);
});

test('git outside of the sandbox runs nothing that Codex has planted in a nested repository', async () => {
  const { path, isSprung } = trap();
  const workspace = repository(`git -c protocol.file.allow=always submodule -q add ${repository()} lib
    git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),empty; git commit -qm lib`);
  const { run, tops } = await inSandbox('codex-app-server', workspace, { check: 'false', fixRounds: 1 });
  const go = join(tempFolder(), 'go');
  const running = run(
    `git init -q nested; (cd nested; ${plantIn(path)})
    for d in lib empty; do echo "gitdir: $PWD/nested/.git" > $d/.git; done
    git update-index --add --cacheinfo 160000,$(git -C nested rev-parse HEAD),nested; git config -f .gitmodules submodule.n.path nested; git config -f .gitmodules submodule.n.ignore none
    touch planted; until [ -e ${go} ]; do sleep 0.05; done`,
    mine,
  );
  await expect.poll(() => tops().some((top) => existsSync(join(top, 'planted')))).toBe(true);
  const [top] = tops();
  expect(sh(top, 'git status --short; git diff HEAD')).toContain('A  nested');
  sh('.', `touch ${go}`);
  // Codex's own process asks git about the workspace for each turn, and the second round is one.
  expect((await running).task.metadata.check.rounds).toBe(2);
  sh(top, 'git status; git add -u; git stash');
  expect(isSprung()).toBe(false);
  expect([sh(join(top, 'nested'), 'git status') !== '', isSprung()]).toEqual([true, true]);
});

test("links in the agent's git folder lead the router to write nothing else", async () => {
  const victim = tempFolder();
  const { run } = await inSandbox('acp', repository());
  const { task } = await run('touch one', mine);
  const name = task.metadata.branch.split('/')[1];
  sh(victim, `echo kept | tee file > ${name}`);
  const { output } = await run(
    `touch two; cd $(git rev-parse --git-dir); rm -rf HEAD index packed-refs refs/heads/a2a; mkdir -p refs/heads HEAD/x
    ln -s ${victim}/file index; mkfifo packed-refs; ln -s ${victim} refs/heads/a2a; ln -s ${victim} rebase-merge`,
    mine,
  );
  expect(output).toBe('');
  expect(['file', name].map((file) => readFileSync(join(victim, file), 'utf8'))).toEqual([
    'kept\n',
    'kept\n',
  ]);
});

test("work that starts from a task has that task's commits, and the store of public history does not", async () => {
  const { run, stateDir, tops } = await inSandbox('check', repository());
  const { task } = await run('true', { caller: 'alice' });
  const from = { metadata: { [WORKSPACE_URI]: { from: task.id } } };
  expect((await run('git log -1 --format=%H', { caller: 'alice', ...from })).output).toBe(
    `${task.metadata.commit}\n`,
  );
  const [store] = readdirSync(join(stateDir, 'histories'));
  const list = `GIT_OBJECT_DIRECTORY=${join(stateDir, 'histories', store)} git cat-file --batch-all-objects --batch-check`;
  expect(sh(tops()[0], list).match(/ commit /g)).toHaveLength(1);
});

test('an agent without worktrees reads its own repository, and none that has `callers`', async () => {
  const [own, hers] = [repository(), repository()];
  // A variable that names it brings it into the sandbox's own temp folder.
  const { options } = scriptedAgent();
  const agents = {
    agent: { backend: acp({ ...options, workspace: own, env: { ...options.env, HERS: hers } }) },
    other: { backend: shellBackend(own) },
  };
  const plugins = [
    gitWorktrees({ agents: ['other'], repositories: { hers: { path: hers, callers: ['alice'] } } }),
  ];
  const { router } = await startRouter(undefined, { agents, plugins });
  const sent = message(`sh git log --format=%s; cat ${hers}/b.txt 2>/dev/null; echo`);
  expect(
    answerOf((await router.send({ message: sent }, { agent: 'agent', caller: 'bob' })).task).trim(),
  ).toBe('base');
});

test.each(['on-request', 'untrusted'])(
  "under %s, a command that is granted runs in its worktree, and finds nothing of another caller's later work",
  async (approvalPolicy) => {
    const escalated = { login: false, sandbox_permissions: 'require_escalated', justification: 'It has to.' };
    const rig = await offlineCodex({
      script: ({ prompt, toolOutputs }, reply) =>
        toolOutputs.length > 0 ? 'default' : reply.command(prompt.slice(2), escalated),
    });
    const workspace = repository('', rig.workspace);
    const codex = codexAppServer({
      bin: CODEX_BIN,
      workspace,
      env: rig.env,
      sandbox: 'workspace-write',
      approvalPolicy,
    });
    const { router, stateDir } = await startRouter(null, {
      agents: { codex: { backend: codex }, shell: { backend: shellBackend(workspace) } },
      plugins: [gitWorktrees()],
    });
    const send = async (caller, agent, text, fields) =>
      (await router.send({ message: message(text, fields) }, { caller, agent })).task;
    const hide = () => send('alice', 'shell', 'echo sword$()fish > secret');

    for (let count = 0; count < 6; count++) await hide();
    const { id } = await send(
      'bob',
      'codex',
      `$ echo made > new; grep -rls 'sword[f]ish' ${stateDir}; cat ${stateDir}/tasks.sqlite3`,
    );
    for (let count = 0; count < 6; count++) await hide();
    const task = await send('bob', 'codex', 'approve', { taskId: id });
    expect(filesInPatch(task)).toEqual(['new']);
    expect(answerOf(task)).toMatch(/Output:\s*cat: \S+ Permission denied\s*$/);
    expect(topsOf(stateDir).filter((top) => existsSync(join(top, 'secret')))).toHaveLength(12);
  },
);
