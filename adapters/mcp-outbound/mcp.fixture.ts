import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { expect, onTestFinished } from 'vitest';
import { scriptedHermes } from '../../conformance/hermes/hermes.fixture.js';
import { startRouter } from '../../core/router.fixture.js';
import { hermesPeer } from '../hermes-peer/index.js';
import { mcpOutbound } from './index.js';

/** The SDK's client, which checks every result against its tool's output schema. `tool('chat', …)` gives the result. */
export async function mcpClient(transport, agent = 'hermes') {
  const client = new Client({ name: 'test', version: '0' });
  onTestFinished(() => client.close());
  await client.connect(transport);
  const { tools } = await client.listTools();
  const call = (suffix, input = {}, _meta, options) =>
    client.callTool({ name: `${agent}_${suffix}`, arguments: input, _meta }, undefined, options);
  const tool = async (...given) => {
    const { structuredContent, content } = await call(...given);
    expect(JSON.parse(content[0].text)).toEqual(structuredContent);
    return structuredContent;
  };
  return { client, tools, call, tool };
}

export const overHttp = (url, headers) =>
  new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } });

/** A router whose agent `hermes` is a scripted Hermes, or `backend`, with an MCP client on it. */
export async function mcpRouter({ options, hermesOptions, backend, agent, plugins = [], stateDir } = {}) {
  const hermes = await scriptedHermes(hermesOptions);
  const entry = mcpOutbound({ agents: ['hermes'], port: 0, ...options });
  const agents = { hermes: { backend: backend ?? hermesPeer({ url: hermes.url }), ...agent } };
  const started = await startRouter(null, { agents, plugins: [entry, ...plugins], stateDir });
  return { ...started, ...(await mcpClient(overHttp(entry.url))), hermes, url: entry.url };
}
