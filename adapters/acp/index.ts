import { type Backend, defineFactory } from '../../core/index.js';
import { AcpBackend } from './backend.js';
import { Options } from './options.js';

/**
 * Any agent that speaks the Agent Client Protocol on stdio, as one warm process. A context is a session.
 *
 * @example
 * agents: { coder: { backend: acp({ command: 'codex-acp', workspace: '../shop', mode: 'read-only' }) } }
 */
export const acp = defineFactory(Options, (options): Backend => new AcpBackend(options));

export default acp;
