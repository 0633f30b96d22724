import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Attachment,
  hasCode,
  linesOf,
  messageOf,
  RouterError,
  version,
} from '../../../core/control/index.js';
import { EXIT } from '../../output/exit-status.js';
import { linkToRouter } from './router-link.js';
import { note } from '../../output/terminal.js';

const INTERNAL_ERROR = -32603;
const LAST_REPLIES_MS = 1000;
const ROUTER_WENT =
  'The router stopped before it had answered. Jobs are kept: read or list them, or repeat a chat with its idempotency_key.';

interface Envelope {
  id?: unknown;
  method?: string;
  params?: { requestId?: unknown; protocolVersion?: string; _meta?: object };
}

/** The router answers a line that is not JSON-RPC. */
function envelopeOf(line: string): Envelope {
  try {
    return (JSON.parse(line) as Envelope | null) ?? {};
  } catch {
    return {};
  }
}

/** Codex shows nobody why a server failed to start, so a relay without a router starts, and offers its reason as a tool. */
function standInFor(
  method: string | undefined,
  params: Envelope['params'],
  problem: string,
): object | undefined {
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
function withBaggage(line: string, method: string | undefined): string {
  const baggage = process.env.A2A_ROUTER_BAGGAGE;
  if (!baggage || method !== 'tools/call') return line;
  const call = envelopeOf(line);
  return JSON.stringify({
    ...call,
    params: { ...call.params, _meta: { ...call.params?._meta, ...envelopeOf(baggage) } },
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

/** Passes MCP between stdio and the router. It owns nothing, and the router's tools need no session, so either may end. */
class Relay {
  /** Requests that await the router's reply. */
  readonly pending = new Set<unknown>();
  linked = false;
  private attachment: Attachment | undefined;

  constructor(private readonly config: string | undefined) {}

  async forward(line: string): Promise<void> {
    const { id, method, params } = envelopeOf(line);
    if (method === 'notifications/cancelled') this.pending.delete(params?.requestId);
    const isRequest = method !== undefined && id !== undefined;
    if (isRequest) this.pending.add(id);
    // A notification means nothing to a router that has not seen its request.
    else if (method !== undefined && !this.attachment) return;

    const problem = await this.link();
    const standIn = problem === undefined ? undefined : standInFor(method, params, problem);
    if (problem === undefined) this.attachment?.send(withBaggage(line, method));
    else if (standIn) this.reply({ jsonrpc: '2.0', id, result: standIn });
    else this.failPending(problem);
  }

  /** Resolves with the reason if there can be no link. */
  async link(): Promise<string | undefined> {
    if (this.attachment) return undefined;
    try {
      this.attachment = await linkToRouter(this.config);
      this.linked = true;
      sayWorkingFolder(this.attachment);
      void this.passReplies(this.attachment);
      return undefined;
    } catch (error) {
      const hint = hasCode(error, 'SERVICE_NOT_FOUND') ? ' Add mcpOutbound({ agents: [...] }).' : '';
      const problem = (error instanceof RouterError ? String(error) : messageOf(error)) + hint;
      note(problem);
      return problem;
    }
  }

  private async passReplies({ messages }: Attachment): Promise<void> {
    try {
      for await (const message of messages) this.reply(message as Record<string, unknown>);
    } catch {
      // The router has gone, which is told below to whoever waits.
    }
    this.attachment = undefined;
    this.failPending(ROUTER_WENT);
  }

  private failPending(message: string): void {
    for (const id of this.pending)
      this.reply({ jsonrpc: '2.0', id, error: { code: INTERNAL_ERROR, message } });
  }

  private reply(message: Envelope & Record<string, unknown>): void {
    if (message.method === undefined) this.pending.delete(message.id);
    process.stdout.write(`${JSON.stringify(message)}\n`);
  }
}

export async function mcp(options: { config?: string }): Promise<number> {
  const relay = new Relay(options.config);
  await relay.link();
  for await (const line of linesOf(process.stdin)) if (line.trim()) await relay.forward(line);

  for (let waited = 0; relay.pending.size > 0 && waited < LAST_REPLIES_MS; waited += 10) await sleep(10);
  return relay.linked ? EXIT.ok : EXIT.noResult;
}
