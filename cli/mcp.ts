export { mcp } from './commands/mcp/relay.js';
