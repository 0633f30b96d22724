export { codexDelivery } from './codex-delivery/index.js';
export { loopGuard } from './loop-guard/index.js';
