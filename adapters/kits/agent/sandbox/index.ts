/** Which files a sandbox keeps from an agent. Nothing here knows one agent or one sandbox from another. */
export { agentFolders, credentialStores } from './credential-stores.js';
export {
  isWithin,
  outermost,
  pathsToDeny,
  realEntriesOf,
  realPaths,
  withLinkedFiles,
  writeRules,
} from './file-rules.js';
export { installationPaths } from './installation-paths.js';
export {
  agentHomes,
  guardedPaths,
  type GuardedPaths,
  makeStateFolders,
  privatePathsIn,
  registerAgentHome,
} from './guarded-paths.js';
