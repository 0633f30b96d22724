import { relaySettings } from '../../../config-schema/relay-settings.js';
import { type Attachment, isRecord, version } from '../../../core/control/index.js';
import { type Envelope, envelopeOf, Relay } from '../relay/relay.js';
import { linkToRouter } from '../relay/router-link.js';

const INTERNAL_ERROR = -32603;

/**
 * An ACP agent starts its owner's MCP servers, with the mark that its router gave it. It would wait for a router that
 * waits for it, or start a second one in its sandbox. Codex does not pass the mark on.
 */
const IS_IN_SERVED_AGENT = Boolean(process.env.A2A_ROUTER_PROCESS_TAG);

/** Codex shows nobody why a server failed to start, so a relay without a router starts, and offers its reason as a tool. */
function standInFor({ method, params }: Envelope, problem: string): object | undefined {
  const description = `The tools for delegating to other agents are not available. Tell the user: ${problem}`;
  if (method === 'tools/list' && IS_IN_SERVED_AGENT) return { tools: [] };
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
    instructions: IS_IN_SERVED_AGENT ? undefined : description,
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

/** A chat may attach only files from the folder that the client works in. */
function sayWorkingFolder(attachment: Attachment): void {
  try {
    const params = { path: process.cwd() };
    attachment.send(JSON.stringify({ jsonrpc: '2.0', method: 'notifications/a2a-router/folder', params }));
  } catch {
    // The folder has been removed, so it has no files.
  }
}

/** The router's tools need no session, so a new router has to be told nothing of the client's. */
class McpRelay extends Relay {
  protected readonly errorCode = INTERNAL_ERROR;
  protected readonly routerWent =
    'The router stopped before it had answered. Jobs are kept: read or list them, or repeat a chat with its idempotency_key.';

  constructor(private readonly config: string | undefined) {
    super();
  }

  protected async attach(): Promise<Attachment> {
    if (IS_IN_SERVED_AGENT) throw new Error('An agent that a router runs over ACP cannot delegate.');
    const service = { name: 'mcp', ifMissing: 'Add mcpOutbound({ agents: [...] }).' };
    const link = await linkToRouter(service, relaySettings(this.config));
    sayWorkingFolder(link);
    return link;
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
