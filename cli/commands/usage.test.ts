import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test, vi } from 'vitest';
import { message, startRouter, tempFolder } from '../../core/router.fixture.js';
import { spending, travelTo } from '../../plugins/usage/usage.fixture.js';
import { commandIn } from '../cli.fixture.js';

const SPENDING = fileURLToPath(new URL('../../plugins/usage/spending-backend.fixture.mjs', import.meta.url));

test('it prints the same sums whether or not the router runs', async () => {
  const { router, send, stateDir } = await startRouter({ backend: spending() });
  const config = join(tempFolder(), 'a2a-router.config.json');
  writeFileSync(config, JSON.stringify({ stateDir, agents: { agent: { backend: { use: SPENDING } } } }));
  const { run } = commandIn(tempFolder());
  const usage = (...args) => run(['usage', '--config', config, ...args]);
  const json = async (...args) => JSON.parse((await usage('--json', ...args)).stdout);
  expect((await usage()).stdout).toBe('Nothing has been counted.\n');
  expect(await json()).toMatchObject({ since: null, rows: [] });

  travelTo('2020-03-01T12:00Z');
  await send('1200\nfail');
  await router.send({ message: message('5') }, { agent: 'agent', caller: 'al\u001b[2J' });
  vi.useRealTimers();
  await send('30');
  await send('fail');

  const running = await usage('--by', 'caller');
  expect(running.stdout.replace(/0:\d\d:\d\d/g, '0:00:00').split('\n')).toEqual([
    'CALLER       TASKS  COMPLETED     TIME    INPUT   CACHED   OUTPUT  TOKENS',
    'al\\u001b[2J      1          1  0:00:00  unknown  unknown  unknown       5',
    'default          3          1  0:00:00  unknown  unknown  unknown   1,230',
    'Total            4          2  0:00:00  unknown  unknown  unknown   1,235',
    '',
    '1 of these tasks reported no tokens, so what they spent is unknown.',
    '',
  ]);
  expect(await json('--since', '2d')).toMatchObject({
    timeZone: 'UTC',
    rows: [{ agent: 'agent' }],
    total: { totalTokens: 30 },
  });
  await router.stop();
  expect(await usage('--by', 'caller')).toEqual(running);
  expect((await json('--since', '2020-03-02')).total.totalTokens).toBe(30);
  expect(await usage('--since', '2020-02-30')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('no age and no date'),
  });
});

test('after a kill, the sums are those of the tasks', async () => {
  const home = tempFolder();
  const agents = { agent: { backend: { use: SPENDING } } };
  const plugins = [{ use: 'a2a-inbound', port: 0, agents: ['agent'] }];
  writeFileSync(join(home, 'a2a-router.config.json'), JSON.stringify({ stateDir: 'state', agents, plugins }));
  const { start, run } = commandIn(home);
  const json = async (...args) => JSON.parse((await run([...args, '--json'])).stdout);
  const { client, child, exited } = await start();
  const { id } = await client.submit('1e9');
  await expect.poll(async () => (await client.get(id)).metadata.usage?.totalTokens).toBeGreaterThan(100);
  child.kill('SIGKILL');
  await exited;

  const { totalTokens } = (await json('tasks', 'show', id)).metadata.usage;
  expect((await json('usage')).total).toMatchObject({ tasks: 0, totalTokens });
  await start();
  await run(['tasks', 'watch', id]);
  expect((await json('usage')).total).toMatchObject({ tasks: 1, completed: 0, totalTokens });
});
