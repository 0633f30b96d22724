import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { CODEX_BIN, killAppServer, offlineCodex } from '../../../../conformance/codex/codex.fixture.js';
import { callAsHermes } from '../../../../conformance/index.js';
import { answerOf, statusTextOf } from '../../../../core/router.fixture.js';
import { serve } from '../../../a2a-inbound/inbound.fixture.js';
import { a2aPeer, codexCli } from '../../../index.js';
import { errorsIn, formsClient } from '../../../kits/agent/approvals/forms/forms.fixture.js';
import { Timeline } from '../../../kits/agent/index.js';
import { serveCodex, serveOn } from '../codex.fixture.js';
import { COUNT, escalating, requestIn, runsIn } from './asking.fixture.js';

const ON_REQUEST = { approvalPolicy: 'on-request', sandbox: 'read-only' };
const asking = (options, rigOptions) =>
  serveCodex({ ...ON_REQUEST, ...options }, { script: escalating, ...rigOptions });
const turnIdsOf = (model) => new Set(model.requests.map(({ body }) => body.client_metadata.turn_id));

test('a request says what is asked and how to reply; approve runs it once, in the same turn, whatever is repeated', async () => {
  const { send, workspace, model } = await asking();
  const task = await send(COUNT);
  const { code } = requestIn(task);
  expect(task).toMatchObject({ status: { state: 'TASK_STATE_INPUT_REQUIRED' }, artifacts: [] });
  expect(statusTextOf(task)).toMatch(
    new RegExp(`echo ran >> count.*I need it.*"approve ${code}".*"deny ${code}"`, 's'),
  );
  expect(requestIn(task)).toMatchObject({
    type: 'approval',
    kind: 'command',
    command: expect.stringContaining('echo ran'),
  });
  expect(runsIn(workspace)).toBe(0);

  const answer = { taskId: task.id, messageId: 'answer' };
  expect((await Promise.all([send(' Yes ', answer), send(' Yes ', answer)])).map(answerOf)).toEqual([
    'over',
    'over',
  ]);
  expect([runsIn(workspace), turnIdsOf(model).size]).toEqual([1, 1]);
});

test.each([
  ['deny', /^over$/],
  ['use git instead', /I refuse that request.\nuse git instead$/],
])('"%s" never runs it, and the turn goes on', async (reply, answer) => {
  const { send, workspace, model } = await asking();
  expect(answerOf(await send(reply, { taskId: (await send(COUNT)).id }))).toMatch(answer);
  expect([runsIn(workspace), turnIdsOf(model).size]).toEqual([0, 1]);
});

test('of two commands that Codex asks for at once, the timeline says that both wait, and then how each ended', async () => {
  const call = (cmd) =>
    `tools.exec_command(${JSON.stringify({ cmd, login: false, sandbox_permissions: 'require_escalated', justification: 'I need it' })})`;
  const script = ({ toolOutputs }, reply) =>
    toolOutputs.length > 0
      ? reply.say('over')
      : reply.code(
          `// @exec: {"yield_time_ms": 60000}\nawait Promise.allSettled([${call('echo one')}, ${call('echo two')}])`,
        );
  const { send, router } = await asking({}, { script });
  const first = await send('both');
  const states = async () =>
    new Timeline(await router.logOf(first)).steps.flatMap((step) =>
      step.kind === 'command' ? step.state : [],
    );
  await expect.poll(states).toEqual(['waiting', 'waiting']);
  const second = await send(`deny ${requestIn(first).code}`, { taskId: first.id });
  await send(`approve ${requestIn(second).code}`, { taskId: first.id });
  expect((await states()).sort()).toEqual(['completed', 'denied']);
});

test('by a form, a command runs only once the answer fits, and a reason reaches Codex', async () => {
  const { url, workspace } = await asking();
  const client = await formsClient(url);
  const first = await client.send(`${COUNT} ; echo ran >> count`);
  const again = await client.fill(first, { decision: 'approve', always: true });
  expect([errorsIn(again)[0].instanceLocation, runsIn(workspace)]).toEqual(['/always', 0]);
  const second = await client.fill(again, { decision: 'approve' });
  const done = await client.fill(second, { decision: 'deny', reason: 'Once will do.' });
  expect([answerOf(done), runsIn(workspace)]).toEqual([expect.stringMatching(/Once will do.$/), 1]);
});

test('an answer meant for an earlier request grants nothing', async () => {
  const { send, workspace } = await asking();
  const first = await send(`${COUNT} ; echo ran >> count`);
  const answer = { taskId: first.id, messageId: 'answer' };
  const second = await send('approve', answer);
  expect(requestIn(await send('approve', answer)).code).toBe(requestIn(second).code);
  expect(statusTextOf(await send(`approve ${requestIn(first).code}`, { taskId: first.id }))).toMatch(
    /^That reply is for another request/,
  );
  await expect(
    send('approve', { taskId: first.id, metadata: { inReplyTo: first.status.message.messageId } }),
  ).rejects.toThrow('no longer open');
  expect(runsIn(workspace)).toBe(1);
});

test("Hermes' retries get the request again, its code decides it, and an earlier message stays queued", async () => {
  const { url, submit, get, reach, workspace, turnsOf } = await asking();
  const calling = callAsHermes(url, COUNT, 'c');
  await expect.poll(() => turnsOf(COUNT)).toBe(1);
  const [, code] = /approve (\w+)/.exec((await calling).text);
  for (const retry of [COUNT, 'yes', 'approve']) {
    expect(await callAsHermes(url, retry, 'c')).toMatchObject({
      state: 'TASK_STATE_INPUT_REQUIRED',
      text: expect.stringContaining(`approve ${code}`),
    });
  }
  expect(await callAsHermes(url, `approve ${code}`, 'c')).toMatchObject({
    state: 'TASK_STATE_COMPLETED',
    text: 'over',
  });
  expect((await callAsHermes(url, `approve ${code}`, 'c')).text).toMatch(/^ALREADY_DECIDED/);
  expect([runsIn(workspace), turnsOf(COUNT)]).toEqual([1, 1]);

  const [asker, behind] = [
    await submit(COUNT, { contextId: 'd' }),
    await submit('approve', { contextId: 'd' }),
  ];
  await reach(asker.id, 'INPUT_REQUIRED');
  expect([(await get(behind.id)).status.state, runsIn(workspace)]).toEqual(['TASK_STATE_SUBMITTED', 1]);
});

test('four waiting tasks do not stop a fifth, and one is canceled while it waits', async () => {
  const { send, cancel, workspace } = await asking();
  const [first] = await Promise.all([1, 2, 3, 4].map(() => send(COUNT)));
  expect(answerOf(await send('fifth'))).toBe('fifth');
  expect(statusTextOf(await cancel(first.id))).toBe('The task was canceled.');
  expect(answerOf(await send('next', { contextId: first.contextId }))).toMatch(/next$/);
  expect(runsIn(workspace)).toBe(0);
});

test('a wait expires as a refusal, also when its router has been restarted', async () => {
  const first = await asking({ answerSeconds: 2 });
  const { id, metadata } = await first.send(COUNT);
  expect(await first.reach(id, 'COMPLETED')).toMatchObject({
    metadata: { requestMessageId: metadata.requestMessageId },
  });

  const waiting = await first.send(COUNT);
  await first.router.stop();
  const { reach } = await serveOn(first.rig, ON_REQUEST);
  expect(answerOf(await reach(waiting.id, 'COMPLETED'))).toContain('That is refused');
  expect(runsIn(first.workspace)).toBe(0);
});

test('a bare yes that comes after its request has closed does not grant the next', async () => {
  const { send, get, router, workspace } = await asking();
  const { id, status } = await send(`! true ; echo ran >> count`);
  await router.answerAsOperator({ id, parts: [{ text: 'deny' }], inReplyTo: status.message.messageId });
  await expect.poll(async () => statusTextOf(await get(id))).toMatch(/echo ran.*approve/s);
  const again = await send('yes', { taskId: id });
  expect([statusTextOf(again), runsIn(workspace)]).toEqual([expect.stringMatching(/^The request before/), 0]);
  await send(`yes ${requestIn(again).code}`, { taskId: id });
  expect(runsIn(workspace)).toBe(1);
});

test('a waiting task does not keep a Codex whose workspace was made anew from being replaced', async () => {
  const { send, workspace } = await asking();
  const { id } = await send(COUNT);
  renameSync(workspace, `${workspace}.old`);
  mkdirSync(workspace);
  writeFileSync(join(workspace, 'fresh'), '');
  expect(answerOf(await send('$ ls'))).toContain('fresh');
  expect(answerOf(await send('deny', { taskId: id }))).toContain('That is refused');
});

test('a fallback that would act where the backend asks first is refused', async () => {
  const rig = await offlineCodex();
  const fallback = codexCli({ bin: CODEX_BIN, workspace: rig.workspace, env: rig.env });
  await expect(serveOn(rig, { approvalPolicy: 'untrusted' }, { fallback })).rejects.toThrow(
    /fallback: .*asks first/,
  );
});

test.each(['the router is restarted', 'Codex is killed'])(
  'if %s, a waiting task is answerable, and its approval does not carry over',
  async (what) => {
    const script = (request, reply) =>
      escalating(
        { ...request, prompt: request.prompt.includes('make the request again') ? COUNT : request.prompt },
        reply,
      );
    let rig = await asking({}, { script });
    const { id, contextId } = await rig.send(COUNT);
    if (what === 'Codex is killed') {
      await killAppServer(rig.rig);
    } else {
      await rig.router.stop();
      rig = await serveOn(rig.rig, ON_REQUEST);
    }

    const approvals = async () =>
      (await rig.router.activities({ id }))
        .filter(({ activity }) => activity.kind === 'approval')
        .map(({ activity }) => `${activity.state}${activity.isLapsed ? ', lapsed' : ''}`);
    await expect.poll(approvals).toEqual(['pending', 'pending, lapsed']);

    const { code } = requestIn(await rig.send('a blind retry', { contextId }));
    const again = await rig.send('approve', { taskId: id });
    expect(rig.model.requests.at(-1).prompt).toContain('echo ran >> count');
    expect([requestIn(again).code === code, runsIn(rig.workspace)]).toEqual([false, 0]);
    expect(answerOf(await rig.send('approve', { taskId: id }))).toBe('over');
    expect(runsIn(rig.workspace)).toBe(1);
    expect((await approvals()).slice(2)).toEqual(['granted, lapsed', 'pending', 'granted']);
  },
);

test('a file change shows its diff', async () => {
  const patch = JSON.stringify('*** Begin Patch\n*** Add File: a.txt\n+a new line\n*** End Patch\n');
  const script = ({ toolOutputs }, reply) =>
    toolOutputs.length ? reply.say('over') : reply.code(`await tools.apply_patch(${patch})`);
  const { send, workspace } = await asking({}, { script });
  const task = await send('go');
  expect(statusTextOf(task)).toMatch(/change files:\nadd .*a.txt\na new line/);
  await send('', { taskId: task.id, parts: [{ data: requestIn(task).replies[0] }] });
  expect(readFileSync(join(workspace, 'a.txt'), 'utf8')).toBe('a new line\n');
});

test.each([
  ['approve', true],
  ['deny', false],
])('further permissions after %s', async (reply, writes) => {
  const script = ({ toolOutputs }, model) => {
    const wish = JSON.stringify({
      reason: 'to write',
      permissions: { file_system: { write: [rig.workspace] } },
    });
    [
      () => model.item({ type: 'function_call', name: 'request_permissions', call_id: 'c', arguments: wish }),
      () => model.command('touch written', { login: false }),
      () => model.say('over'),
    ][toolOutputs.length]();
  };
  const rig = await asking({}, { script, settings: ['features.request_permissions_tool = true'] });
  const task = await rig.send('go');
  expect(statusTextOf(task)).toMatch(/further permissions.*workspace.*to write/s);
  expect(answerOf(await rig.send(reply, { taskId: task.id }))).toBe('over');
  expect(existsSync(join(rig.workspace, 'written'))).toBe(writes);
});

test('a question from Codex behind one router reaches a caller in front of another, no more easily granted, and cancel travels back', async () => {
  const behind = await asking();
  const { client } = await serve({}, { backend: a2aPeer({ url: behind.url }) });
  const { id, contextId, ...task } = await client.send(`${COUNT} ; echo ran >> count`);
  expect(requestIn(await client.send('yes', { contextId })).code).toBe(requestIn(task).code);
  const second = await client.send('yes', { taskId: id });
  expect([requestIn(second).code === requestIn(task).code, runsIn(behind.workspace)]).toEqual([false, 1]);

  await client.cancel(id);
  expect((await behind.get(second.metadata.peerTaskId)).status.state).toBe('TASK_STATE_CANCELED');
  expect(runsIn(behind.workspace)).toBe(1);
});

describe('settings under which Codex could approve its own requests are refused', () => {
  test.each([
    ['danger-full-access', []],
    ['workspace-write', ['sandbox_workspace_write.network_access = true']],
  ])('%s %j', async (sandbox, settings) => {
    await expect(asking({ sandbox }, { settings })).rejects.toThrow(
      /backend.approvalPolicy: .*approve its own requests/,
    );
  });

  test("and the user's automatic reviewer is not used", async () => {
    const { send } = await asking({}, { settings: ['approvals_reviewer = "auto_review"'] });
    expect((await send(COUNT)).status.state).toBe('TASK_STATE_INPUT_REQUIRED');
  });
});
