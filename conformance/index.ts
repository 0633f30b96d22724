export { type OfflineHomeOptions, writeOfflineHome } from './codex/offline-home.js';
export {
  type ModelReply,
  type ModelRequest,
  type ModelScript,
  type ScriptedModel,
  startScriptedModel,
} from './codex/scripted-model.js';
export { callAsHermes } from './hermes/native-client.js';
export { type ScriptedHermes, type ScriptedHermesOptions, startScriptedHermes } from './hermes/server.js';
