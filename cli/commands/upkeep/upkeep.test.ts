import { existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createRouter } from '../../../index.js';
import {
  answerOf,
  echoBackend,
  startRouter,
  statusTextOf,
  tempFolder,
} from '../../../core/router.fixture.js';
import { commandIn } from '../../cli.fixture.js';

async function running() {
  const home = tempFolder();
  const backend = echoBackend();
  const started = await startRouter({ backend }, { stateDir: join(home, 'state') });
  return { ...started, home, backend, run: commandIn(home, { A2A_ROUTER_STATE_DIR: started.stateDir }).run };
}

test.each(['runs', 'is stopped'])(
  'prune removes ended tasks and their files while the router %s, and their messages still run nothing',
  async (what) => {
    const { send, submit, run, router, stateDir } = await running();
    const { id } = await send('a', { messageId: 'm' });
    await submit('hold');
    mkdirSync(join(stateDir, 'files', id), { recursive: true });
    if (what === 'is stopped') await router.stop();

    const pruned = async (age) =>
      JSON.parse((await run(['tasks', 'prune', '--older-than', age, '--json'])).stdout).pruned;
    expect([await pruned('30 days'), await pruned('0s'), readdirSync(join(stateDir, 'files'))]).toEqual([
      0,
      1,
      [],
    ]);
    expect(JSON.parse((await run(['tasks', '--json'])).stdout).totalSize).toBe(1);
    expect((await run(['tasks', 'prune', '--older-than', '30'])).stderr).toContain(
      'Give a number and a unit',
    );

    const again = what === 'runs' ? send : (await startRouter({ backend: echoBackend() }, { stateDir })).send;
    await expect(again('a', { messageId: 'm' })).rejects.toThrow('been pruned');
  },
);

test.each([
  [undefined, 1],
  [1, 1],
  [1e-9, 0],
])('with retentionDays %s, a start leaves %i of one ended task', async (retentionDays, left) => {
  const { send, router, stateDir } = await running();
  await send('a');
  await router.stop();
  await (
    await createRouter({
      stateDir,
      retentionDays,
      logLevel: 'silent',
      agents: { agent: { backend: echoBackend() } },
    })
  ).stop();
  expect(
    (await (await startRouter({ backend: echoBackend() }, { stateDir })).router.listTasks()).totalSize,
  ).toBe(left);
});

test('a backup of a busy router holds all that it had acknowledged, and a router on it runs nothing a second time', async () => {
  const { send, submit, get, run, home } = await running();
  const done = await send('done', { messageId: 'm' });
  const open = [await submit('hold', { contextId: 'c' }), await submit('behind', { contextId: 'c' })];
  let isBusy = true;
  const work = (async () => {
    while (isBusy) await send('more');
  })();
  const stateDir = tempFolder();
  const file = join(stateDir, 'tasks.sqlite3');
  expect(await run(['backup', file])).toMatchObject({
    status: 0,
    stderr: expect.stringContaining('had not ended'),
  });
  isBusy = false;
  await work;
  expect([readdirSync(stateDir), statSync(file).mode & 0o777, (await get(open[0].id)).status.state]).toEqual([
    ['tasks.sqlite3'],
    0o600,
    'TASK_STATE_WORKING',
  ]);

  const backend = echoBackend();
  const restored = await startRouter({ backend }, { stateDir });
  expect([
    (await restored.send('done', { messageId: 'm' })).id,
    answerOf(await restored.send('next', { contextId: 'c' })),
  ]).toEqual([done.id, 'next']);
  for (const { id } of open)
    expect(statusTextOf(await restored.get(id))).toMatch(/^OUTCOME_UNKNOWN: .*backup/);
  expect(backend.runs).toEqual(['next']);

  writeFileSync(join(home, 'mine'), '');
  for (const name of ['mine', 'mine/below'])
    expect(await run(['backup', name])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('was not written'),
    });
  const statuses = [(await run(['backup', 'new/'])).status, (await run(['backup', 'new/b'])).status];
  expect([statSync(join(home, 'mine')).size, statuses, existsSync(join(home, 'new/b'))]).toEqual([
    0,
    [2, 0],
    true,
  ]);
});
