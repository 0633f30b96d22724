import { expect, test } from 'vitest';
import { echoBackend, startRouter } from '../router.fixture.js';

const provider = { name: 'provider', setup: (_router, host) => host.services.provide('clock', { now: 7 }) };

test("a plugin finds another's service at its start, in whichever order they are listed, and no other router's", async () => {
  const found = [];
  const user = {
    name: 'user',
    start: (_router, { services }) => void found.push(services.get('clock'), services.get('toString')),
  };
  await startRouter({ backend: echoBackend() }, { plugins: [user, provider] });
  await startRouter({ backend: echoBackend() }, { plugins: [user] });
  expect(found).toEqual([{ now: 7 }, undefined, undefined, undefined]);
});

test('a service that is provided twice stops the start', async () => {
  await expect(startRouter({ backend: echoBackend() }, { plugins: [provider, provider] })).rejects.toThrow(
    'plugins[1] ("provider") failed to start: Another plugin provides "clock" already.',
  );
});
