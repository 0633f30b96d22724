import { execFileSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { serveOn } from '../../../codex/app-server/codex.fixture.js';
import { offlineCodex } from '../../../../conformance/codex/codex.fixture.js';
import { version } from '../../../../core/index.js';
import { tempFolder } from '../../../../core/router.fixture.js';
import { commandIn } from '../../../../cli/cli.fixture.js';

const read = (...path) => readFileSync(join(...path), 'utf8');

function emptyHome() {
  const home = tempFolder();
  const { run } = commandIn(home);
  return {
    home,
    run,
    status: async (...args) => (await run(args)).status,
    skill: join(home, '.agents/skills/codex-a2a'),
  };
}

test('the real Codex finds both skills, and their command runs', async () => {
  const rig = await offlineCodex();
  expect((await commandIn(rig.root, rig.env).run(['install-skills'])).status).toBe(0);
  await (await serveOn(rig)).send('hello');
  expect(JSON.stringify(rig.model.requests[0].body)).toMatch(/- codex-a2a: .*- codex-a2a-setup: /);
  const [command, ...args] = JSON.parse(read(rig.home, 'skills/codex-a2a/references/runtime.json')).command;
  expect(execFileSync(command, [...args, '--version'], { encoding: 'utf8' })).toBe(`${version}\n`);
});

test('--check and --dry-run write nothing, and a second install changes nothing', async () => {
  const { home, status, skill } = emptyHome();
  expect([
    await status('install-skills', '--check'),
    await status('install-skills', '--dry-run'),
    readdirSync(home),
  ]).toEqual([2, 0, []]);
  expect([
    await status('install-skills'),
    await status('install-skills'),
    await status('install-skills', '--check'),
  ]).toEqual([0, 0, 0]);
  rmSync(join(skill, 'SKILL.md'));
  expect([
    await status('install-skills', '--check'),
    await status('install-skills', '--replace'),
    await status('install-skills', '--check'),
  ]).toEqual([2, 0, 0]);
});

test('an edited skill is replaced only on request, and neither the edit nor an added file is lost', async () => {
  const { run, status, skill } = emptyHome();
  await status('install-skills');
  for (const name of ['SKILL.md', 'notes.md']) writeFileSync(join(skill, name), 'mine');
  expect([await status('install-skills'), read(skill, 'SKILL.md')]).toEqual([2, 'mine']);
  const { kept } = JSON.parse((await run(['install-skills', '--replace', '--json'])).stdout).results[1];
  expect([read(skill, 'SKILL.md'), read(skill, 'notes.md'), read(kept, 'SKILL.md')]).toEqual([
    expect.stringContaining('name: codex-a2a'),
    'mine',
    'mine',
  ]);
});

test.each(['folder', 'link'])("someone else's %s stops both skills, even with --replace", async (kind) => {
  const { home, run } = emptyHome();
  const theirs = kind === 'link' ? tempFolder() : join(home, 'codex-a2a');
  mkdirSync(theirs, { recursive: true });
  writeFileSync(join(theirs, 'SKILL.md'), 'theirs');
  if (kind === 'link') symlinkSync(theirs, join(home, 'codex-a2a'));
  expect(await run(['install-skills', '--dest', '.', '--replace'])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('Move it away'),
  });
  expect([readdirSync(home), readdirSync(theirs), read(theirs, 'SKILL.md')]).toEqual([
    ['codex-a2a'],
    ['SKILL.md'],
    'theirs',
  ]);
});

test("the Hermes plugin takes the place of codex-a2a-gateway's only with --replace, which keeps that one", async () => {
  const { home, run, status } = emptyHome();
  const folder = join(home, '.hermes/plugins/codex-a2a-gateway');
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'old.py'), 'old');
  expect(await status('install-hermes-plugin', '--replace')).toBe(2);
  writeFileSync(join(folder, 'plugin.yaml'), 'name: codex-a2a-gateway\n');
  expect(await status('install-hermes-plugin')).toBe(2);

  const [{ kept }] = JSON.parse((await run(['install-hermes-plugin', '--replace', '--json'])).stdout).results;
  expect([read(kept, 'old.py'), existsSync(join(folder, 'old.py')), read(folder, '__init__.py')]).toEqual([
    'old',
    false,
    expect.stringContaining('def register'),
  ]);
  expect([await status('install-hermes-plugin'), readdirSync(join(folder, '..'))]).toEqual([
    0,
    ['codex-a2a-gateway'],
  ]);
});
