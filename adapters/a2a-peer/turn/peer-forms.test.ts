import { expect, test } from 'vitest';
import { answerOf, chunk, startRouter, statusTextOf } from '../../../core/router.fixture.js';
import { rpcClient, serve } from '../../a2a-inbound/inbound.fixture.js';
import { a2aInbound } from '../../index.js';
import {
  askingBackend,
  errorsIn,
  formIn,
  formsClient,
  input,
  ORDER,
  tagged,
  URI,
} from '../../kits/agent/approvals/forms/forms.fixture.js';
import { Asker, deferred } from '../../kits/agent/index.js';
import { a2aPeer } from '../index.js';
import { cardFor, rawPeer } from '../peers.fixture.js';
import { answerForPeer } from './peer-forms.js';

const APPROVE = { decision: 'approve' };
const MISTAKE = { keywordLocation: '/required', instanceLocation: '', error: 'the peer misses count' };

async function inFrontOf(peer, stateDir) {
  const entry = a2aInbound({ port: 0, agents: ['agent'] });
  const started = await startRouter({ backend: a2aPeer({ url: peer.url }) }, { plugins: [entry], stateDir });
  return { ...started, plain: rpcClient(entry.url), client: await formsClient(entry.url) };
}

/** Takes nothing but a tagged count with its id. With `isShy`, it is polled, and shows its form only on request. */
async function strictPeer(schema = ORDER, isShy = false) {
  let status;
  let turns = 0;
  const peer = await rawPeer(
    ({ params: { message }, result }) => {
      const given = message?.parts.find(({ metadata }) => metadata?.[URI]?.id === 'order-1')?.data;
      const errors = given ? [tagged('validation_error', { valid: false, errors: [MISTAKE] })] : [];
      const [state, parts] = given?.count
        ? ['COMPLETED', [{ text: `Ordered ${given.count}.` }]]
        : ['INPUT_REQUIRED', [{ text: 'How many?' }, tagged('input_schema', schema, 'order-1'), ...errors]];
      if (message) status = { state: `TASK_STATE_${state}`, messageId: `m${++turns}`, parts };
      const isHidden = isShy && peer.calls.at(-1).headers['a2a-extensions'] !== URI;
      const said = { ...status, role: 'ROLE_AGENT', parts: status.parts.slice(0, isHidden ? 1 : undefined) };
      const shown =
        isShy && message ? { state: 'TASK_STATE_WORKING' } : { state: status.state, message: said };
      const task = { id: 't', contextId: 'c', status: shown };
      result(message ? { task } : task);
    },
    (url) => cardFor(url, { streaming: false }),
  );
  return peer;
}

test("a peer's form reaches the caller, and the peer judges the answer, also after a restart", async () => {
  const peer = await strictPeer();
  const first = await inFrontOf(peer);
  const task = await first.client.send('go');
  expect(formIn(task)).toEqual({ id: 'order-1', schema: ORDER });
  await first.router.stop();

  const { client } = await inFrontOf(peer, first.stateDir);
  expect(errorsIn(await client.reply(task, input({}, 'order-1'), { text: 'Of what?' }))).toEqual([MISTAKE]);
  expect(formIn(await client.reply(task, { text: '3' }))).toEqual(formIn(task));
  expect(statusTextOf(await client.fill(task, { count: 2 }))).toBe('Ordered 2.');
  expect(
    peer.sends().map(({ headers, params }) => [headers['a2a-extensions'], params.message.parts]),
  ).toEqual([
    [URI, [{ text: 'go' }]],
    [URI, [input({}, 'order-1'), { text: 'Of what?' }]],
    [URI, [{ text: '3' }]],
    [URI, [input({ count: 2 }, 'order-1')]],
  ]);
});

test('a peer that is polled is asked for forms with each read', async () => {
  const { client } = await inFrontOf(await strictPeer(ORDER, true));
  expect(formIn(await client.send('go'))).toEqual({ id: 'order-1', schema: ORDER });
});

test("a caller that knows no forms fills in a peer's with text, and is told what does not fit", async () => {
  const peer = await strictPeer();
  const { plain } = await inFrontOf(peer);
  const { id: taskId } = await plain.send('go');
  expect(peer.sends()[0].headers).not.toHaveProperty('a2a-extensions');
  expect(statusTextOf(await plain.send('lots', { taskId }))).toBe(
    "Your reply did not fill in the peer's form: count must be of type integer. " +
      'Reply with a JSON object of its fields: count.\nHow many?',
  );
  expect(statusTextOf(await plain.send('3', { taskId }))).toBe('Ordered 3.');
});

test('a form that refers to another document is only data, and can still be answered', async () => {
  const { client, plain } = await inFrontOf(await strictPeer({ $ref: 'order.json' }));
  const task = await client.send('go');
  expect([formIn(task), statusTextOf(task)]).toEqual([
    undefined,
    expect.stringContaining('another document'),
  ]);
  expect(statusTextOf(await plain.send('{"count":4}', { taskId: task.id }))).toBe('Ordered 4.');
});

const field = (schema) => ({ properties: { x: schema } });
const [TEXT, FLAG] = [field({ type: 'string' }), field({ type: 'boolean' })];

test.each([
  [TEXT, 'Ada', true, input({ x: 'Ada' }, 'id')],
  [FLAG, 'Yes.', true, input({ x: true }, 'id')],
  [FLAG, 'no', true, input({ x: false }, 'id')],
  [field({ type: 'string', enum: ['deny'] }), 'deny', true, input({ x: 'deny' }, 'id')],
  [{ properties: { why: {}, ...FLAG.properties }, required: ['x'] }, 'yes', true, input({ x: true }, 'id')],
  [{ properties: { why: {}, ...TEXT.properties }, required: ['x'] }, 'Eh?', true, undefined],
  [{ type: 'string' }, '12', true, input('12', 'id')],
  [FLAG, '{"x":true}', false, input({ x: true })],
  [FLAG, 'yes', false, undefined],
  [TEXT, 'Deny.', true, undefined],
  [field({ type: 'string', pattern: '^(a+)+$' }), `${'a'.repeat(80)}!`, true, undefined],
])('text is made the input of a form only where it is clear (%#)', (schema, text, isSure, added) => {
  const { parts } = answerForPeer([tagged('input_schema', schema, 'id')], [{ text }], { isSure });
  expect(parts).toEqual(added ? [{ text }, added] : [{ text }]);
});

test('router to router, a form is there for those who ask, and only a fitting answer grants', async () => {
  const behind = await serve({}, { backend: askingBackend() });
  const { client, plain } = await inFrontOf(behind);
  const order = await client.send('order ls rm');
  expect(formIn(order).schema).toEqual(ORDER);
  expect(JSON.stringify(await plain.get(order.id))).not.toContain(URI);
  const first = await plain.send('2', { taskId: order.id }).then(({ id }) => client.get(id));

  const again = await client.reply(first, input({ decision: 'ok' }, formIn(first).id), { text: 'approve' });
  expect([formIn(again), errorsIn(again)]).toMatchObject([
    formIn(first),
    [{ instanceLocation: '/decision' }],
  ]);
  const second = await client.fill(first, APPROVE);
  expect(statusTextOf(await client.fill(first, APPROVE))).toMatch(/^That reply is for another request/);
  expect(answerOf(await client.fill(second, { decision: 'deny' }))).toBe('{"count":2} grant refuse');
});

test('once the owner has decided a request, a grant of the next has to name it', async () => {
  const { client, router, reach } = await inFrontOf(await serve({}, { backend: askingBackend() }));
  const { id, status } = await client.send('ls rm pwd');
  await router.answerAsOperator({ id, parts: [{ text: 'deny' }], inReplyTo: status.message.messageId });
  await reach(id, 'INPUT_REQUIRED');
  for (const late of [input(APPROVE), { text: 'yes' }])
    expect(statusTextOf(await client.reply({ id }, late))).toMatch(
      /^That message was not passed on.*Run rm/s,
    );
  await client.fill(await client.get(id), APPROVE);
  expect(answerOf(await client.reply({ id }, { text: 'yes' }))).toBe('refuse grant grant');
});

test('that holds also if the router restarts between the two requests', async () => {
  const [decided, restarted] = [deferred(), deferred()];
  const backend = {
    name: 'pausing',
    async *run(turn) {
      const asker = new Asker(turn);
      await asker.ask({ kind: 'command', summary: 'Run ls?' });
      yield { status: { message: 'Thinking.' } };
      decided.resolve();
      await restarted.promise;
      yield chunk((await asker.ask({ kind: 'command', summary: 'Run rm?' })).type);
    },
  };
  const behind = await serve({}, { backend });
  const first = await inFrontOf(behind);
  const { id, status } = await first.plain.send('go');
  await first.router.answerAsOperator({ id, parts: [{ text: 'deny' }], inReplyTo: status.message.messageId });
  await decided.promise;
  await expect.poll(async () => statusTextOf(await first.get(id))).toBe('Thinking.');
  await first.router.stop();

  const { plain, reach } = await inFrontOf(behind, first.stateDir);
  restarted.resolve();
  await reach(id, 'INPUT_REQUIRED');
  expect(statusTextOf(await plain.send('yes', { taskId: id }))).toMatch(/^That message was not passed on/);
});
