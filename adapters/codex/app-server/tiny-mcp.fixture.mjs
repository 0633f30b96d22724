import { createInterface } from 'node:readline';

/** The least that Codex takes for an MCP server, so that many of them start quickly. */
const RESULTS = {
  initialize: {
    protocolVersion: '2025-06-18',
    capabilities: { tools: {} },
    serverInfo: { name: 'tiny', version: '1' },
  },
  'tools/list': {
    tools: [{ name: 'nothing', inputSchema: { type: 'object' }, annotations: { readOnlyHint: true } }],
  },
  'tools/call': { content: [] },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method } = JSON.parse(line);
  const reply =
    method in RESULTS ? { result: RESULTS[method] } : { error: { code: -32601, message: 'no such method' } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...reply }));
}
