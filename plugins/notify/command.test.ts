import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test, vi } from 'vitest';
import { register } from '../../adapters/kits/agent/registry.js';
import { tempFolder } from '../../core/router.fixture.js';
import { notify } from './index.js';
import { obedient, routerWith } from './notify.fixture.js';

function script(folder, body, name = 'tell') {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, name), `#!/bin/sh\ncd "$(dirname "$0")"\n${body}\n`, { mode: 0o755 });
  return join(folder, name);
}

test("a command gets the JSON, its arguments as they are, and neither secrets nor an agent's PATH", async () => {
  const [folder, workspace] = [tempFolder(), tempFolder()];
  const url = 'http://127.0.0.1:1/SECRET';
  for (const [name, value] of Object.entries({ HOOK: url, MY_API_KEY: 'SECRET', PLAIN: 'kept' }))
    vi.stubEnv(name, value);
  vi.stubEnv('PATH', `.:${workspace}/bin:/usr/bin:/bin`);
  const command = [script(folder, 'cat > stdin; env > env; printf %s "$1" > argument'), '$(id); *'];
  const { send, stored } = await routerWith([notify({ command }), notify({ url, on: ['parked'] })], {
    backend: obedient({ workspace }),
  });
  const { id } = await send('echo');
  await expect.poll(stored).toEqual([]);
  const read = (name) => readFileSync(join(folder, name), 'utf8');
  expect(JSON.parse(read('stdin'))).toMatchObject({ event: 'completed', taskId: id });
  expect(read('argument')).toBe('$(id); *');
  expect(read('env').split('\n')).toEqual(expect.arrayContaining(['PLAIN=kept', 'PATH=/usr/bin:/bin']));
  expect(read('env')).not.toContain('SECRET');
});

test('a command that fails is run again, and what it prints is not logged', async () => {
  const folder = tempFolder();
  const command = [script(folder, 'cat >> got; [ -e tried ] && exit; touch tried; echo SECRET >&2; exit 3')];
  const { send, stored, logLines } = await routerWith([notify({ command })]);
  await send('echo');
  await expect.poll(stored).toEqual([]);
  const [first, ...others] = readFileSync(join(folder, 'got'), 'utf8').trim().split('\n');
  expect(others).toEqual([first]);
  expect(logLines.join()).toContain('exit status 3');
  expect(logLines.join()).not.toContain('SECRET');
});

test('a command that takes too long is ended, and has failed whatever its status', async () => {
  const command = [script(tempFolder(), "trap 'exit 0' TERM; sleep 600 & wait")];
  const { send, stored, logLines } = await routerWith([
    notify({ command, timeoutSeconds: 0.2, giveUpSeconds: 0 }),
  ]);
  await send('echo');
  await expect.poll(stored).toEqual([]);
  expect(logLines.join()).toMatch(/ended after 0.2 seconds[^\n]*gave up/);
});

test('a command that an agent could have written is refused, unless that agent only reads', async () => {
  const [workspace, elsewhere] = [tempFolder(), tempFolder()];
  const planted = script(workspace, 'true');
  symlinkSync(planted, join(elsewhere, 'link'));
  for (const command of [
    [planted],
    [join(elsewhere, 'link')],
    ['sh', planted],
    ['sh', '-c', `true && "${planted}"`],
    ['env', `--chdir=${workspace}`, 'make'],
    ['sh', `-f${planted}`],
    ['sh', `-sK${planted}`],
    ['sh', `--import=${pathToFileURL(planted)}`],
    ['sh', `-d@${planted}`],
    ['sh', '-cp', `a.jar:${planted}`],
  ])
    await expect(routerWith([notify({ command })], { backend: obedient({ workspace }) })).rejects.toThrow(
      `an agent may write ${workspace}`,
    );
  await routerWith([notify({ command: [planted] })], {
    backend: obedient({ workspace, sandbox: 'read-only' }),
  });
});

test('a command may have a URL for an argument, or one that is too long for a path', async () => {
  const folder = tempFolder();
  const command = [script(folder, 'touch ran'), 'https://me@hooks.test/a,b', 'a'.repeat(300)];
  await (
    await routerWith([notify({ command })], { backend: obedient({ workspace: tempFolder() }) })
  ).send('echo');
  await expect.poll(() => existsSync(join(folder, 'ran'))).toBe(true);
});

test("a command is not run once another router's agent may write it", async () => {
  const folder = tempFolder();
  const { send, logLines } = await routerWith([notify({ command: [script(folder, 'touch ran')] })]);
  register('writable', folder, { folder });
  await send('echo');
  await expect.poll(() => logLines.join()).toContain(`an agent may write ${folder}`);
  expect(existsSync(join(folder, 'ran'))).toBe(false);
});
