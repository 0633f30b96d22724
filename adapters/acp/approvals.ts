import type { PermissionOption, RequestPermissionResponse } from '@agentclientprotocol/sdk';
import pLimit from 'p-limit';
import type { Message, Part } from '../../core/index.js';
import { carried, decide, type Decision, partsFor, type Prompt } from '../codex-app-server/index.js';
import { NOT_ANSWERED } from './connection.js';
import type { Settings } from './options.js';
import type { AcpTurn } from './saved.js';

interface SavedQuestion {
  prompt: Prompt;
  expiresAt: number;
  /** A reply may be meant for the request before, so a grant has to name this one. */
  needsCode: boolean;
}

/** The agent remembers an "always" option beyond the request, so the router never picks one. */
export function choose(
  options: PermissionOption[],
  kind: 'allow_once' | 'reject_once',
): RequestPermissionResponse {
  const option = options.find((candidate) => candidate.kind === kind);
  return option ? { outcome: { outcome: 'selected', optionId: option.optionId } } : NOT_ANSWERED;
}

/** Puts a task's permission requests to the caller, one at a time. */
export class Approvals {
  /** A request was left undecided because the task was stopped. */
  cutShort = false;
  /** The newest request was refused. */
  refused = false;
  /** What replies said besides their decision. A running prompt takes no more input, so this starts the next. */
  private readonly unheard: Part[] = [];
  private replyMayBeLate = false;
  private readonly oneAtATime = pLimit(1);

  constructor(
    private readonly turn: AcpTurn,
    private readonly rules: Pick<Settings, 'approver' | 'answerSeconds'>,
  ) {}

  /** Decides an earlier router's question by this turn's message. Resolves with what the agent is to be told. */
  async resume(): Promise<Part[]> {
    const question = this.turn.question?.saved as SavedQuestion;
    return carried(question.prompt, await this.settle(question, this.turn.message));
  }

  ask(
    prompt: Prompt,
    options: PermissionOption[],
    withdrawn: AbortSignal,
  ): Promise<RequestPermissionResponse> {
    const expiresAt = Date.now() + this.rules.answerSeconds * 1000;
    return this.oneAtATime(() =>
      this.respond({ prompt, expiresAt, needsCode: this.replyMayBeLate }, options, withdrawn),
    );
  }

  /** Waits until every request is decided or withdrawn. Resolves with the input for another prompt, or with nothing. */
  nextInput(): Promise<Part[]> {
    return this.oneAtATime(() => this.unheard.splice(0));
  }

  private async respond(
    question: SavedQuestion,
    options: PermissionOption[],
    withdrawn: AbortSignal,
  ): Promise<RequestPermissionResponse> {
    const { turn } = this;
    try {
      const { type, rest } = await this.settle(question, undefined, withdrawn);
      turn.signal.throwIfAborted();
      this.refused = type !== 'grant';
      const about = `I ${this.refused ? 'refused' : 'allowed'} this request:\n\n${question.prompt.summary}\n\nWith these words:`;
      if (rest.length > 0) this.unheard.push({ text: about }, ...rest);
      return withdrawn.aborted ? NOT_ANSWERED : choose(options, this.refused ? 'reject_once' : 'allow_once');
    } catch (err) {
      this.cutShort ||= turn.signal.aborted;
      if (withdrawn.aborted || turn.signal.aborted) return NOT_ANSWERED;
      turn.log.error({ err }, 'a permission request could not be put to the caller, and is refused');
      return choose(options, 'reject_once');
    }
  }

  private async settle(
    saved: SavedQuestion,
    given: Message | undefined,
    signal?: AbortSignal,
  ): Promise<Decision> {
    const { turn } = this;
    const { approver } = this.rules;
    const { prompt, needsCode } = saved;
    const show = (note?: string): Promise<Message> => {
      this.replyMayBeLate = true;
      const parts = partsFor(prompt, { approver, taskId: turn.taskId, note });
      return turn.ask({ parts }, { saved, signal, expiresAt: new Date(saved.expiresAt) });
    };
    const read = (reply: Message): ReturnType<typeof decide> => {
      if (turn.sender === 'expiry') return { type: 'refuse', rest: [] };
      const mayGrant = approver === 'caller' || turn.sender === 'operator';
      return decide(prompt, reply, {
        needsCode,
        barred: mayGrant ? undefined : 'Only the operator can allow this.',
      });
    };

    let decision = read(given ?? (await show()));
    while (decision.type === 'undecided') decision = read(await show(decision.note));
    this.replyMayBeLate = turn.sender !== 'caller';
    const { context } = turn.saved;
    if (context) await turn.save({ context: { ...context, decided: prompt.code } });
    return decision;
  }
}
