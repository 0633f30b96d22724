import { defineFactory, type Plugin, Type } from '../../core/index.js';

export type { Greeting, RelayWords } from './relay-protocol.js';

const Options = Type.Object({ enabled: Type.Optional(Type.Boolean({ default: true })) });

/**
 * Serves each agent to editors over the Agent Client Protocol, through `a2a-router acp`. It opens no port, and a config
 * gets it unless it lists one itself.
 *
 * @example
 * plugins: [acpInbound({ enabled: false })]
 */
export const acpInbound = defineFactory(Options, ({ enabled = true }): Plugin => ({
  name: 'acp-inbound',
  setup(router, host) {
    if (enabled)
      host.serve('acp', async (send, gone) =>
        (await import('./connection.js')).serveEditor(router, send, gone),
      );
  },
}));

export default acpInbound;
