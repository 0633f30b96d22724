import { type Launch, launchOutsideSandbox } from '../../kits/agent/index.js';
import type { Host, Plugin } from '../../../core/index.js';

declare module '../../../core/index.js' {
  interface Services {
    tokenCommands: {
      /** Throws if an agent could have written what the command runs. */
      launch(command: string[], host: Host): Launch;
    };
  }
}

/** A backend does not see the other agents, and so not their workspaces. This plugin does. */
export const tokenCommandGuard: Plugin = {
  name: 'token-command-guard',
  setup(router, { services }) {
    services.provide('tokenCommands', {
      launch: (command, host) => launchOutsideSandbox('tokenCommand', command, router, host),
    });
  },
};
