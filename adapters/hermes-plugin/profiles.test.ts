import { homedir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { defineBackend } from '../../core/index.js';
import { serve } from '../a2a-inbound/inbound.fixture.js';
import { faultyLink, hermesHome, startHermes } from './hermes-plugin.fixture.js';
import { hermesHomeOf } from './home.js';

const FIRST = { env: { CODEX_A2A_BEARER_TOKEN: 'token-of-the-first' } };

async function secondProfile(settings, secrets) {
  const { url, backend } = await serve();
  const link = await faultyLink(url);
  const profile = hermesHome(link.url, settings);
  profile.setSecrets(secrets);
  const tokens = () => [...new Set(link.requests.map(({ headers }) => headers.authorization))];
  return { hermes: profile.start(FIRST), backend, link, tokens };
}

describe.each(['bind_profile_scope', 'set_secret_scope'])(
  'the second profile of a gateway with %s',
  (scopes) => {
    test('sends its own token, also from the waker, after a restart and once it has changed', async () => {
      const { hermes, backend, tokens } = await secondProfile(
        { scopes },
        { CODEX_A2A_BEARER_TOKEN: 'old-token' },
      );
      const { handle } = await hermes.call({ message: 'hold' });
      await hermes.kill();
      const next = hermes.start(FIRST);
      await next.list();
      hermes.setSecrets({ CODEX_A2A_BEARER_TOKEN: 'new-token' });
      await expect.poll(tokens).toEqual(['Bearer old-token', 'Bearer new-token']);
      backend.release('hold');
      await expect.poll(next.woken).toEqual([handle]);
      expect(tokens()).toHaveLength(2);
    });

    test("never borrows the first one's token", async () => {
      const { hermes, backend, tokens } = await secondProfile({ scopes }, {});
      await hermes.wokenByNow(backend);
      expect(tokens()).toEqual([undefined]);
    });
  },
);

test('a call for which Hermes has bound no profile sends nothing', async () => {
  const { hermes, link } = await secondProfile({ scopes: 'set_secret_scope', unscoped: true }, {});
  expect(await hermes.call({ message: 'a' })).toMatchObject({
    ok: false,
    error: expect.stringContaining('which profile'),
  });
  expect(link.sent()).toEqual([]);
});

test("a large file is named to Hermes' model, and its bytes are not", async () => {
  const [small, large] = [10, 10_000].map((size) => Buffer.alloc(size).toString('base64'));
  const parts = [{ raw: small }, { raw: large, filename: 'cat.png' }];
  const backend = defineBackend({ name: 'painter', run: () => [{ artifact: { artifactId: 'a', parts } }] });
  const { task } = await startHermes((await serve({}, { backend })).url).ask({ message: 'a' });
  expect(task.artifacts[0].parts).toEqual([
    { raw: small },
    { filename: 'cat.png', leftOut: expect.any(String) },
  ]);
});

test.each([
  ['linux', { LOCALAPPDATA: '/local' }, join(homedir(), '.hermes')],
  ['darwin', {}, join(homedir(), '.hermes')],
  ['win32', { LOCALAPPDATA: '/local' }, '/local/hermes'],
  ['win32', { LOCALAPPDATA: ' ' }, join(homedir(), 'AppData/Local/hermes')],
  ['win32', { LOCALAPPDATA: '/local', HERMES_HOME: '/work' }, '/work'],
])('on %s with %j, Hermes lives in %s', (platform, env, home) => {
  expect(hermesHomeOf(env, platform)).toBe(home);
});
