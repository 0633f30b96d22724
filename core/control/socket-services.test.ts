import { expect, test } from 'vitest';
import { ControlClient } from '../index.js';
import { echoBackend, startRouter } from '../router.fixture.js';
import { deferred } from './index.js';

const MESSAGES = 500;

/** A service that sends large messages as fast as `send` lets it. */
async function flooding() {
  const [flood, done] = [{ sent: 0 }, deferred()];
  const service = async (send) => async () => {
    for (; flood.sent < MESSAGES; flood.sent++) await send('x'.repeat(100_000));
    done.resolve();
  };
  const plugins = [{ name: 'flood', setup: (_router, host) => host.serve('flood', service) }];
  const { stateDir } = await startRouter({ backend: echoBackend() }, { plugins });
  return { flood, done: done.promise, client: new ControlClient(stateDir) };
}

test('a client without settings attaches to a router that shares none', async () => {
  const { client } = await flooding();
  await expect(client.attach('flood', {})).rejects.toMatchObject({ code: 'SETTINGS_DIFFER' });
  (await client.attach('flood')).close();
});

test('a service sends no faster than its client reads, and does not wait for one that has gone', async () => {
  const { flood, done, client } = await flooding();
  const attachment = await client.attach('flood');
  attachment.send('go');
  let read = 0;
  for await (const message of attachment.messages) {
    expect(message).toHaveLength(100_000);
    expect(flood.sent - read).toBeLessThan(MESSAGES / 2);
    if (++read === 100) break;
  }
  await done;
  expect(flood.sent).toBe(MESSAGES);
});
