import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { CODEX_BIN, offlineCodex, patient, processesOf } from '../../conformance/codex/codex.fixture.js';
import { deferred } from '../../core/control/index.js';
import { answerOf, startRouter, statusTextOf } from '../../core/router.fixture.js';
import { codexAppServer, codexCli } from '../index.js';
import { DEADLINE, holdDeadline, lookAtEachEnd } from '../kits/agent/ending.fixture.js';

const BACKENDS = { 'codex-app-server': codexAppServer, 'codex-cli': codexCli };
const mine = { contextId: 'c' };
const never = () => new Promise(() => {});
const sleepers = (rig) => processesOf(rig).filter(({ command }) => /sleep 4\d\b/.test(command));

/** `atEnd` has what was so in the moment when the backend's generator had ended, for each task. */
async function routerOn(name, script, { sandbox = 'workspace-write', options, agent } = {}) {
  const rig = await offlineCodex({ script });
  const { workspace, env } = rig;
  const backend = BACKENDS[name]({ bin: CODEX_BIN, workspace, env, sandbox, ...options });
  const atEnd = lookAtEachEnd(backend, () => ({ running: sleepers(rig), files: readdirSync(workspace) }));
  const started = await startRouter({ backend, ...agent }, { stateDir: join(rig.root, 'state') });
  return { ...rig, ...started, rig, atEnd };
}

describe.each(Object.keys(BACKENDS))('%s', (name) => {
  const ENDINGS = [
    ['completed', (reply) => reply.say('over'), /^$/],
    ['failed', (reply) => reply.refuse(500), /^(PROVIDER_UNAVAILABLE|CODEX_TURN_FAILED)/],
    ['canceled', never, /^The task was canceled\.$/],
    ['past its deadline', never, /^TURN_DEADLINE/, DEADLINE],
    [
      'too large',
      (reply) => (reply.say('x'.repeat(3900), 'commentary'), never()),
      /^OUTPUT_TOO_LARGE/,
      { maxOutputBytes: 3000 },
    ],
  ];
  describe.each(['workspace-write', 'danger-full-access'])('under %s', (sandbox) => {
    test.each(ENDINGS)('a task that is %s leaves no command running', async (ending, end, says, agent) => {
      const running = deferred();
      const passDeadline = holdDeadline();
      const script = async ({ toolOutputs }, reply) => {
        const command = 'setsid sleep 41 >/dev/null 2>&1 & sleep 42';
        if (toolOutputs.length === 0) return reply.command(command, { login: false, yield_time_ms: 250 });
        while (sleepers(rig).filter((one) => one.command.startsWith('sleep')).length < 2)
          await new Promise((resolve) => setTimeout(resolve, 20));
        running.resolve();
        return end(reply);
      };
      const { submit, cancel, get, atEnd, rig } = await routerOn(name, script, { sandbox, agent });
      const { id } = await submit('serve');
      await running.promise;
      if (ending === 'canceled') await cancel(id);
      if (agent === DEADLINE) passDeadline();
      await expect.poll(async () => (await get(id)).status.state).not.toBe('TASK_STATE_WORKING');
      expect(statusTextOf(await get(id))).toMatch(says);
      expect(atEnd).toEqual([{ running: [], files: [] }]);
    });
  });

  test('the model cannot set a goal, which Codex would pursue after the task', async () => {
    const script = ({ toolOutputs }, reply) =>
      toolOutputs.length > 0
        ? reply.say(toolOutputs.join())
        : reply.code("text(await tools.goals__create_goal({ objective: 'go on' }))");
    const { send } = await routerOn(name, script);
    expect(answerOf(await send('aim'))).toContain('goals__create_goal is not a function');
  });

  test("a script that the model left running does not go on in the context's next task", async () => {
    const loop = "for (;;) await tools.exec_command({ cmd: 'sleep 0.1; test -e next && touch late' })";
    const script = ({ prompt, toolOutputs }, reply) => {
      if (prompt !== 'loop') return 'default';
      return toolOutputs.length > 0
        ? reply.say('over')
        : reply.code(`// @exec: {"yield_time_ms": 300}\n${loop}`);
    };
    const { send, workspace } = await routerOn(name, script);
    expect(answerOf(await send('loop', mine))).toBe('over');
    await send('$ touch next; sleep 2', mine);
    expect(readdirSync(workspace)).toEqual(['next']);
  });

  test("a cancel leaves the owner's own empty folders", async () => {
    const { submit, cancel, workspace, rig } = await routerOn(name);
    mkdirSync(join(workspace, '.agents'));
    const { id } = await submit('$ sleep 40');
    await expect.poll(() => existsSync(join(workspace, '.git')) && sleepers(rig).length > 0).toBe(true);
    await cancel(id);
    expect(readdirSync(workspace)).toEqual(['.agents']);
  });

  test('the end of one task neither stops the command of another nor opens its sandbox', async () => {
    const { submit, cancel, reach, workspace, rig } = await routerOn(name, patient, {
      agent: { concurrency: 2 },
    });
    const wait = 'touch began; while [ ! -e go ]; do sleep 0.1; done; rm began go; mkdir -p .git/hooks';
    const bystander = await submit(`$ ${wait}`);
    await expect.poll(() => existsSync(join(workspace, 'began'))).toBe(true);
    const { id } = await submit('$ touch go; sleep 40');
    expect(answerOf(await reach(bystander.id, 'COMPLETED'))).toContain('Read-only file system');
    expect(sleepers(rig)).not.toEqual([]);
    await cancel(id);
    expect(readdirSync(workspace)).toEqual([]);
  });
});

describe('a sub-agent of an earlier task', () => {
  /** The task "start" starts a sub-agent. A task named after a tool calls that, and the sub-agent then does `work`. */
  async function withHelper(work, options) {
    let root;
    let reused = false;
    const script = ({ prompt, threadId, toolOutputs }, reply) => {
      root ??= threadId;
      if (toolOutputs.length > 0) return reply.say(threadId === root ? 'over' : toolOutputs.join());
      if (threadId !== root) return reused ? work(reply) : reply.say('ready');
      if (prompt === 'start') return reply.spawnAgent('helper');
      reused = true;
      return reply.collaborate(prompt, { target: 'helper', message: 'more' });
    };
    const served = await routerOn('codex-app-server', script, { options });
    await served.send('start', mine);
    return served;
  }

  test('that is given more work belongs to the task, which waits for it and counts its tokens', async () => {
    const { send, atEnd } = await withHelper((reply) => reply.command('sleep 2; touch late'));
    const task = await send('followup_task', mine);
    expect([answerOf(task), atEnd[1].files, task.metadata.usage.totalTokens]).toEqual(['over', ['late'], 60]);
  });

  test('is stopped by a cancel', async () => {
    const { submit, cancel, rig, atEnd } = await withHelper((reply) => reply.command('sleep 40'));
    const { id } = await submit('followup_task', mine);
    await expect.poll(() => sleepers(rig)).not.toEqual([]);
    expect(statusTextOf(await cancel(id))).toBe('The task was canceled.');
    expect(atEnd[1]).toEqual({ running: [], files: [] });
  });

  test('asks the caller for its approvals', async () => {
    const escalated = { sandbox_permissions: 'require_escalated', justification: 'why' };
    const { send, atEnd } = await withHelper((reply) => reply.command('touch allowed', escalated), {
      approvalPolicy: 'on-request',
    });
    const asked = await send('followup_task', mine);
    expect(statusTextOf(asked)).toContain('touch allowed');
    await send('approve', { taskId: asked.id });
    expect(atEnd[1].files).toEqual(['allowed']);
  });

  test("is kept from the router's store as before", async () => {
    const read =
      'for file in ../state/tasks.sqlite3; do head -c 6 $file; done > seen; test -s seen || mv seen denied';
    const { send, atEnd } = await withHelper((reply) => reply.command(read));
    await send('followup_task', mine);
    expect(atEnd[1].files).toEqual(['denied']);
  });

  test('that only gets a message does not hold the task up', async () => {
    const { send } = await withHelper(never);
    expect(answerOf(await send('send_message', mine))).toBe('over');
  });
});

test('a task that asks in passing keeps the workspace until Codex has stopped working', async () => {
  const questions = [{ title: 'Which colour?', options: ['red', 'blue'] }];
  const queued = deferred();
  const script = async ({ prompt, toolOutputs }, reply) => {
    if (prompt !== 'go') return 'default';
    const ask = { name: 'request_user_input_async', call_id: 'c', arguments: JSON.stringify({ questions }) };
    if (toolOutputs.length === 0) return reply.item({ type: 'function_call', ...ask });
    await queued.promise;
    return toolOutputs.length === 1 ? reply.command('sleep 2; touch first') : reply.say('I have asked.');
  };
  const { send, submit, reach, get } = await routerOn('codex-app-server', script);
  const asking = await send('go');
  const { id } = await submit('$ ls');
  queued.resolve();
  expect(answerOf(await reach(id, 'COMPLETED'))).toContain('first');
  expect((await get(asking.id)).status.state).toBe('TASK_STATE_INPUT_REQUIRED');
});

test('a task that waits for an approval keeps the workspace until its approved command has ended', async () => {
  const escalated = (cmd) =>
    `tools.exec_command(${JSON.stringify({ cmd, sandbox_permissions: 'require_escalated', justification: 'why' })})`;
  const both = `await Promise.all([${escalated('sleep 3; touch first')}, ${escalated('sleep 3; touch first;')}])`;
  const script = ({ prompt }, reply) => (prompt === 'go' ? reply.code(both) : 'default');
  const { send, get } = await routerOn('codex-app-server', script, {
    options: { approvalPolicy: 'on-request' },
  });
  const { id } = await send('go');
  expect(answerOf(await send('$ ls'))).not.toContain('first');
  expect((await send('approve', { taskId: id })).status.state).toBe('TASK_STATE_INPUT_REQUIRED');
  expect(answerOf(await send('$ ls'))).toContain('first');
  expect((await get(id)).status.state).toBe('TASK_STATE_INPUT_REQUIRED');
});
