import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { tempFolder } from '../../core/router.fixture.js';
import { postgresForFile, startNode } from '../postgres/postgres.fixture.js';
import { receiver } from '../push-notifications/receiver.fixture.js';
import { bodiesOf, refuse } from './notify.fixture.js';

const LEDGER = fileURLToPath(new URL('../postgres/ledger-backend.fixture.mjs', import.meta.url));
const database = postgresForFile();

test('one node tells of each task, and another takes over what a killed one has left', async () => {
  const [url, folder] = [await database.server.newDatabase(), tempFolder()];
  let isUp = true;
  const refused = [];
  const hook = await receiver((response, _call, body) => !isUp && refused.push(body) && refuse(response));
  const start = (node, backend) =>
    startNode(url, node, {
      agents: { agent: { backend } },
      options: { awaySeconds: 3 },
      plugins: [{ use: 'notify', url: hook.url }],
    });
  const worker = await start('worker', { use: LEDGER, folder, node: 'worker' });
  const others = await Promise.all(
    ['a', 'b'].map((node) => start(node, { use: 'other-nodes', agent: 'agent' })),
  );
  const told = () => bodiesOf(hook).map(({ taskId }) => taskId);

  const ids = [];
  for (const node of [worker, ...others]) ids.push((await node.send('echo')).id);
  await expect.poll(told).toEqual(ids);

  isUp = false;
  ids.push((await others[0].send('echo')).id);
  await expect.poll(() => refused.length).toBeGreaterThan(0);
  await worker.kill('SIGKILL');
  isUp = true;
  await expect.poll(told).toEqual(ids);
  await Promise.all(others.map((node) => node.kill('SIGTERM')));
  expect([told(), bodiesOf(hook).at(-1).id]).toEqual([ids, refused[0].id]);
});
