import { ConfigError, defineFactory, type Plugin } from '../../core/index.js';
import { httpEntry, HttpOptions } from '../kits/http/index.js';
import { httpErrorBodyOf } from './errors.js';
import { Options } from './options.js';
import { Purposes } from './purposes.js';
import { ResultCache } from './result-cache.js';
import { createService } from './service.js';
import { factsOf } from './task-facts.js';
import { remoteKey, type Shared } from './tools/tool.js';

export { handleOf, type Job, type JobState, taskIdOf } from './job.js';
export type { McpService, McpSource, ToolReply } from './service.js';

export interface McpOutbound extends Plugin {
  /** The Streamable HTTP endpoint, if there is one and it has started. */
  readonly url: string | undefined;
}

function assertNoHttpOptions(options: Options): void {
  const given = Object.entries<unknown>(options).filter(
    ([key, value]) => key in HttpOptions.properties && value !== undefined,
  );
  if (given.length > 0)
    throw new ConfigError(given.map(([path]) => ({ path, message: 'has no effect without a port.' })));
}

/** The tools also find a job by the peer's id for it. */
function indexPeerTasks({ router, options, records }: Shared): void {
  router.hooks.task.event.tapPromise('mcp-outbound', async (event, { caller, agent, taskId }) => {
    const peerTaskId = 'status' in event && factsOf(event).peerTaskId;
    if (peerTaskId && options.agents.includes(agent)) {
      await records.update(remoteKey(caller, agent, peerTaskId), (known) => known ?? taskId, taskId);
    }
    return event;
  });
}

/**
 * Gives MCP clients seven tools for each agent: over stdio through `a2a-router mcp` and, with a `port`, over HTTP.
 *
 * @example
 * plugins: [mcpOutbound({ agents: ['hermes'] })]
 */
export const mcpOutbound = defineFactory(Options, (options): McpOutbound => {
  const { port } = options;
  const results = new ResultCache();
  let shared: Shared;
  const http =
    port === undefined
      ? undefined
      : httpEntry({
          ...options,
          port,
          name: 'mcp-outbound',
          label: 'MCP over HTTP',
          path: '/mcp',
          resourceMetadata: true,
          errorBody: httpErrorBodyOf,
          routes: async (app) => (await import('./transports.js')).addRoutes(app, shared),
        });
  return {
    name: 'mcp-outbound',
    secrets: http?.secrets,
    opensPort: http !== undefined,
    exposes: options.agents,
    get url() {
      return http?.url && `${http.url}/mcp`;
    },
    async setup(router, host) {
      router.assertAgents(options.agents);
      if (http) await http.setup(router, host);
      else assertNoHttpOptions(options);
      const service = createService(router);
      shared = {
        router,
        host,
        options,
        service,
        records: host.records('mcp-outbound'),
        excerpts: host.records('mcp-outbound-excerpts'),
        results,
        purposes: new Purposes(router, options.agents, host.records('mcp-outbound-cards')),
      };
      indexPeerTasks(shared);
      host.serve('mcp', async (send, gone) =>
        (await import('./transports.js')).serveRelay(shared, send, gone),
      );
      host.services.provide('mcp', service);
    },
    async start(router, host) {
      await shared.purposes.start();
      await http?.start(router, host);
    },
    async stop() {
      shared.purposes.stop();
      await http?.stop();
      results.clear();
    },
    check: (...given) => http?.check(...given) ?? [],
    facts: () => ({
      'MCP tools': `${options.agents.join(', ')} (through \`a2a-router mcp\`)`,
      ...http?.facts(),
    }),
  };
});

export default mcpOutbound;
