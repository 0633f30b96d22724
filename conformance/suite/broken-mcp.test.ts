import { expect, test } from 'vitest';
import { mcpOutbound } from '../../adapters/index.js';
import { brokenServer } from './broken-server.fixture.js';
import { runChecks } from './run-checks.js';
import { goodServer, PROMPTS, TOKENS } from './suite.fixture.js';

const onJob = (change) => ({ event: ({ structuredContent: job }) => void (job && change(job)) });
const withoutArgument = (name) => ({ request: ({ params }) => void delete params?.arguments?.[name] });

async function checked(only, fault) {
  const mcp = mcpOutbound({ agents: ['agent'], port: 0 });
  const { url } = await goodServer({ plugins: [mcp] });
  const { origin, pathname } = new URL(mcp.url);
  const mcpUrl = (await brokenServer(origin, fault)) + pathname;
  const tokens = { token: TOKENS.ALICE_TOKEN, otherToken: TOKENS.BOB_TOKEN };
  return runChecks({ agent: 'agent', url, mcpUrl }, { ...tokens, prompts: PROMPTS, only: [only] });
}

// prettier-ignore
test.each([
  ['mcp.tools', 'lacks a tool', /with its schemas/, { event: ({ tools }) => void tools?.pop() }],
  ['mcp.chat', 'runs a repeat', /same job/, withoutArgument('idempotency_key')],
  ['mcp.refusals', 'takes an empty message', /empty message/, { request: ({ params }) => void (params?.arguments && (params.arguments.message = 'x')) }],
  ['mcp.cancel', 'fails a canceled job', /"canceled"/, onJob((job) => job.state === 'canceled' && (job.state = 'failed'))],
  ['mcp.question', 'does not say that it needs input', /needs_input/, onJob((job) => (job.needs_input = false))],
  ['mcp.scope', 'takes every caller for the first', /another caller/, { request: ({ headers }) => void (headers.authorization &&= `Bearer ${TOKENS.ALICE_TOKEN}`) }],
])('%s catches an MCP server that %s', async (id, _, expected, fault) => {
  expect(await checked(id, fault)).toMatchObject([
    { id, outcome: 'failed', expected: expect.stringMatching(expected) },
  ]);
});

test('the proxy alone breaks no MCP check', async () => {
  expect((await checked('mcp', {})).map(({ outcome }) => outcome)).toEqual(Array(6).fill('passed'));
});
