import { createPublicKey, generateKeyPairSync } from 'node:crypto';
import { AgentCard, verifyAgentCardSignature } from '@a2a-js/sdk';
import { describe, expect, test, vi } from 'vitest';
import { conform } from '../../../conformance/index.js';
import { BINDINGS, sdkClient } from '../clients.fixture.js';
import { exchange, http, rpcClient, serve } from '../inbound.fixture.js';

const TOKEN = 'the-token-of-this-test';
const skill = (id) => ({ id, name: id, description: id, tags: [id] });
const CARD = '/.well-known/agent-card.json';
const cardAt = (url, headers) => http(url + CARD, { method: 'GET', headers });

test.each(BINDINGS)(
  'the card says what the config does, and over %s only a caller with a token gets its further skills',
  async (binding) => {
    vi.stubEnv('CODEX_A2A_BEARER_TOKEN', TOKEN);
    const card = { name: 'Shop', description: 'Knows the shop.', skills: [skill('open')] };
    const { url } = await serve({
      grpcPort: 0,
      cards: { agent: { ...card, extendedSkills: [skill('inner')] } },
    });
    expect((await cardAt(url)).body).toMatchObject(card);
    expect((await (await sdkClient(url, binding, TOKEN)).extendedCard()).skills).toEqual([
      skill('open'),
      skill('inner'),
    ]);
    await expect((await sdkClient(url, binding)).extendedCard()).rejects.toThrow(/token|401/);
  },
);

describe('a signed card with a token scheme', () => {
  const authorization = `Bearer ${TOKEN}`;
  const SHARED =
    'capabilities defaultInputModes defaultOutputModes description name securitySchemes signatures skills version';
  const fields = (own) => `${SHARED} ${own}`.split(' ').sort();
  const CURRENT = fields('securityRequirements supportedInterfaces');
  const LEGACY = fields('preferredTransport protocolVersion security supportsAuthenticatedExtendedCard url');
  const MIXED = [...new Set([...CURRENT, ...LEGACY])].sort();
  const fieldsOf = (card) => Object.keys(card).sort();

  async function signed() {
    const pem = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });
    vi.stubEnv('CARD_KEY', pem);
    vi.stubEnv('CODEX_A2A_BEARER_TOKEN', TOKEN);
    vi.spyOn(console, 'debug').mockImplementation(() => {});
    const cards = { agent: { extendedSkills: [skill('inner')] } };
    const { url } = await serve({ signingKeyEnv: 'CARD_KEY', grpcPort: 0, cards });
    return { url, verify: verifyAgentCardSignature(async () => createPublicKey(pem)) };
  }

  test('has only the fields of the version that is named, and those of both if none that is served is', async () => {
    const { url } = await signed();
    const named = await Promise.all(
      ['1.0', '1.0.1', '0.3', '', '2.0'].map(
        async (version) => (await cardAt(url, { 'a2a-version': version })).body,
      ),
    );
    expect(named.map(fieldsOf)).toEqual([CURRENT, CURRENT, LEGACY, MIXED, MIXED]);
    expect(named[0].securitySchemes).toEqual({
      bearerAuth: { httpAuthSecurityScheme: { scheme: 'Bearer' } },
    });
    expect(named[2].securitySchemes).toEqual({ bearerAuth: { type: 'http', scheme: 'Bearer' } });
    expect(named[2].capabilities).not.toHaveProperty('extendedAgentCard');
    expect((await cardAt(url)).body).toEqual(named[3]);
    expect((await http(`${url + CARD}?A2A-Version=1.0`, { method: 'GET' })).body).toEqual(named[0]);
  });

  test('is cached for each version apart', async () => {
    const { url } = await signed();
    const { etag } = (await cardAt(url, { 'a2a-version': '1.0' })).headers;
    for (const [version, status] of [
      ['1.0', 304],
      ['0.3', 200],
      ['', 200],
    ]) {
      const headers = { 'a2a-version': version, 'if-none-match': etag };
      const response = (await exchange(url + CARD, { method: 'GET', headers })).resume();
      expect([response.statusCode, response.headers.vary]).toEqual([status, 'A2A-Version']);
    }
  });

  test('is extended in the version of the call, and then kept from shared caches', async () => {
    const { url } = await signed();
    const { call } = rpcClient(url, { authorization });
    expect(fieldsOf((await call('GetExtendedAgentCard')).result)).toEqual(CURRENT);
    expect(fieldsOf((await call('agent/getAuthenticatedExtendedCard')).result)).toEqual(LEGACY);

    const get = (headers) => [`${url}/extendedAgentCard`, { method: 'GET', headers }];
    const { body, headers } = await http(...get({ authorization }));
    expect([fieldsOf(body), headers['cache-control']]).toEqual([CURRENT, 'private, no-cache']);
    expect(headers.vary).toMatch(/A2A-Version.*Authorization/);
    const again = { 'if-none-match': headers.etag };
    expect((await exchange(...get({ ...again, authorization }))).statusCode).toBe(304);
    expect((await http(...get(again))).status).toBe(401);
  });

  test.each(BINDINGS)('verifies as extended over %s, unless it has been changed', async (binding) => {
    const { url, verify } = await signed();
    const card = await (await sdkClient(url, binding, TOKEN)).extendedCard();
    await verify(card);
    for (const change of [
      { skills: card.skills.slice(0, 1) },
      { securitySchemes: {} },
      { supportedInterfaces: [] },
    ])
      await expect(verify({ ...card, ...change })).rejects.toThrow('No valid signatures');
    // The SDK leaves the schemes out of its own form of a card. A signature for that would vouch for any scheme.
    await expect(verify(AgentCard.fromJSON(card))).rejects.toThrow('No valid signatures');
  });
});

test('a card for an agent that is not served is a mistake', async () => {
  await expect(serve({ cards: { agnet: {} } })).rejects.toThrow(
    'cards.agnet: is not among the agents. Did you mean "agent"?',
  );
});

test.each([
  ['ed25519', {}],
  ['ec', { namedCurve: 'P-256' }],
  ['rsa', { modulusLength: 2048 }],
])(
  'a card signed with an %s key verifies as served, by the SDK and by the specification, and can be cached',
  async (type, options) => {
    const pem = generateKeyPairSync(type, options).privateKey.export({ type: 'pkcs8', format: 'pem' });
    vi.stubEnv('CARD_KEY', pem);
    vi.stubEnv('CODEX_A2A_BEARER_TOKEN', TOKEN);
    vi.spyOn(console, 'debug').mockImplementation(() => {});
    const { url } = await serve({ signingKeyEnv: 'CARD_KEY' });
    const { body: card, headers } = await cardAt(url);
    const [cardKey] = (await http(`${url}/.well-known/jwks.json`, { method: 'GET' })).body.keys;
    expect(cardKey).not.toHaveProperty('d');

    const verify = verifyAgentCardSignature(async () => createPublicKey({ key: cardKey, format: 'jwk' }));
    await verify(card);
    await expect(verify({ ...card, securitySchemes: {} })).rejects.toThrow('No valid signatures');
    const report = await conform(url, {
      only: ['card.signature-valid'],
      cardKey,
      tokenEnv: 'CODEX_A2A_BEARER_TOKEN',
    });
    expect(report.counts).toMatchObject({ passed: 1, failed: 0 });

    const again = await exchange(url + CARD, {
      method: 'GET',
      headers: { 'if-none-match': headers.etag },
    });
    expect([headers['cache-control'], again.statusCode]).toEqual(['max-age=300', 304]);
  },
);

test('a variable that holds no key is named', async () => {
  vi.stubEnv('CARD_KEY', 'not a key');
  await expect(serve({ signingKeyEnv: 'CARD_KEY' })).rejects.toThrow('signingKeyEnv: CARD_KEY holds no');
});
