import { join } from 'node:path';
import { ControlClient } from '../../core/index.js';
import { Client } from './client.js';
import { type Figure, ratio, sideBySide, timed } from './figures.js';
import { untilIndexed } from './indexed.js';
import { ECHO, floor, newFolder, router, sdkInMemory, sdkOnSqlite, type Server } from './processes.js';

const CONNECTIONS = 32;
const ROUND_MS = 3000;

async function rateOf(server: Server): Promise<number> {
  const client = new Client(server);
  const began = performance.now();
  const sent = await client.flood(CONNECTIONS, () => performance.now() - began < ROUND_MS);
  const rate = (sent * 1000) / (performance.now() - began);
  await client.close();
  return rate;
}

async function routerRateOf(server: Server, folder: string): Promise<number> {
  const rate = await rateOf(server);
  await untilIndexed((query) => new ControlClient(join(folder, '.state')).listTasks(query));
  return rate;
}

export async function sends(): Promise<Figure[]> {
  const wide = { backend: ECHO, concurrency: CONNECTIONS };
  const folders = [newFolder(), newFolder()] as const;
  const servers = [
    await router(folders[0]),
    await router(folders[1], wide),
    await sdkInMemory(),
    await sdkOnSqlite(),
    await floor(),
  ] as const;
  const rates = await sideBySide(9, {
    usual: () => routerRateOf(servers[0], folders[0]),
    wide: () => routerRateOf(servers[1], folders[1]),
    memory: () => rateOf(servers[2]),
    sqlite: () => rateOf(servers[3]),
    floor: () => rateOf(servers[4]),
  });
  await Promise.all(servers.map((server) => server.stop()));
  return Object.entries({ 'Blocking sends': rates.usual, 'With `concurrency: 32`': rates.wide }).flatMap(
    ([what, rate]) => [
      ratio(`${what}, to the SDK in memory`, rate, rates.memory, 'a second', { atLeast: 1.5 }),
      ratio(`${what}, to the SDK on SQLite`, rate, rates.sqlite, 'a second', { atLeast: 5 }),
      ratio(`${what}, to the floor`, rate, rates.floor, 'a second', { atLeast: 1 / 3 }),
    ],
  );
}

export async function streams(): Promise<Figure[]> {
  const servers = [await router(), await sdkInMemory()] as const;
  const [ours, theirs] = [new Client(servers[0]), new Client(servers[1])];
  const { small, large, gapless } = await sideBySide(5, {
    small: () => timed(() => ours.stream('chunks 10000 with gaps')),
    large: () => timed(() => ours.stream('chunks 100000 with gaps')),
    gapless: () => timed(() => ours.stream('chunks 10000')),
  });
  await theirs.stream('chunks 500 with gaps');
  const sdk = await timed(() => theirs.stream('chunks 10000 with gaps'));
  await Promise.all(servers.map((server) => server.stop()));
  return [
    ratio("Time for 10,000 chunks, to the SDK's", small, sdk, 'ms', { atMost: 1 / 30 }),
    ratio('The same, to chunks with no gap between them', small, gapless, 'ms', { atMost: 3 }),
    ratio('Time for 100,000 chunks, to that for 10,000', large, small, 'ms', { atMost: 12 }),
  ];
}
