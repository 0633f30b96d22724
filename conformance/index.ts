export { type OfflineHomeOptions, writeOfflineHome } from './codex/offline-home.js';
export { callAsHermes } from './hermes/native-client.js';
export { type ScriptedHermes, type ScriptedHermesOptions, startScriptedHermes } from './hermes/server.js';
export type { ModelReply } from './model/reply.js';
export {
  type ModelRequest,
  type ModelScript,
  type ScriptedModel,
  startScriptedModel,
} from './model/scripted-model.js';
export type { CheckInfo, Exchange, Prompts } from './suite/check.js';
export { CHECKS } from './suite/checks/index.js';
export { assertConforms, conform, type ConformTarget } from './suite/conform.js';
export type { ConformOptions } from './suite/options.js';
export type { CheckResult, Report } from './suite/report.js';
export { junitReport } from './suite/reports/junit.js';
export { textReport } from './suite/reports/text.js';
export { serveTckAgent } from './tck-agent.js';
