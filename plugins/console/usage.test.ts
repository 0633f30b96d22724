import { expect, test } from 'vitest';
import { ControlClient } from '../../core/index.js';
import { reloadable } from '../../core/members/reload.fixture.js';
import { tempFolder } from '../../core/router.fixture.js';
import { budgets } from '../budgets/index.js';
import { spending } from '../usage/usage.fixture.js';
import { sessionOn } from './console.fixture.js';
import { operatorConsole } from './index.js';

test('the usage view follows the budgets through reloads, and refuses a day that is none', async () => {
  const configWith =
    (...plugins) =>
    () => ({ agents: { agent: { backend: spending() } }, plugins: [operatorConsole(), ...plugins] });
  const stateDir = tempFolder();
  const { send, reload } = await reloadable(configWith(), stateDir);
  const { read, call } = await sessionOn({ invite: () => new ControlClient(stateDir).command('console') });
  await send('30');
  expect((await read('usage')).budgets).toBeUndefined();
  await reload(configWith(budgets({ tokensPerTask: 7 })));
  expect((await read('usage')).budgets.rows).toMatchObject([{ tokensPerTask: 7 }]);
  await reload(configWith());
  expect((await read('usage')).budgets).toBeUndefined();

  expect((await read('usage?since=2020-01-01')).spending.total.totalTokens).toBe(30);
  expect((await read('usage?since=2999-01-01')).spending.rows).toEqual([]);
  expect((await call('usage?since=soon')).status).toBe(400);
});
