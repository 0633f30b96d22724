import type { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { demand, type Evidence, Failure, type Prompts } from './check.js';
import { promptsOf, timeoutMsOf } from './options.js';
import type { ServerOptions } from './server.js';
import { watch } from './waiting.js';
import { at, type JsonObject, textAt } from './wire/json.js';

export interface ToolReply extends Evidence {
  job: unknown;
}

type Caller = 'own' | 'other';

/** An agent's MCP tools, through the MCP SDK's client, which holds each result to its tool's schema. */
export class McpSession {
  readonly prompts: Prompts;
  readonly timeoutMs: number;
  private readonly clients = new Map<Caller, Client>();

  constructor(
    readonly url: string,
    readonly agent: string,
    private readonly options: ServerOptions,
  ) {
    this.prompts = promptsOf(options);
    this.timeoutMs = timeoutMsOf(options);
  }

  listTools(): Promise<ToolReply> {
    return this.record('tools/list', 'own', (client) => client.listTools());
  }

  call(suffix: string, input: JsonObject, caller: Caller = 'own'): Promise<ToolReply> {
    const params = { name: `${this.agent}_${suffix}`, arguments: input };
    return this.record(`tools/call ${JSON.stringify(params)}`, caller, async (client) =>
      at(await client.callTool(params), 'structuredContent'),
    );
  }

  /** The job, once it has ended or asks. */
  settled(task_id: string): Promise<ToolReply> {
    const look = () => this.call('task_wait', { task_id, timeout: 5 });
    return watch(look, ({ job }) => at(job, 'timed_out') !== true, this.timeoutMs);
  }

  /** Chats, and waits for the job. */
  async finish(input: JsonObject): Promise<ToolReply> {
    const reply = await this.call('chat', { ...input, mode: 'async' });
    const handle = textAt(reply.job, 'bridge_task_id');
    demand(handle, 'a job', reply);
    return this.settled(handle);
  }

  async close(): Promise<void> {
    for (const client of this.clients.values()) await client.close();
  }

  private async record(
    request: string,
    caller: Caller,
    ask: (client: Client) => Promise<unknown>,
  ): Promise<ToolReply> {
    try {
      const job = await ask(this.clients.get(caller) ?? (await this.connect(caller)));
      return { job, exchange: { request, reply: JSON.stringify(job ?? null) } };
    } catch (error) {
      throw new Failure('a result that fits its schema', [{ exchange: { request, reply: String(error) } }]);
    }
  }

  private async connect(caller: Caller): Promise<Client> {
    const sdk = await import('@modelcontextprotocol/sdk/client/index.js');
    const { StreamableHTTPClientTransport } =
      await import('@modelcontextprotocol/sdk/client/streamableHttp.js');
    const token = caller === 'own' ? this.options.token : this.options.otherToken;
    const requestInit = { headers: { authorization: `Bearer ${token ?? ''}` } };
    const client = new sdk.Client({ name: 'a2a-router-conform', version: '1' });
    this.clients.set(caller, client);
    await client.connect(new StreamableHTTPClientTransport(new URL(this.url), { requestInit }));
    // The client learns the output schemas from the list.
    await client.listTools();
    return client;
  }
}
