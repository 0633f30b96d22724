import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { SignJWT } from 'jose';
import Provider from 'oidc-provider';
import { onTestFinished, vi } from 'vitest';
import { envelope, http } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { a2aInbound, mcpOutbound } from '../../adapters/index.js';
import { reloadable } from '../../core/members/reload.fixture.js';
import { echoBackend } from '../../core/router.fixture.js';
import { jwtAuth } from './index.js';

export const AUDIENCE = 'a2a-router';
export const bearer = (token) => ({ authorization: `Bearer ${token}` });

export function newKey(alg = 'ES256', kid = randomUUID()) {
  const [type, options] = {
    ES256: ['ec', { namedCurve: 'P-256' }],
    RS256: ['rsa', { modulusLength: 2048 }],
    EdDSA: ['ed25519'],
  }[alg];
  // Node 20 can deadlock if it collects garbage while a key object that it has generated is exported as a JWK.
  const { privateKey } = generateKeyPairSync(type, { ...options, privateKeyEncoding: { format: 'jwk' } });
  return { ...privateKey, alg, kid };
}

const RSA_KEY = newKey('RS256');
const SCOPES = ['use:agent', 'use:other'];

function configurationOf(keys) {
  const machine = (name) => ({
    client_id: name,
    client_secret: 'secret',
    grant_types: ['client_credentials'],
    response_types: [],
  });
  return {
    jwks: { keys },
    clients: ['alice', 'bob'].map(machine),
    clientDefaults: { id_token_signed_response_alg: keys[0].alg },
    scopes: ['openid', ...SCOPES],
    cookies: { keys: ['cookie-key'] },
    issueRefreshToken: () => true,
    features: {
      clientCredentials: { enabled: true },
      registration: { enabled: true },
      resourceIndicators: {
        defaultResource: () => `urn:${AUDIENCE}`,
        getResourceServerInfo: (_context, resource) => ({
          audience: resource.replace(/^urn:/, ''),
          scope: SCOPES.join(' '),
          accessTokenFormat: 'jwt',
          accessTokenTTL: 600,
          jwt: { sign: { alg: keys[0].alg } },
        }),
      },
    },
  };
}

/** A real OpenID provider on loopback. While `answer` is set, that answers in its place, unless it returns false. */
export async function startProvider({ issuerOf = (url) => url, server = createServer() } = {}) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const { port } = server.address();
  const url = `http://127.0.0.1:${port}`;
  let callback;
  const self = {
    url,
    port,
    issuer: issuerOf(url),
    /** The paths that it was asked for. */
    requests: [],
    answer: undefined,
    /** It publishes all of them, and signs with the first. */
    useKeys(...keys) {
      self.keys = keys;
      callback = new Provider(self.issuer, configurationOf(keys)).callback();
    },
    goDown: () => void (self.answer = (request) => request.socket.destroy()),
    comeBack: () => void (self.answer = undefined),
    /** By the client credentials grant. */
    async tokenOf(client, params = {}) {
      const body = new URLSearchParams({ grant_type: 'client_credentials', ...params });
      const headers = { authorization: `Basic ${btoa(`${client}:secret`)}` };
      return (await (await fetch(`${url}/token`, { method: 'POST', headers, body })).json()).access_token;
    },
    /** A token with any claims, as another provider's or a faulty one's. */
    sign(claims = {}, { key = self.keys[0], ...header } = {}) {
      const usual = { iss: self.issuer, aud: AUDIENCE, sub: 'alice', exp: secondsFromNow(600) };
      return new SignJWT({ ...usual, ...claims })
        .setProtectedHeader({ alg: key.alg, kid: key.kid, ...header })
        .sign(key);
    },
  };
  server.on('request', (request, response) => {
    self.requests.push(request.url);
    if (!self.answer || self.answer(request, response) === false) callback(request, response);
  });
  self.useKeys(RSA_KEY);
  return self;
}

export const secondsFromNow = (seconds) => Math.floor(Date.now() / 1000) + seconds;

/** Moves the clock on, for the router and the provider alike. */
export function passSeconds(seconds) {
  const now = Date.now();
  vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true });
  vi.setSystemTime(now + seconds * 1000);
  onTestFinished(() => void vi.useRealTimers());
}

export const authOf = ({ issuer }, options) => jwtAuth({ issuer, audience: AUDIENCE, ...options });

/** Two agents over A2A and MCP, behind the plugins that `make()` returns. `change(make)` reloads with others. */
export async function serveWith(make, { stateDir, mcp } = {}) {
  const backend = echoBackend();
  const agents = ['agent', 'other'];
  const config = (plugins) => () => ({
    logLevel: 'debug',
    agents: { agent: { backend, concurrency: 1 }, other: { backend } },
    plugins: [
      a2aInbound({ port: 0, grpcPort: 0, agents }),
      mcpOutbound({ port: 0, agents, ...mcp }),
      ...plugins(),
    ],
  });
  const rig = await reloadable(config(make), stateDir);
  const originOf = (label) => /http:\/\/127[^/)]+/.exec(rig.router.facts()[label])[0];
  const url = originOf('Agent Card');
  const call = (token, path = '') =>
    http(url + path, { body: envelope('ListTasks', {}), headers: token && bearer(token) });
  return {
    ...rig,
    backend,
    url,
    mcpUrl: `${originOf('MCP over HTTP')}/mcp`,
    call,
    statusFor: async (token, path) => (await call(await token, path)).status,
    change: (next, options) => rig.reload(config(next), options),
  };
}

export async function serve(options, entries) {
  const provider = await startProvider();
  return { provider, ...(await serveWith(() => [authOf(provider, options)], entries)) };
}
