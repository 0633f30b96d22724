export { codexDelivery } from './codex-delivery/index.js';
export { loopGuard } from './loop-guard/index.js';
export { executionPreferences } from './execution-preferences/index.js';
export { gitWorktrees } from './git-worktrees/index.js';
export { bearerAuth } from './bearer-auth/index.js';
export { pushNotifications } from './push-notifications/index.js';
export { telemetry } from './telemetry/index.js';
export { operatorConsole } from './console/index.js';
export { otherNodes, postgres } from './postgres/index.js';
