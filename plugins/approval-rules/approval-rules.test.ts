import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { activitiesOf } from '../../adapters/kits/agent/activities.fixture.js';
import { repository } from '../../adapters/kits/agent/diffs/git.fixture.js';
import { approvalIn, Asker } from '../../adapters/kits/agent/index.js';
import { codexAppServer } from '../../adapters/index.js';
import { commandIn } from '../../cli/cli.fixture.js';
import { CODEX_BIN, offlineCodex } from '../../conformance/codex/codex.fixture.js';
import {
  answerOf,
  chunk,
  promptOf,
  startRouter,
  statusTextOf,
  tempFolder,
} from '../../core/router.fixture.js';
import { approvalRules } from './index.js';

const RULES = { allow: ['npm test'], deny: ['git push'] };

/** Makes each request of its prompt, and answers with the decisions. */
const asking = (description = {}, rules = {}) => ({
  name: 'asking',
  describe: () => description,
  async *run(turn) {
    const asker = new Asker(turn, rules);
    const decisions = [];
    for (const { kind = 'command', ...details } of JSON.parse(promptOf(turn)))
      decisions.push((await asker.ask({ kind, summary: `Run ${details.command}?`, details })).type);
    yield chunk(decisions.join(), { lastChunk: true });
  },
});

async function routerWith(plugins, { description, rules } = {}) {
  const workspace = tempFolder();
  const started = await startRouter({ backend: asking({ workspace, ...description }, rules) }, { plugins });
  const ask = (...requests) => started.send(JSON.stringify(requests));
  /** The decision, or "asked" if it is a person's. */
  const outcome = async (request) => answerOf(await ask(request)) || 'asked';
  return { ...started, workspace, ask, outcome };
}

test('a rule decides unseen, the rest goes to a person, and `tasks show` says who decided what and when', async () => {
  const { ask, send, router, stateDir } = await routerWith([approvalRules(RULES)]);
  const asked = await ask({ command: 'npm test' }, { command: 'ls && git push' }, { command: 'ls' });
  expect(approvalIn(asked.status.message).command).toBe('ls');
  // No reply can be late for a request that was never shown, so a bare word is enough.
  const done = await send('approve', { taskId: asked.id });
  expect([answerOf(done), done.history.length]).toEqual(['grant,refuse,grant', 3]);

  await router.stop();
  const { run } = commandIn(tempFolder(), { A2A_ROUTER_STATE_DIR: stateDir });
  const { stdout } = await run(['tasks', 'show', done.id]);
  expect(stdout.replace(/^\d{4}-[\d:T-]{14}Z /gm, 'TIME ')).toContain(
    [
      'TIME approval granted by the rule "npm test": Run npm test?',
      'TIME approval refused by the rule "git push": Run ls && git push?',
      'TIME approval granted by the caller "default": Run ls?',
    ].join('\n'),
  );
});

test('a request for more than its command in the workspace goes to a person, unless it is denied', async () => {
  const { outcome, workspace, logLines } = await routerWith([approvalRules(RULES)]);
  const harmless = { cwd: workspace, reason: 'Why not', network: null, input: { command: '', timeout: 1 } };
  expect(await outcome({ command: 'npm test', ...harmless })).toBe('grant');
  for (const more of [
    { cwd: '/' },
    { cwd: join(workspace, 'sub') },
    { cwd: `${workspace}/link/..` },
    { network: { host: 'example.org' } },
    { additionalPermissions: { fileSystem: { write: ['/'] } } },
    { input: { dangerouslyDisableSandbox: true } },
    { input: { workdir: '/' } },
    { paths: ['/etc'] },
    { changes: [{ path: 'a', diff: '', kind: { type: 'add' } }] },
    { somethingNew: true },
    { kind: 'permissions' },
  ]) {
    const outcomes = [
      await outcome({ command: 'npm test', ...more }),
      await outcome({ command: 'git push', ...more }),
    ];
    expect(outcomes, JSON.stringify(more)).toEqual(['asked', 'refuse']);
  }
  expect(logLines.join()).toContain('more than a command in the workspace: network');
});

test('git is granted only at the top of a repository, since elsewhere the agent can plant one', async () => {
  const top = repository('git worktree add -q linked; mkdir -p mounted/.git');
  const outcomes = [];
  for (const folder of ['.', 'linked', 'sub', 'mounted']) {
    const description = { workspace: join(top, folder) };
    const { outcome } = await routerWith([approvalRules({ allow: ['git status'] })], { description });
    outcomes.push(await outcome({ command: 'git status' }));
  }
  expect(outcomes).toEqual(['grant', 'grant', 'asked', 'asked']);
});

test("only Codex's shell is looked through to allow a command", async () => {
  const { outcome } = await routerWith([approvalRules(RULES)]);
  expect(await outcome({ command: "/bin/bash -lc 'npm test'" })).toBe('asked');
  expect(await outcome({ command: "/bin/bash -lc 'git push'" })).toBe('refuse');
});

test("the workspace is the turn's own, such as a worktree", async () => {
  const worktree = tempFolder();
  const moving = {
    name: 'moving',
    setup: ({ hooks }) =>
      hooks.task.prepare.tap('moving', ({ settings }) => void (settings.workspace = worktree)),
  };
  const { outcome, workspace } = await routerWith([approvalRules(RULES), moving]);
  expect(await outcome({ command: 'npm test', cwd: worktree })).toBe('grant');
  expect(await outcome({ command: 'npm test', cwd: workspace })).toBe('asked');
});

test.each([
  ['only the operator may grant', {}, { rules: { approver: 'operator' } }, ['asked', 'refuse']],
  [
    'they stand in for the operator',
    { asOperator: true },
    { rules: { approver: 'operator' } },
    ['grant', 'refuse'],
  ],
  [
    'a peer asks',
    { asOperator: true },
    { description: { endpoint: 'https://peer.example' } },
    ['asked', 'asked'],
  ],
])('rules where %s', async (_, options, backend, outcomes) => {
  const { outcome } = await routerWith([approvalRules({ ...RULES, ...options })], backend);
  expect([await outcome({ command: 'npm test' }), await outcome({ command: 'git push' })]).toEqual(outcomes);
});

test('rules are for the agents that they name, and a refusal wins over an earlier list', async () => {
  const plugins = [
    approvalRules({ allow: ['npm'] }),
    approvalRules({ deny: ['npm publish'] }),
    approvalRules({ allow: ['ls'], deny: ['npm test'], agents: ['other'] }),
  ];
  const { send } = await startRouter(undefined, {
    plugins,
    agents: { agent: { backend: asking() }, other: { backend: asking() } },
  });
  const outcomes = [];
  for (const command of ['npm test', 'npm publish', 'ls'])
    outcomes.push(answerOf(await send(JSON.stringify([{ command }]))));
  expect(outcomes).toEqual(['grant', 'refuse', '']);
});

test.each(['npm *', 'npm test && ls', 'A=1 npm', ''])(
  'the rule %j is a mistake in the config',
  async (rule) => {
    await expect(routerWith([approvalRules({ deny: [rule] })])).rejects.toThrow(
      /deny\[0\]: must be the leading words/,
    );
  },
);

test("a plugin's answer that decides nothing is a refusal, and it is not asked again", async () => {
  let asked = 0;
  const answer = () => (asked++, { content: 'approve 000000x', by: 'a mistake' });
  const stubborn = { name: 'stubborn', setup: ({ hooks }) => hooks.task.ask.tap('stubborn', answer) };
  const { outcome } = await routerWith([stubborn]);
  expect([await outcome({ command: 'ls' }), asked]).toEqual(['refuse', 1]);
});

test('the real Codex runs what is allowed past its sandbox, never what is denied, and asks for the rest', async () => {
  const script = ({ prompt, toolOutputs }, reply) => {
    const [command, options] = JSON.parse(prompt)[toolOutputs.length] ?? [];
    if (!command) return reply.say('over');
    reply.command(command, {
      login: false,
      sandbox_permissions: 'require_escalated',
      justification: 'I need it',
      ...options,
    });
  };
  const { workspace, env, root } = await offlineCodex({ script });
  mkdirSync(join(workspace, 'sub'));
  const backend = codexAppServer({
    bin: CODEX_BIN,
    workspace,
    env,
    approvalPolicy: 'on-request',
    sandbox: 'read-only',
  });
  const plugins = [approvalRules({ allow: ['touch'], deny: ['mkdir'] })];
  const { send, router } = await startRouter({ backend }, { plugins, stateDir: join(root, 'state') });
  const made = (...names) => names.map((name) => existsSync(join(workspace, name)));

  const odd = `it's "$odd" \\ !^`;
  const steps = [['touch a'], [`touch "it's "'"$odd" \\ !^'`, { login: true }], ['touch b && mkdir c']];
  const done = await send(JSON.stringify(steps));
  expect([answerOf(done), done.history.length]).toEqual(['over', 1]);
  expect(made('a', odd, 'b', 'c')).toEqual([true, true, false, false]);
  expect((await activitiesOf(router, done, 'approval')).filter(({ by }) => by)).toMatchObject([
    { state: 'granted', by: 'plugin', decider: 'the rule "touch"' },
    { state: 'granted' },
    { state: 'refused', by: 'plugin', decider: 'the rule "mkdir"' },
  ]);

  for (const step of [['touch d > e'], ['touch d', { workdir: join(workspace, 'sub') }]]) {
    const asked = await send(JSON.stringify([step]));
    expect(statusTextOf(asked)).toMatch(/^Codex asks to run a command.*touch d/s);
    await send('deny', { taskId: asked.id });
  }
  expect(made('d', 'sub/d')).toEqual([false, false]);
});
