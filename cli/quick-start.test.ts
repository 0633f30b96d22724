import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { tempFolder } from '../core/router.fixture.js';
import { commandIn } from './cli.fixture.js';

const ROOT = fileURLToPath(new URL('..', import.meta.url));

test('commands that talk to a running router load no library but their parser', async () => {
  const [home, bare] = [tempFolder(), tempFolder()];
  for (const name of ['dist', 'package.json'])
    cpSync(join(ROOT, name), join(bare, name), { recursive: true });
  mkdirSync(join(bare, 'node_modules'));
  symlinkSync(join(ROOT, 'node_modules/commander'), join(bare, 'node_modules/commander'));
  writeFileSync(
    join(home, 'a2a-router.config.mjs'),
    "export default { agents: { agent: { backend: { name: 'silent', run: () => [] } } } };",
  );
  await commandIn(home).start();

  const { run } = commandIn(home, {}, join(bare, 'dist/cli/main.js'));
  const { task } = JSON.parse((await run(['send', 'agent', 'hello', '--json'])).stdout);
  for (const args of [
    ['list', '--state', 'completed'],
    ['show', task.id],
    ['watch', task.id],
    ['close', task.id],
    ['prune', '--older-than', '1d'],
  ])
    expect(await run(['tasks', ...args])).toMatchObject({ status: 0 });
  expect((await run(['tasks', 'approve', task.id])).stderr).toMatch(/^NO_APPROVAL/);
  for (const command of ['console', 'stop']) expect(await run([command])).toMatchObject({ status: 0 });
});
