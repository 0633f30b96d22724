import { expect, onTestFinished, test, vi } from 'vitest';
import { tempFolder } from '../../core/router.fixture.js';
import { http } from '../../adapters/a2a-inbound/inbound.fixture.js';
import {
  authOf,
  newKey,
  passSeconds,
  secondsFromNow,
  serve,
  serveWith,
  startProvider,
} from './provider.fixture.js';

const fetchesOf = ({ requests }) => requests.filter((path) => path.includes('openid-configuration')).length;
const many = (make) => Promise.all(Array.from({ length: 30 }, make));

test('a new key works at once, and a withdrawn one stops within five minutes', async () => {
  const { provider, statusFor } = await serve();
  const old = await provider.tokenOf('alice');
  expect(await statusFor(old)).toBe(200);
  const key = newKey('EdDSA');
  provider.useKeys(key, ...provider.keys);
  expect([await statusFor(provider.tokenOf('alice')), await statusFor(old)]).toEqual([200, 200]);
  provider.useKeys(key);
  passSeconds(301);
  expect([await statusFor(old), await statusFor(provider.tokenOf('alice'))]).toEqual([401, 200]);
});

test('an outage that is long over keeps no withdrawn key alive', async () => {
  const { provider, statusFor } = await serve();
  const old = await provider.sign({ exp: secondsFromNow(7200) });
  expect(await statusFor(old)).toBe(200);
  provider.goDown();
  passSeconds(301);
  expect(await statusFor(old)).toBe(200);
  provider.comeBack();
  provider.useKeys(newKey());
  passSeconds(301);
  expect(await statusFor(old)).toBe(401);
});

test('a token that has been taken expires all the same', async () => {
  const { provider, statusFor } = await serve();
  const token = await provider.sign({ exp: secondsFromNow(120) });
  expect([await statusFor(token), await statusFor(token)]).toEqual([200, 200]);
  passSeconds(130);
  expect(await statusFor(token)).toBe(401);
});

test("a new key under the old one's name works, as does a token that names no key", async () => {
  const { provider, statusFor } = await serve();
  provider.useKeys(newKey('ES256', 'key'));
  expect(await statusFor(provider.sign())).toBe(200);
  passSeconds(3);
  provider.useKeys(newKey(), newKey('ES256', 'key'));
  const key = provider.keys[1];
  expect(await statusFor(provider.sign({}, { key }))).toBe(200);
  expect(await statusFor(provider.sign({}, { key, kid: undefined }))).toBe(200);
});

test.each([
  [401, () => {}],
  [503, (provider) => provider.goDown()],
])('many tokens of unknown keys get %i, and the provider is seldom asked', async (status, prepare) => {
  const began = Date.now();
  const { provider, statusFor } = await serve();
  const good = await provider.tokenOf('alice');
  expect(await statusFor(good)).toBe(200);
  prepare(provider);
  expect(new Set(await many(() => statusFor(provider.sign({}, { key: newKey() }))))).toEqual(
    new Set([status]),
  );
  expect(new Set(await many(() => statusFor(good)))).toEqual(new Set([200]));
  expect(fetchesOf(provider)).toBeLessThanOrEqual(1 + (Date.now() - began) / 1990);
});

test('a router starts while its provider is down, asks callers to wait, and logs that once', async () => {
  const provider = await startProvider();
  const token = await provider.tokenOf('alice');
  provider.goDown();
  const { call, statusFor, send, logLines } = await serveWith(() => [authOf(provider)]);
  const { status, headers, body } = await call(token);
  expect([status, headers['retry-after'], headers['www-authenticate']]).toEqual([503, '2', undefined]);
  expect(body.error.data[0]).toMatchObject({ reason: 'ISSUER_UNAVAILABLE', metadata: { retryable: 'true' } });
  expect(await statusFor(provider.sign({}, { key: Buffer.alloc(32), alg: 'HS256' }))).toBe(401);
  expect((await send("the owner's")).status.state).toBe('TASK_STATE_COMPLETED');
  passSeconds(3);
  expect(await statusFor(token)).toBe(503);

  provider.comeBack();
  passSeconds(3);
  expect(await statusFor(token)).toBe(200);
  expect(
    logLines.map(JSON.parse).flatMap(({ msg }) => (msg.includes('identity provider') ? msg : [])),
  ).toEqual(["cannot get the identity provider's keys", 'the identity provider answers again']);
});

test('while the provider is down its last keys serve for a day, also after a restart', async () => {
  const stateDir = tempFolder();
  const { provider, router, ...first } = await serve({}, { stateDir });
  expect(await first.statusFor(provider.sign())).toBe(200);
  await router.stop();
  provider.goDown();
  passSeconds(23 * 3600);
  const { statusFor } = await serveWith(() => [authOf(provider)], { stateDir });
  expect(await statusFor(provider.sign())).toBe(200);
  passSeconds(2 * 3600);
  expect(await statusFor(provider.sign())).toBe(503);
});

test('a provider that never answers holds up neither the start nor the stop', async () => {
  const provider = await startProvider();
  // The fetch's own time limit would end the wait too.
  const timeout = vi.spyOn(AbortSignal, 'timeout').mockReturnValue(new AbortController().signal);
  onTestFinished(() => timeout.mockRestore());
  let isClosed = false;
  provider.answer = ({ socket }) => socket.on('close', () => (isClosed = true));
  const { router } = await serveWith(() => [authOf(provider)]);
  await expect.poll(() => provider.requests).toHaveLength(1);
  await router.stop();
  await expect.poll(() => isClosed).toBe(true);
});

test.each([
  ['jwksUrl', ({ url }) => ({ jwksUrl: `${url}/jwks` })],
  ["OAuth's own metadata", () => ({})],
])('without OpenID discovery, keys are found by %s and the card names none', async (_, optionsOf) => {
  const provider = await startProvider();
  provider.answer = (request, response) => {
    if (request.url.includes('openid')) return response.writeHead(404).end();
    request.url = request.url.replace('oauth-authorization-server', 'openid-configuration');
    return false;
  };
  const { url, statusFor } = await serveWith(() => [authOf(provider, optionsOf(provider))]);
  expect(await statusFor(provider.tokenOf('alice'))).toBe(200);
  const { body } = await http(`${url}/.well-known/agent-card.json`, { method: 'GET' });
  expect(Object.keys(body.securitySchemes)).toEqual(['bearerAuth']);
});
