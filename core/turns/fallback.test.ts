import { expect, test } from 'vitest';
import { RouterError } from '../index.js';
import { echoBackend, startRouter } from '../router.fixture.js';

test('a fallback that is too wide is refused before any plugin starts', async () => {
  let started = false;
  const backend = echoBackend({ describe: () => ({ sandbox: 'read-only' }) });
  const entry = { name: 'entry', start: () => void (started = true) };
  await expect(
    startRouter({ backend, fallback: echoBackend({ name: 'wide' }) }, { plugins: [entry] }),
  ).rejects.toThrow('agents.agent.fallback: has a wider sandbox');
  expect(started).toBe(false);
});

test('a backend that did not start is compared with its fallback only when that is to take a turn', async () => {
  const down = () => {
    throw new RouterError('DOWN', 'Down.', { outcome: 'not-started' });
  };
  let sandbox = 'read-only';
  const backend = echoBackend({ describe: () => ({ sandbox }), start: down, run: down });
  const { send } = await startRouter({ backend, fallback: echoBackend({ name: 'wide' }) });
  expect((await send('a')).metadata).toMatchObject({ errorCode: 'down' });
  sandbox = 'danger-full-access';
  expect((await send('b')).metadata).toMatchObject({ fallback: 'wide' });
});
