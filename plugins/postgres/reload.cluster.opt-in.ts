import { expect, test } from 'vitest';
import { ledgerHome, reach } from '../../cli/commands/reload.fixture.js';
import { answerOf } from '../../core/router.fixture.js';
import { postgresForFile } from './postgres.fixture.js';

const database = postgresForFile();

async function node(name, url) {
  const rig = ledgerHome({ DATABASE_URL: url ?? (await database.server.newDatabase()) });
  const store = { use: 'postgres', urlEnv: 'DATABASE_URL', node: name, drainSeconds: 0 };
  return { ...rig, store, configure: (agents) => rig.write(agents, [store]) };
}

test('a reload changes slots and agents, keeps live turns, and refuses another database', async () => {
  const rig = await node('one');
  rig.configure({ a: rig.agent('old', { concurrency: 1 }) });
  const { client } = await rig.start();
  const asking = await client.send('ask');
  const [first, second] = [await client.submit('hold 1'), await client.submit('hold 2')];
  await rig.began('old: hold 1');

  rig.configure({ a: rig.agent('new', { concurrency: 2 }), b: rig.agent('added') });
  expect((await rig.run(['reload'])).status).toBe(0);
  await rig.began('new: hold 2');
  expect((await rig.run(['send', 'b', 'hi'])).stdout).toBe('added: hi\n');
  const refused = { status: 2, stderr: expect.stringContaining('"postgres" gives the store') };
  expect(
    await rig.run(['reload'], { env: { DATABASE_URL: await database.server.newDatabase() } }),
  ).toMatchObject(refused);
  rig.write({ a: rig.agent('new') });
  expect(await rig.run(['reload'])).toMatchObject(refused);

  rig.configure({ b: rig.agent('added') });
  expect(await rig.run(['reload'])).toMatchObject({ status: 2, stderr: expect.stringContaining(first.id) });
  rig.configure({ a: { backend: { use: 'other-nodes', agent: 'a' } }, b: rig.agent('added') });
  expect((await rig.run(['reload'])).status).toBe(0);
  rig.release('hold 1');
  rig.release('hold 2');
  expect(answerOf(await client.send('this', { taskId: asking.id }))).toBe('old: ask');
  expect(answerOf(await reach(client, first.id, 'COMPLETED'))).toBe('old: hold 1');
  expect(answerOf(await reach(client, second.id, 'COMPLETED'))).toBe('new: hold 2');
});

test('a node that drains finishes its turn, and leaves new tasks to another node or to its next start', async () => {
  const url = await database.server.newDatabase();
  const [one, two] = [await node('one', url), await node('two', url)];
  for (const rig of [one, two]) rig.configure({ a: rig.agent(rig.store.node) });
  const { client, exited } = await one.start();
  const held = await client.submit('hold', { contextId: 'c' });
  await one.began('one: hold');
  const drain = one.begin(['stop', '--drain']);
  await expect.poll(() => drain.stderr).toContain(held.id);
  const [behind, fresh] = [await client.submit('behind', { contextId: 'c' }), await client.submit('fresh')];

  const other = (await two.start()).client;
  expect(answerOf(await reach(other, fresh.id, 'COMPLETED'))).toBe('two: fresh');
  one.release('hold');
  expect((await drain.exited).status).toBe(0);
  await exited;
  expect(one.ledger()).toEqual(['one: hold']);
  await one.start();
  expect(answerOf(await reach(other, behind.id, 'COMPLETED'))).toBe('one: hold, behind');
});
