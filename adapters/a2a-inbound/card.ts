import { type BackendDescription, type Card, version } from '../../core/index.js';

export const CAPABILITIES = { streaming: true, pushNotifications: false, extendedAgentCard: false };

export interface CardFacts {
  name: string;
  /** Where the agent's JSON-RPC endpoint is, as the caller sees it. */
  url: string;
  backend: BackendDescription;
  needsToken: boolean;
}

export function cardOf({ name, url, backend, needsToken }: CardFacts): Card {
  const { description = `The agent "${name}", served by a2a-router.` } = backend;
  return {
    name,
    description,
    version,
    supportedInterfaces: [{ url, protocolBinding: 'JSONRPC', protocolVersion: '1.0' }],
    capabilities: { ...CAPABILITIES, extensions: [...(backend.extensions ?? [])] },
    defaultInputModes: backend.inputModes ?? ['text/plain', '*/*'],
    defaultOutputModes: backend.outputModes ?? ['text/plain'],
    skills: backend.skills ?? [
      { id: 'conversation', name: 'Conversation', description, tags: ['conversation'] },
    ],
    ...(needsToken && {
      securitySchemes: { bearerAuth: { httpAuthSecurityScheme: { scheme: 'Bearer' } } },
      securityRequirements: [{ schemes: { bearerAuth: { list: [] } } }],
    }),
  };
}
