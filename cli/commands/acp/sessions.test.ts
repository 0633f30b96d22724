import { expect, test } from 'vitest';
import { message } from '../../../core/router.fixture.js';
import { scriptedBackend, served, textIn, toolCallsIn } from './acp.fixture.js';

const dialogueIn = (updates) =>
  updates.flatMap(({ sessionUpdate, content }) =>
    sessionUpdate.endsWith('message_chunk') ? `${sessionUpdate[0]}: ${content.text.trim()}` : [],
  );

test('a load replays the conversation, and a question that is open is answered by the next prompt', async () => {
  const { open, backend } = await served();
  const first = await open();
  for (const text of ['work', 'ask', 'blue', 'fail']) await first.prompt(text);
  const approving = first.prompt('approve');
  (await first.request()).allow();
  await approving;
  await first.prompt('ask');
  await first.close();

  const second = await open({ load: first.sessionId });
  expect(dialogueIn(second.updates).filter((line) => line !== 'a: ')).toEqual([
    ...['u: work', 'a: It is built.'],
    ...['u: ask', 'a: Which colour?', 'u: blue', 'a: It is blue.'],
    ...['u: fail', 'a: The task failed.', 'a: OUT_OF_PAPER: Add some.'],
    ...['u: approve', 'a: I got a grant.'],
    ...['u: ask', 'a: Which colour?'],
  ]);
  expect(toolCallsIn(second.updates).map(({ title }) => title)).toEqual(['make', 'Allowed: Run make?']);
  expect([(await second.prompt('red')).text, backend.runs.length]).toEqual(['It is red.', 5]);
});

test('a task outlives its editor, a load rejoins it, and a prompt waits for it', async () => {
  const { open, backend } = await served();
  const first = await open();
  void first.prompt('hold');
  await first.said('before ');
  await first.close();

  const second = await open({ load: first.sessionId });
  expect(textIn(second.updates)).toBe('before ');
  const next = second.prompt('next');
  await second.agent.request('session/list', {});
  backend.release();
  expect((await next).stopReason).toBe('end_turn');
  expect([textIn(second.updates), backend.runs.length]).toEqual(['before after\n\nRe: next', 2]);
});

test('a secret reply that is sent again starts no task', async () => {
  const { open, backend } = await served();
  const first = await open();
  await first.prompt('login');
  void first.prompt('swordfish');
  await first.said('before ');
  await first.close();

  const second = await open({ load: first.sessionId });
  const again = second.prompt('swordfish');
  await second.agent.request('session/list', {});
  backend.release();
  expect([(await again).error?.data.errorCode, backend.runs.length]).toEqual(['prompt_not_sent', 1]);
  expect((await second.prompt('next')).text).toBe('Re: next');
});

test('a prompt does not answer a question that its user has not seen, and a resume repeats nothing', async () => {
  const { open, send } = await served();
  const editor = await open();
  await send('draft', { contextId: editor.sessionId });
  expect(await editor.prompt('delete it all')).toMatchObject({
    text: expect.stringMatching(/^First, the earlier task.*Which colour\?$/s),
    error: { data: { errorCode: 'prompt_not_sent' } },
  });
  const resumed = await open({ resume: editor.sessionId });
  await resumed.prompt('blue');
  expect(resumed.updates).toMatchObject([{ content: { text: ' blue.' } }]);
});

test('across a restart, a repeat of the prompt that was cut off rejoins its task, and any other repeat runs', async () => {
  const { open, router, start, backend } = await served(scriptedBackend(), {
    deduplicate: false,
    recheckSeconds: 60,
  });
  const editor = await open();
  const cutOff = editor.prompt('hold');
  await editor.said('before ');
  await router.stop();
  expect((await cutOff).error).toMatchObject({ code: -32010, message: expect.stringContaining('is kept') });

  const second = await start();
  backend.release();
  expect(await editor.prompt('hold')).toMatchObject({
    stopReason: 'end_turn',
    text: expect.stringMatching(/not run again.*\n\nbefore after$/),
  });
  expect(backend.runs).toHaveLength(1);

  await editor.agent.request('session/list', {});
  await second.router.stop();
  await start();
  // A request that meets the old link is refused, and only the next one makes a new link.
  await expect.poll(() => editor.agent.request('session/list', {})).toBeDefined();
  expect([(await editor.prompt('hold')).text, backend.runs.length]).toEqual(['before after', 2]);
});

test("the owner's contexts are listed by folder and can be loaded, and no other caller's", async () => {
  const { open, router, send, home } = await served(scriptedBackend({ workspace: '/srv/shop' }));
  await send('from the shell', { contextId: 'shell' });
  await router.send(
    { message: message('secret', { contextId: 'hers' }) },
    { agent: 'agent', caller: 'alice' },
  );
  const [editor, unused] = [await open(), await open()];
  await editor.prompt('from the editor');

  const list = async (params) => (await editor.agent.request('session/list', params)).sessions;
  const own = { sessionId: editor.sessionId, cwd: home, title: 'from the editor' };
  expect(await list({})).toMatchObject([own, { sessionId: 'shell', cwd: '/srv/shop' }]);
  expect(await list({ cwd: home })).toMatchObject([own]);

  expect(textIn((await open({ load: 'shell' })).updates)).toBe('Re: from the shell');
  expect((await open({ load: unused.sessionId })).updates).toEqual([]);
  await expect(open({ load: 'hers' })).rejects.toMatchObject({ code: -32002 });
});
