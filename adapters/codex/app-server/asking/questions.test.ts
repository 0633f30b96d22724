import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { answerOf, statusTextOf } from '../../../../core/router.fixture.js';
import { errorsIn, formIn, formsClient, ORDER } from '../../../kits/agent/approvals/forms/forms.fixture.js';
import { serveCodex, serveOn } from '../codex.fixture.js';
import { Requests } from './requests.js';

const SHOP = [
  `mcp_servers.shop = { command = ${JSON.stringify(process.execPath)}, required = true, args = ["${fileURLToPath(new URL('./mcp-server.fixture.mjs', import.meta.url))}"] }`,
];
const call = (name, fields, input) => ({
  type: 'function_call',
  name,
  call_id: crypto.randomUUID(),
  arguments: JSON.stringify(input),
  ...fields,
});

test('a question with options is answered by context alone', async () => {
  const options = ['red', 'blue'].map((label) => ({ label, description: `like ${label}` }));
  const questions = [{ id: 'colour', header: 'Colour', question: 'Which colour?', options }];
  const script = ({ toolOutputs }, reply) =>
    toolOutputs.length
      ? reply.say(toolOutputs[0])
      : reply.item(call('request_user_input', { namespace: 'message_user' }, { questions }));
  const { send } = await serveCodex(
    {},
    { script, settings: ['features.default_mode_request_user_input = true'] },
  );
  const task = await send('go');
  expect(statusTextOf(task)).toContain('Which colour?\n- red: like red\n- blue: like blue');
  expect(JSON.parse(answerOf(await send('blue', { contextId: task.contextId })))).toEqual({
    answers: { colour: { answers: ['blue'] } },
  });
});

test.each([
  ['has ended', (reply) => reply.say('I have asked.'), 2],
  ['goes on', (reply) => new Promise(() => reply.open('commentary').write('Meanwhile')), 1],
])('a question in passing is no answer, and its reply reaches a turn that %s', async (_, then, turns) => {
  const questions = [{ title: 'Which colour?', options: ['red', 'blue'] }];
  const script = ({ prompt, toolOutputs }, reply) => {
    if (prompt !== 'go') return reply.say(`Painted ${prompt.split('\n').at(-1)}.`);
    return toolOutputs.length ? then(reply) : reply.item(call('request_user_input_async', {}, { questions }));
  };
  const { send, get, model, recordOf } = await serveCodex({}, { script });
  const task = await send('go');
  expect([task.status.state, statusTextOf(task)]).toEqual([
    'TASK_STATE_INPUT_REQUIRED',
    expect.stringContaining('Which colour?\n- red'),
  ]);
  await expect
    .poll(async () => [model.requests.length, (await get(task.id)).metadata.usage?.totalTokens])
    .toEqual([2, 15 * turns]);
  if (turns === 2) await expect.poll(() => recordOf(task.metadata.codexThreadId)).toContain('task_complete');

  const done = await send('blue', { taskId: task.id });
  expect([done.status.state, answerOf(done)]).toEqual([
    'TASK_STATE_COMPLETED',
    expect.stringMatching(/Painted blue.$/),
  ]);
  expect(answerOf(done)).not.toContain('Which colour?');
  expect(new Set(model.requests.map(({ body }) => body.client_metadata.turn_id)).size).toBe(turns);
});

test('the answer and the diff from before a restart are kept, as they would be without one', async () => {
  const script = ({ prompt, toolOutputs }, reply) => {
    if (!prompt.endsWith('.txt')) return reply.say('Second.');
    [
      () =>
        reply.code(
          `await tools.apply_patch("*** Begin Patch\\n*** Add File: ${prompt}\\n+a\\n*** End Patch\\n")`,
        ),
      () =>
        reply.item(
          call('request_user_input_async', {}, { questions: [{ title: 'Which?', options: ['a', 'b'] }] }),
        ),
      () => reply.say('First.'),
    ][toolOutputs.length]();
  };
  const options = { sandbox: 'workspace-write' };
  const first = await serveCodex(options, { script });
  execFileSync('git', ['init', '-q', first.root]);
  const asked = async (name) => {
    const { id, metadata } = await first.send(name);
    await expect.poll(() => first.recordOf(metadata.codexThreadId)).toContain('task_complete');
    return { taskId: id };
  };
  const outcome = (task) => [answerOf(task), /^\+\+\+ .*/m.exec(task.artifacts[1].parts[0].text)[0]];
  expect(outcome(await first.send('a', await asked('live.txt')))).toEqual([
    'First.\n\nSecond.',
    '+++ b/workspace/live.txt',
  ]);

  const waiting = await asked('late.txt');
  await first.router.stop();
  const { send } = await serveOn(first.rig, options);
  expect(outcome(await send('a', waiting))).toEqual(['First.\n\nSecond.', '+++ b/workspace/late.txt']);
});

const shopping = ({ prompt, toolOutputs }, reply) =>
  toolOutputs.length
    ? reply.say(toolOutputs[0])
    : reply.code(`text((await tools.mcp__shop__${prompt}({})).content[0].text)`);

test.each([
  ['approve', true],
  ['deny', false],
])('an MCP tool runs after %s: %s', async (reply, runs) => {
  const { send } = await serveCodex({ approvalPolicy: 'on-request' }, { script: shopping, settings: SHOP });
  const task = await send('buy');
  expect(statusTextOf(task)).toMatch(/^Codex asks to call an MCP tool.*buy.*approve \w{6}/s);
  expect(answerOf(await send(reply, { taskId: task.id })).includes('bought')).toBe(runs);
});

test("an MCP server's form is asked again until the reply fits it", async () => {
  const { send } = await serveCodex({ approvalPolicy: 'on-request' }, { script: shopping, settings: SHOP });
  const { id: taskId, ...task } = await send('order');
  expect(statusTextOf(task)).toMatch(/"shop" asks:\nHow many\?/);
  expect(statusTextOf(await send('lots', { taskId }))).toMatch(
    /^That does not fit: count must be of type integer/,
  );
  expect(answerOf(await send('3', { taskId }))).toContain('{"action":"accept","content":{"count":3}}');
});

test("an MCP server's form is offered with its schema, and its answer is checked", async () => {
  const { url } = await serveCodex({ approvalPolicy: 'on-request' }, { script: shopping, settings: SHOP });
  const client = await formsClient(url);
  const task = await client.send('order');
  expect(formIn(task).schema).toEqual(ORDER);
  expect(errorsIn(await client.fill(task, { count: '3' }))).toMatchObject([{ instanceLocation: '/count' }]);
  expect(answerOf(await client.fill(task, { count: 3 }))).toContain('"accept","content":{"count":3}');
});

test('a question, and one in passing, are forms', async () => {
  const options = ['red', 'blue'].map((label) => ({ label, description: `like ${label}` }));
  const asking = [
    call(
      'request_user_input',
      { namespace: 'message_user' },
      { questions: [{ id: 'colour', header: 'Colour', question: 'Which colour?', options }] },
    ),
    call('request_user_input_async', {}, { questions: [{ title: 'Which size?', options: ['S', 'L'] }] }),
  ];
  const script = ({ prompt, toolOutputs }, reply) => {
    if (prompt !== 'go') return reply.say(`Size ${prompt.split('\n').at(-1)}.`);
    return asking[toolOutputs.length] ? reply.item(asking[toolOutputs.length]) : reply.say('I have asked.');
  };
  const settings = ['features.default_mode_request_user_input = true'];
  const { url, model } = await serveCodex({}, { script, settings });
  const client = await formsClient(url);
  const colour = await client.send('go');
  expect(formIn(colour).schema.properties).toMatchObject({
    colour: { type: 'string', title: 'Which colour?', examples: ['red', 'blue'] },
  });
  const size = await client.fill(colour, { colour: 'teal' });
  expect(formIn(size).schema.properties).toMatchObject({
    answer: { title: 'Which size?', examples: ['S', 'L'] },
  });
  expect(answerOf(await client.fill(size, { answer: 'L' }))).toMatch(/Size L.$/);
  expect(JSON.stringify(model.requests.at(-1).body.input)).toContain('teal');
});

test('a request that the router does not know is refused at once and noted', () => {
  const [replies, notes] = [[], []];
  const requests = new Requests({}, {});
  requests.connect({ respond: (...reply) => replies.push(reply), note: (text) => notes.push(text) });
  requests.request({ id: 4, method: 'item/future/request', params: {} });
  expect(replies).toMatchObject([[4, { error: { code: -32601 } }]]);
  expect(notes).toEqual([expect.stringContaining('item/future/request')]);
});
