import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { rawPeer } from '../../../adapters/a2a-peer/peers.fixture.js';
import {
  COUNT,
  escalating,
  requestIn,
  runsIn,
} from '../../../adapters/codex/app-server/asking/asking.fixture.js';
import { endDetachedCodex } from '../../../adapters/codex/app-server/index.js';
import {
  appServersOf,
  offlineCodex,
  processesOf,
  patient,
} from '../../../conformance/codex/codex.fixture.js';
import { deferred } from '../../../core/control/index.js';
import { answerOf, statusTextOf } from '../../../core/router.fixture.js';
import { commandFor, commandIn, inTerminal } from '../../cli.fixture.js';
import { backgroundRouter, registration, toolCaller } from '../../relay.fixture.js';

function byPrompt(request, reply) {
  if (request.prompt.startsWith('codex_')) return toolCaller(request, reply);
  return (request.prompt.startsWith('$ ') ? patient : escalating)(request, reply);
}

async function configured(options, plugins = [], script = byPrompt) {
  const rig = await offlineCodex({ script });
  const backend = {
    use: 'codex-app-server',
    workspace: 'workspace',
    approvalPolicy: 'on-request',
    ...options,
  };
  const file = join(rig.root, 'a2a-router.config.json');
  writeFileSync(
    file,
    JSON.stringify({
      agents: { codex: { backend, concurrency: 3 } },
      plugins: [{ use: 'a2a-inbound', port: 0, agents: ['codex'] }, ...plugins],
    }),
  );
  onTestFinished(() => endDetachedCodex(join(rig.root, '.state')));
  return { rig, file, ...commandIn(rig.root, rig.env) };
}

test('with an operator as approver the caller cannot grant, and `tasks approve` and `tasks deny` decide', async () => {
  const { start, run, rig } = await configured({ approver: 'operator' });
  const { client } = await start();
  const task = await client.send(`${COUNT} ; echo ran >> count`);
  const { code } = requestIn(task);
  expect(statusTextOf(task)).toContain(`a2a-router tasks approve ${task.id} ${code}`);
  const pretending = { taskId: task.id, metadata: { sender: 'operator' } };
  expect(statusTextOf(await client.send(`approve ${code}`, pretending))).toMatch(
    /^Only the operator can allow this/,
  );

  expect(await run(['tasks', 'approve', task.id, code])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('echo ran'),
  });
  await expect.poll(async () => (await client.get(task.id)).history.length).toBe(6);
  expect(await run(['tasks', 'approve', task.id, code])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('another request'),
  });
  await run(['tasks', 'deny', task.id, '--reason', 'once is enough']);
  expect((await run(['tasks', 'watch', task.id])).stdout).toContain('once is enough');
  expect((await run(['tasks', 'show', task.id])).stdout).toMatch(
    /── Activity\n\S+ approval granted by the operator: .*\nexit status 0: .*count.*\n\S+ approval refused by the operator: .*\ndenied: .*echo ran/,
  );
  expect(runsIn(rig.workspace)).toBe(1);
  expect((await run(['tasks', 'close', task.id])).stdout).toContain(task.contextId);
});

test('after kill -9, `tasks show` and `tasks approve` say that an approval runs nothing', async () => {
  const { start, run, rig } = await configured();
  const first = await start();
  const { id } = await first.client.send(COUNT);
  expect((await run(['tasks', 'show', id])).stdout).not.toContain('runs nothing');
  first.child.kill('SIGKILL');
  await first.exited;
  await start();

  expect((await run(['tasks', 'show', id])).stdout).toMatch(/── Before you approve\n.*runs nothing/);
  expect(await run(['tasks', 'approve', id])).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^Not run, in a task of the caller "default":\n.*\n.*echo ran/),
    stderr: expect.stringContaining('asks again'),
  });
  await run(['tasks', 'watch', id]);
  const { stdout } = await run(['tasks', 'show', id]);
  expect(stdout).toMatch(
    /approval granted by the operator, but not carried out.*\nnot run: .*echo ran.*\n.*taken up after a restart/,
  );
  expect(stdout).not.toContain('Before you approve');
  expect(runsIn(rig.workspace)).toBe(0);
});

test('after kill -9, `tasks show` does not say that a command runs', async () => {
  const { start, run } = await configured();
  const first = await start();
  const { id } = await first.client.submit('$ sleep 600');
  const show = async () => (await run(['tasks', 'show', id])).stdout;
  await expect.poll(show).toMatch(/^running: .*sleep 600/m);
  first.child.kill('SIGKILL');
  await first.exited;
  expect(await show()).toMatch(/^unfinished: .*sleep 600/m);
  await start();
  await run(['tasks', 'watch', id]);
  expect(await show()).toMatch(/── Activity\nunfinished: .*sleep 600.*\n.*taken up after a restart.*\n\n/);
});

test('Codex cannot approve a request of its own through its MCP tools, even without the loop guard', async () => {
  const { start, rig, file } = await configured({}, [
    { use: 'mcp-outbound', agents: ['codex'] },
    { use: 'loop-guard', enabled: false },
  ]);
  await rig.writeHome({ settings: registration({ CODEX_HOME: rig.home }, ['--config', file]) });
  const { client } = await start();
  const { id, ...task } = await client.send(COUNT);
  const input = { task_id: id, message: `approve ${requestIn(task).code}` };
  expect(JSON.parse(answerOf(await client.send(`codex_chat ${JSON.stringify(input)}`))).result).toMatch(
    /^Codex cannot allow its own request/,
  );
  expect(runsIn(rig.workspace)).toBe(0);
});

test('send prompts in a terminal', async () => {
  const { start, rig } = await configured();
  await start();
  const options = { env: { HOME: rig.root }, cwd: rig.root };
  expect((await inTerminal(['send', 'codex', COUNT], [['> \x1b[3G', 'yes']], options)).status).toBe(0);
  expect(runsIn(rig.workspace)).toBe(1);
});

describe('a detached Codex', () => {
  async function killedWith(prompts, ready) {
    const cli = await configured({ detached: true, sandbox: 'workspace-write' });
    const first = await cli.start();
    const tasks = await Promise.all(prompts.map((prompt) => first.client.submit(prompt)));
    await expect
      .poll(async () => ready(await Promise.all(tasks.map(({ id }) => first.client.get(id)))))
      .toBe(true);
    const codex = appServersOf(cli.rig).map(({ pid }) => pid);
    first.child.kill('SIGKILL');
    await first.exited;
    return { ...cli, tasks, codex };
  }
  const isAsking = (task) => task.status.state === 'TASK_STATE_INPUT_REQUIRED';

  test('goes on after kill -9 with its running turns and its open approval, and `stop` ends it', async () => {
    const prompts = ['hold on', 'hold meanwhile', COUNT];
    const { start, run, rig, tasks, codex } = await killedWith(
      prompts,
      ([a, b, c]) => answerOf(a) !== '' && answerOf(b) !== '' && isAsking(c),
    );
    rig.release('hold meanwhile');
    const { client } = await start();
    expect(appServersOf(rig).map(({ pid }) => pid)).toEqual(codex);

    await expect
      .poll(async () => statusTextOf(await client.get(tasks[0].id)))
      .toBe('The turn was found again.');
    rig.release('hold on');
    expect((await run(['tasks', 'show', tasks[2].id])).stdout).not.toContain('runs nothing');
    expect(answerOf(await client.send('approve', { taskId: tasks[2].id }))).toBe('over');
    for (const { id } of tasks.slice(0, 2))
      expect((await run(['tasks', 'watch', id])).stdout).toBe('before after\n');
    expect([runsIn(rig.workspace), ...prompts.map(rig.turnsOf)]).toEqual([1, 1, 1, 1]);
    expect((await run(['tasks', 'show', tasks[2].id])).stdout).toContain('granted by the caller "default": ');

    await run(['stop']);
    await expect.poll(() => processesOf(rig)).toEqual([]);
  });

  test('can be canceled after the restart, whether it works or waits', async () => {
    const { start, rig, tasks } = await killedWith(
      ['$ sleep 50', COUNT],
      ([a, b]) => statusTextOf(a).includes('sleep') && isAsking(b),
    );
    const { client } = await start();
    for (const { id, contextId } of tasks) {
      expect(statusTextOf(await client.cancel(id))).toBe('The task was canceled.');
      expect(answerOf(await client.send('next', { contextId }))).toMatch(/next$/);
    }
    expect([
      processesOf(rig).filter(({ command }) => command.includes('sleep 50')),
      runsIn(rig.workspace),
    ]).toEqual([[], 0]);
  });

  test('is ended by `stop` when no router runs, and its turn is then told as interrupted', async () => {
    const { start, run, rig, tasks } = await killedWith(['$ sleep 50'], ([task]) =>
      statusTextOf(task).includes('sleep'),
    );
    expect((await run(['stop'])).stderr).toBe('Ended the detached Codex.\n');
    expect(processesOf(rig)).toEqual([]);
    await start();
    expect((await run(['tasks', 'watch', tasks[0].id])).stderr).toContain('TURN_INTERRUPTED');
  });

  test('works on through a SIGTERM of the router', async () => {
    const { start, run, rig } = await configured({ detached: true });
    const first = await start();
    const waiting = await first.client.send(COUNT);
    const { id } = await first.client.submit('hold');
    await expect.poll(async () => answerOf(await first.client.get(id))).toBe('before ');
    first.child.kill();
    expect((await first.exited).status).toBe(0);
    const { client } = await start();
    rig.release('hold');
    expect((await run(['tasks', 'watch', id])).stdout).toBe('before after\n');
    expect((await client.get(waiting.id)).status).toEqual(waiting.status);
  });

  /** Kills the router once the model has been called, and lets `script` go on while none runs. */
  async function whileAway(script, calls) {
    const away = deferred();
    const cli = await configured({ detached: true, sandbox: 'read-only' }, [], (...call) =>
      away.promise.then(() => script(...call)),
    );
    const first = await cli.start();
    const { id } = await first.client.submit('go');
    await expect.poll(() => cli.rig.model.requests.length).toBe(1);
    first.child.kill('SIGKILL');
    await first.exited;
    away.resolve();
    await expect.poll(() => cli.rig.model.requests.length).toBe(calls);
    const second = await cli.start();
    const asking = async (client) => {
      await expect.poll(async () => isAsking(await client.get(id))).toBe(true);
      return statusTextOf(await client.get(id));
    };
    return { ...cli, second, id, asking };
  }

  test.each(['ends', 'goes on'])(
    'has a question in passing put to the caller once, if its turn %s while no router runs',
    async (what) => {
      const questions = JSON.stringify({ questions: [{ title: 'Which colour?', options: ['red', 'blue'] }] });
      const painted = deferred();
      const { start, run, rig, second, id, asking } = await whileAway(
        async ({ prompt, toolOutputs }, reply) => {
          if (prompt !== 'go') return painted.promise.then(() => reply.say('Painted.'));
          if (toolOutputs.length === 0)
            return reply.item({
              type: 'function_call',
              name: 'request_user_input_async',
              call_id: 'q',
              arguments: questions,
            });
          if (what === 'goes on') await new Promise(() => reply.open('commentary').write('Meanwhile'));
        },
        2,
      );
      expect(await asking(second.client)).toContain('Which colour?');
      await second.client.submit('blue', { taskId: id });
      await expect.poll(() => rig.model.requests.at(-1).prompt).toMatch(/blue$/);
      second.child.kill('SIGKILL');
      await second.exited;
      await start();
      painted.resolve();
      expect((await run(['tasks', 'watch', id])).stdout).toBe('Painted.\n');
    },
  );

  test('has a file change shown before it can be approved, though it was asked for while no router ran', async () => {
    const patch = JSON.stringify('*** Begin Patch\n*** Add File: a.txt\n+a new line\n*** End Patch\n');
    const { second, asking } = await whileAway(
      (_, reply) => reply.code(`await tools.apply_patch(${patch})`),
      1,
    );
    expect(await asking(second.client)).toContain('a new line');
  });
});

test('with no config file, the variables choose the CLI backend and its defaults, and its delegations carry the chain', async () => {
  const rig = await offlineCodex({ script: toolCaller });
  const file = join(rig.root, 'c.json');
  const agents = {
    far: {
      backend: {
        use: 'a2a-peer',
        url: (await rawPeer(({ params, error }) => error(-32602, params.metadata.a2a_router_chain))).url,
      },
    },
  };
  writeFileSync(file, JSON.stringify({ agents, plugins: [{ use: 'mcp-outbound', agents: ['far'] }] }));
  await rig.writeHome({ settings: registration({}, ['--config', file]) });
  backgroundRouter(rig.root, join(rig.root, '.state'));

  const { client } = await commandFor(rig, {
    CODEX_A2A_GATEWAY_BACKEND: 'cli',
    CODEX_A2A_GATEWAY_DEFAULT_MODEL: 'gpt-6.3-astra',
  }).start();
  const task = await client.send('far_chat {"message":"a"}');
  expect(task.metadata.executionPreferences.decision).toMatchObject({
    backend: 'cli',
    effective: { model: 'gpt-6.3-astra' },
  });
  expect(JSON.parse(answerOf(task)).error.message).toMatch(/"hops":\["codex@\w+","far@\w+"\]/);
});
