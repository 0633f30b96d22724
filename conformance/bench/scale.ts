import { strict as assert } from 'node:assert';
import { join } from 'node:path';
import { ControlClient, type Task, type TaskPage, textOf } from '../../core/index.js';
import { createRouter } from '../../index.js';
import { Client, sending } from './client.js';
import { type Figure, ratio, short, sideBySide, timed } from './figures.js';
import { untilIndexed } from './indexed.js';
import { newFolder, router } from './processes.js';
import echoBackend from './servers/echo-backend.js';

const SAMPLED = 1000;
const FAILS_EVERY = 10;

/** Fills a state folder through the router itself. One task in ten fails. */
export async function seeded(count: number) {
  const folder = newFolder();
  const agents = { agent: { backend: echoBackend(), concurrency: 500 } };
  const filler = await createRouter({ stateDir: join(folder, '.state'), logLevel: 'warn', agents });
  const samples: Task[] = [];
  let next = 0;
  const sender = async (): Promise<void> => {
    for (let at; (at = next++) < count;) {
      const response = await filler.send(sending(at % FAILS_EVERY === 1 ? 'fail' : `message ${at}`), {
        agent: 'agent',
      });
      if ('task' in response && at % (count / SAMPLED) === 0) samples.push(response.task);
    }
  };
  await Promise.all(Array.from({ length: 500 }, sender));
  await untilIndexed((query) => filler.listTasks(query));
  await filler.stop();
  return { count, folder, samples };
}

async function readers({ count, folder, samples }: Awaited<ReturnType<typeof seeded>>) {
  const server = await router(folder);
  const client = new Client(server);
  let next = 0;
  const list = async (filter: object, fits: (total: number) => boolean): Promise<void> => {
    const { tasks, totalSize } = await client.call<TaskPage>('ListTasks', filter);
    assert.ok(tasks.length === Math.min(50, totalSize) && fits(totalSize));
  };
  const sample = (): Task => samples[(next += 7) % samples.length] ?? assert.fail();
  const statusTimestampAfter = samples[SAMPLED / 2]?.status.timestamp;
  return {
    server,
    async get() {
      const { id, artifacts } = sample();
      assert.equal(
        textOf((await client.call<Task>('GetTask', { id })).artifacts?.[0]?.parts),
        textOf(artifacts?.[0]?.parts),
      );
    },
    byState: () => list({ status: 'TASK_STATE_FAILED' }, (total) => total === count / FAILS_EVERY),
    byContext: () => list({ contextId: sample().contextId }, (total) => total === 1),
    byTime: () => list({ statusTimestampAfter }, (total) => Math.abs(total - count / 2) <= 1000),
  };
}

/** A prune of the oldest hundredth, which then rewrites the rest. */
export async function pruning(): Promise<Figure[]> {
  const times: number[] = [];
  for (const count of [20_000, 200_000]) {
    const { folder, samples } = await seeded(count);
    const server = await router(folder);
    const before = Date.parse(samples[SAMPLED / 100]?.status.timestamp ?? '');
    times.push(
      await timed(async () => assert.ok((await new ControlClient(join(folder, '.state')).prune(before)) > 0)),
    );
    await server.stop();
  }
  const [few = NaN, many = NaN] = times;
  return [ratio('A prune at 200,000 tasks, to 20,000', many, few, 'ms', { atMost: 15 })];
}

export async function scale(): Promise<Figure[]> {
  const stores = [await seeded(10_000), await seeded(1_000_000)] as const;
  const [few, many] = [await readers(stores[0]), await readers(stores[1])];
  const compare = (read: 'get' | 'byState' | 'byContext' | 'byTime') =>
    sideBySide(201, { few: () => timed(() => few[read]()), many: () => timed(() => many[read]()) });
  const times = {
    GetTask: await compare('get'),
    'ListTasks by state': await compare('byState'),
    'ListTasks by context': await compare('byContext'),
  };
  const byTime = await compare('byTime');
  await Promise.all([few.server.stop(), many.server.stop()]);

  const start = async ({ folder }: { folder: string }): Promise<number> => {
    const began = performance.now();
    const server = await router(folder);
    const ms = performance.now() - began;
    await server.stop();
    return ms;
  };
  const startUp = await sideBySide(5, { few: () => start(stores[0]), many: () => start(stores[1]) });
  return [
    ...Object.entries({ ...times, 'Start-up': startUp }).map(([what, ms]) =>
      ratio(`${what} at 1,000,000 tasks, to 10,000`, ms.many, ms.few, 'ms', { atMost: 2 }),
    ),
    {
      what: 'ListTasks by timestamp, counting 500,000, in ms',
      from: `${short(byTime.few)} ms counting 5,000`,
      value: byTime.many,
      target: { atMost: 50 },
    },
  ];
}
