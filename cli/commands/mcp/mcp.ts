import { relaySettings } from '../../../config-schema/relay-settings.js';
import { type Attachment, isRecord, version } from '../../../core/control/index.js';
import { type Envelope, envelopeOf, Relay } from '../relay/relay.js';
import { linkToRouter } from '../relay/router-link.js';

const INTERNAL_ERROR = -32603;

/** Codex shows nobody why a server failed to start, so a relay without a router starts, and offers its reason as a tool. */
function standInFor({ method, params }: Envelope, problem: string): object | undefined {
  const description = `The tools for delegating to other agents are not available. Tell the user: ${problem}`;
  if (method === 'tools/list')
    return {
      tools: [
        {
          name: 'unavailable',
          description,
          inputSchema: { type: 'object' },
          annotations: { readOnlyHint: true },
        },
      ],
    };
  if (method !== 'initialize') return undefined;
  return {
    protocolVersion: params?.protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: 'a2a-router', version },
    instructions: description,
  };
}

/** `codex exec` has no turn metadata, so the router that runs it gives a turn's baggage to the relay itself. */
function withBaggage(call: Envelope, line: string): string {
  const baggage = process.env.A2A_ROUTER_BAGGAGE;
  if (!baggage || call.method !== 'tools/call') return line;
  const meta = call.params?._meta;
  return JSON.stringify({
    ...call,
    params: { ...call.params, _meta: { ...(isRecord(meta) && meta), ...envelopeOf(baggage) } },
  });
}

/** The router's tools need no session, so a new router has to be told nothing. */
class McpRelay extends Relay {
  protected readonly errorCode = INTERNAL_ERROR;
  protected readonly routerWent =
    'The router stopped before it had answered. Jobs are kept: read or list them, or repeat a chat with its idempotency_key.';

  constructor(private readonly config: string | undefined) {
    super();
  }

  protected attach(): Promise<Attachment> {
    const service = { name: 'mcp', ifMissing: 'Add mcpOutbound({ agents: [...] }).' };
    return linkToRouter(service, relaySettings(this.config));
  }

  protected async fromClient(message: Envelope, line: string): Promise<void> {
    const { id, method, params } = message;
    if (method === 'notifications/cancelled') this.pending.delete(params?.requestId);
    // A notification means nothing to a router that has not seen its request.
    if (method !== undefined && id === undefined && !this.attachment) return;

    const problem = await this.link();
    const standIn = problem === undefined ? undefined : standInFor(message, problem);
    if (problem === undefined) this.attachment?.send(withBaggage(message, line));
    else if (standIn) this.toClient({ id, result: standIn });
    else this.failPending(problem);
  }
}

export function mcp({ config }: { config?: string }): Promise<number> {
  return new McpRelay(config).run();
}
