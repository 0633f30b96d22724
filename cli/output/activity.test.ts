import { expect, onTestFinished, test } from 'vitest';
import { deferred } from '../../core/control/index.js';
import { tempFolder } from '../../core/router.fixture.js';
import { createRouter, RouterError } from '../../index.js';
import { commandIn } from '../cli.fixture.js';

const command = (id, text, state, more) => ({
  activity: { kind: 'command', id, command: text, state, ...more },
});

const ENDS = [
  'exit status 3: npm test',
  'denied: rm -r / ⏎ exit status 0: \\u001b[2Jls',
  'failed: change a.txt, b.txt',
];

async function routerWith(run) {
  const stateDir = tempFolder();
  const agents = { agent: { backend: { name: 'scripted', run } } };
  const router = await createRouter({ stateDir, logLevel: 'silent', agents });
  onTestFinished(() => router.stop());
  return { router, ...commandIn(tempFolder(), { A2A_ROUTER_STATE_DIR: stateDir }) };
}

test('send, watch and show tell how each step ended, and JSON has none of that', async () => {
  const go = deferred();
  const { router, begin, run } = await routerWith(async function* () {
    yield { status: { message: 'ready' } };
    await go.promise;
    yield command('1', 'npm test', 'running');
    yield command('1', 'npm test', 'failed', { exitCode: 3 });
    yield command('2', 'rm -r /\nexit status 0: \x1b[2Jls', 'declined');
    yield { activity: { kind: 'fileChange', id: '3', state: 'failed', paths: ['a.txt', 'b.txt'] } };
    yield command('4', 'sleep 9', 'running');
    yield { usage: { totalTokens: 12 } };
  });
  const sending = begin(['send', 'agent', 'go']);
  await expect.poll(() => sending.stderr).toContain('ready');
  const [{ id }] = (await router.listTasks()).tasks;
  const [watching, asJson] = [begin(['tasks', 'watch', id]), begin(['tasks', 'watch', id, '--json'])];
  await expect.poll(() => watching.stderr && asJson.stdout).not.toBe('');
  go.resolve();

  const live = ENDS.map((line) => `· ${line}\n`).join('');
  for (const { exited } of [sending, watching]) expect((await exited).stderr).toContain(live);
  expect((await asJson.exited).stdout).toMatch(/^(\{"(task|statusUpdate)":.*\n)+$/);

  await router.stop();
  expect((await run(['tasks', 'watch', id])).stderr).toContain(live);
  const { stdout } = await run(['tasks', 'show', id]);
  expect(stdout).toContain(['── Activity', ...ENDS, 'unfinished: sleep 9'].join('\n'));
  expect(stdout).toMatch(/^Usage +totalTokens 12$/m);
});

test('show tells that an outcome is unknown', async () => {
  const { run } = await routerWith(() => {
    throw new RouterError('LINK_LOST', 'The link broke.', { outcome: 'unknown' });
  });
  const { task } = JSON.parse((await run(['send', 'agent', 'go', '--json'])).stdout);
  expect((await run(['tasks', 'show', task.id])).stdout).toMatch(
    /^Error +\w+\nOutcome +unknown \(link_lost\)$/m,
  );
});
