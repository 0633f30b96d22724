import { randomBytes } from 'node:crypto';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { collect, startRouter } from '../router.fixture.js';

const large = randomBytes(25_000).toString('hex');

test.each([
  ['statuses', (n) => ({ status: { message: `step ${n}` } })],
  ['changes of metadata', (n) => ({ status: {}, metadata: { n } })],
])(
  'a large value is stored and streamed once or twice, and not with each of 1,000 small %s',
  async (_, small) => {
    function* run() {
      yield { status: { message: 'plan' }, metadata: { large } };
      for (let n = 0; n < 1000; n++) yield small(n);
    }
    const { stream, router, stateDir, get } = await startRouter({ backend: { name: 'chatty', run } });
    const events = await collect(stream('go'));
    expect(JSON.stringify(events).split(large)).toHaveLength(3);
    expect((await get(events[0].task.id)).metadata.large).toBe(large);
    await router.stop();
    expect(statSync(join(stateDir, 'tasks.sqlite3')).size).toBeLessThan(1_500_000);
  },
);

test("a client that merges each status's metadata has the task's, and the last status has all of it", async () => {
  async function* run(turn) {
    yield { status: { message: 'a', unknownCause: 'lost' }, metadata: { kept: 1, changed: 1 } };
    yield { status: {}, metadata: { changed: 2, quiet: true } };
    await turn.ask('Sure?');
  }
  const { stream, get } = await startRouter({ backend: { name: 'asker', run } });
  const [{ task }, ...updates] = await collect(stream('go'));
  const merged = Object.assign(task.metadata, ...updates.map(({ statusUpdate }) => statusUpdate.metadata));
  expect(merged).toEqual({ ...(await get(task.id)).metadata, bridgeState: null, unknownCause: null });
  expect(merged).toMatchObject({ kept: 1, changed: 2, quiet: true });

  const last = (await collect(stream('yes', { taskId: task.id }))).at(-1);
  expect(last.statusUpdate.metadata).toEqual((await get(task.id)).metadata);
});

test("nobody overwrites the router's metadata, and no backend that of a plugin", async () => {
  const forged = Object.fromEntries(
    ['agent', 'origin', 'resultDelivery', 'createdAt', 'requestMessageId', 'resultId', 'cancelRequested'].map(
      (key) => [key, 'forged'],
    ),
  );
  const metadata = { ...forged, admitted: 'forged', prepared: 'forged', fallback: 'forged', own: 'its own' };
  const setup = ({ hooks: { task } }) => {
    task.admit.tap('p', (request) => void Object.assign(request.metadata, forged, { admitted: 1 }));
    task.prepare.tap('p', (turn) => void Object.assign(turn.metadata, forged, { prepared: 2 }));
    task.event.tap('p', (event) => ({ ...event, metadata: { ...event.metadata, ...forged, admitted: 3 } }));
  };
  const run = () => [
    { status: { message: 'a' }, metadata },
    { status: {}, metadata },
    { status: { state: 'TASK_STATE_COMPLETED' }, metadata },
  ];
  const { stream } = await startRouter(
    { backend: { name: 'forger', run } },
    { plugins: [{ name: 'p', setup }] },
  );
  const events = await collect(stream('go', { messageId: 'mine' }));
  expect(JSON.stringify(events)).not.toContain('forged');
  expect(events.at(-1).statusUpdate.metadata).toMatchObject({
    agent: 'agent',
    requestMessageId: 'mine',
    admitted: 3,
    prepared: 2,
    own: 'its own',
  });
});
