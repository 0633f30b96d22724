import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { rpcClient } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { answerOf, tempFolder } from '../../core/router.fixture.js';
import { postgresForFile, startNode } from '../postgres/postgres.fixture.js';
import { AUDIENCE, bearer, startProvider } from './provider.fixture.js';

const LEDGER = fileURLToPath(new URL('../postgres/ledger-backend.fixture.mjs', import.meta.url));
const database = postgresForFile();

test("with the provider down, a new node and a killed one have its keys and its caller's task", async () => {
  const [url, folder, provider] = [await database.server.newDatabase(), tempFolder(), await startProvider()];
  const start = (node, backend) =>
    startNode(url, node, {
      agents: { agent: { backend, concurrency: 1 } },
      plugins: [{ use: 'jwt-auth', issuer: provider.issuer, audience: AUDIENCE }],
    });
  const [alice, bob] = await Promise.all([provider.sign({ sub: '😀'.repeat(127) }), provider.tokenOf('bob')]);
  const as = (token, node) => rpcClient(node.url, bearer(token));
  const worker = await start('worker', { use: LEDGER, folder, node: 'worker' });
  const held = await as(alice, worker).submit('hold');
  await expect
    .poll(async () => (await as(alice, worker).get(held.id)).status.state)
    .toBe('TASK_STATE_WORKING');
  const { id } = await as(alice, worker).submit('queued');

  provider.goDown();
  const other = await start('other', { use: 'other-nodes', agent: 'agent' });
  await worker.kill('SIGKILL');
  writeFileSync(join(folder, 'hold'), '');
  await worker.start();
  for (const node of [worker, other]) {
    await expect.poll(async () => answerOf(await as(alice, node).get(id))).toBe('worker: queued');
    await expect(as(bob, node).get(id)).rejects.toThrow('no task with this id');
  }
});
