import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { offlineCodex } from '../../../conformance/codex/codex.fixture.js';
import { answerOf, tempFolder } from '../../../core/router.fixture.js';
import { commandFor, commandIn } from '../../cli.fixture.js';

async function running(rigOptions, env) {
  const rig = await offlineCodex(rigOptions);
  const cli = commandFor(rig, env);
  return { ...cli, rig, router: await cli.start() };
}

const idIn = (stderr) => /task (\S+),/.exec(stderr)[1];

test.each(['codex', 'URL'])(
  'send to %s streams, prints the answer once, and goes on in a context',
  async (target) => {
    const { begin, run, rig, router } = await running();
    const to = target === 'URL' ? router.url : target;
    const sending = begin(['send', to, 'hold', '--context', 'c']);
    await expect.poll(() => sending.stderr).toMatch(/^Task \S+\nbefore $/);
    rig.release('hold');
    expect(await sending.exited).toMatchObject({ status: 0, stdout: 'before after\n' });

    const { stdout } = await run(['send', to, '--context', 'c', '--json'], { input: 'from stdin' });
    expect(answerOf(JSON.parse(stdout).task)).toBe('hold | from stdin');
  },
);

test('a pipe gets only the final answer when Codex starts it again', async () => {
  let calls = 0;
  const script = (_, reply) => {
    if (++calls > 1) return reply.say('right');
    reply.open().write('wrong');
    reply.cut();
  };
  const { run } = await running({ script, streamRetries: 1 });
  expect(await run(['send', 'codex', 'go'])).toMatchObject({
    stdout: 'right\n',
    stderr: expect.stringContaining('again'),
  });
});

test('the exit status of send follows the task', async () => {
  const script = ({ prompt }, reply) => (prompt === 'fail' ? reply.refuse(429) : 'default');
  const { begin, run, router } = await running({ script });
  expect(await run(['send', 'codex', 'fail'])).toMatchObject({
    status: 1,
    stdout: '',
    stderr: expect.stringContaining('PROVIDER_RATE_LIMITED'),
  });
  expect(await run(['send', 'codx', 'a'])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('Use one of: codex'),
  });

  const sending = begin(['send', 'codex', 'hold']);
  await expect.poll(() => sending.stderr).toContain('before');
  const [{ id }] = (await router.client.list({ status: 'TASK_STATE_WORKING' })).tasks;
  expect(await run(['tasks', 'cancel', id])).toMatchObject({
    status: 0,
    stdout: '[canceled] The task was canceled.\n',
  });
  expect(await sending.exited).toMatchObject({ status: 4, stdout: '' });
});

test('send says what it does not know when the router dies, and Ctrl-C leaves the task running', async () => {
  const { begin, router } = await running();
  const [interrupted, cutOff] = [
    begin(['send', 'codex', 'hold']),
    begin(['send', router.url, 'hold', '--reconnect', '0']),
  ];
  for (const sending of [interrupted, cutOff]) await expect.poll(() => sending.stderr).toContain('before');

  interrupted.child.kill('SIGINT');
  expect((await interrupted.exited).stderr).toMatch(/may still be running.*tasks watch/);
  expect((await router.client.list({ status: 'TASK_STATE_WORKING' })).totalSize).toBe(2);
  router.child.kill('SIGKILL');
  expect(await cutOff.exited).toMatchObject({
    status: 2,
    stdout: '',
    stderr: expect.stringContaining('may still be running'),
  });
});

test('send takes a token only from the variable that it is told', async () => {
  const { run, router } = await running({}, { CODEX_A2A_BEARER_TOKEN: 'the-token-of-this-test' });
  expect(await run(['send', router.url, 'a'])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('--token-env'),
  });
  expect(await run(['send', router.url, 'a', '--token-env', 'CODEX_A2A_BEARER_TOKEN'])).toMatchObject({
    status: 0,
    stdout: 'a\n',
  });
});

test('tasks lists, shows and watches, also after the router has stopped, and prints no control character', async () => {
  const { begin, run, rig, router } = await running();
  const prompt = 'red \u001b[31m\u009b\u202e text';
  const sent = await run(['send', 'codex', prompt]);
  const id = idIn(sent.stderr);
  expect(sent.stdout).toBe(`${prompt}\n`);

  const held = await router.client.submit('hold');
  const watching = begin(['tasks', 'watch', held.id]);
  await expect.poll(() => watching.stderr).toContain('before');
  const working = await run(['tasks', 'list', '--state', 'working', '--json']);
  expect(JSON.parse(working.stdout)).toMatchObject({ tasks: [{ id: held.id }], totalSize: 1 });
  rig.release('hold');
  expect(await watching.exited).toMatchObject({ status: 0, stdout: 'before after\n' });

  await run(['stop']);
  const [listed, shown, json] = await Promise.all(
    [['tasks'], ['tasks', 'show', id], ['tasks', 'show', id, '--json']].map((args) => run(args)),
  );
  expect(listed.stdout).toMatch(new RegExp(`^TASK .*\n${held.id} +completed +codex .*hold\n${id} `));
  expect(shown.stdout).toContain('── Codex response\nred \\u001b[31m\\u009b\\u202e text');
  expect(answerOf(JSON.parse(json.stdout))).toBe(prompt);
  expect([sent.stderr, listed.stdout, shown.stdout, json.stdout].join('').replaceAll('\n', '')).not.toMatch(
    /[\p{Cc}\u202e]/u,
  );
  expect(await run(['tasks', 'show', 'none'])).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/^TASK_NOT_FOUND/),
  });
  expect(await run(['send', 'codex', 'a'])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('a2a-router start'),
  });
});

test('send shows a question with the way to answer it', async () => {
  const home = tempFolder();
  mkdirSync(join(home, '.config/a2a-router'), { recursive: true });
  writeFileSync(
    join(home, '.config/a2a-router/a2a-router.config.ts'),
    `export default { agents: { asker: { backend: { name: 'asker', async *run(turn) {
      yield { artifact: { artifactId: 'a', parts: (await turn.ask('Colour?')).parts } };
    } } } } };`,
  );
  const { start, run } = commandIn(home);
  await start();
  const { status, stderr } = await run(['send', 'asker', 'go']);
  expect([status, stderr]).toEqual([
    3,
    expect.stringMatching(/^Task \S+\nColour\?\n.*\nAnswer with: a2a-router send asker --task/),
  ]);
  expect(await run(['send', 'asker', '--task', idIn(stderr), 'blue'])).toMatchObject({
    status: 0,
    stdout: 'blue\n',
  });
});

test.each([
  '',
  'start',
  'mcp',
  'stop',
  'send',
  'tasks',
  'tasks list',
  'tasks show',
  'tasks watch',
  'tasks cancel',
  'tasks approve',
])('"%s" has help', async (command) => {
  const { status, stdout } = await commandIn(tempFolder()).run([...(command.match(/\w+/g) ?? []), '--help']);
  expect([status, stdout]).toEqual([0, expect.stringContaining(`Usage: a2a-router ${command}`)]);
});
