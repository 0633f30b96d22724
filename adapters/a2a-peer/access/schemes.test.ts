import { expect, test, vi } from 'vitest';
import { securityOf } from '../client/card-security.js';
import { cardFor, rawPeer } from '../peers.fixture.js';
import { doctor } from './gates.fixture.js';
import { compareSchemes } from './schemes.js';

const tokenUrl = 'https://id.test/token';
const securitySchemes = {
  key: { type: 'apiKey', in: 'header', name: 'X-API-Key' },
  query: { type: 'apiKey', in: 'query', name: 'key' },
  cookie: { type: 'apiKey', in: 'cookie', name: 'session' },
  bearer: { type: 'http', scheme: 'Bearer' },
  basic: { type: 'http', scheme: 'basic' },
  oauth: { type: 'oauth2', flows: { clientCredentials: { tokenUrl } } },
  oidc: { type: 'openIdConnect' },
  mtls: { type: 'mutualTLS' },
};
const key = { headersEnv: { 'x-api-key': 'K' } };

test.each([
  [[{ key: [] }], key, 'has what the card asks for: "key"'],
  [[{ key: [] }, { bearer: [] }], { tokenCommand: ['a'] }, 'has what the card asks for: "bearer"'],
  [[{ cookie: [] }], { headersEnv: { Cookie: 'C' } }, 'has what'],
  [[{ basic: [] }], { headersEnv: { Authorization: 'A' } }, 'has what'],
  [[{ oidc: ['a2a'] }], { tokenEnv: 'T' }, 'has what'],
  [[{ oauth: ['a2a'] }], { oauth: { tokenUrl, scopes: ['a2a'] } }, 'has what'],
  [[{ key: [] }, {}], {}, 'allows calls without credentials'],
])('%j is met by %j', (security, options, words) => {
  expect(compareSchemes(securityOf({ securitySchemes, security }), options)).toEqual([
    { id: 'peer_security', ok: true, message: expect.stringContaining(words) },
  ]);
});

test.each([
  [[{ key: [] }], { tokenEnv: 'T' }, /header "X-API-Key" \(add it to headersEnv\)/],
  [[{ key: [], bearer: [] }], key, /asks for a bearer token \(set tokenEnv, tokenCommand or oauth\)\.$/],
  [[{ key: [] }, { oauth: [] }], {}, /X-API-Key.*, or an OAuth token.*id\.test/],
  [[{ basic: [] }], { tokenEnv: 'T' }, /"basic" authentication/],
  [[{ oauth: ['a2a', 'pay'] }], { oauth: { tokenUrl, scopes: ['a2a'] } }, /the scope "pay" \(/],
  [[{ oauth: [] }], { oauth: { tokenUrl: 'https://other.test' } }, /a token from "https:\/\/id\.test/],
  [[{ query: [] }], key, /"query".*cannot send/],
  [[{ mtls: [] }], key, /client certificate.*cannot send/],
  [[{ 'odd\n': [] }], key, /"odd\\n".*does not explain/],
])('%j is not met by %j', (security, options, words) => {
  expect(compareSchemes(securityOf({ securitySchemes, security }), options)).toEqual([
    { id: 'peer_security', ok: true, warning: true, message: expect.stringMatching(words) },
  ]);
});

test('doctor compares a card that lists a scheme without requiring it, and tries a call', async () => {
  const card = (url) => ({
    ...cardFor(url),
    securitySchemes: { key: { apiKeySecurityScheme: { location: 'header', name: 'X-API-Key' } } },
  });
  const peer = await rawPeer(
    ({ error }) => error(-32001, 'no', peer.calls.at(-1).headers['x-api-key'] ? 200 : 401),
    card,
  );
  expect(await doctor({ url: peer.url })).toMatchObject([
    { id: 'agent_card', ok: true },
    { id: 'peer_security', warning: true },
    { id: 'peer_token', ok: false },
  ]);
  vi.stubEnv('K', 'a-key');
  expect((await doctor({ url: peer.url, ...key })).map(({ ok, warning }) => ok && !warning)).toEqual([
    true,
    true,
  ]);
});
