import { type Metadata, outcomeOf, type Plugin, type TaskState } from '../../core/index.js';

/** Adds the keys that clients of codex-a2a-gateway read. A status update empties a key with `null`. */
export function addGatewayKeys(metadata: Metadata, state: TaskState): void {
  metadata.resultDelivery = 'pull';
  if (outcomeOf({ status: { state }, metadata }).isUnknown) metadata.bridgeState = 'outcome_unknown';
  else if (metadata.unknownCause === null) metadata.bridgeState = null;
  // Store format 1 kept this key, and nothing removes it there.
  else if ('bridgeState' in metadata) delete metadata.bridgeState;
}

export const gatewayCompatibility: Plugin = {
  name: 'gateway-compatibility',
  // The default routers' tokens are secret in every router, since two often share one shell.
  secrets: ['CODEX_A2A_BEARER_TOKEN', 'HERMES_A2A_TOKEN'],
  setup: (router) => router.hooks.show.tap('gateway-compatibility', addGatewayKeys),
};
