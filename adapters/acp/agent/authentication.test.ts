import { expect, test } from 'vitest';
import { answerOf, statusTextOf } from '../../../core/router.fixture.js';
import { routerOn, scriptedAgent } from '../acp.fixture.js';
import { satisfiedMethod } from './authentication.js';

async function withVariables(traits, env) {
  const agent = scriptedAgent(traits);
  const { send } = await routerOn({ ...agent.options, env: { ...agent.options.env, ...env } });
  return { task: await send('one'), methods: agent.heard('authenticate').map(({ methodId }) => methodId) };
}

test.each([
  [['login'], { SCRIPTED_API_KEY: 'made-up' }, ['scripted-api-key']],
  [['login'], { PAIR_ID: 'made', PAIR_WORD: 'up' }, ['pair']],
  [['login', 'login-at-prompt'], { SCRIPTED_API_KEY: 'made-up' }, ['scripted-api-key']],
  [[], { SCRIPTED_API_KEY: 'made-up' }, []],
])('an agent with %j and %j is authenticated by %j', async (traits, env, expected) => {
  const { task, methods } = await withVariables(traits, env);
  expect([answerOf(task), methods]).toEqual(['one', expected]);
});

test('a key that the agent refuses is a missing login', async () => {
  const { task } = await withVariables(['login'], { SCRIPTED_API_KEY: 'wrong' });
  expect(statusTextOf(task)).toMatch(/^ACP_LOGIN_REQUIRED/);
});

test.each([
  [{ id: 'home' }, { HOME: '/home/me' }, false],
  [{ id: 'my-api-key' }, { MY_API_KEY: '' }, false],
  [{ id: 'my-api-key', type: 'terminal' }, { MY_API_KEY: 'x' }, false],
  [{ id: 'pair', vars: [{ name: 'A' }, { name: 'B' }] }, { A: 'x' }, false],
  [{ id: 'pair', vars: [{ name: 'A' }, { name: 'B', optional: true }] }, { A: 'x' }, true],
  [{ id: 'known' }, { SECOND: 'x' }, true],
])('%j in %j is satisfied: %s', (method, env, expected) => {
  expect(satisfiedMethod([method], env, { known: ['FIRST', 'SECOND'] }) === method).toBe(expected);
});
