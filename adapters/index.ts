export { type A2aInbound, a2aInbound } from './a2a-inbound/index.js';
export { codexAppServer } from './codex-app-server/index.js';
