import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createRouter } from '../../index.js';
import { message, tempFolder } from '../../core/router.fixture.js';
import { commandIn } from '../cli.fixture.js';

const LARGE = 'x'.repeat(12 * 1024 * 1024);
const NODE_OPTIONS = '--max-old-space-size=192 --max-semi-space-size=16';

/** It asks again for as long as a message starts with "ask". */
const backend = {
  name: 'asker',
  async *run(turn) {
    for (let last = turn.message; last.parts[0].text.startsWith('ask');) last = await turn.ask('More?');
    yield { artifact: { artifactId: 'reply', parts: [{ text: 'done' }] } };
  },
};

async function setUp({ onTestFinished }) {
  const home = tempFolder();
  const router = await createRouter({
    stateDir: join(home, 'state'),
    logLevel: 'silent',
    agents: { agent: { backend } },
  });
  onTestFinished(() => router.stop());
  const send = async (text, fields) =>
    (
      await router.send(
        { message: message(text, fields), configuration: { historyLength: 0 } },
        { agent: 'agent' },
      )
    ).task;
  return { router, send, run: commandIn(home, { A2A_ROUTER_STATE_DIR: 'state', NODE_OPTIONS }).run };
}

test(
  'commands need no more than a heap of 192 MB for twenty messages of 12 MiB',
  { timeout: 180_000 },
  async (context) => {
    const { router, send, run } = await setUp(context);
    for (let n = 0; n < 20; n++) await send(`${n} ${LARGE}`);
    const table = expect.stringMatching(/^TASK.*\n.* 19 x{36}…\n(.*…\n){18}.* 0 x{37}…\n$/);
    expect(await run(['tasks'])).toMatchObject({ status: 0, stdout: table });
    const { tasks, totalSize } = JSON.parse((await run(['tasks', '--json'])).stdout);
    expect([
      totalSize,
      tasks.filter(({ history }) => history[0].parts[0].text.endsWith(LARGE)).length,
    ]).toEqual([20, 20]);

    await router.stop();
    expect(await run(['tasks'])).toMatchObject({ status: 0, stdout: table });
    expect((await run(['backup', 'copy'])).stdout).toMatch(/^Copied 20 tasks/);
    expect((await run(['tasks', 'prune', '--older-than', '0s'])).stdout).toMatch(/^Removed 20 tasks/);
  },
);

test('nor for one task that has had twenty of them', { timeout: 180_000 }, async (context) => {
  const { send, run } = await setUp(context);
  const { id } = await send('ask');
  for (let n = 0; n < 20; n++) await send(`ask ${LARGE}`, { taskId: id });
  expect((await run(['tasks', 'approve', id])).stderr).toMatch(/^NO_APPROVAL/);
  expect((await run(['tasks', 'cancel', id])).stdout).toMatch(/^\[canceled\]/);
  expect((await run(['tasks', 'watch', id])).status).toBe(4);
  expect((await run(['tasks', 'close', id])).stdout).toMatch(/^Closed/);
});

test("two routers' tasks are listed as one, newest first, across pages", async ({ onTestFinished }) => {
  const home = tempFolder();
  const routers = [];
  for (const stateDir of ['state', 'state/outbound'])
    routers.push(
      await createRouter({
        stateDir: join(home, stateDir),
        logLevel: 'silent',
        agents: { agent: { backend } },
      }),
    );
  onTestFinished(() => Promise.all(routers.map((router) => router.stop())));
  const times = [];
  for (let n = 0; n < 240; n++) {
    const { task } = await routers[n % 3 ? 0 : 1].send({ message: message('a') }, { agent: 'agent' });
    times.unshift(task.status.timestamp);
  }
  const { stdout } = await commandIn(home, { A2A_ROUTER_STATE_DIR: 'state' }).run([
    'tasks',
    '--limit',
    '230',
    '--json',
  ]);
  const { tasks, totalSize } = JSON.parse(stdout);
  expect([totalSize, new Set(tasks.map(({ id }) => id)).size]).toEqual([240, 230]);
  expect(tasks.map(({ status }) => status.timestamp)).toEqual(times.slice(0, 230));
});
