import { lateReplies, sandboxRules } from '../../adapters/kits/agent/index.js';
import type { Plugin, RouterConfig } from '../../core/index.js';
import { usageSums } from '../usage/index.js';
import { gatewayCompatibility } from './gateway.js';
import { removedCallers } from './removed-callers.js';
import { retention } from './retention.js';
import { structuredInput } from './structured-input.js';

export { addGatewayKeys } from './gateway.js';

/** The plugins that every router has, whatever its config lists. */
export function standardPlugins({ agents, plugins = [], retentionDays }: RouterConfig): Plugin[] {
  return [
    sandboxRules(agents),
    removedCallers(plugins.flatMap(({ callers = [] }) => callers)),
    gatewayCompatibility,
    lateReplies,
    structuredInput,
    usageSums(),
    ...(retentionDays === undefined ? [] : [retention(retentionDays)]),
  ];
}
