import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

interface InputItem {
  type?: string;
  role?: string;
  content?: { text?: string }[];
  output?: string | { text?: string }[];
}

/** The part of a Responses API request that scripts read. */
export interface ResponsesBody {
  model: string;
  input: InputItem[];
  client_metadata?: { thread_id?: string };
}

/** One call from Codex to the model. */
export interface ModelRequest {
  /** The user's newest message. */
  prompt: string;
  /** Every user message of the thread, oldest first. */
  prompts: string[];
  /** What tools have returned since the newest message. */
  toolOutputs: string[];
  threadId: string | undefined;
  body: ResponsesBody;
}

/** Decides one model response. The response completes when the script returns. */
export type ModelScript = (request: ModelRequest, reply: ModelReply) => unknown;

export interface ScriptedModel {
  url: string;
  /** Every request so far, in order. */
  requests: ModelRequest[];
  close(): Promise<void>;
}

type Phase = 'final_answer' | 'commentary' | null;

/** Writes one response in the Responses API's event stream. */
export class ModelReply {
  constructor(private readonly response: ServerResponse) {}

  /** Starts a message that the script writes piece by piece. */
  open(phase: Phase = 'final_answer'): { write(text: string): void; end(): void } {
    const item = { type: 'message', role: 'assistant', id: `msg_${randomUUID()}`, phase };
    let whole = '';
    this.event('response.output_item.added', { item: { ...item, content: [] } });
    return {
      write: (delta) => {
        whole += delta;
        this.event('response.output_text.delta', { item_id: item.id, delta });
      },
      end: () => {
        this.item({ ...item, content: [{ type: 'output_text', text: whole }] });
      },
    };
  }

  /** Sends a whole message, one delta for each string. */
  say(text: string | string[], phase: Phase = 'final_answer'): void {
    const message = this.open(phase);
    for (const delta of [text].flat()) message.write(delta);
    message.end();
  }

  /** Has Codex run a shell command. `options` are further arguments of its `exec_command` tool. */
  command(cmd: string, options: Record<string, unknown> = {}): void {
    this.code(`text((await tools.exec_command(${JSON.stringify({ cmd, ...options })})).output)`);
  }

  /** Has Codex run JavaScript that calls its tools, as catalog models do. */
  code(input: string): void {
    this.item({ type: 'custom_tool_call', name: 'exec', call_id: `call_${randomUUID()}`, input });
  }

  /** Has Codex start a sub-agent, whose thread begins with no user message. */
  spawnAgent(name: string): void {
    this.collaborate('spawn_agent', { task_name: name, message: 'work', fork_turns: 'none' });
  }

  /** Calls one of Codex's tools for sub-agents, such as `followup_task`. */
  collaborate(name: string, fields: Record<string, unknown>): void {
    const call = { name, call_id: `call_${randomUUID()}`, arguments: JSON.stringify(fields) };
    this.item({ type: 'function_call', namespace: 'collaboration', ...call });
  }

  /** Sends any finished Responses API output item. */
  item(item: Record<string, unknown>): void {
    this.event('response.output_item.done', { item });
  }

  /** Ends the stream without completing the response. */
  cut(): void {
    this.response.end();
  }

  /** Answers with an HTTP error in place of a stream. */
  refuse(status: number, message = 'refused by the script'): void {
    this.response.writeHead(status, { 'content-type': 'application/json' });
    this.response.end(JSON.stringify({ error: { message } }));
  }

  /** Fails the response with a provider error code, such as `context_length_exceeded`. */
  fail(code: string, message = code): void {
    this.event('response.failed', { response: { error: { code, message } } });
    this.response.end();
  }

  /** Completes the response, unless it has ended already. */
  complete(): void {
    const usage = { input_tokens: 10, output_tokens: 5, total_tokens: 15 };
    this.event('response.completed', { response: { id: `resp_${randomUUID()}`, usage } });
    this.response.end();
  }

  private event(type: string, fields: Record<string, unknown>): void {
    if (this.response.writableEnded) return;
    if (!this.response.headersSent) {
      this.response.writeHead(200, { 'content-type': 'text/event-stream' });
    }
    this.response.write(`data: ${JSON.stringify({ type, ...fields })}\n\n`);
  }
}

/** Codex adds user-role items of its own: tagged blocks and the project's AGENTS.md. */
const ADDED_BY_CODEX = /^(<[a-z_]+[ >]|# AGENTS\.md)/;

function textOf(content: InputItem['output']): string {
  return typeof content === 'string' ? content : (content ?? []).map((part) => part.text ?? '').join('');
}

function readRequest(body: ResponsesBody): ModelRequest {
  const prompts: string[] = [];
  let toolOutputs: string[] = [];
  for (const item of body.input) {
    if (item.role === 'user' && !ADDED_BY_CODEX.test(textOf(item.content))) {
      prompts.push(textOf(item.content));
      toolOutputs = [];
    } else if (item.type?.endsWith('_call_output')) {
      toolOutputs.push(textOf(item.output));
    }
  }
  const threadId = body.client_metadata?.thread_id;
  return { prompt: prompts.at(-1) ?? '', prompts, toolOutputs, threadId, body };
}

/**
 * Serves a model provider on loopback whose every answer comes from `script`.
 *
 * @example
 * const model = await startScriptedModel(({ prompt }, reply) => reply.say(`You said: ${prompt}`));
 */
export async function startScriptedModel(script: ModelScript): Promise<ScriptedModel> {
  const requests: ModelRequest[] = [];
  const server = createServer((incoming, response) => {
    const reply = new ModelReply(response);
    if (incoming.url !== '/v1/responses') {
      reply.refuse(404);
      return;
    }
    const answer = async (): Promise<void> => {
      const request = readRequest((await json(incoming)) as ResponsesBody);
      requests.push(request);
      await script(request, reply);
      reply.complete();
    };
    answer().catch((error: unknown) => {
      reply.fail('invalid_prompt', `The model script threw: ${String(error)}`);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests,
    async close() {
      server.closeAllConnections();
      await once(server.close(), 'close');
    },
  };
}
