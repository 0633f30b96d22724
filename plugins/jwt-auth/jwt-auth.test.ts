import { createPublicKey } from 'node:crypto';
import { UnsecuredJWT } from 'jose';
import { describe, expect, test, vi } from 'vitest';
import { BINDINGS, sdkClient } from '../../adapters/a2a-inbound/clients.fixture.js';
import { http, rpcClient } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { a2aInbound, mcpOutbound } from '../../adapters/index.js';
import { repository, shellBackend } from '../../adapters/kits/agent/diffs/git.fixture.js';
import { WORKSPACE_URI } from '../../adapters/kits/agent/index.js';
import { diagnose } from '../../config-schema/diagnose.js';
import { OPERATOR } from '../../core/index.js';
import { answerOf, echoBackend, startRouter, statusTextOf, tempFolder } from '../../core/router.fixture.js';
import { bearerAuth, budgets, gitWorktrees } from '../index.js';
import { spending } from '../usage/usage.fixture.js';
import {
  AUDIENCE,
  authOf,
  bearer,
  newKey,
  passSeconds,
  secondsFromNow,
  serve,
  serveWith,
  startProvider,
} from './provider.fixture.js';

const allow = [
  { scope: 'use:agent', agents: ['agent'] },
  { scope: 'use:other', agents: ['other'] },
];

describe.each(BINDINGS)('over %s', (binding) => {
  test("a provider's callers have their own tasks, and the agents of their scopes", async () => {
    const { url, provider, backend } = await serve({ allow });
    const client = async (name, scope, path = '') =>
      sdkClient(url + path, binding, await provider.tokenOf(name, { scope }));
    const task = await (await client('alice', 'use:agent')).send('hello');
    expect(answerOf(task)).toBe('hello');
    expect((await (await client('alice', 'use:agent')).get({ id: task.id })).id).toBe(task.id);
    await expect((await client('bob', 'use:agent')).get({ id: task.id })).rejects.toThrow(
      'no task with this id',
    );
    await expect((await client('bob', 'use:agent', '/agents/other')).send('a')).rejects.toThrow(
      'not good for this agent',
    );
    await expect((await client('bob', '')).send('a')).rejects.toThrow(
      'no scope or claim that gives an agent',
    );
    const expired = await sdkClient(url, binding, await provider.sign({ exp: secondsFromNow(-60) }));
    await expect(expired.send('a')).rejects.toThrow('has expired');
    expect(backend.runs).toEqual(['hello']);
  });

  test("a reload that gives the agent to others alone closes a caller's stream", async () => {
    const { url, provider, backend, change } = await serve();
    const alice = await sdkClient(url, binding, await provider.tokenOf('alice'));
    const stream = alice.stream('hold').catch(() => 'closed');
    await expect.poll(() => backend.runs).toEqual(['hold']);
    await change(() => [authOf(provider, { allow: [{ claims: { sub: 'bob' } }] })]);
    expect(await stream).toBe('closed');
    backend.release('hold');
  });

  test('a stream and a queued task outlive their token, its key, the provider and a reload', async () => {
    const { url, provider, backend, change, statusFor, router } = await serve();
    const token = await provider.tokenOf('alice');
    const alice = await sdkClient(url, binding, token);
    const stream = alice.stream('hold');
    await expect.poll(() => backend.runs).toEqual(['hold']);
    const queued = await alice.send('queued', {}, { returnImmediately: true });

    passSeconds(3600);
    provider.useKeys(newKey());
    const renewed = await provider.tokenOf('alice');
    expect([await statusFor(renewed), await statusFor(provider.sign({ exp: secondsFromNow(-60) }))]).toEqual([
      200, 401,
    ]);
    provider.goDown();
    await change(() => [authOf(provider, { requestsPerMinute: 100 })]);
    expect(await statusFor(renewed)).toBe(200);

    backend.release('hold');
    expect((await stream).at(-1).statusUpdate.status.state).toBe('TASK_STATE_COMPLETED');
    expect(answerOf(await router.waitForTask({ id: queued.id }, { caller: OPERATOR }))).toBe('queued');
  });
});

test('a bad token gets 401 with its fault, and no token is logged or sent back', async () => {
  const { provider, call, logLines } = await serve();
  const { sign, issuer, keys } = provider;
  const good = await provider.tokenOf('alice');
  const [header, , signature] = good.split('.');
  const publicKey = createPublicKey({ key: keys[0], format: 'jwk' }).export({ type: 'spki', format: 'pem' });
  const cases = [
    [sign({ exp: secondsFromNow(-10) }), 'has expired'],
    [sign({ nbf: secondsFromNow(300) }), 'not valid yet'],
    [sign({ exp: undefined }), 'no valid "exp"'],
    [
      provider.tokenOf('alice', { resource: 'urn:shop' }),
      'audience is "shop", and this router\'s is "a2a-router"',
    ],
    [sign({ aud: undefined }), 'audience is none'],
    [sign({ iss: `${issuer}/other` }), `no tokens from the issuer "${issuer}/other"`],
    [sign({ iss: undefined }), 'no tokens from the issuer none'],
    [
      new UnsecuredJWT({ iss: issuer, aud: AUDIENCE, sub: 'alice', exp: secondsFromNow(600) }).encode(),
      'not signed',
    ],
    [sign({}, { key: Buffer.from(publicKey), alg: 'HS256', kid: keys[0].kid }), 'not signed'],
    [sign({}, { key: newKey() }), 'fits none'],
    [`${header}.${(await sign({ sub: 'bob' })).split('.')[1]}.${signature}`, 'fits none'],
    [`!${good}`, 'not a well-formed'],
    [sign({ sub: undefined }), '"sub" claim must name'],
    [sign({}, { typ: 'logout+jwt' }), 'not an access token'],
    [sign({ events: { 'http://schemas.openid.net/event/backchannel-logout': {} } }), 'not an access token'],
    ['an-opaque-token', `or a JWT from ${issuer}`],
  ];
  const tokens = await Promise.all(cases.map(([token]) => token));
  const replies = [];
  for (const token of tokens) replies.push(await call(token));
  expect(
    replies.map(({ status, headers, body }) => [status, headers['www-authenticate'], body.error.message]),
  ).toEqual(cases.map(([, fault]) => [401, 'Bearer error="invalid_token"', expect.stringContaining(fault)]));
  expect((await call()).headers['www-authenticate']).toBe('Bearer');
  expect((await call(good)).status).toBe(200);

  const told = JSON.stringify(replies) + logLines.join();
  const reasons = logLines.map((line) => JSON.parse(line)).flatMap(({ reason }) => reason ?? []);
  expect(reasons.slice(0, 4)).toEqual(['expired', 'not valid yet', 'bad claim', 'other audience']);
  expect(logLines.join()).not.toMatch(/shop|\/other/);
  const pieces = [good, ...tokens].flatMap((token) => token.split('.').slice(1)).filter(Boolean);
  expect(pieces.filter((piece) => told.includes(piece))).toEqual([]);
});

test("a caller is never the owner, a caller with a fixed token, or a second issuer's", async () => {
  vi.stubEnv('ALICE_TOKEN', 'token-of-alice');
  const [first, second] = await Promise.all([startProvider(), startProvider()]);
  second.useKeys(newKey());
  const { url, send, router, statusFor } = await serveWith(() => [
    authOf(first),
    authOf(second),
    bearerAuth({ callers: { alice: { tokenEnv: 'ALICE_TOKEN' } } }),
  ]);
  await send("the owner's");
  const subjects = ['default', 'alice', 'Alice', '__proto__', '../é 😀%_"\'', `${second.issuer}#alice`];
  const tokens = await Promise.all([
    'token-of-alice',
    second.sign(),
    ...subjects.map((sub) => first.sign({ sub })),
  ]);
  for (const token of tokens) {
    const client = rpcClient(url, bearer(token));
    const { id } = await client.send('mine', { contextId: 'c', messageId: 'm' });
    expect((await client.list({})).tasks.map((task) => task.id)).toEqual([id]);
  }
  expect((await router.listTasks({}, { caller: OPERATOR })).totalSize).toBe(tokens.length + 1);
  expect((await router.listTasks({}, { caller: `${second.issuer}#alice` })).totalSize).toBe(1);
  expect(await statusFor(second.sign({ iss: first.issuer }))).toBe(401);
  expect(router.facts()).toMatchObject({
    Issuer: `${first.issuer} (audience a2a-router; callers ${first.issuer}#<sub>)`,
    'Issuer 2': expect.stringContaining(second.issuer),
  });
});

test("a caller's rate limit spans its tokens, and slows no other caller", async () => {
  const { provider, statusFor } = await serve({ requestsPerMinute: 1 });
  const statuses = [];
  for (const name of ['alice', 'alice', 'bob']) statuses.push(await statusFor(provider.tokenOf(name)));
  passSeconds(61);
  expect([...statuses, await statusFor(provider.tokenOf('alice'))]).toEqual([200, 429, 200, 200]);
});

test('a budget and a repository know a caller by its prefixed name, and by no other', async () => {
  const provider = await startProvider();
  const path = repository();
  const entry = a2aInbound({ port: 0, agents: ['agent', 'spender'] });
  await startRouter(null, {
    agents: { agent: { backend: shellBackend(path) }, spender: { backend: spending() } },
    plugins: [
      entry,
      authOf(provider, { callerPrefix: 'sso:' }),
      budgets({ callers: { 'sso:alice': { tokensPerDay: 10 } } }),
      gitWorktrees({ repositories: { vault: { path, callers: ['sso:bob', 'alice'] } } }),
    ],
  });
  const send = async (name, agent, ...given) =>
    rpcClient(`${entry.url}/agents/${agent}`, bearer(await provider.tokenOf(name))).send(...given);
  const vault = { metadata: { [WORKSPACE_URI]: { repository: 'vault' } } };
  await expect(send('alice', 'agent', 'true', vault)).rejects.toThrow(/repository/i);
  await send('alice', 'spender', '10');
  await expect(send('alice', 'spender', '1')).rejects.toThrow(/budget/i);
  expect((await send('bob', 'agent', 'true', vault)).status.state).toBe('TASK_STATE_COMPLETED');
});

test('the card names the provider and the scopes, in both versions', async () => {
  const { url, provider } = await serve({ allow });
  const cardOf = async (version) =>
    (await http(`${url}/.well-known/agent-card.json`, { method: 'GET', headers: { 'a2a-version': version } }))
      .body;
  const openIdConnectUrl = `${provider.issuer}/.well-known/openid-configuration`;
  const list = ['use:agent', 'use:other'];
  const [card, legacy] = await Promise.all(['1.0', '0.3'].map(cardOf));
  expect(card.securitySchemes.oidc).toEqual({ openIdConnectSecurityScheme: { openIdConnectUrl } });
  expect(card.securityRequirements).toContainEqual({ schemes: { oidc: { list } } });
  expect(legacy.securitySchemes.oidc).toEqual({ type: 'openIdConnect', openIdConnectUrl });
  expect(legacy.security).toContainEqual({ oidc: list });
});

describe('a reload', () => {
  const fixed = () => bearerAuth({ callers: { ci: { tokenEnv: 'CI_TOKEN' } } });

  test.each([
    ['removes the plugin', () => [fixed()]],
    ['gives the agent by no rule', (provider) => [authOf(provider, { allow: [{ agents: ['other'] }] })]],
  ])("that %s closes its callers' streams and rejects their queued tasks", async (_, next) => {
    const { url, provider, backend, change, router } = await serve();
    const alice = await sdkClient(url, 'JSONRPC', await provider.tokenOf('alice'));
    const stream = alice.stream('hold').catch(() => 'closed');
    await expect.poll(() => backend.runs).toEqual(['hold']);
    const { id } = await alice.send('queued', {}, { returnImmediately: true });
    const { changes } = await change(() => next(provider), { environment: { CI_TOKEN: 'token-of-ci' } });
    expect(changes).toContainEqual(expect.objectContaining({ kind: 'caller', name: `${provider.issuer}#*` }));
    expect(await stream).toBe('closed');
    expect(statusTextOf(await router.waitForTask({ id }, { caller: OPERATOR }))).toMatch('CALLER_REMOVED');
  });

  test('that adds the plugin, or removes it, shows in the challenge', async () => {
    vi.stubEnv('CI_TOKEN', 'token-of-ci');
    const provider = await startProvider();
    const { change, call } = await serveWith(() => [fixed()]);
    const challenge = async () => (await call()).headers['www-authenticate'];
    await change(() => [fixed(), authOf(provider, { scopes: ['a'] })]);
    expect(await challenge()).toBe('Bearer scope="a"');
    await change(() => [fixed(), authOf(provider, { scopes: ['a'] })]);
    await change(() => [fixed(), authOf(provider, { scopes: ['b'] })]);
    expect(await challenge()).toBe('Bearer scope="b"');
    await change(() => [fixed()]);
    expect(await challenge()).toBe('Bearer');
  });
});

describe('a config', () => {
  const local = { issuer: 'http://127.0.0.1:1' };
  const second = { issuer: 'http://127.0.0.1:1/second' };
  const findingsFor = (...plugins) =>
    diagnose({ stateDir: tempFolder(), agents: { agent: { backend: echoBackend() } }, plugins });

  test.each([
    [() => [authOf({ issuer: 'http://id.invalid' })], 'plugins[2].issuer: must be a URL such as https://'],
    [() => [authOf(local, { jwksUrl: 'http://id.invalid/jwks' })], 'jwksUrl: must be a URL'],
    [() => [authOf(local, { audience: [] })], 'plugins[2].audience'],
    [() => [authOf(local, { callerPrefix: '' })], 'plugins[2].callerPrefix'],
    [() => [authOf(local, { allow: [{ scope: 'a b' }] })], 'allow[0].scope: must be one scope'],
    [() => [authOf(local, { allow: [{ agents: ['agnet'] }] })], 'allow[0].agents: "agnet" is not an agent'],
    [() => [authOf(local, { callerPrefix: 'def' })], 'prefix "def" could pass for "default"'],
    [
      () => [authOf(local, { callerPrefix: 'a' }), bearerAuth({ callers: { alice: { tokenEnv: 'A' } } })],
      'could pass for "alice"',
    ],
    [
      () => [authOf(local, { callerPrefix: 'id:' }), authOf(second, { callerPrefix: 'id:b:' })],
      'could pass for "id:b:…"',
    ],
    [() => [authOf(local), authOf(local, { callerPrefix: 'b:' })], 'issuer: is that of an earlier jwt-auth'],
  ])('is refused: %#', async (plugins, problem) => {
    await expect(serveWith(plugins)).rejects.toThrow(problem);
  });

  test("is checked by doctor: the provider's keys, MCP's audience and the names in budgets", async () => {
    const provider = await startProvider();
    const findings = await findingsFor(
      mcpOutbound({ port: 0, agents: ['agent'], publicUrl: 'https://agents.example' }),
      authOf(provider, { callerPrefix: 'sso:' }),
      budgets({ callers: { 'sso:alice': { tokensPerDay: 1 }, bob: { tokensPerDay: 1 } } }),
    );
    expect(findings.filter(({ path }) => path.startsWith('plugins'))).toMatchObject([
      { id: 'jwt_keys', ok: true, message: `${provider.issuer} has 1 signing key.` },
      { id: 'jwt_audience', warning: true, message: expect.stringContaining('https://agents.example/mcp') },
      { id: 'budget_caller', message: expect.stringMatching(/"bob".*sso:bob/) },
    ]);
  });

  const json = (body) => (_request, response) => response.end(JSON.stringify(body));
  test.each([
    [() => (request) => request.socket.destroy(), /Cannot read http.*openid-configuration/],
    [() => (_, response) => response.writeHead(404).end(), /There is nothing at .* set `jwksUrl`/],
    [() => (_, response) => response.writeHead(302, { location: '/jwks' }).end(), /status 302/],
    [() => (_, response) => response.end('<html>'), /not a JSON object/],
    [() => json({ padding: 'x'.repeat(2 ** 20) }), /exceeded max size/],
    [() => json({ issuer: 'https://id.invalid/\u001b[2J' }), /calls itself "https:\/\/id.invalid\/\\u001b/],
    [(issuer) => json({ issuer, jwks_uri: 'http://id.invalid/jwks' }), /no https URL/],
    [(issuer) => json({ issuer, jwks_uri: `${issuer}/jwks` }), /no key set at/],
    [(issuer) => json({ issuer, jwks_uri: `${issuer}/jwks`, keys: [] }), /no public signing key/],
  ])('fails doctor for a provider that cannot be used: %#', async (answer, fault) => {
    const provider = await startProvider();
    provider.answer = answer(provider.issuer);
    expect((await findingsFor(authOf(provider))).at(-1)).toMatchObject({
      ok: false,
      message: expect.stringMatching(fault),
    });
  });
});
