import dns from 'node:dns';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { answerOf, startRouter, statusTextOf } from '../../../core/router.fixture.js';
import { a2aPeer } from '../index.js';
import { cardFor } from '../peers.fixture.js';
import { echoPeer, FAR_HOST, gateway, identityProvider, privateAuthority, tunnels } from './gates.fixture.js';

/** A peer with a private certificate, called by the name `host`. `callPort` takes its calls. */
async function securePeer(binding, host, { tls } = {}, grpcTls = tls) {
  const peer = await echoPeer({ binding, tls: grpcTls });
  const grpcPort = peer.grpcUrl && new URL(peer.grpcUrl).port;
  const card = cardFor(grpcPort ? `${host}:${grpcPort}` : '/a2a', { binding });
  const { port } = await gateway(peer.url, () => true, { tls, card });
  return { peer, url: `https://${host}:${port}`, callPort: grpcPort ?? port };
}

const routerTo = (options) => startRouter({ backend: a2aPeer(options) });

/** Has every name resolve to this machine. */
function resolveToLoopback() {
  const { lookup } = dns;
  const spy = vi.spyOn(dns, 'lookup').mockImplementation((_name, ...rest) => lookup('127.0.0.1', ...rest));
  onTestFinished(() => spy.mockRestore());
}

describe.each(['JSONRPC', 'GRPC'])('over %s', (binding) => {
  test('a private authority is trusted once caFile names it, and loopback passes by the proxy', async () => {
    const authority = privateAuthority();
    const { url } = await securePeer(binding, '127.0.0.1', authority);
    const proxy = await tunnels();
    expect(statusTextOf(await (await routerTo({ url })).send('a'))).toMatch(/^A2A_UNREACHABLE.*caFile/);
    const { send } = await routerTo({ url, caFile: authority.caFile });
    expect([answerOf(await send('a')), proxy.asked]).toEqual(['Re: a', []]);
  });

  test.each(['http', 'https'])(
    'an %s proxy carries the card, the token and the calls, and sees no credentials',
    async (kind) => {
      const { tls, caFile } = privateAuthority();
      const { url, callPort } = await securePeer(binding, FAR_HOST, { tls });
      const { oauth } = await identityProvider({ tls });
      const proxy = await tunnels({ login: 'me:p%40ss@', tls: kind === 'https' ? tls : undefined });
      expect(answerOf(await (await routerTo({ url, caFile, oauth })).send('a'))).toBe('Re: a');
      expect(proxy.asked.map(({ target }) => target)).toEqual([
        new URL(oauth.tokenUrl).host,
        new URL(url).host,
        `${FAR_HOST}:${callPort}`,
      ]);
      for (const { headers } of proxy.asked)
        expect([headers['proxy-authorization'], headers.authorization]).toEqual([
          `Basic ${btoa('me:p@ss')}`,
          undefined,
        ]);
    },
  );

  test('NO_PROXY takes the peer off the proxy, and leaves a provider on another port on it', async () => {
    resolveToLoopback();
    const { tls, caFile } = privateAuthority();
    const { url, callPort } = await securePeer(binding, FAR_HOST, { tls });
    const { oauth } = await identityProvider({ tls });
    const proxy = await tunnels();
    vi.stubEnv('NO_PROXY', `other.test, ${new URL(url).host},.test:${callPort}`);
    expect(answerOf(await (await routerTo({ url, caFile, oauth })).send('a'))).toBe('Re: a');
    expect(proxy.asked.map(({ target }) => target)).toEqual([new URL(oauth.tokenUrl).host]);
  });

  test.each([
    ['refuses', (socket) => socket.end('HTTP/1.1 407 Who?\r\n\r\n'), /HTTP status 407 from the proxy/],
    [
      'cannot reach the peer',
      (socket) => socket.end('HTTP/1.1 502 No\r\n\r\n'),
      /HTTP status 502 from the proxy/,
    ],
    ['hangs up', (socket) => socket.destroy(), /ECONNRESET from the proxy/],
  ])('a proxy that %s proves that nothing was sent', async (_, refuse, message) => {
    const { tls, caFile } = privateAuthority();
    const { url, peer } = await securePeer(binding, FAR_HOST, { tls });
    const proxy = await tunnels({ login: 'me:hush@' });
    const { send, logLines } = await routerTo({ url, caFile });
    await send('a');
    proxy.refuse = refuse;
    const task = await send('b');
    expect([task.metadata.errorCode, statusTextOf(task), peer.heard]).toEqual([
      'a2a_unreachable',
      expect.stringMatching(message),
      ['a'],
    ]);
    expect(JSON.stringify([task, logLines])).not.toContain('hush');
  });
});

test("behind a proxy, the certificate must still be for the peer's name", async () => {
  const { tls, caFile } = privateAuthority();
  const { url } = await securePeer('JSONRPC', `other.${FAR_HOST}`, { tls });
  await tunnels();
  expect(statusTextOf(await (await routerTo({ url, caFile })).send('a'))).toContain(
    'ERR_TLS_CERT_ALTNAME_INVALID',
  );
});

test.each([
  ['has no TLS', () => null],
  ['has a certificate of another authority', () => privateAuthority().tls],
])('a gRPC port that %s gets nothing', async (_, grpcTls) => {
  const { tls, caFile } = privateAuthority();
  const { url, peer } = await securePeer('GRPC', FAR_HOST, { tls }, grpcTls());
  await tunnels();
  const task = await (await routerTo({ url, caFile })).send('a');
  expect([task.metadata.errorCode, peer.metadata]).toEqual(['a2a_unreachable', []]);
});

test('caFile adds to NODE_EXTRA_CA_CERTS', async () => {
  const authority = privateAuthority();
  const { url } = await securePeer('JSONRPC', '127.0.0.1', authority);
  vi.stubEnv('NODE_EXTRA_CA_CERTS', authority.caFile);
  expect(answerOf(await (await routerTo({ url, caFile: privateAuthority().caFile })).send('a'))).toBe(
    'Re: a',
  );
});
