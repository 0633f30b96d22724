import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { answerOf, collect, message, statusTextOf, tempFolder } from '../../core/router.fixture.js';
import { receiver } from '../push-notifications/receiver.fixture.js';
import { postgresForFile, startNode } from './postgres.fixture.js';

const LEDGER = fileURLToPath(new URL('ledger-backend.fixture.mjs', import.meta.url));
const database = postgresForFile();
const mine = { contextId: 'c' };

async function cluster({ names = ['a', 'b', 'c'], options, without = [], concurrency } = {}) {
  const [url, folder] = [await database.server.newDatabase(), tempFolder()];
  const plugins = [{ use: 'push-notifications', allowHosts: ['127.0.0.1'] }];
  const start = (node) => {
    const backend = without.includes(node)
      ? { use: 'other-nodes', agent: 'agent' }
      : { use: LEDGER, folder, node };
    return startNode(url, node, { agents: { agent: { backend, concurrency } }, options, plugins });
  };
  const nodes = await Promise.all(names.map(start));
  const ledger = () =>
    existsSync(join(folder, 'ledger')) ? readFileSync(join(folder, 'ledger'), 'utf8').trim().split('\n') : [];
  /** The node that runs this prompt, once one does, and then the others. */
  const ownerFirst = async (prompt) => {
    const runs = ({ name }) => ledger().includes(`${name}: ${prompt}`);
    await expect.poll(() => nodes.some(runs)).toBe(true);
    return nodes.toSorted((a, b) => runs(b) - runs(a));
  };
  return { nodes, start, ledger, ownerFirst, release: (prompt) => writeFileSync(join(folder, prompt), '') };
}

async function reach(node, id, state) {
  await expect.poll(async () => (await node.get(id)).status.state).toBe(`TASK_STATE_${state}`);
  return node.get(id);
}

test("one message sent to all three at once runs once, and a context's turns stay in order on one node", async () => {
  const { nodes, ledger } = await cluster();
  for (let round = 0; round < 10; round++) {
    const same = await Promise.all(
      nodes.map((node) => node.send(`once ${round}`, { messageId: `m${round}` })),
    );
    expect([new Set(same.map(({ id }) => id)).size, ledger().length]).toEqual([1, round + 1]);
  }
  const prompts = Array.from({ length: 12 }, (_, n) => `turn ${n}`);
  for (const [n, prompt] of prompts.entries()) await nodes[n % 3].submit(prompt, mine);
  const [owner, turns] = answerOf(await nodes[0].send('last', mine)).split(': ');
  expect([turns, ledger().slice(10)]).toEqual([
    [...prompts, 'last'].join(', '),
    [...prompts, 'last'].map((prompt) => `${owner}: ${prompt}`),
  ]);
});

test('a new context goes to a node with a free slot, and is closed there from any other', async () => {
  const { nodes, ledger, ownerFirst, release } = await cluster({ concurrency: 1 });
  const tasks = await Promise.all([1, 2, 3].map((n) => nodes[0].submit(`hold ${n}`)));
  await expect
    .poll(() =>
      ledger()
        .map((line) => line[0])
        .sort(),
    )
    .toEqual(['a', 'b', 'c']);
  const [owner, other] = await ownerFirst('hold 1');
  release('hold 1');
  expect(answerOf(await other.send('new'))).toBe(`${owner.name}: new`);
  await other.run(['tasks', 'close', tasks[0].id]);
  await expect.poll(() => ledger().at(-1)).toBe(`${owner.name}: closed`);
});

test('a node without the backend takes the calls, shows the card, and runs nothing', async () => {
  const {
    nodes: [front],
    start,
  } = await cluster({ names: ['front'], without: ['front'] });
  const [waiting, canceled] = [await front.submit('early'), await front.submit('never')];
  expect((await front.cancel(canceled.id)).status.state).toBe('TASK_STATE_CANCELED');
  await start('worker');
  expect(answerOf(await reach(front, waiting.id, 'COMPLETED'))).toBe('worker: early');
  await expect
    .poll(async () => (await (await fetch(`${front.url}/.well-known/agent-card.json`)).json()).description)
    .toBe('Keeps a ledger.');
});

test('a node that restarts recovers its own tasks, and no other node touches them', async () => {
  const { nodes, ledger, ownerFirst } = await cluster();
  const { id } = await nodes[0].submit('hold', mine);
  const [owner, other] = await ownerFirst('hold');
  const behind = await other.submit('behind', mine);
  await owner.kill('SIGKILL');
  expect([answerOf(await other.send('new')), (await other.get(id)).status.state]).toEqual([
    expect.stringMatching(/new$/),
    'TASK_STATE_WORKING',
  ]);
  await owner.start();
  expect(answerOf(await reach(other, behind.id, 'COMPLETED'))).toBe(`${owner.name}: hold, behind`);
  expect([
    (await other.get(id)).metadata.unknownCause,
    ledger().filter((line) => line.endsWith('hold')).length,
  ]).toEqual(['router_restarted', 1]);
});

test('a node that stays away loses its tasks as unknown and its contexts and webhooks to others, and cannot write when it is back', async () => {
  const { nodes, ledger, ownerFirst } = await cluster({ options: { awaySeconds: 3 } });
  const { id } = await nodes[0].submit('hold', mine);
  const [owner, other] = await ownerFirst('hold');
  const hook = await receiver();
  await owner.call('CreateTaskPushNotificationConfig', { taskId: id, url: hook.url });
  const [events, behind] = [collect(other.subscribe(id)), await other.submit('behind', mine)];
  owner.child.kill('SIGSTOP');

  const failed = await reach(other, id, 'FAILED');
  expect(statusTextOf(failed)).toMatch(new RegExp(`^OUTCOME_UNKNOWN: The node "${owner.name}".*stayed away`));
  expect(
    (await events)
      .slice(-2)
      .map(({ statusUpdate }) => [statusUpdate.status.state, statusUpdate.metadata.unknownCause]),
  ).toEqual([
    ['TASK_STATE_WORKING', 'node_away'],
    ['TASK_STATE_FAILED', 'node_away'],
  ]);
  const moved = await reach(other, behind.id, 'COMPLETED');
  const [heir] = answerOf(moved).split(': ');
  expect([answerOf(moved), moved.metadata.historyLost, statusTextOf(moved)]).toEqual([
    `${heir}: behind`,
    true,
    expect.stringContaining('without its history'),
  ]);
  await expect.poll(() => hook.words().at(-1)).toBe('FAILED');

  owner.child.kill('SIGCONT');
  await expect.poll(ledger).toContain(`${owner.name}: stopped`);
  const next = await owner.send('next', mine);
  expect([answerOf(next), next.metadata.historyLost, await owner.get(id)]).toEqual([
    `${heir}: behind, next`,
    undefined,
    failed,
  ]);
  expect(ledger().filter((line) => line.endsWith('hold'))).toHaveLength(1);
});

test('a stopping node finishes its turns first, and takes no new one', async () => {
  const { nodes, ownerFirst, release } = await cluster({ names: ['a', 'b'], options: { drainSeconds: 600 } });
  const { id } = await nodes[0].submit('hold');
  const [owner, other] = await ownerFirst('hold');
  let log = '';
  owner.child.stderr.on('data', (text) => (log += text));
  const stopped = owner.kill('SIGTERM');
  await expect.poll(() => log).toContain('waiting for running turns');
  for (let n = 0; n < 8; n++) expect(answerOf(await owner.send('new'))).toBe(`${other.name}: new`);
  release('hold');
  expect([(await stopped).status, answerOf(await other.get(id))]).toEqual([0, `${owner.name}: hold`]);
});

test('a webhook that one node calls is removed through another', async () => {
  const {
    nodes: [a, b],
  } = await cluster({ names: ['a', 'b'] });
  const [removed, kept] = [await receiver(), await receiver()];
  const { id: taskId } = await a.send('ask');
  for (const [id, { url }] of Object.entries({ removed, kept }))
    await a.call('CreateTaskPushNotificationConfig', { taskId, id, url });
  await b.call('DeleteTaskPushNotificationConfig', { taskId, id: 'removed' });
  await b.send('this', { taskId });
  await expect.poll(() => kept.words().at(-1)).toBe('COMPLETED');
  expect(removed.calls).toBe(0);
});

test('while the database is away nothing is acknowledged, and afterwards no task or node has been given up', async () => {
  const { nodes, ledger, ownerFirst, release } = await cluster({
    options: { awaySeconds: 3 },
    concurrency: 1,
  });
  const { id } = await nodes[0].submit('hold');
  const [owner, other] = await ownerFirst('hold');
  const events = other.subscribe(id);
  await events.next();
  onTestFinished(() => database.server.start());
  await database.server.crash();
  release('hold');

  const params = { message: message('again') };
  for (
    const until = Date.now() + 4000;
    Date.now() < until;
    await new Promise((later) => setTimeout(later, 200))
  ) {
    for (const node of nodes)
      expect((await node.call('SendMessage', params)).error.data[0]).toMatchObject({
        reason: 'STORE_UNAVAILABLE',
        metadata: { retryable: 'true' },
      });
  }
  await database.server.start();
  expect((await collect(events)).at(-1).statusUpdate.status.state).toBe('TASK_STATE_COMPLETED');
  expect([answerOf(await other.get(id)), ledger()]).toEqual([`${owner.name}: hold`, [`${owner.name}: hold`]]);
  await Promise.all([1, 2, 3].map((n) => other.submit(`hold ${n}`)));
  await expect
    .poll(() =>
      ledger()
        .slice(1)
        .map((line) => line[0])
        .sort(),
    )
    .toEqual(['a', 'b', 'c']);
});

test('a node whose long turn runs through an outage goes on filling its other slots', async () => {
  const {
    nodes: [node],
    ledger,
    ownerFirst,
    release,
  } = await cluster({ names: ['a'], concurrency: 2 });
  for (const prompt of ['hold long', 'hold short']) await node.submit(prompt).then(() => ownerFirst(prompt));
  let log = '';
  node.child.stderr.on('data', (text) => (log += text));
  onTestFinished(() => database.server.start());
  await database.server.crash();
  release('hold short');
  await expect.poll(() => log).toContain('turn waits for the store');
  await database.server.start();
  await expect.poll(() => node.submit('hold next', { messageId: 'm' })).toBeDefined();
  await ownerFirst('hold next');
  await node.submit('no slot');
  release('hold next');
  await ownerFirst('no slot');
  expect(ledger()).toEqual(
    ['hold long', 'hold short', 'hold next', 'no slot'].map((prompt) => `a: ${prompt}`),
  );
});

test('a node that is back before another has taken its context goes on with its history', async () => {
  const {
    nodes: [front, worker],
  } = await cluster({ names: ['front', 'worker'], without: ['front'], options: { awaySeconds: 2 } });
  const { id } = await front.send('ask', mine);
  await worker.kill('SIGKILL');
  await reach(front, id, 'FAILED');
  await worker.start();
  const next = await front.send('next', mine);
  expect([answerOf(next), next.metadata.historyLost]).toEqual(['worker: ask, next', undefined]);
});

test('a node that restarts recovers its running task before it takes from the backlog', async () => {
  const {
    nodes: [node],
    ownerFirst,
  } = await cluster({ names: ['a'], concurrency: 1 });
  const { id } = await node.submit('hold');
  await ownerFirst('hold');
  await node.submit('hold the slot');
  await node.kill('SIGKILL');
  await node.start();
  expect((await reach(node, id, 'FAILED')).metadata.unknownCause).toBe('router_restarted');
});
