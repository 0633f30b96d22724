import { type Backend, defineFactory } from '../../../core/index.js';
import { gitDiff } from '../../../plugins/git-diff/index.js';
import { CodexBackend } from './backend.js';
import { Options } from './options.js';

export { endDetachedCodex, endOrphans } from './detached.js';
export * from './kit.js';

// What `codex-cli` shares with this backend.
export { AppServer } from './app-server.js';
export { CodexProcess } from './codex-process.js';
export { describeCodex, validateMessage } from './description.js';
export { notStarted, turnFailure } from './errors.js';
export { checkCodex } from './findings.js';
export { inputOf, newTaskFolder } from './input.js';
export { CodexOptions, type Settings, settingsOf } from './options.js';
export { outputSchemaOf } from './output-schema.js';
export { Patience } from './patience.js';
export * from './permissions.js';
export { type Profile, profileOf } from './profile.js';
export type { Item, Notification, TurnError, Usage } from './protocol.js';
export { HISTORY_LOST, Transcript } from './transcript.js';
export { assertWorkspace } from './turn-choices.js';

/**
 * OpenAI Codex, through one warm `codex app-server`. A context is a Codex thread.
 *
 * @example
 * agents: { codex: { backend: codexAppServer({ workspace: '../shop', sandbox: 'workspace-write' }) } }
 */
export const codexAppServer = defineFactory(Options, (options): Backend =>
  Object.assign(new CodexBackend(options), { plugins: [gitDiff()] }),
);

export default codexAppServer;
