import { type Backend, defineFactory, type Message, type Part, Type } from '../../core/index.js';
import { type Dialect, peerBackend, PeerOptions } from '../a2a-peer/index.js';
import { explain } from './endings.js';
import { createThrottle } from './throttle.js';

const DEFAULT_URL = 'http://127.0.0.1:9900';

const Options = Type.Object({ ...PeerOptions.properties, url: Type.Optional(PeerOptions.properties.url) });

/** Hermes reads text, data and URLs, but only mentions that bytes were attached. */
function partsToSend({ parts }: Message): Part[] {
  return parts.map(({ raw, ...part }) =>
    raw === undefined ? part : { ...part, text: Buffer.from(raw, 'base64').toString() },
  );
}

function hermesDialect(): Dialect {
  return {
    inputModes: ['text/*', 'application/json'],
    healthPath: '/health',
    contextIds: /^[\w-]{1,128}$/,
    newTaskPerMessage: true,
    worksOnUnseen: true,
    dropsMessageIds: true,
    artifactId: 'reply',
    throttle: createThrottle(),
    partsToSend,
    explain,
  };
}

/**
 * Hermes Agent, through its A2A gateway.
 *
 * @example
 * agents: { hermes: { backend: hermesPeer({ url: 'http://127.0.0.1:9900' }) } }
 */
export const hermesPeer = defineFactory(Options, ({ url = DEFAULT_URL, ...options }): Backend => {
  const description = 'Hermes Agent, a general assistant with its own tools, memory and skills.';
  return peerBackend(
    { name: 'hermes-peer', description, dialect: hermesDialect(), tokenEnv: 'HERMES_A2A_TOKEN' },
    { ...options, url },
  );
});

export default hermesPeer;
