import type { AskOptions, Baggage, Message, Turn } from '../../../../core/index.js';
import { decide, type Decision } from './decision.js';
import { isApproval, partsFor, type Prompt } from './prompt.js';

const SELF = 'a2a_router_codex';

/** Marks all that a Codex which can ask for approvals sends to other agents, so that it cannot answer itself. */
export function marked(baggage: Baggage, routerId: string): Baggage {
  return { ...baggage, [SELF]: `${routerId} ${baggage[SELF] ?? ''}`.trim().slice(0, 2000) };
}

export interface AskingRules {
  approver: 'caller' | 'operator';
  /** A grant that is marked with this id is not taken. */
  routerId?: string;
}

interface SavedQuestion {
  prompt: Prompt;
  expiresAt: number;
  /** A reply may be meant for the request before, so a grant has to name this one. */
  needsCode: boolean;
}

/** Puts a request to a task's caller, again and again, until a reply or the clock decides it. One call at a time. */
export class Asker {
  /** A question has closed without the caller's reply, which may thus be on its way. */
  replyMayBeLate = false;

  constructor(
    private readonly turn: Turn<unknown, { decided?: string }>,
    private readonly rules: AskingRules,
  ) {}

  /** The agent works on until `idle` resolves, if that is given. */
  ask(prompt: Prompt, expiresAt: number, withdrawn: AbortSignal, idle?: Promise<void>): Promise<Decision> {
    return this.settle({ prompt, expiresAt, needsCode: this.replyMayBeLate }, undefined, {
      signal: withdrawn,
      idle,
    });
  }

  /** Decides the question that an earlier router had asked, by the message that this turn was started with. */
  async resume(): Promise<{ prompt: Prompt; decision: Decision }> {
    const saved = this.turn.question?.saved as SavedQuestion;
    return { prompt: saved.prompt, decision: await this.settle(saved, this.turn.message) };
  }

  private async settle(
    saved: SavedQuestion,
    given: Message | undefined,
    options?: Pick<AskOptions, 'signal' | 'idle'>,
  ): Promise<Decision> {
    const { turn, rules } = this;
    const { prompt, needsCode } = saved;
    const show = (note?: string): Promise<Message> => {
      const parts = partsFor(prompt, { approver: rules.approver, taskId: turn.taskId, note });
      return turn.ask({ parts }, { ...options, saved, expiresAt: new Date(saved.expiresAt) });
    };
    const read = (reply: Message): ReturnType<typeof decide> =>
      turn.sender === 'expiry'
        ? { type: 'refuse', rest: [] }
        : decide(prompt, reply, { needsCode, barred: this.whyBarred() });

    this.replyMayBeLate = true;
    let decision = read(given ?? (await show()));
    while (decision.type === 'undecided') decision = read(await show(decision.note));
    this.replyMayBeLate = turn.sender !== 'caller';

    const { context } = turn.saved;
    if (context && isApproval(prompt)) await turn.save({ context: { ...context, decided: prompt.code } });
    return decision;
  }

  private whyBarred(): string | undefined {
    const { sender, baggage } = this.turn;
    const { routerId, approver } = this.rules;
    if (sender === 'operator') return undefined;
    if (routerId !== undefined && baggage[SELF]?.includes(routerId))
      return 'Codex cannot allow its own request.';
    return approver === 'operator' ? 'Only the operator can allow this.' : undefined;
  }
}
