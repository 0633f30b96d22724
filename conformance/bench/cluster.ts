import { strict as assert } from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Task, textOf } from '../../core/index.js';
import { ThrowAwayPostgres } from '../postgres/server.js';
import { Client, eventsIn, sending } from './client.js';
import { type Figure, median, ratio, short } from './figures.js';
import { router, type Server } from './processes.js';
import { now, ONE_SECOND, TICKS } from './servers/script.js';

const SECONDS = 20;
const CALLERS = 24;

async function nodesOn(database: ThrowAwayPostgres, count: number): Promise<[Server, ...Server[]]> {
  const env = { DATABASE_URL: await database.newDatabase() };
  const start = (at: number) =>
    router(undefined, undefined, [{ use: 'postgres', urlEnv: 'DATABASE_URL', node: `node-${at}` }], env);
  return Promise.all([start(0), ...Array.from({ length: count - 1 }, (_, at) => start(at + 1))]);
}

/** Every call goes to the first node. The count is of the tasks that end within the time. */
async function completedBy([first]: [Server, ...Server[]]): Promise<number> {
  const client = new Client(first);
  const until = performance.now() + SECONDS * 1000;
  let completed = 0;
  const caller = async (): Promise<void> => {
    while (performance.now() < until) {
      await client.send(ONE_SECOND);
      completed += Number(performance.now() < until);
    }
  };
  await Promise.all(Array.from({ length: CALLERS }, caller));
  return completed;
}

/** From the backend's yield to the subscriber, on each node. The task runs on one of them. */
async function delaysOn(nodes: [Server, ...Server[]]): Promise<number[]> {
  const client = new Client(nodes[0]);
  const { task } = await client.call<{ task: Task }>('SendMessage', sending('ask'));
  const bodies = await Promise.all(
    nodes.map((node) => new Client(node).post('SubscribeToTask', { id: task.id })),
  );
  const medians = bodies.map(async (body) => {
    const delays: number[] = [];
    for await (const event of eventsIn(body))
      if ('artifactUpdate' in event) delays.push(now() - Number(textOf(event.artifactUpdate.artifact.parts)));
    assert.ok(delays.length >= 100);
    return median(delays);
  });
  await sleep(100);
  await client.call('SendMessage', sending(TICKS, { taskId: task.id }));
  return Promise.all(medians);
}

export async function cluster(): Promise<Figure[]> {
  const database = await ThrowAwayPostgres.create();
  try {
    const [one, three] = [await nodesOn(database, 1), await nodesOn(database, 3)];
    const [byOne, byThree, delays] = [
      await completedBy(one),
      await completedBy(three),
      await delaysOn(three),
    ];
    await Promise.all([...one, ...three].map((node) => node.stop()));
    return [
      ratio(
        `One-second tasks that three nodes complete in ${SECONDS} s, to one node`,
        byThree,
        byOne,
        'tasks',
        { atLeast: 2.7 },
      ),
      {
        what: 'Median ms from a backend to a subscriber, on the slowest node',
        from: `${delays.map(short).join(', ')} ms on the three`,
        value: Math.max(...delays),
        target: { atMost: 50 },
      },
    ];
  } finally {
    await database.remove();
  }
}
