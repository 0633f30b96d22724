import {
  type Backend,
  type BackendDescription,
  defineFactory,
  errors,
  type Host,
  type Records,
  Type,
} from '../../core/index.js';

const REFRESH_MS = 5000;

/** What each agent's backend says of itself, as the last node that has it has noted it. */
export const descriptionsIn = (host: Host): Records<BackendDescription> => host.records('postgres/agents');

const Options = Type.Object({ agent: Type.String({ description: "The agent's name." }) });

/**
 * Stands in for a backend that only other nodes have, so that this node takes the agent's calls too.
 *
 * @example
 * agents: { codex: { backend: otherNodes({ agent: 'codex' }) } }
 */
export const otherNodes = defineFactory(Options, ({ agent }): Backend => {
  let description: BackendDescription = {};
  let timer: NodeJS.Timeout | undefined;
  return {
    name: 'other-nodes',
    async start(host) {
      if (!host.services.get('cluster'))
        throw new Error('it needs the plugin postgres, since a router has no other nodes without it.');
      const refresh = async (): Promise<void> => {
        description = (await descriptionsIn(host).get(agent)) ?? description;
      };
      await refresh();
      timer = setInterval(() => void refresh().catch(() => undefined), REFRESH_MS).unref();
    },
    stop: () => clearInterval(timer),
    describe: () => ({ ...description, workspace: undefined, facts: { Runs: 'on other nodes' } }),
    run() {
      throw errors.stoppedBeforeStart();
    },
  };
});

export default otherNodes;
