import { expect, test } from 'vitest';
import { http, envelope, rpcClient } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { a2aInbound } from '../../adapters/index.js';
import {
  askingBackend,
  errorsIn,
  formIn,
  formsClient,
  input,
  ORDER,
  URI,
} from '../../adapters/kits/agent/approvals/forms/forms.fixture.js';
import { answerOf, echoBackend, message, startRouter, statusTextOf } from '../../core/router.fixture.js';
import { approvalRules, pushNotifications } from '../index.js';
import { receiver } from '../push-notifications/receiver.fixture.js';

const APPROVE = { decision: 'approve' };

async function served({ backend = askingBackend(), plugins = [], stateDir, binding } = {}) {
  const entry = a2aInbound({ port: 0, agents: ['agent'], ...(binding === 'GRPC' && { grpcPort: 0 }) });
  const started = await startRouter({ backend }, { plugins: [...plugins, entry], stateDir });
  const { url } = entry;
  return { ...started, url, plain: rpcClient(url), client: await formsClient(url, binding) };
}

test('a card declares the extension, unless its agent takes no JSON', async () => {
  const declared = async ({ url }) =>
    (await (await fetch(`${url}/.well-known/agent-card.json`)).json()).capabilities.extensions ?? [];
  expect(await declared(await served())).toEqual([
    { uri: URI, description: expect.any(String), params: { jsonschema_draft: '2020-12' } },
  ]);
  const textOnly = await served({
    backend: { ...askingBackend(), describe: () => ({ inputModes: ['text/plain'] }) },
  });
  expect([await declared(textOnly), formIn(await textOnly.client.send('ls'))]).toEqual([[], undefined]);
});

test.each(['JSONRPC', 'HTTP+JSON', 'GRPC'])(
  'over %s, every way to a task shows its form',
  async (binding) => {
    const { client, plain } = await served({ binding });
    const { statusUpdate } = (await client.stream('order ls')).at(-1);
    const task = await client.get(statusUpdate.taskId);
    const form = { id: expect.stringMatching(/^\w{6}$/), schema: ORDER };
    expect(formIn(statusUpdate)).toEqual(form);
    expect(task.status.message).toMatchObject({
      extensions: [URI],
      parts: [{}, {}, { mediaType: 'application/schema+json' }],
    });
    expect(task.history.at(-1)).toEqual(task.status.message);
    const events = client.subscribe(task.id);
    const others = [task, (await client.list())[0], (await events.next()).value.task];
    expect(others.map(formIn)).toEqual(Array(3).fill(formIn(statusUpdate)));
    expect(JSON.stringify(await plain.get(task.id))).not.toContain(URI);

    const again = await client.fill(task, { count: 0 });
    expect([formIn(again), statusTextOf(again), errorsIn(again)]).toEqual([
      formIn(task),
      expect.stringMatching(/^That does not fit: count must be >= 1/),
      [{ keywordLocation: '/properties/count/minimum', instanceLocation: '/count', error: 'must be >= 1' }],
    ]);
    const approval = await client.fill(task, { count: 2 });
    expect(formIn(approval).id).not.toBe(formIn(task).id);
    expect(answerOf(await client.fill(approval, APPROVE))).toBe('{"count":2} grant');

    const streamed = [];
    for await (const event of events) streamed.push(event.statusUpdate && formIn(event.statusUpdate));
    expect(streamed.filter(Boolean)).toEqual([formIn(task), formIn(approval)]);
  },
);

test('a caller of 0.3 gets the form, is told so, and answers it', async () => {
  const { url } = await served();
  const send = (parts, taskId) =>
    http(url, {
      headers: { 'x-a2a-extensions': URI },
      body: envelope('message/send', { message: { ...message(''), role: 'user', parts, taskId } }),
    });
  const { headers, body } = await send([{ kind: 'text', text: 'ls' }]);
  const { id } = formIn(body.result);
  const done = await send([{ kind: 'data', ...input(APPROVE, id) }], body.result.id);
  expect([headers['x-a2a-extensions'], answerOf(done.body.result)]).toEqual([URI, 'grant']);
});

test('a webhook gets forms if the request that set it asked for them, also after a restart', async () => {
  const pushing = () => [pushNotifications({ allowHosts: ['127.0.0.1'] })];
  const [current, legacy, plain] = await Promise.all([receiver(), receiver(), receiver()]);
  const first = await served({ plugins: pushing() });
  const task = await first.client.send('order', {}, { taskPushNotificationConfig: { url: current.url } });
  await first.plain.call('CreateTaskPushNotificationConfig', { taskId: task.id, url: plain.url });
  await rpcClient(first.url, { 'x-a2a-extensions': URI }).call('tasks/pushNotificationConfig/set', {
    taskId: task.id,
    pushNotificationConfig: { url: legacy.url },
  });
  await first.router.stop();

  const { client } = await served({ plugins: pushing(), stateDir: first.stateDir });
  await client.fill(task, {});
  const repeated = ({ taken }) =>
    taken.map(({ body }) => body.statusUpdate ?? body).find((update) => errorsIn(update).length > 0);
  await expect.poll(() => [current, legacy, plain].every(repeated)).toBe(true);
  expect([current, legacy, plain].map(repeated).map(formIn)).toEqual([formIn(task), formIn(task), undefined]);
  expect(answerOf(await client.fill(task, { count: 1 }))).toBe('{"count":1}');
});

test('data that is no decision refuses as ever, unless its sender has asked for forms', async () => {
  const { client, plain, router } = await served();
  const task = await client.send('ls');
  const parts = [{ data: { decision: 'maybe' } }];
  expect(errorsIn(await client.reply(task, ...parts))).toMatchObject([{ instanceLocation: '/decision' }]);
  const passedOn = {
    message: message('', { taskId: task.id, parts }),
    metadata: { a2a_router_forms: 'true' },
  };
  expect(answerOf((await router.send(passedOn, { agent: 'agent' })).task)).toBe('refuse');
  expect(answerOf(await client.reply(await plain.send('ls'), { text: 'yes' }))).toBe('grant');
});

test('an answer counts for its own request alone, and who gave it is recorded', async () => {
  const { client, router } = await served({ plugins: [approvalRules({ allow: ['pwd'] })] });
  const first = await client.send('ls pwd rm');
  const second = await client.fill(first, APPROVE);
  const again = await client.fill(first, APPROVE);
  expect([statusTextOf(again), formIn(again), errorsIn(again)]).toEqual([
    expect.stringMatching(/^That reply is for another request/),
    formIn(second),
    [],
  ]);
  const stale = { inReplyTo: first.status.message.messageId };
  await expect(
    client.send('', { taskId: first.id, parts: [input(APPROVE)], metadata: stale }),
  ).rejects.toThrow('no longer open');

  expect(answerOf(await client.fill(second, { decision: 'deny' }))).toBe('grant grant refuse');
  const decided = (await router.activities({ id: first.id })).filter(({ activity }) => activity.by);
  expect(decided.map(({ activity: { state, by, decider } }) => [state, by, decider])).toEqual([
    ['granted', 'caller', 'default'],
    ['granted', 'plugin', 'the rule "pwd"'],
    ['refused', 'caller', 'default'],
  ]);
});

test('where only the operator may approve, a form changes nothing of that', async () => {
  const { client, router, reach } = await served({ backend: askingBackend({ approver: 'operator' }) });
  const again = await client.fill(await client.send('ls'), APPROVE);
  expect(statusTextOf(again)).toMatch(/^Only the operator can allow this/);
  const parts = [input(APPROVE, formIn(again).id)];
  await router.answerAsOperator({ id: again.id, parts, inReplyTo: again.status.message.messageId });
  expect(answerOf(await reach(again.id, 'COMPLETED'))).toBe('grant');
});

test('an answer when no question is open neither steers a task nor starts one', async () => {
  const backend = echoBackend();
  const { submit, reach } = await served({ backend });
  const { id: taskId, contextId } = await submit('hold');
  await reach(taskId, 'WORKING');
  for (const ids of [{ taskId }, { contextId }, {}])
    await expect(submit('', { ...ids, parts: [input({ count: 1 }, 'abc123')] })).rejects.toMatchObject({
      code: 'TASK_NOT_ASKING',
    });
  backend.release('hold');
  await reach(taskId, 'COMPLETED');
  expect(backend.runs).toEqual(['hold']);
});

test('a private answer is checked, and its values are in no message and no log line', async () => {
  const { router, send, get, logLines } = await served();
  const { id: taskId } = await send('order');
  const answer = { message: message('', { taskId, parts: [input({ count: 'hunter2' })] }) };
  const { task } = await router.send(answer, { agent: 'agent', private: true });
  expect(errorsIn(task)).toMatchObject([{ instanceLocation: '/count' }]);
  expect(JSON.stringify([await get(taskId), logLines])).not.toContain('hunter2');
});
