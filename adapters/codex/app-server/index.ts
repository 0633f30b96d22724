import { type Backend, defineFactory } from '../../../core/index.js';
import { Options } from '../options.js';
import { CodexBackend } from './backend.js';

export { endDetachedCodex } from './detached.js';

/**
 * OpenAI Codex, through one warm `codex app-server`. A context is a Codex thread.
 *
 * @example
 * agents: { codex: { backend: codexAppServer({ workspace: '../shop', sandbox: 'workspace-write' }) } }
 */
export const codexAppServer = defineFactory(Options, (options): Backend => new CodexBackend(options));

export default codexAppServer;
