import { expect, test } from 'vitest';
import { CODEX_BIN, offlineCodex } from '../../conformance/codex/codex.fixture.js';
import { answerOf, startRouter, statusTextOf } from '../../core/router.fixture.js';
import { executionPreferences } from '../../plugins/index.js';
import { COUNT, escalating, requestIn, runsIn } from '../codex/app-server/asking/asking.fixture.js';
import { serveCodex } from '../codex/app-server/codex.fixture.js';
import { a2aInbound, codexAppServer } from '../index.js';
import { faultyLink, startHermes } from './hermes-plugin.fixture.js';

const asking = () =>
  serveCodex({ approvalPolicy: 'on-request', sandbox: 'read-only' }, { script: escalating });

test('Codex answers, remembers within a context, and can be canceled; the state holds none of the words', async () => {
  const { url } = await serveCodex();
  const hermes = startHermes(url);
  const first = await hermes.ask({ message: 'xin chào' });
  expect(first).toMatchObject({
    ok: true,
    timed_out: false,
    handle: expect.stringMatching(/^local-[0-9a-f]{32}$/),
    handleInfo: { remote_task_id: first.task.id, state: 'TASK_STATE_COMPLETED' },
  });
  const second = await hermes.ask({ message: 'once more', context_id: first.handleInfo.context_id });
  expect(answerOf(second.task)).toBe('xin chào | once more');
  expect(hermes.stateText()).not.toMatch(/xin ch|once more/);

  const { handle } = await hermes.call({ message: 'hold' });
  expect(await hermes.wait({ task_id: handle, timeout: 1 })).toMatchObject({
    ok: true,
    timed_out: true,
    state: expect.stringMatching(/SUBMITTED|WORKING/),
  });
  expect(await hermes.cancel({ task_id: handle })).toMatchObject({
    ok: true,
    result: { status: { state: 'TASK_STATE_CANCELED' } },
    computationStopped: 'unknown',
  });
});

test('a grant needs the code of its request, and no retry of it grants the next one', async () => {
  const { url, workspace } = await asking();
  const hermes = startHermes(url);
  const { handle, task } = await hermes.ask({ message: `${COUNT} ; echo ran >> count` });
  const grant = { task_id: handle, message: `approve ${requestIn(task).code}` };
  const refusal = { ok: false, handle, error: expect.stringContaining('code of the request') };
  expect(await hermes.call({ task_id: handle, message: 'yes' })).toMatchObject(refusal);
  expect(runsIn(workspace)).toBe(0);

  const second = await hermes.ask({ ...grant, message_id: 'grant' });
  const { code } = requestIn(second.task);
  expect(await hermes.call(grant)).toMatchObject(refusal);
  expect(await hermes.call({ task_id: handle, message: 'approve' })).toMatchObject(refusal);
  expect(requestIn((await hermes.call({ ...grant, message_id: 'grant' })).task).code).toBe(code);

  const ended = await hermes.ask({ task_id: handle, message: `deny ${code} use git` });
  expect([ended.handle, answerOf(ended.task)]).toEqual([handle, expect.stringContaining('use git')]);
  expect(runsIn(workspace)).toBe(1);
});

test('a grant whose replies are lost counts once, and each unread request wakes the conversation', async () => {
  const { url, workspace } = await asking();
  const link = await faultyLink(url);
  const hermes = startHermes(link.url);
  const { handle } = await hermes.call({ message: `${COUNT} ; echo ran >> count` });
  await expect.poll(hermes.woken).toEqual([handle]);
  expect(hermes.wakes[0].content).toMatch(/waiting for an answer/);
  expect(await hermes.call({ task_id: handle, message: 'yes' })).toMatchObject({ ok: false });

  const { task } = await hermes.get({ task_id: handle });
  const grant = { task_id: handle, message: `approve ${requestIn(task).code}` };
  link.fault = (method) => method === 'SendMessage' && 'drop reply';
  expect(await hermes.call(grant)).toMatchObject({ ok: false, state: 'outcome_unknown' });
  link.fault = () => undefined;
  await expect.poll(hermes.woken).toEqual([handle, handle]);
  expect((await hermes.call(grant)).error).toMatch(/no longer open/);
  expect(runsIn(workspace)).toBe(1);
});

test('a job runs on the model that it prefers, and an exact miss runs nothing', async () => {
  const { workspace, env, model } = await offlineCodex();
  const entry = a2aInbound({ port: 0, agents: ['agent'] });
  await startRouter(
    { backend: codexAppServer({ bin: CODEX_BIN, workspace, env }) },
    { plugins: [entry, executionPreferences()] },
  );
  const hermes = startHermes(entry.url);
  await hermes.ask({ message: 'chosen', model: 'gpt-5.5', reasoning_effort: 'high' });
  const missed = await hermes.ask({ message: 'missed', model: 'none-such', require_exact: true });

  expect(statusTextOf(missed.task)).toMatch(/^EXECUTION_PREFERENCE_UNAVAILABLE/);
  expect(model.requests.map(({ prompt, body }) => [prompt, body.model, body.reasoning.effort])).toEqual([
    ['chosen', 'gpt-5.5', 'high'],
  ]);
});
