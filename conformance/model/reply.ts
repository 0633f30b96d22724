import { randomUUID } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import { finishedItem } from './wires/responses.js';
import type { Fields, Phase, Step, Wire } from './wires/wire.js';

/** The shell tool of the agent that speaks each wire. Codex calls its own from code. */
const SHELL_TOOLS = { messages: 'Bash', gemini: 'run_shell_command', 'chat-completions': 'bash' };

/** What a provider says with an HTTP error, besides its message. */
export interface Refusal {
  /** Further fields of the body's `error`, such as `type` and `resets_at`. */
  error?: Fields;
  headers?: Record<string, string>;
}

export function refuse(response: ServerResponse, status: number, message: string, more: Refusal = {}): void {
  response.writeHead(status, { 'content-type': 'application/json', ...more.headers });
  response.end(JSON.stringify({ error: { message, ...more.error } }));
}

/** Writes one response, on whichever wire its request came. */
export class ModelReply {
  private readonly id = randomUUID();
  private blocks = 0;
  private calledTool = false;

  constructor(
    private readonly response: ServerResponse,
    private readonly wire: Wire,
  ) {}

  /** Starts a message that the script writes piece by piece. */
  open(phase: Phase = 'final_answer'): { write(text: string): void; end(): void } {
    const block = { id: randomUUID(), index: this.blocks++ };
    let whole = '';
    this.take({ type: 'open', ...block, phase });
    return {
      write: (text) => {
        whole += text;
        this.take({ type: 'write', ...block, text });
      },
      end: () => this.take({ type: 'close', ...block, phase, whole }),
    };
  }

  /** Sends a whole message, one delta for each string. */
  say(text: string | string[], phase: Phase = 'final_answer'): void {
    const message = this.open(phase);
    for (const delta of [text].flat()) message.write(delta);
    message.end();
  }

  /** Calls one of the agent's tools. */
  call(name: string, input: Fields): void {
    this.calledTool = true;
    this.take({ type: 'call', id: randomUUID(), index: this.blocks++, name, input });
  }

  /** Has the agent run a shell command. `options` are further arguments of its tool for that. */
  command(command: string, options: Fields = {}): void {
    const { name } = this.wire;
    if (name !== 'responses') this.call(SHELL_TOOLS[name], { command, ...options });
    else
      this.code(`text((await tools.exec_command(${JSON.stringify({ cmd: command, ...options })})).output)`);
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
  collaborate(name: string, fields: Fields): void {
    const call = { name, call_id: `call_${randomUUID()}`, arguments: JSON.stringify(fields) };
    this.item({ type: 'function_call', namespace: 'collaboration', ...call });
  }

  /** Sends any finished Responses API output item. */
  item(item: Fields): void {
    if (this.wire.name !== 'responses') throw new Error(`The ${this.wire.name} wire has no output items.`);
    this.send([finishedItem(item)]);
  }

  /** Ends the stream without completing the response. */
  cut(): void {
    this.response.end();
  }

  /** Answers with an HTTP error in place of a stream. */
  refuse(status: number, message = 'refused by the script', more?: Refusal): void {
    refuse(this.response, status, message, more);
  }

  /** Fails the response with a provider error code, such as `context_length_exceeded`. */
  fail(code: string, message = code): void {
    this.take({ type: 'fail', code, message });
    this.response.end();
  }

  /** Completes the response, unless it has ended already. */
  complete(): void {
    this.take({ type: 'complete', id: this.id, calledTool: this.calledTool });
    this.response.end();
  }

  private take(step: Step): void {
    this.send(this.wire.write(step));
  }

  private send(events: string[]): void {
    const { response, wire, id } = this;
    if (response.writableEnded) return;
    const opening = response.headersSent ? [] : wire.write({ type: 'begin', id });
    if (!response.headersSent) response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.write([...opening, ...events].join(''));
  }
}
