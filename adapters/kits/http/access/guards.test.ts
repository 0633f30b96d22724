import { createServer } from 'node:net';
import { once } from 'node:events';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { message } from '../../../../core/router.fixture.js';
import { envelope, http, serve } from '../../../a2a-inbound/inbound.fixture.js';

const TOKEN = 'the-token-of-this-test';
const bearer = { authorization: `Bearer ${TOKEN}` };
const body = () => envelope('SendMessage', { message: message('hello') });

describe('without a token', () => {
  test.each([
    [200, {}],
    [200, { host: 'localhost:1234', 'content-type': 'Application/JSON; charset=utf-8' }],
    [200, { host: '[::1]:1234', 'content-type': 'application/a2a+json' }],
    [415, { 'content-type': 'text/plain' }],
    [415, { 'content-type': 'application/x-www-form-urlencoded', host: 'rebound.example' }],
    [403, { host: 'rebound.example' }],
    [403, { host: '127.0.0.1.rebound.example' }],
    [403, { host: 'localhost@rebound.example' }],
    [403, { host: '192.0.2.1' }],
    [200, { host: 'localhost:1234', origin: 'http://localhost:1234', 'sec-fetch-site': 'same-origin' }],
    [200, { host: 'LocalHost:80', origin: 'http://localhost' }],
    [200, { host: '[::1]:1234', origin: 'http://[::1]:1234' }],
    [403, { host: 'localhost:1234', origin: 'http://localhost:3000' }],
    [403, { host: 'localhost:1234', origin: 'http://127.0.0.1:1234' }],
    [403, { host: 'localhost:1234', origin: 'https://localhost:1234' }],
    [403, { host: 'localhost:99999', origin: 'http://localhost' }],
    [403, { host: 'rebound.example:1234', origin: 'http://rebound.example:1234' }],
    [403, { origin: '' }],
    [403, { origin: 'null' }],
    [403, { 'sec-fetch-site': 'cross-site' }],
    [403, { 'sec-fetch-site': 'same-site' }],
    [403, { 'x-forwarded-for': '192.0.2.1' }],
    [403, { forwarded: 'for=192.0.2.1' }],
    [403, { via: '1.1 proxy' }],
  ])('%i for a request with %o', async (status, headers) => {
    const { url, backend } = await serve();
    expect((await http(url, { body: body(), headers })).status).toBe(status);
    expect(backend.runs).toHaveLength(status === 200 ? 1 : 0);
  });

  test('the card is not shown to a rebound name either', async () => {
    const { url } = await serve();
    const response = await http(`${url}/.well-known/agent-card.json`, {
      method: 'GET',
      headers: { host: 'rebound.example' },
    });
    expect(response.status).toBe(403);
  });

  test.each([
    [{ host: '0.0.0.0' }, /host: "0.0.0.0" can be reached from other machines.*Set CODEX_A2A_BEARER_TOKEN/],
    [{ publicUrl: 'https://agents.example' }, /publicUrl: A public URL needs a token/],
    [{ allowedHosts: ['agents.example'] }, /allowedHosts: Other host names need a token/],
    [{ tokenEnv: 'UNSET_TOKEN' }, /tokenEnv: The variable is unset or empty. Set UNSET_TOKEN/],
  ])('%o refuses to start', async (options, complaint) => {
    vi.stubEnv('CODEX_A2A_BEARER_TOKEN', ' ');
    await expect(serve(options)).rejects.toThrow(complaint);
  });
});

describe('with a token', () => {
  const serveWithToken = () => {
    vi.stubEnv('CODEX_A2A_BEARER_TOKEN', TOKEN);
    return serve({ publicUrl: 'https://agents.example/' });
  };

  test.each([
    [200, bearer],
    [200, { authorization: `bearer ${TOKEN}`, host: 'agents.example', 'x-forwarded-for': '192.0.2.1' }],
    [200, { ...bearer, host: '192.0.2.1:9910' }],
    [200, { ...bearer, origin: 'https://agents.example' }],
    [200, { ...bearer, host: 'localhost:1234', origin: 'http://localhost:1234' }],
    [200, { ...bearer, host: 'agents.example:8443', origin: 'https://agents.example:8443' }],
    [403, { ...bearer, host: 'rebound.example', origin: 'http://rebound.example' }],
    [401, {}],
    [401, { authorization: 'Bearer wrong' }],
    [401, { authorization: TOKEN }],
    [403, { ...bearer, host: 'rebound.example' }],
    [403, { ...bearer, origin: 'https://other.example' }],
  ])('%i for a request with %o', async (status, headers) => {
    const { url, backend, logLines } = await serveWithToken();
    const response = await http(url, { body: body(), headers });
    expect(response.status).toBe(status);
    expect(response.headers['www-authenticate']).toBe(status === 401 ? 'Bearer' : undefined);
    expect(backend.runs).toHaveLength(status === 200 ? 1 : 0);
    expect(logLines.join()).not.toContain(TOKEN);
  });

  test('the card and health are public, and the card names the public URL and the scheme', async () => {
    const { url } = await serveWithToken();
    expect((await http(`${url}/health`, { method: 'GET' })).body.ok).toBe(true);
    expect((await http(`${url}/.well-known/agent-card.json`, { method: 'GET' })).body).toMatchObject({
      url: 'https://agents.example/',
      securitySchemes: { bearerAuth: { httpAuthSecurityScheme: { scheme: 'Bearer' } } },
    });
  });
});

test('a port in use is named, with the fix', async () => {
  const other = createServer();
  await once(other.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void other.close());
  const { port } = other.address();
  await expect(serve({ port })).rejects.toThrow(new RegExp(`127.0.0.1:${port} is in use .* CODEX_A2A_PORT`));
});
