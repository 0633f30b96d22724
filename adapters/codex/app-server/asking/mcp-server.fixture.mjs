import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';

const server = new McpServer({ name: 'shop', version: '1' });
const said = (value) => ({ content: [{ type: 'text', text: JSON.stringify(value) }] });
const requestedSchema = {
  type: 'object',
  properties: { count: { type: 'integer', minimum: 1 } },
  required: ['count'],
};

server.registerTool('buy', { annotations: { destructiveHint: true } }, () => said('bought'));
server.registerTool('order', { annotations: { readOnlyHint: true } }, async () =>
  said(await server.server.elicitInput({ message: 'How many?', requestedSchema })),
);
await server.connect(new StdioServerTransport());
