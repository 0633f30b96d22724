import type { PermissionOption, RequestPermissionResponse, SessionUpdate } from '@agentclientprotocol/sdk';
import pLimit from 'p-limit';
import type { Part } from '../../../core/index.js';
import {
  Asker,
  deferred,
  type Deferred,
  processes,
  type Prompt,
  resumeMessage,
} from '../../kits/agent/index.js';
import { NOT_ANSWERED } from '../agent/connection.js';
import type { Settings } from '../options.js';
import type { AcpTurn } from '../saved.js';

/**
 * The agent remembers an "always" option beyond the request, so the router never allows by one. It rejects by one if it
 * has to, since `cancelled` would tell the agent that the whole turn is over.
 */
export function choose(
  options: PermissionOption[],
  kind: 'allow_once' | 'reject_once',
): RequestPermissionResponse {
  const kinds = kind === 'reject_once' ? [kind, 'reject_always'] : [kind];
  const [option] = kinds.flatMap((wanted) => options.filter((candidate) => candidate.kind === wanted));
  return option ? { outcome: { outcome: 'selected', optionId: option.optionId } } : NOT_ANSWERED;
}

/** Puts a task's permission requests to the caller, one at a time. */
export class Approvals {
  /** A request was left undecided because the task was stopped. */
  cutShort = false;
  /** The newest request was refused. */
  refused = false;
  /** Since when the agent has done nothing but wait for a reply, on the clock of process start times. */
  waitingSince: number | undefined;
  /** What replies said besides their decision. A running prompt takes no more input, so this starts the next. */
  private readonly unheard: Part[] = [];
  /** The tool calls that have begun, and have neither ended nor wait for a decision. */
  private readonly running = new Set<string>();
  private readonly undecided = new Set<string>();
  /** Pending while a request is on show and other tool calls run. */
  private working: Deferred<void> | undefined;
  readonly asker: Asker;
  private readonly oneAtATime = pLimit(1);

  constructor(
    private readonly turn: AcpTurn,
    rules: Pick<Settings, 'approver' | 'answerSeconds'>,
  ) {
    this.asker = new Asker(turn, rules);
  }

  /** Decides an earlier router's question by this turn's message. Resolves with what the agent is to be told. */
  async resume(): Promise<Part[]> {
    const { prompt, decision } = await this.asker.resume({ isLapsed: true });
    return resumeMessage(prompt, decision);
  }

  beginPrompt(): void {
    this.refused = false;
    this.running.clear();
  }

  /** Follows the agent's tool calls, since a task gives its workspace away only once none of them runs. */
  heard(update: SessionUpdate): void {
    if (update.sessionUpdate !== 'tool_call' && update.sessionUpdate !== 'tool_call_update') return;
    const { toolCallId, status } = update;
    if (status === 'completed' || status === 'failed') this.stopped(toolCallId);
    else if (update.sessionUpdate === 'tool_call' && !this.undecided.has(toolCallId))
      this.running.add(toolCallId);
  }

  /** The tool call has ended, or will not run for now. */
  stopped(toolCallId: string): void {
    this.running.delete(toolCallId);
    if (this.running.size > 0 || !this.working) return;
    this.working.resolve();
    this.working = undefined;
    this.waitingSince = processes.processClock();
  }

  ask(
    toolCallId: string,
    prompt: Prompt,
    options: PermissionOption[],
    withdrawn: AbortSignal,
  ): Promise<RequestPermissionResponse> {
    const expiresAt = this.asker.deadline;
    this.undecided.add(toolCallId);
    this.stopped(toolCallId);
    const request = { ...prompt, stepId: toolCallId };
    if (this.undecided.size > 1) this.asker.queued(request);
    return this.oneAtATime(async () => {
      const response = await this.respond(request, expiresAt, options, withdrawn);
      this.undecided.delete(toolCallId);
      if (response !== NOT_ANSWERED && !this.refused) this.running.add(toolCallId);
      return response;
    });
  }

  /** Waits until every request is decided or withdrawn. Resolves with the input for another prompt, or with nothing. */
  nextInput(): Promise<Part[]> {
    return this.oneAtATime(() => this.unheard.splice(0));
  }

  private async respond(
    prompt: Prompt,
    expiresAt: number,
    options: PermissionOption[],
    withdrawn: AbortSignal,
  ): Promise<RequestPermissionResponse> {
    const { turn } = this;
    if (this.running.size > 0) this.working = deferred();
    else this.waitingSince = processes.processClock();
    try {
      const { type, rest } = await this.asker.ask(prompt, {
        expiresAt,
        signal: withdrawn,
        idle: this.working?.promise,
      });
      turn.signal.throwIfAborted();
      this.refused = type !== 'grant';
      const about = `I ${this.refused ? 'refused' : 'allowed'} this request:\n\n${prompt.summary}\n\nWith these words:`;
      if (rest.length > 0) this.unheard.push({ text: about }, ...rest);
      return withdrawn.aborted ? NOT_ANSWERED : choose(options, this.refused ? 'reject_once' : 'allow_once');
    } catch (err) {
      this.cutShort ||= turn.signal.aborted;
      if (withdrawn.aborted || turn.signal.aborted) return NOT_ANSWERED;
      this.refused = true;
      turn.log.error({ err }, 'a permission request could not be put to the caller, and is refused');
      return choose(options, 'reject_once');
    } finally {
      this.waitingSince = undefined;
      this.working = undefined;
    }
  }
}
