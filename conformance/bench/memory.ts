import { strict as assert } from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Task } from '../../core/index.js';
import { checkStream, Client, eventsIn, sending } from './client.js';
import { type Figure, median, ratio, short } from './figures.js';
import { megabytesOf, router, sdkInMemory, type Server } from './processes.js';
import { HOLD } from './servers/script.js';

const SETTLE_MS = 3000;
const LARGE = 'chunks 8000 of 4000';

async function overManyTasks(): Promise<Figure> {
  const server = await router();
  const client = new Client(server);
  const samples: number[] = [];
  for (let block = 0; block < 20; block++) {
    await client.flood(32, (sent) => sent < 10_000);
    samples.push(megabytesOf(server));
  }
  await server.stop();
  return ratio(
    'Memory near 200,000 tasks, to that near 50,000',
    median(samples.slice(-3)),
    median(samples.slice(3, 6)),
    'MB',
    { atMost: 1.1 },
  );
}

async function addedByStreams(server: Server): Promise<number> {
  const client = new Client(server);
  await client.flood(8, (sent) => sent < 200);
  const { task } = await client.call<{ task: Task }>('SendMessage', {
    ...sending(HOLD),
    configuration: { returnImmediately: true },
  });
  await sleep(SETTLE_MS);
  const before = megabytesOf(server);
  for (let open = 0; open < 2000; open++) {
    const { value } = (await eventsIn(await client.post('SubscribeToTask', { id: task.id })).next()) as {
      value: { task: Task };
    };
    assert.equal(value.task.id, task.id);
  }
  await sleep(SETTLE_MS);
  const added = megabytesOf(server) - before;
  await client.close();
  await server.stop();
  return added;
}

/** The same work with and without the readers, who take nothing until it has ended. */
async function afterLargeAnswer(readers: number): Promise<number> {
  const server = await router();
  const client = new Client(server);
  const { task } = await client.call<{ task: Task }>('SendMessage', sending('ask'));
  const stalled = await Promise.all(
    Array.from({ length: readers }, () => client.post('SubscribeToTask', { id: task.id })),
  );
  await checkStream(await client.post('SendStreamingMessage', sending(LARGE, { taskId: task.id })), LARGE);
  await sleep(SETTLE_MS);
  const megabytes = megabytesOf(server);
  for (const body of stalled) await checkStream(body, LARGE);
  await server.stop();
  return megabytes;
}

export async function memory(): Promise<Figure[]> {
  const thrice = async (measure: () => Promise<number>): Promise<number> =>
    median([await measure(), await measure(), await measure()]);
  const [ours, theirs] = [
    await thrice(async () => addedByStreams(await router())),
    await thrice(async () => addedByStreams(await sdkInMemory())),
  ];
  const [without, stalled] = [
    await thrice(() => afterLargeAnswer(0)),
    await thrice(() => afterLargeAnswer(20)),
  ];
  return [
    ratio("Memory added by 2,000 open streams, to the SDK's", ours, theirs, 'MB', { atMost: 0.5 }),
    {
      what: 'Memory added by 20 stalled readers of a 32 MB answer, in MB',
      from: `${short(stalled)} against ${short(without)} MB`,
      value: stalled - without,
      target: { atMost: 20 },
    },
    await overManyTasks(),
  ];
}
