import { createPublicKey, generateKeyPairSync } from 'node:crypto';
import { verifyAgentCardSignature } from '@a2a-js/sdk';
import { expect, test, vi } from 'vitest';
import { conform } from '../../../conformance/index.js';
import { BINDINGS, sdkClient } from '../clients.fixture.js';
import { exchange, http, serve } from '../inbound.fixture.js';

const TOKEN = 'the-token-of-this-test';
const skill = (id) => ({ id, name: id, description: id, tags: [id] });
const cardAt = (url) => http(`${url}/.well-known/agent-card.json`, { method: 'GET' });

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

    const again = await exchange(`${url}/.well-known/agent-card.json`, {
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
