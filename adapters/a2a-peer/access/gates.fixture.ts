import { generateKeyPairSync } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer, request as httpRequest } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { onTestFinished, vi } from 'vitest';
import { diagnose } from '../../../config-schema/diagnose.js';
import { deferred } from '../../../core/control/index.js';
import { tempFolder } from '../../../core/router.fixture.js';
import { a2aPeer } from '../index.js';
import { listening, stockPeer } from '../peers.fixture.js';
import { certificate, forHostAndLoopback, IS_AUTHORITY } from './certificates.fixture.js';

/** Only `tunnels` resolves this name. */
export const FAR_HOST = 'peer.test';

/** An SDK server that echoes. At the prompt "hold" it waits for `release()`. */
export async function echoPeer(options) {
  const held = deferred();
  const peer = await stockPeer(async (text, task) => {
    task.status('WORKING');
    task.chunk('Re: ');
    if (text === 'hold') await held.promise;
    task.chunk(text, { append: true, lastChunk: true });
    task.status('COMPLETED');
  }, options);
  return Object.assign(peer, { release: held.resolve });
}

export const bearerOf = ({ authorization = '' }) => authorization.replace('Bearer ', '');

/**
 * A gateway before `target`. `judge(headers)` lets a call through with `true`, and refuses it with 401 or the status
 * that it returns. The card is open, unless `card` is `null`; an object is served in its place.
 */
export async function gateway(target, judge, { tls, card } = {}) {
  const calls = [];
  const serve = async (request, response) => {
    const { method, url, headers } = request;
    const body = await buffer(request);
    if (method === 'GET' && card) return response.end(JSON.stringify(card));
    const verdict = (method === 'GET' && card !== null) || (await judge(headers));
    if (method !== 'GET') calls.push({ method: JSON.parse(body).method, headers, passed: verdict === true });
    if (verdict !== true) return response.writeHead(verdict || 401).end();
    const onward = httpRequest(target + url, { method, headers, agent: false }, (reply) =>
      reply.on('error', () => {}).pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    onward.on('error', () => response.destroy()).end(body);
    response.on('close', () => onward.destroy());
  };
  const server = tls ? createHttpsServer(tls, serve) : createServer(serve);
  const url = await listening(server);
  return { url, port: new URL(url).port, calls, cut: () => server.closeAllConnections() };
}

/** A private authority, and its certificate for `FAR_HOST` and 127.0.0.1. */
export function privateAuthority() {
  const authority = certificate(IS_AUTHORITY);
  const { key, cert } = certificate(forHostAndLoopback(FAR_HOST), authority);
  const caFile = join(tempFolder(), 'ca.pem');
  writeFileSync(caFile, authority.cert);
  return { caFile, tls: { key: Buffer.from(key), cert: Buffer.from(cert) } };
}

/** A proxy, which HTTPS_PROXY then names. Every host is this machine to it. `refuse(socket, port)` may answer instead. */
export async function tunnels({ login = '', tls } = {}) {
  const proxy = { asked: [], refuse: () => false };
  const server = (tls ? createHttpsServer(tls) : createServer()).on('connect', ({ url, headers }, near) => {
    proxy.asked.push({ target: url, headers });
    near.on('error', () => {});
    const port = url.split(':').at(-1);
    if (proxy.refuse(near, port)) return;
    const far = connect(port, '127.0.0.1', () => near.write('HTTP/1.1 200 OK\r\n\r\n'));
    near.pipe(far.on('error', () => near.destroy())).pipe(near);
    near.on('close', () => far.destroy());
  });
  const { host } = new URL(await listening(server));
  for (const name of ['https_proxy', 'no_proxy', 'NO_PROXY']) vi.stubEnv(name, undefined);
  vi.stubEnv('HTTPS_PROXY', `${tls ? 'https' : 'http'}://${login}${host}`);
  return proxy;
}

export const CLIENT_SECRET = 'a secret: with+odd/signs';

/** The real oidc-provider, with the client `router`. `oauth` is the option for it. */
export async function identityProvider({ seconds = 600, authMethod, tls } = {}) {
  const { default: Provider } = await import('oidc-provider');
  const server = tls ? createHttpsServer(tls) : createServer();
  const local = await listening(server);
  const url = tls ? `https://${FAR_HOST}:${new URL(local).port}` : local;
  const client = { client_id: 'router', client_secret: CLIENT_SECRET, id_token_signed_response_alg: 'ES256' };
  // Node 20 can deadlock if it collects garbage while a key object that it has generated is exported as a JWK.
  const { privateKey } = generateKeyPairSync('ec', {
    namedCurve: 'P-256',
    privateKeyEncoding: { format: 'jwk' },
  });
  const provider = new Provider(url, {
    clients: [{ ...client, grant_types: ['client_credentials'], response_types: [], redirect_uris: [] }],
    jwks: { keys: [privateKey] },
    scopes: ['a2a'],
    clockTolerance: 0,
    features: { clientCredentials: { enabled: true }, devInteractions: { enabled: false } },
    ttl: { ClientCredentials: seconds },
  });
  const idp = { issued: [], requests: [], isDown: false };
  provider.on('client_credentials.saved', ({ jti }) => idp.issued.push(jti));
  provider.on('grant.success', ({ headers, oidc }) => idp.requests.push({ headers, form: oidc.body }));
  const serve = provider.callback();
  server.on('request', (request, response) =>
    idp.isDown ? response.writeHead(503).end() : serve(request, response),
  );
  vi.stubEnv('CLIENT_SECRET', CLIENT_SECRET);
  const find = (token) => provider.ClientCredentials.find(token);
  return Object.assign(idp, {
    oauth: {
      tokenUrl: `${url}/token`,
      clientId: 'router',
      clientSecretEnv: 'CLIENT_SECRET',
      scopes: ['a2a'],
      authMethod,
    },
    accepts: async (headers) => (await find(bearerOf(headers)))?.scope === 'a2a',
    revoke: async (token) => (await find(token)).destroy(),
  });
}

/** Sets the clock ahead, and lets it run on. */
export function clock() {
  const now = Date.now;
  let ahead = 0;
  const spy = vi.spyOn(Date, 'now').mockImplementation(() => now() + ahead);
  onTestFinished(() => spy.mockRestore());
  return { skip: (seconds) => (ahead += seconds * 1000) };
}

/** A `tokenCommand` that runs `code`, in which `run` counts from 1. */
export function tokenScript(code = 'console.log(`token-number-${run}`)') {
  const folder = tempFolder();
  const [file, count] = [join(folder, 'token.cjs'), join(folder, 'runs')];
  writeFileSync(count, '');
  const counting = `fs.appendFileSync(${JSON.stringify(count)}, '.'); const run = fs.statSync(${JSON.stringify(count)}).size;`;
  writeFileSync(file, `const fs = require('fs'); ${counting} ${code}`);
  return { folder, tokenCommand: [process.execPath, file], runs: () => readFileSync(count).length };
}

/** What `doctor` says of a peer with these options. */
export async function doctor(options, others = {}) {
  const found = await diagnose({
    stateDir: tempFolder(),
    agents: { agent: { backend: a2aPeer(options) }, ...others },
  });
  return found.filter(({ path }) => path === 'agents.agent.backend');
}
