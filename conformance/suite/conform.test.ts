import { generateKeyPairSync, sign } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'safe-stable-stringify';
import { expect, test, vi } from 'vitest';
import { cardFor, rawPeer } from '../../adapters/a2a-peer/peers.fixture.js';
import { a2aInbound } from '../../adapters/index.js';
import { tempFolder } from '../../core/router.fixture.js';
import { otherNodes, postgres } from '../../plugins/index.js';
import { assertConforms, conform, junitReport, textReport } from '../index.js';
import { brokenServer } from './broken-server.fixture.js';
import { goodServer, obligingBackend, PROMPTS, TOKENS } from './suite.fixture.js';

test('one call checks a backend, and spends no more turns than it has announced', async () => {
  const backend = obligingBackend();
  const plans = [];
  const onPlan = ({ turns }) => plans.push({ turns, spent: backend.turns.length });
  const { counts } = await assertConforms(backend, { prompts: PROMPTS, onPlan });
  expect(counts.passed).toBeGreaterThan(150);
  expect(plans).toEqual([{ turns: expect.any(Number), spent: 0 }]);
  expect(backend.turns.length).toBeLessThanOrEqual(plans[0].turns);
});

test('that call throws the request, the reply and what was expected', async () => {
  const backend = obligingBackend({ run: () => [{ status: { state: 'TASK_STATE_REJECTED' } }] });
  await expect(assertConforms(backend, { only: ['send.completes'] })).rejects.toThrow(
    /FAIL {2}send.completes \(MUST, conformance.md\).*Expected TASK_STATE_COMPLETED.*Request:.*GetTask.*Reply:.*REJECTED/s,
  );
});

test('a missing prompt, or one that does not do its job, is a skip with its reason', async () => {
  const options = {
    prompts: { ask: 'hello' },
    only: ['cancel.running', 'question.answer'],
    bindings: ['JSONRPC'],
  };
  expect((await conform(obligingBackend(), options)).results).toMatchObject([
    { outcome: 'skipped', reason: 'no long prompt was given' },
    { outcome: 'skipped', reason: 'the ask prompt left its task in TASK_STATE_COMPLETED' },
  ]);
});

test("a config's own state and entries stay untouched, and the suite's are gone afterwards", async () => {
  const stateDir = join(tempFolder(), 'state');
  const entry = a2aInbound({ agents: ['one'], port: 0 });
  const used = [];
  const spy = { name: 'spy', setup: (_, host) => void used.push(host.stateDir) };
  const agents = { one: { backend: obligingBackend() }, two: { backend: obligingBackend() } };
  const variables = Object.keys(process.env);
  const { results } = await conform(
    { stateDir, agents, plugins: [entry, spy] },
    { only: ['card.published'] },
  );
  expect(results.map(({ agent, outcome }) => `${agent} ${outcome}`)).toEqual(['one passed', 'two passed']);
  expect([stateDir, ...used].map(existsSync)).toEqual([false, false, false]);
  expect([entry.url, Object.keys(process.env)]).toEqual([undefined, variables]);
});

test('no report shows a token, even one that the server repeats', async () => {
  const { url, options } = await goodServer();
  const echo = {
    request: ({ method, headers }) => method && { error: { code: 1, message: headers.authorization } },
  };
  const report = await conform(await brokenServer(url, echo), { ...options, only: ['task.unknown'] });
  for (const text of [textReport(report), junitReport(report), JSON.stringify(report)]) {
    expect(text).toContain('Bearer [hidden]');
    expect(text).not.toContain(TOKENS.ALICE_TOKEN);
  }
});

test('a card cannot lead the suite and its token to another host', async () => {
  vi.stubEnv('ALICE_TOKEN', TOKENS.ALICE_TOKEN);
  const other = await rawPeer(({ result }) => result({}));
  // The unspecified address is no loopback name, yet a call to it would reach the listener above.
  const { url } = await rawPeer(
    () => {},
    () => cardFor(other.url.replace('127.0.0.1', '0.0.0.0')),
  );
  const { results } = await conform(url, { tokenEnv: 'ALICE_TOKEN', only: ['task.unknown'] });
  expect(results).toMatchObject([{ outcome: 'skipped', reason: expect.stringContaining('another host') }]);
  expect(other.calls).toEqual([]);
});

test.each([
  ['as it was signed', {}, 'passed'],
  ['changed since', { name: 'impostor' }, 'failed'],
])('a card that is %s has its signature judged', async (_, change, outcome) => {
  // Node 20 can deadlock if it collects garbage while a key object that it has generated is exported as a JWK.
  const { publicKey, privateKey } = generateKeyPairSync('ed25519', { publicKeyEncoding: { format: 'jwk' } });
  const encoded = (value) => Buffer.from(stringify(value)).toString('base64url');
  const signedCard = (address) => {
    const card = cardFor(address);
    const header = encoded({ alg: 'EdDSA', kid: 'one', typ: 'JOSE' });
    const signature = sign(null, Buffer.from(`${header}.${encoded(card)}`), privateKey).toString('base64url');
    return { ...card, ...change, securityRequirements: [], signatures: [{ protected: header, signature }] };
  };
  const { url } = await rawPeer(() => {}, signedCard);
  const only = ['card.signature-form', 'card.signature-valid'];
  const { results } = await conform(url, { only, cardKey: publicKey });
  expect(results).toMatchObject([{ outcome: 'passed' }, { outcome }]);
});

test("a node's config is checked without its database, whose tasks are the user's", async () => {
  const config = () => ({
    agents: { own: { backend: obligingBackend() }, remote: { backend: otherNodes({ agent: 'remote' }) } },
    plugins: [postgres({ urlEnv: 'NO_SUCH_DATABASE', node: 'a' })],
  });
  expect((await conform(config, { only: ['card'], agents: ['own'] })).ok).toBe(true);
  await expect(conform(config, { only: ['card'] })).rejects.toThrow('"remote" runs on other nodes');
});
