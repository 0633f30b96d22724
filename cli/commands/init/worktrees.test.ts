import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { repository } from '../../../adapters/kits/agent/diffs/git.fixture.js';
import { proposeWorktrees } from '../../../config-schema/built-ins.js';
import { tempFolder } from '../../../core/router.fixture.js';
import { commandIn, inTerminal, PATH } from '../../cli.fixture.js';
import { choicesOf } from './choices.js';

const script = (command) => `echo '${JSON.stringify({ scripts: { test: command } })}' > package.json`;
const NODE = `${script('vitest')}; echo node_modules >> .gitignore; mkdir node_modules; touch node_modules/a .env`;

test.each([
  ['true', [], undefined],
  [NODE, ['node_modules', '.env'], 'npm test'],
  [`${script('jest')}; touch pnpm-lock.yaml; mkdir vendor; touch vendor/not-ignored`, [], 'pnpm test'],
  [`${script('jest')}; touch bun.lock`, [], 'bun run test'],
  [script('echo "Error: no test specified" && exit 1'), [], undefined],
  ['echo { > package.json; touch Cargo.toml', [], 'cargo test'],
  ['touch go.mod', [], 'go test ./...'],
  ['echo [tool.pytest.ini_options] > pyproject.toml', [], 'python3 -m pytest'],
  [
    "touch pytest.ini; mkdir .venv; touch .venv/pyvenv.cfg; echo '*' > .venv/.gitignore",
    ['.venv'],
    '.venv/bin/python -m pytest',
  ],
  ["printf 'test := 1\\ncheck: all\\n' > Makefile", [], 'make check'],
])('after `%s`, the proposal is %j and %j', async (made, copy, check) => {
  expect(await proposeWorktrees(repository(made))).toEqual({ copy, check });
});

test("a package of a monorepo is checked with the repository's manager", async () => {
  const top = repository(`touch yarn.lock; cd sub; ${script('jest')}`);
  expect((await proposeWorktrees(join(top, 'sub'))).check).toBe('yarn test');
});

test('flags choose worktrees, and each overrides what is proposed', async () => {
  const workspace = repository(NODE);
  const chosen = (flags) => choicesOf({ workspace, agent: ['codex'], ...flags }, '/c.json');
  expect((await chosen({})).worktrees).toBeUndefined();
  expect(await chosen({ copy: false, check: 'make' })).toMatchObject({
    sandbox: 'workspace-write',
    worktrees: { copy: undefined, check: 'make' },
  });
  expect((await chosen({ copy: ['dist'], check: false })).worktrees).toEqual({ copy: ['dist'] });
  await expect(chosen({ worktrees: false, check: 'make' })).rejects.toThrow('need worktrees');
  await expect(chosen({ worktrees: true, workspace: tempFolder() })).rejects.toThrow('with a commit');
  await expect(chosen({ worktrees: true, agent: ['hermes'], direction: 'outbound' })).rejects.toThrow(
    'coding',
  );
});

test('--worktrees writes what is proposed, and warns of .env', async () => {
  const home = tempFolder();
  const args = ['init', '--workspace', repository(NODE), '--worktrees', '--config', 'c.yaml'];
  const { stdout, stderr } = await commandIn(home).run(args);
  expect(stdout).toContain('with a copy of node_modules, .env. `npm test` checks them.');
  expect(stderr).toContain('The agent can read a copied .env');
  expect(readFileSync(join(home, 'c.yaml'), 'utf8')).toContain(
    '{ use: "git-worktrees", copy: ["node_modules",".env"], check: "npm test" }',
  );
});

test('in a terminal init offers worktrees', async () => {
  const home = tempFolder();
  const dialogue = [
    ['checked patch? [y/N]', 'y'],
    ['[node_modules .env]', 'node_modules'],
    ['[npm test]', ''],
  ];
  const args = ['init', '--agent', 'codex', '--workspace', repository(NODE)];
  expect((await inTerminal(args, dialogue, { env: { HOME: home, PATH }, cwd: home })).status).toBe(0);
  expect(readFileSync(join(home, '.config/a2a-router/a2a-router.config.ts'), 'utf8')).toContain(
    'gitWorktrees({ copy: ["node_modules"], check: "npm test" })',
  );
});
