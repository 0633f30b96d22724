import { expect, onTestFinished, test, vi } from 'vitest';
import { ControlClient, defineFactory, RouterError, Type } from '../index.js';
import { deferred } from '../model/deferred.js';
import {
  aborted,
  answerOf,
  chunk,
  collect,
  echoBackend,
  promptOf,
  statusTextOf,
  tempFolder,
} from '../router.fixture.js';
import { reloadable } from './reload.fixture.js';

/** Factories whose products note what happens to them in `events`. */
function parts() {
  const [events, gates] = [[], new Map()];
  const gate = (prompt) => gates.get(prompt) ?? gates.set(prompt, deferred()).get(prompt);
  const Options = Type.Object({
    label: Type.String(),
    fails: Type.Optional(Type.String()),
    secret: Type.Optional(Type.String()),
  });
  const lifeOf = ({ label, fails, secret }) => {
    const step = (name) => () => {
      events.push(`${name} ${label}`);
      if (fails === name) throw new Error(`${label} is broken`);
    };
    return {
      secrets: secret ? [secret] : [],
      setup: step('setup'),
      start: step('start'),
      stop: step('stop'),
    };
  };
  const backend = defineFactory(Options, (options) => ({
    ...lifeOf(options),
    name: 'noting',
    async *run(turn) {
      const prompt = promptOf(turn);
      events.push(`run ${prompt} on ${options.label}`);
      if (prompt === 'ask') await turn.ask('Which?');
      if (prompt === 'limit' && options.label === 'old')
        throw new RouterError('LIMIT', 'Spent.', { limit: { resetsAt: new Date(Date.now() + 1000) } });
      if (prompt.startsWith('hold')) await Promise.race([gate(prompt).promise, aborted(turn.signal)]);
      yield chunk(options.label);
    },
  }));
  const stamp = defineFactory(Options, (options) => ({
    ...lifeOf(options),
    name: 'stamp',
    setup(router, host) {
      lifeOf(options).setup();
      host.command(`label-${options.label}`, async () => options.label);
      router.hooks.task.finish.tap('stamp', ({ metadata }) => {
        metadata.stamps = [...(metadata.stamps ?? []), options.label];
      });
    },
  }));
  return { events, backend, stamp, release: (prompt) => gate(prompt).resolve() };
}

test('live turns finish on their backend and hooks, which then stop, and queued tasks get the new ones', async () => {
  const { events, backend, stamp, release } = parts();
  const config = (label) => () => ({
    agents: { agent: { backend: backend({ label }), concurrency: 1 } },
    plugins: [stamp({ label: `${label} stamp` }), stamp({ label: 'kept' })],
  });
  const { router, submit, send, settled, reload } = await reloadable(config('old'));
  const asking = await send('ask');
  const [held, queued] = [await submit('hold'), await submit('queued')];
  await expect.poll(() => events).toContain('run hold on old');
  events.length = 0;

  const { changes, finishing } = await reload(config('new'));
  expect(changes).toEqual([
    { kind: 'agent', name: 'agent', change: 'changed' },
    { kind: 'plugin', name: 'stamp', change: 'changed' },
  ]);
  expect(finishing.map(({ id, isAsking }) => [id, isAsking])).toEqual([
    [asking.id, true],
    [held.id, false],
  ]);
  release('hold');
  const ends = [await settled(held.id), await settled(queued.id)];
  expect(events).toEqual(['setup new stamp', 'start new', 'start new stamp', 'run queued on new']);
  ends.push(await send('this one', { taskId: asking.id }));
  expect(ends.map((task) => [answerOf(task), task.metadata.stamps])).toEqual([
    ['old', ['old stamp', 'kept']],
    ['new', ['new stamp', 'kept']],
    ['old', ['old stamp', 'kept']],
  ]);
  await expect.poll(() => events.slice(4)).toEqual(['stop old stamp', 'stop old']);

  const client = new ControlClient(router.stateDir);
  expect([await client.command('label-kept'), await client.command('label-new stamp')]).toEqual([
    'kept',
    'new stamp',
  ]);
  await expect(client.command('label-old stamp')).rejects.toMatchObject({ code: 'COMMAND_NOT_FOUND' });
  await router.stop();
  expect(events.slice(6).sort()).toEqual(['stop kept', 'stop new', 'stop new stamp']);
});

test('a parked task goes on with the new backend, and a new concurrency counts the turns that run', async () => {
  const { events, backend, release } = parts();
  const config = (label, concurrency) => () => ({
    agents: {
      agent: { backend: backend({ label }), concurrency },
      limited: { backend: backend({ label }), onLimit: 'wait' },
    },
  });
  const { submit, get, settled, reload } = await reloadable(config('old', 1));
  const tasks = [await submit('hold 1'), await submit('hold 2'), await submit('hold 3')];
  const parked = await submit('limit', {}, 'limited');
  await expect.poll(() => events).toContain('run limit on old');
  await reload(config('new', 2));
  expect(answerOf(await settled(parked.id))).toBe('new');
  expect(events.filter((event) => event.startsWith('run hold'))).toEqual([
    'run hold 1 on old',
    'run hold 2 on new',
  ]);
  expect((await get(tasks[2].id)).status.state).toBe('TASK_STATE_SUBMITTED');
  release('hold 1');
  await expect.poll(() => events).toContain('run hold 3 on new');
});

test.each([
  ['a schema', () => ({ agents: {} }), /agents/, []],
  ['a state folder', () => ({ stateDir: tempFolder() }), /stateDir: The state folder/, []],
  [
    'a store',
    () => ({ plugins: [{ name: 'db', storage: () => {} }] }),
    /plugins\[0\]: "db" gives the store/,
    [],
  ],
  [
    'a setup',
    ({ stamp }) => ({ plugins: [stamp({ label: 'p', fails: 'setup' })] }),
    /p is broken/,
    ['setup p'],
  ],
  [
    'a start',
    ({ stamp }) => ({ plugins: [stamp({ label: 'p', fails: 'start' })] }),
    /plugins\[0\] \("stamp"\) failed to start/,
    ['setup p', 'start new', 'start p', 'stop p', 'stop new'],
  ],
  [
    'a backend',
    ({ backend }) => ({ agents: { agent: { backend: backend({ label: 'new', fails: 'start' }) } } }),
    /agents.agent.backend/,
    ['start new', 'stop new'],
  ],
])('a reload that is refused over %s changes nothing', async (_what, bad, reason, expected) => {
  const made = parts();
  const { events, backend, stamp } = made;
  const config = (label) => ({
    agents: { agent: { backend: backend({ label }) } },
    plugins: [stamp({ label: 'kept' })],
  });
  const { send, reload } = await reloadable(() => config('old'));
  events.length = 0;
  await expect(reload(() => ({ ...config('new'), ...bad(made) }))).rejects.toThrow(reason);
  expect(events).toEqual(expected);
  expect(await send('hi')).toMatchObject({
    metadata: { stamps: ['kept'] },
    artifacts: [{ parts: [{ text: 'old' }] }],
  });
  expect((await reload(() => config('old'))).changes).toEqual([]);
  expect(events).toEqual([...expected, 'run hi on old']);
});

test('an agent with open tasks is dropped only by force, and its live turns still finish', async () => {
  const { events, backend, release } = parts();
  const config =
    (...names) =>
    () => ({
      agents: Object.fromEntries(
        names.map((label) => [label, { backend: backend({ label }), concurrency: 1 }]),
      ),
    });
  const { router, submit, send, settled, reload } = await reloadable(config('agent', 'other'));
  const asking = await send('ask');
  const [held, behind, queued] = [
    await submit('hold', { contextId: 'c' }),
    await submit('behind', { contextId: 'c' }),
    await submit('queued'),
  ];
  const refusal = await reload(config('other')).catch((error) => error);
  expect(refusal.code).toBe('AGENT_IN_USE');
  for (const { id } of [asking, held, behind, queued]) expect(refusal.message).toContain(id);

  await expect.poll(() => events).toContain('run hold on agent');
  await reload(config('other'), { force: true });
  expect(statusTextOf(await settled(queued.id))).toMatch(/AGENT_REMOVED.*never started/);
  await expect(send('new')).rejects.toMatchObject({ code: 'AGENT_NOT_FOUND' });
  release('hold');
  expect(answerOf(await settled(held.id))).toBe('agent');
  expect(statusTextOf(await settled(behind.id))).toMatch(/AGENT_REMOVED/);
  await router.answerAsOperator({
    id: asking.id,
    parts: [{ text: 'this' }],
    inReplyTo: asking.status.message.messageId,
  });
  await expect.poll(() => events).toContain('stop agent');
  expect(answerOf(await settled(asking.id))).toBe('agent');
});

test('a plugin is made anew if it has looked at agents that change, or holds the service of one that does', async () => {
  const { backend } = parts();
  const setUp = [];
  const plugin = defineFactory(
    Type.Object({ name: Type.String(), version: Type.Optional(Type.Number()) }),
    ({ name }) => ({
      name,
      setup(router, host) {
        setUp.push(name);
        if (name === 'looks') router.describe('agent');
        if (name === 'provides') host.services.provide('thing', {});
        if (name === 'holds') host.services.get('thing');
      },
    }),
  );
  const config = (label, version) => () => ({
    agents: { agent: { backend: backend({ label }) } },
    plugins: [
      plugin({ name: 'looks' }),
      plugin({ name: 'provides', version }),
      plugin({ name: 'holds' }),
      plugin({ name: 'apart' }),
    ],
  });
  const { reload } = await reloadable(config('a', 1));
  const renewedBy = async (next) => ((setUp.length = 0), await reload(next), [...setUp]);
  expect([await renewedBy(config('b', 1)), await renewedBy(config('b', 2))]).toEqual([
    ['looks'],
    ['provides', 'holds'],
  ]);
});

test('a new secret restarts who has it or had it in its environment, and no value reaches a log or a child', async () => {
  vi.stubEnv('FIRST', 'first-value').stubEnv('LATER', 'later-value');
  onTestFinished(() => void vi.unstubAllEnvs());
  const { events, backend, stamp } = parts();
  let host;
  const config =
    (...secrets) =>
    () => ({
      agents: { agent: { backend: backend({ label: 'b' }) } },
      plugins: [
        { name: 'spy', setup: (_router, given) => void (host = given) },
        ...secrets.map((secret) => stamp({ label: secret, secret })),
      ],
    });
  const { router, reload, logLines } = await reloadable(config('FIRST'));
  const starts = async (...given) => (
    (events.length = 0),
    await reload(...given),
    events.filter((one) => one.startsWith('start'))
  );
  expect(await starts(config('FIRST'), { environment: { FIRST: 'second-value', OTHER: 'x' } })).toEqual([
    'start FIRST',
  ]);
  expect([await starts(), host.secret('FIRST')]).toEqual([[], 'second-value']);
  expect(await starts(config('LATER'))).toEqual(['start b', 'start LATER']);

  const child = host.childEnvironment({ COPY: 'second-value' });
  expect(['FIRST', 'LATER', 'COPY', 'OTHER'].filter((name) => name in child)).toEqual([]);
  router.log.info('first-value second-value later-value');
  expect(logLines.at(-1)).toContain('[secret] [secret] [secret]');
});

test('while it drains, a router takes messages and answers, and begins no turn', async () => {
  const { events, backend, release } = parts();
  const { router, submit, send } = await reloadable(() => ({
    agents: { agent: { backend: backend({ label: 'b' }) } },
  }));
  const asking = await send('ask');
  const held = await submit('hold');
  await expect.poll(() => events).toContain('run hold on b');
  const draining = router.drain();
  expect((await draining.next()).value.map(({ id }) => id)).toEqual([asking.id, held.id]);
  const [queued, canceled] = [await submit('queued'), await submit('canceled')];
  expect(answerOf(await send('this', { taskId: asking.id }))).toBe('b');
  expect((await router.cancelTask({ id: canceled.id })).status.state).toBe('TASK_STATE_CANCELED');
  expect((await router.getTask({ id: queued.id })).status.state).toBe('TASK_STATE_SUBMITTED');
  release('hold');
  expect((await collect(draining)).at(-1)).toEqual([]);
  expect(events).toEqual(['start b', 'run ask on b', 'run hold on b', 'stop b']);
});

test('a backend is made anew if it holds the service of a plugin that is', async () => {
  const held = [];
  const Options = Type.Object({ version: Type.Optional(Type.Number()) });
  const provider = defineFactory(Options, ({ version }) => ({
    name: 'provider',
    setup: (_router, host) => host.services.provide('thing', version),
  }));
  const backend = defineFactory(Options, () =>
    echoBackend({ start: (host) => void held.push(host.services.get('thing')) }),
  );
  const config = (version) => () => ({
    agents: { agent: { backend: backend() } },
    plugins: [provider({ version })],
  });
  const { reload } = await reloadable(config(1));
  for (const version of [1, 2]) await reload(config(version));
  expect(held).toEqual([1, 2]);
});

test('a plugin that a backend has made for itself stays with that backend', async () => {
  const backend = defineFactory(Type.Object({}), () => {
    const setup = ({ hooks }) =>
      hooks.task.finish.tap('own', ({ metadata }) => void (metadata.last = made.runs.at(-1)));
    const made = echoBackend({ plugins: [{ name: 'own', setup }] });
    return made;
  });
  const { reload, send } = await reloadable(() => ({ agents: { agent: { backend: backend() } } }));
  await reload();
  expect((await send('hi')).metadata.last).toBe('hi');
});

test('a stop does not wait for a reload whose backend hangs in its start, and starts nothing after it', async () => {
  const { events, backend, stamp } = parts();
  const { router, reload } = await reloadable(() => ({
    agents: { agent: { backend: backend({ label: 'old' }) } },
  }));
  const [began, stopped] = [deferred(), deferred()];
  const hanging = echoBackend({ start: () => (began.resolve(), stopped.promise), stop: stopped.resolve });
  const refusal = reload(() => ({
    agents: { agent: { backend: hanging } },
    plugins: [stamp({ label: 'late' })],
  })).catch(({ code }) => code);
  await began.promise;
  await router.stop();
  expect([await refusal, events]).toEqual(['ROUTER_STOPPING', ['start old', 'setup late', 'stop old']]);
});
