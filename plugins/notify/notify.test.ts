import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { expect, onTestFinished, test, vi } from 'vitest';
import { DEADLINE, holdDeadline } from '../../adapters/kits/agent/ending.fixture.js';
import { diagnose } from '../../config-schema/diagnose.js';
import { message, tempFolder } from '../../core/router.fixture.js';
import { receiver } from '../push-notifications/receiver.fixture.js';
import { notify } from './index.js';
import { bodiesOf, eventsOf, obedient, routerWith } from './notify.fixture.js';
import { plainLine, quotedForChat } from './plain-text.js';
import { takesOnlyText } from './webhook.js';

async function setUp(options = {}, agent = {}) {
  const hook = await receiver();
  const started = await routerWith([notify({ url: hook.url, ...options })], agent);
  /** All that has been told, once nothing waits. */
  const told = async () => (await expect.poll(started.stored).toEqual([]), bodiesOf(hook));
  return { ...started, hook, told };
}

test('it tells of each ending but a cancel, and of no word of a caller or an agent', async () => {
  const { router, submit, cancel, reach, told, hook } = await setUp();
  const ids = [];
  for (const word of ['echo', 'fail', 'reject', 'ask', 'approve']) {
    const sent = { message: message(`${word} SECRET`, { contextId: `SECRET-${word}` }) };
    ids.push((await router.send(sent, { agent: 'agent', caller: 'SECRET' })).task.id);
  }
  await cancel((await reach((await submit('hold')).id, 'WORKING')).id);
  const bodies = await told();
  expect(bodies.map(({ taskId, event, state, errorCode }) => [taskId, event, state, errorCode])).toEqual([
    [ids[0], 'completed', 'completed', undefined],
    [ids[1], 'failed', 'failed', 'broken'],
    [ids[2], 'failed', 'rejected', undefined],
    [ids[3], 'asked', 'input_required', undefined],
    [ids[4], 'asked', 'input_required', undefined],
  ]);
  expect(bodies[1].text).toBe(
    `Task ${ids[1]} of \`agent\` has failed: \`BROKEN\`.\nTo show it: \`a2a-router tasks show ${ids[1]}\``,
  );
  expect(bodies[3].commands.answer).toBe('a2a-router console');
  expect(bodies[4].text).toMatch(new RegExp(`To approve it: \`a2a-router tasks approve ${ids[4]} \\w{6}\``));
  expect(hook.taken.map(({ headers }) => headers['idempotency-key'])).toEqual(bodies.map(({ id }) => id));
  expect(new Set(bodies.map(({ id }) => id)).size).toBe(5);
  expect(JSON.stringify(hook.taken)).not.toContain('SECRET');
});

test('a receiver has taken it with its status, even if the rest of its answer never comes', async () => {
  const hook = await receiver((response) => response.writeHead(200).write('ok'));
  const endItsTime = holdDeadline();
  subscribe('undici:request:headers', endItsTime);
  onTestFinished(() => unsubscribe('undici:request:headers', endItsTime));
  const { send, stored } = await routerWith([
    notify({ url: hook.url, timeoutSeconds: DEADLINE.deadlineSeconds }),
  ]);
  await send('echo');
  await expect.poll(stored).toEqual([]);
  expect(hook.calls).toBe(1);
});

test('a code or a time that a backend has made up is left out', async () => {
  const metadata = { errorCode: '<!channel>', resetsAt: '@all' };
  const backend = {
    name: 'peer',
    async *run(turn) {
      await turn.ask({ parts: [{ data: { type: 'approval', code: '`; rm -r ~' } }] });
      yield { status: { state: 'TASK_STATE_FAILED', metadata } };
    },
  };
  const { send, told } = await setUp({}, { backend });
  const { id } = await send('go');
  await told();
  await send('yes', { taskId: id });
  const [asked, failed] = await told();
  expect(asked.commands.approve).toBe(`a2a-router tasks approve ${id}`);
  expect(JSON.stringify(failed)).not.toMatch(/channel|@all/i);
});

test('a run of parks is told once, and the tasks that wait behind it not at all', async () => {
  const { submit, reach, told, router } = await setUp(
    { on: ['parked'] },
    { onLimit: 'wait', concurrency: 1 },
  );
  const [parked, behind] = [await submit('limit'), await submit('echo')];
  await Promise.all([parked, behind].map(({ id }) => reach(id, 'COMPLETED')));
  const parks = (await router.timeline({ id: parked.id })).filter((status) =>
    status.message?.parts[0].text.startsWith('LIMIT'),
  );
  expect(parks).toHaveLength(2);
  const [body, ...others] = await told();
  expect([body.taskId, body.event, others]).toEqual([parked.id, 'parked', []]);
  expect(parks[0].message.parts[0].text).toContain(body.resumeAt);
  expect(body.text).toContain(`goes on by itself at ${body.resumeAt}.`);
});

test('includeText adds what was said, as text, but nothing that may hold a private prompt', async () => {
  const { router, send, told } = await setUp({ includeText: true });
  await send('ask <!channel>\n\u001b[2J@all', { contextId: 'a.example' });
  await router.send({ message: message('fail SECRET') }, { agent: 'agent', private: true });
  const [asked, failed] = await told();
  expect(asked).toMatchObject({ contextId: 'a.example', statusText: 'About ask <!channel> [2J@all?' });
  expect(asked.text).toContain('Context: `a․example`\nPrompt: `ask ＜!channel＞ ［2J＠all`\n');
  expect([failed.event, JSON.stringify(failed).includes('SECRET')]).toEqual(['failed', false]);
});

test.each([
  ['<!here> <@U1> <users/all> @everyone #general', '＜!here＞ ＜＠U1＞ ＜users/all＞ ＠everyone ＃general'],
  ['[x](https://a.example/) mailto:a 10.0.0.1', '［x］(https꞉//a․example/) mailto꞉a 10․0․0․1'],
  ['` *bold* &lt; \\', 'ˋ *bold* ＆lt; ＼'],
  ['a.\u200bexample\r\n\u202eb\u0007\u2028c', 'a․example b c'],
  ['Done: it works. Really.', 'Done: it works. Really.'],
])('%j stays text in a chat', (text, shown) => {
  expect(quotedForChat(plainLine(text))).toBe(`\`${shown}\``);
});

test('Google Chat, and a webhook with textOnly, get no other key; a login in the URL becomes a header', async () => {
  expect(['https://chat.googleapis.com/v1/spaces/a', 'https://hooks.example/'].map(takesOnlyText)).toEqual([
    true,
    false,
  ]);
  const hook = await receiver();
  const { send } = await routerWith([
    notify({ url: hook.url.replace('//', '//me:p%40ss@'), textOnly: true }),
  ]);
  await send('echo');
  await expect.poll(() => bodiesOf(hook)).toEqual([{ text: expect.stringContaining('has completed.') }]);
  expect(hook.taken[0].headers.authorization).toBe(`Basic ${btoa('me:p@ss')}`);
});

test('several plugins each tell their own receiver, and two with one receiver tell it once', async () => {
  const [all, failures] = [await receiver(), await receiver()];
  const { send, stored } = await routerWith([
    notify({ url: all.url }),
    notify({ url: all.url, on: ['completed'] }),
    notify({ url: failures.url, on: ['failed'] }),
  ]);
  for (const prompt of ['echo', 'fail']) await send(prompt);
  await expect.poll(stored).toEqual([]);
  expect([eventsOf(all), eventsOf(failures)]).toEqual([['completed', 'failed'], ['failed']]);
});

test.each([
  [{}, 'needs one of url, urlEnv and command'],
  [{ url: 'https://a.example', command: ['true'] }, 'needs one of url, urlEnv and command'],
  [{ url: 'ftp://SECRET' }, 'plugins[1].url: must be a URL'],
  [{ urlEnv: 'https://SECRET' }, 'not its value'],
  [{ urlEnv: 'UNSET_URL' }, 'plugins[1].urlEnv: UNSET_URL is unset or empty'],
  [{ urlEnv: 'BAD_URL' }, 'BAD_URL holds no URL'],
  [{ command: ['true'], on: ['ended'] }, 'plugins[1].on[0]'],
  [{ command: ['true'], textOnly: true }, 'is for a webhook'],
  [{ command: ['notify-send hello'] }, 'each argument as an item of its own'],
])('%j is refused', async (options, words) => {
  vi.stubEnv('BAD_URL', 'hooks.example/SECRET');
  const error = await routerWith([notify(options)]).catch(String);
  expect(error).toContain(words);
  expect(error).not.toContain('SECRET');
});

test('doctor checks the options, shows no URL and sends nothing', async () => {
  const hook = await receiver();
  vi.stubEnv('HOOK_URL', hook.url);
  const plugins = [
    { urlEnv: 'HOOK_URL' },
    { url: hook.url },
    { urlEnv: 'UNSET_URL' },
    { command: ['no-such'] },
  ];
  const config = { stateDir: tempFolder(), agents: { agent: { backend: obedient() } } };
  const found = (await diagnose({ ...config, plugins: plugins.map((options) => notify(options)) })).filter(
    ({ path }) => path.startsWith('plugins'),
  );
  expect(found.map(({ ok, warning = false }) => [ok, warning])).toEqual([
    [true, false],
    [true, true],
    [false, false],
    [false, false],
  ]);
  expect([hook.calls, JSON.stringify(found).includes(hook.url)]).toEqual([0, false]);
});

test('a long text is cut, and stays well formed', () => {
  expect(plainLine(`${'x'.repeat(499)}😀`)).toBe(`${'x'.repeat(499)}\ufffd…`);
});
