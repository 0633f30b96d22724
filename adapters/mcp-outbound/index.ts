import { ConfigError, defineFactory, type Plugin } from '../../core/index.js';
import { HttpEntry, HttpOptions } from '../a2a-inbound/index.js';
import { Options } from './options.js';
import { remoteKey, type Toolbox } from './tool.js';

export { type McpSource, mcpSourceOf, type ToolReply, toolReplyHook } from './hooks.js';
export { handleOf, jobStateOf } from './job.js';

export interface McpOutbound extends Plugin {
  /** The Streamable HTTP endpoint, if there is one and it has started. */
  readonly url: string | undefined;
}

function assertNoHttpOptions(options: Options): void {
  const given = Object.keys(HttpOptions.properties).filter(
    (key) => options[key as keyof Options] !== undefined,
  );
  if (given.length > 0)
    throw new ConfigError(given.map((path) => ({ path, message: 'has no effect without a port.' })));
}

/** The tools also find a job by the peer's id for it. */
function indexPeerTasks({ router, options, records }: Toolbox): void {
  router.hooks.task.event.tapPromise('mcp-outbound', async (event, { caller, agent, taskId }) => {
    const peerTaskId = 'status' in event && event.metadata?.peerTaskId;
    if (typeof peerTaskId === 'string' && options.agents.includes(agent)) {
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
  const http = options.port === undefined ? undefined : new HttpEntry({ ...options, port: options.port });
  let box: Toolbox;
  return {
    name: 'mcp-outbound',
    secrets: http && [http.tokenEnv],
    opensPort: http !== undefined,
    exposes: options.agents,
    get url() {
      return http?.url && `${http.url}/mcp`;
    },
    async setup(router, host) {
      router.assertAgents(options.agents);
      if (http) await http.setup(router, host);
      else assertNoHttpOptions(options);
      box = { router, options, records: host.records('mcp-outbound') };
      indexPeerTasks(box);
      host.serve('mcp', async (send, gone) => (await import('./transports.js')).serveRelay(box, send, gone));
    },
    start: (router) =>
      http?.start(router, async (app) => (await import('./transports.js')).addRoutes(app, box)),
    stop: () => http?.stop(),
    check: () => http?.check() ?? [],
    facts: () => ({
      'MCP tools': `${options.agents.join(', ')} (through \`a2a-router mcp\`)`,
      ...http?.facts('MCP over HTTP', '/mcp'),
    }),
  };
});

export default mcpOutbound;
