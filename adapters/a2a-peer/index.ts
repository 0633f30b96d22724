import { type Backend, defineFactory } from '../../core/index.js';
import { peerBackend } from './backend.js';
import { PeerOptions } from './options.js';

export { peerBackend, type PeerKind } from './backend.js';
export type { Dialect, Ending } from './dialect.js';
export { PeerOptions } from './options.js';

/**
 * Any A2A agent, over 1.0 or 0.3, as its card says.
 *
 * @example
 * agents: { research: { backend: a2aPeer({ url: 'https://agents.example.com', tokenEnv: 'RESEARCH_TOKEN' }) } }
 */
export const a2aPeer = defineFactory(PeerOptions, (options): Backend =>
  peerBackend({ name: 'a2a-peer', dialect: {} }, options),
);

export default a2aPeer;
