import { join } from 'node:path';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { expect, onTestFinished } from 'vitest';
import { mcpClient } from '../adapters/mcp-outbound/mcp.fixture.js';
import { ControlClient } from '../core/index.js';
import { MAIN } from './cli.fixture.js';

/** The router that relays start in the background. It is stopped when the test ends. */
export function backgroundRouter(home, stateDir = join(home, '.local/state/a2a-router/outbound')) {
  const client = new ControlClient(stateDir);
  onTestFinished(async () => (await client.info()) && client.stop());
  const pid = async () => (await client.info())?.pid;
  return {
    stateDir,
    pid,
    async kill() {
      process.kill(await pid(), 'SIGKILL');
      await expect.poll(() => pid().catch(() => 'going')).toBeUndefined();
    },
  };
}

/** An MCP client on a new `a2a-router mcp`. */
export async function relayIn(home, env, { args = [], cwd = home, agent } = {}) {
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [MAIN, 'mcp', ...args],
    env: { HOME: home, ...env },
    cwd,
    stderr: 'ignore',
  });
  const relay = await mcpClient(transport, agent);
  const [{ name, description }] = relay.tools;
  if (name !== 'unavailable') return { ...relay, transport };
  await expect(relay.call('status')).rejects.toThrow();
  await relay.client.close();
  throw new Error(description);
}

/** The lines of Codex's config.toml that register the relay, as the manual gives them. */
export function registration(env, args = []) {
  const table = Object.entries(env).map(([name, value]) => `${name} = ${JSON.stringify(value)}`);
  const settings = {
    command: JSON.stringify(process.execPath),
    args: JSON.stringify([MAIN, 'mcp', ...args]),
    env: `{ ${table.join(', ')} }`,
    required: true,
    default_tools_approval_mode: '"approve"',
  };
  return Object.entries(settings).map(([key, value]) => `mcp_servers.a2a.${key} = ${value}`);
}

/** A model that takes "tool {json}" as a call of that MCP tool, and answers with the result as JSON. */
export function toolCaller({ prompt, toolOutputs }, reply) {
  const [, tool, input] = /^(\w+) (\{.*\})$/s.exec(prompt) ?? [];
  if (!tool) return 'default';
  if (toolOutputs.length > 0) reply.say(toolOutputs[0].slice(toolOutputs[0].indexOf('{')));
  else reply.code(`text((await tools.mcp__a2a__${tool}(${input})).content[0].text)`);
}
