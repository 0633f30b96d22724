import { UnauthorizedError } from '@modelcontextprotocol/sdk/client/auth.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { decodeJwt } from 'jose';
import { expect, test } from 'vitest';
import { http } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { mcpClient, overHttp } from '../../adapters/mcp-outbound/mcp.fixture.js';
import {
  AUDIENCE,
  authOf,
  bearer,
  passSeconds,
  serve,
  serveWith,
  startProvider,
} from './provider.fixture.js';

const allow = [{ scope: 'use:agent', agents: ['agent'] }];
const METADATA = '/.well-known/oauth-protected-resource/mcp';
/** Nothing listens there, and nothing goes there. */
const REDIRECT = 'http://127.0.0.1:1/callback';

/** Fills in the provider's pages as a user's browser would. Resolves with the authorization code. */
async function logIn(authorizationUrl, login) {
  const cookies = new Map();
  let [url, body] = [authorizationUrl];
  while (!url.href.startsWith(REDIRECT)) {
    const headers = { cookie: [...cookies.values()].join('; ') };
    const response = await fetch(url, { method: body ? 'POST' : 'GET', body, headers, redirect: 'manual' });
    for (const cookie of response.headers.getSetCookie())
      cookies.set(cookie.split('=')[0], cookie.split(';')[0]);
    const page = await response.text();
    expect(response.status, page).toBeLessThan(400);
    const prompt = /name="prompt" value="(\w+)"/.exec(page)?.[1];
    body = prompt && new URLSearchParams({ prompt, login, password: 'any' });
    url = new URL(response.headers.get('location') ?? url, url);
  }
  expect(url.searchParams.get('error_description')).toBeNull();
  return url.searchParams.get('code');
}

/** What an MCP client keeps of its login. It begins with nothing but the server's URL. */
async function loggedIn(mcpUrl, login) {
  const kept = {};
  const authProvider = {
    redirectUrl: REDIRECT,
    clientMetadata: {
      redirect_uris: [REDIRECT],
      grant_types: ['authorization_code', 'refresh_token'],
      token_endpoint_auth_method: 'none',
    },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => void (kept.client = client),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void (kept.tokens = tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    redirectToAuthorization: async (url) => void (kept.code = await logIn(url, login)),
  };
  const transport = () => new StreamableHTTPClientTransport(new URL(mcpUrl), { authProvider });
  const first = transport();
  await expect(mcpClient(first, 'agent')).rejects.toThrow(UnauthorizedError);
  await first.finishAuth(kept.code);
  return { kept, connect: () => mcpClient(transport(), 'agent') };
}

test("the SDK's client logs in from the 401 alone, and keeps its job over a renewal of its token", async () => {
  const { provider, mcpUrl, change, backend, router } = await serve({ allow });
  await change(() => [authOf(provider, { allow, audience: [AUDIENCE, mcpUrl] })]);
  const { kept, connect } = await loggedIn(mcpUrl, 'carol');
  const { tool, tools } = await connect();
  const token = kept.tokens.access_token;
  expect(decodeJwt(token)).toMatchObject({ sub: 'carol', aud: mcpUrl, scope: 'use:agent' });
  expect(tools.filter(({ name }) => !name.startsWith('agent_'))).toEqual([]);
  const { bridge_task_id: task_id } = await tool('chat', { message: 'hold', mode: 'async' });

  passSeconds(3600);
  backend.release('hold');
  expect((await tool('task_wait', { task_id })).result).toBe('hold');
  expect(kept.tokens.access_token).not.toBe(token);
  expect((await router.listTasks({}, { caller: `${provider.issuer}#carol` })).totalSize).toBe(1);

  const bob = await mcpClient(
    overHttp(mcpUrl, bearer(await provider.tokenOf('bob', { scope: 'use:agent' }))),
    'agent',
  );
  expect((await bob.tool('task_get', { task_id })).error.code).toBe('task_not_found');
});

test('a token for the MCP URL is refused with the fix, unless that is an audience', async () => {
  const { provider, mcpUrl } = await serve();
  const headers = bearer(await provider.tokenOf('alice', { resource: mcpUrl }));
  const { status, body } = await http(mcpUrl, { headers });
  expect([status, body.error.message]).toEqual([
    401,
    expect.stringMatching(/audience is "http.*\/mcp".*add yours/),
  ]);
});

test("behind a proxy, the challenge and the metadata have the public URL, and the provider's own spelling", async () => {
  const provider = await startProvider({ issuerOf: (url) => `${url}/` });
  const { mcpUrl } = await serveWith(() => [authOf({ issuer: provider.url }, { allow })], {
    mcp: { publicUrl: 'https://agents.example/router/' },
  });
  const rest = `resource_metadata="https://agents.example/router${METADATA}", scope="use:agent"`;
  const refusalFor = async (headers) => {
    const reply = await http(mcpUrl, { headers });
    return [reply.status, reply.headers['www-authenticate']];
  };
  expect(await refusalFor({})).toEqual([401, `Bearer ${rest}`]);
  expect(await refusalFor(bearer('wrong'))).toEqual([401, `Bearer error="invalid_token", ${rest}`]);
  expect(await refusalFor(bearer(await provider.tokenOf('alice')))).toEqual([
    403,
    `Bearer error="insufficient_scope", ${rest}`,
  ]);
  expect(await refusalFor({ host: 'rebound.example' })).toEqual([403, undefined]);
  expect((await http(new URL(METADATA, mcpUrl), { method: 'GET' })).body).toEqual({
    resource: 'https://agents.example/router/mcp',
    authorization_servers: [`${provider.url}/`],
    bearer_methods_supported: ['header'],
    scopes_supported: ['use:agent'],
  });
});
