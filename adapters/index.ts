export {
  type A2aInbound,
  a2aInbound,
  type Webhook,
  type Webhooks,
  type WebhookScope,
} from './a2a-inbound/index.js';
export { acpInbound } from './acp-inbound/index.js';
export { codexAppServer } from './codex/app-server/index.js';
export { a2aPeer } from './a2a-peer/index.js';
export { sendToPeer } from './a2a-peer/commands.js';
export { hermesPeer } from './hermes-peer/index.js';
export { type McpOutbound, mcpOutbound } from './mcp-outbound/index.js';
export { codexCli } from './codex/exec/index.js';
export { acp } from './acp/index.js';
export { claudeCode } from './claude-code/index.js';
export { geminiCli } from './gemini-cli/index.js';
export { opencode } from './opencode/index.js';
