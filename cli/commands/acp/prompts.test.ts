import { expect, test } from 'vitest';
import { a2aPeer } from '../../../adapters/a2a-peer/index.js';
import { stockPeer } from '../../../adapters/a2a-peer/peers.fixture.js';
import { repository, shellBackend } from '../../../adapters/kits/agent/diffs/git.fixture.js';
import { tempFolder } from '../../../core/router.fixture.js';
import { gitWorktrees } from '../../../plugins/git-worktrees/index.js';
import { scriptedBackend, served, textIn, toolCallsIn } from './acp.fixture.js';

test('a prompt is a task in the context of its session, and shows its plan, its commands and each word once', async () => {
  const { open, router } = await served();
  const editor = await open();
  const { stopReason, text, updates, _meta } = await editor.prompt('work');
  expect([stopReason, text, textIn(updates, 'agent_thought_chunk')]).toEqual([
    'end_turn',
    'It is built.',
    '',
  ]);
  expect(updates.map(({ sessionUpdate, status }) => status ?? sessionUpdate).slice(0, 4)).toEqual([
    'plan',
    'in_progress',
    'completed',
    'agent_message_chunk',
  ]);
  expect(await router.getTask({ id: _meta.taskId })).toMatchObject({ contextId: editor.sessionId });

  await editor.prompt('work');
  expect(toolCallsIn(editor.updates)).toMatchObject(Array(2).fill({ title: 'make', kind: 'execute' }));
});

test('a failure and an unknown outcome are errors that no client retries, and the session goes on', async () => {
  const editor = await (await served()).open();
  expect(await editor.prompt('fail')).toMatchObject({
    text: 'The task failed.\nOUT_OF_PAPER: Add some.',
    error: { code: -32010, message: expect.stringMatching(/^OUT_OF_PAPER: Add some\. \(task /) },
  });
  expect(await editor.prompt('vanish')).toMatchObject({
    text: expect.stringMatching(/^The outcome of the task is unknown.*may have run/s),
    error: { code: -32010, data: { errorCode: 'outcome_unknown' } },
  });
  expect(await editor.prompt('hello')).toMatchObject({ stopReason: 'end_turn', text: 'Re: hello' });
});

test('a question ends the prompt, and the next one answers it unless it has closed', async () => {
  const { open, send, backend } = await served();
  const editor = await open();
  const asked = await editor.prompt('ask');
  expect(asked).toMatchObject({ stopReason: 'end_turn', text: 'Which colour?' });
  expect(await editor.prompt('blue')).toMatchObject({ text: 'It is blue.', _meta: asked._meta });

  await send('red', { taskId: (await editor.prompt('ask'))._meta.taskId });
  expect(await editor.prompt('green')).toMatchObject({
    text: expect.stringContaining('It is red.'),
    error: { message: expect.stringMatching(/not sent: the question .* has closed/) },
  });
  expect(backend.runs).toHaveLength(2);
});

test('a cancel ends the task, also one that comes with its prompt or while it asks', async () => {
  const { open, get, reach, router } = await served();
  const editor = await open();
  const holding = editor.prompt('hold');
  await editor.said('before ');
  expect((await editor.prompt('more')).error.message).toMatch(/not sent: the one before it has not ended/);
  await editor.cancel();
  const { stopReason, _meta } = await holding;
  expect([stopReason, (await get(_meta.taskId)).status.state]).toEqual(['cancelled', 'TASK_STATE_CANCELED']);

  const [atOnce] = await Promise.all([editor.prompt('hold'), editor.cancel()]);
  expect(atOnce.stopReason).toBe('cancelled');
  const { tasks } = await router.listTasks();
  expect(tasks.filter(({ status }) => status.state !== 'TASK_STATE_CANCELED')).toEqual([]);

  const asked = await editor.prompt('ask');
  await editor.cancel();
  await reach(asked._meta.taskId, 'CANCELED');
  expect(await editor.prompt('hello')).toMatchObject({ stopReason: 'end_turn' });
});

test('what is attached reaches the agent, or is refused with the cause', async () => {
  const { open, backend } = await served(scriptedBackend({ inputModes: ['text/*', 'image/png'] }));
  const editor = await open();
  expect(editor.hello.agentCapabilities.promptCapabilities).toMatchObject({ image: true, audio: false });
  const blocks = [
    { type: 'text', text: 'See' },
    { type: 'image', mimeType: 'image/png', data: 'AAAA' },
    { type: 'resource_link', uri: 'file:///a.md', name: 'a.md', mimeType: 'text/markdown' },
    { type: 'resource', resource: { uri: 'file:///b.ts', text: 'let b;' } },
  ];
  await editor.prompt(blocks);
  expect(backend.runs).toMatchObject([
    [
      { text: 'See' },
      { raw: 'AAAA' },
      { url: 'file:///a.md' },
      { text: 'Attached from file:///b.ts:\nlet b;' },
    ],
  ]);
  const { updates } = await open({ load: editor.sessionId });
  expect(updates.slice(0, 4).map(({ content }) => content)).toEqual(blocks);

  for (const [prompt, cause] of [
    [[{ type: 'audio', mimeType: 'audio/wav', data: 'AAAA' }], /audio\/wav, which this agent does not take/],
    [[{ type: 'image', mimeType: 'image/png', data: '?' }], /must be base64/],
    [[], /parts/],
  ])
    expect((await editor.prompt(prompt)).error).toMatchObject({
      code: -32602,
      message: expect.stringMatching(cause),
    });
  expect(backend.runs).toHaveLength(1);
});

test("the user is told once that the agent's workspace is another folder, by a notice if the editor takes those", async () => {
  const workspace = tempFolder();
  const { open, home } = await served(scriptedBackend({ workspace }));
  const warning = `agent works in ${workspace}, not in ${home}.`;
  const editor = await open();
  expect((await editor.prompt('a')).text).toBe(`${warning}\n\nRe: a`);
  expect((await editor.prompt('b')).text).toBe('Re: b');
  expect((await (await open({ cwd: workspace })).prompt('a')).text).toBe('Re: a');
  const { updates } = await (await open({ capabilities: { session: { notices: {} } } })).prompt('a');
  expect(updates).toMatchObject([
    { sessionUpdate: 'notice', title: warning },
    { content: { text: 'Re: a' } },
  ]);
});

test('the user is told once of the branch that a session with a worktree works on', async () => {
  const workspace = repository();
  const editor = await (
    await served(shellBackend(workspace), { plugins: [gitWorktrees({})] })
  ).open({ cwd: workspace });
  expect((await editor.prompt('touch a')).text).toMatch(/worktree.* on the branch a2a\//);
  expect((await editor.prompt('true')).text).toBe('done');
});

test("a plugin's direct reply is the answer", async () => {
  const greeter = {
    name: 'greeter',
    setup: (router) => router.hooks.task.reply.tap('greeter', () => 'Hello.'),
  };
  const editor = await (await served(scriptedBackend(), { plugins: [greeter] })).open();
  expect(await editor.prompt('hi')).toMatchObject({ stopReason: 'end_turn', text: 'Hello.' });
});

test('a remote A2A peer streams, asks and fails', async () => {
  const peer = await stockPeer(async (text, { status, chunk }) => {
    if (text === 'Paint it') return status('INPUT_REQUIRED', 'Which colour?');
    if (text !== 'blue') return status('FAILED', 'No such paint.');
    status('WORKING', 'Mixing.');
    chunk('It is ');
    chunk('blue.', { append: true, lastChunk: true });
    status('COMPLETED', 'It is blue.');
  });
  const editor = await (await served(a2aPeer({ url: peer.url }))).open();
  expect((await editor.prompt('Paint it')).text).toMatch(/^agent is a remote agent.*\n\nWhich colour\?$/);
  const { stopReason, text, updates } = await editor.prompt('blue');
  expect([stopReason, text]).toEqual(['end_turn', 'It is blue.']);
  expect(textIn(updates, 'agent_thought_chunk')).toContain('Mixing.');
  expect((await editor.prompt('plaid')).error.message).toMatch(/^PEER_FAILED: No such paint/);
  expect(peer.heard).toEqual(['Paint it', 'blue', 'plaid']);
});
