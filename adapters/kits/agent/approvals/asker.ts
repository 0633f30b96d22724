import { randomBytes } from 'node:crypto';
import {
  type AskOptions,
  type Baggage,
  type Message,
  type Question,
  RouterError,
  type Turn,
  isRecord,
} from '../../../../core/index.js';
import type { ApprovalActivity, Approver } from './approval.js';
import { codeIn, decide, type Decision } from './decision.js';
import type { Undecided } from './forms/answers.js';
import { areWanted } from './forms/parts.js';
import { type Coded, isApproval, partsFor, type Prompt } from './prompt.js';
import { asksForSecret } from './secrets.js';

/** An agent that outlives its router goes on sending this key, so it stays as it is. */
const SELF = 'a2a_router_codex';
const SUMMARY_CHARACTERS = 1000;

export interface AskingRules {
  /** @default 'caller' */
  approver?: Approver;
  /** A request that is not decided in this time is refused. @default 86400 */
  answerSeconds?: number;
  /** With this, a grant that comes with `asker.baggage`, and thus from the agent itself, is not taken. */
  routerId?: string;
  /** What messages call the agent. @default 'The agent' */
  name?: string;
}

type Waiting = Pick<AskOptions, 'signal' | 'idle'>;

interface SavedQuestion<P extends Prompt> {
  prompt: Coded<P>;
  expiresAt: number;
  /** A reply may be meant for the request before, so a grant has to name this one. */
  needsCode: boolean;
}

function activityOf(prompt: Coded, state: ApprovalActivity['state']): ApprovalActivity {
  const summary = prompt.summary.slice(0, SUMMARY_CHARACTERS).toWellFormed();
  return { kind: 'approval', id: prompt.code, state, subject: prompt.kind, summary, stepId: prompt.stepId };
}

/** For a backend's `inspectQuestion`, if the agent that asked an `Asker`'s question has ended. Only an approval lapses. */
export function lapsedApproval(question: Question): ApprovalActivity | undefined {
  const { prompt } = question.saved as SavedQuestion<Prompt>;
  return isApproval(prompt) ? { ...activityOf(prompt, 'pending'), isLapsed: true } : undefined;
}

/**
 * Puts an agent's request to the task's caller, again and again, until a reply or the clock decides it, and reports
 * `approval` activities. It takes one request at a time.
 *
 * @example
 * const { type } = await new Asker(turn).ask({ kind: 'command', summary: 'Run npm test?' });
 */
export class Asker<P extends Prompt = Prompt> {
  /** A question has closed without the caller's reply, which may thus be on its way. */
  replyMayBeLate = false;
  /** What was last reported, if the newest request is an approval. */
  private newest: ApprovalActivity | undefined;

  constructor(
    private readonly turn: Turn,
    private readonly rules: AskingRules = {},
  ) {}

  /** The turn's baggage with this router's mark. Give it to the agent, so that it cannot grant its own request. */
  get baggage(): Baggage {
    const { baggage } = this.turn;
    return {
      ...baggage,
      [SELF]: `${this.rules.routerId ?? ''} ${baggage[SELF] ?? ''}`.trim().slice(0, 2000),
    };
  }

  /** When a request that is made now expires, in milliseconds since the epoch. */
  get deadline(): number {
    return Date.now() + (this.rules.answerSeconds ?? 86_400) * 1000;
  }

  /** Reports that a request waits for an earlier one, so that its work does not show as running. */
  queued({ stepId }: P): void {
    if (stepId === undefined) return;
    // A task that has ended takes no more activities.
    this.turn.report({ kind: 'queuedApproval', stepId }).catch(() => undefined);
  }

  /** Rejects if the turn is stopped, or if `signal` withdraws the request. `idle` is that of `turn.ask`. */
  async ask(
    request: P,
    { expiresAt = this.deadline, ...waiting }: Waiting & { expiresAt?: number } = {},
  ): Promise<Decision> {
    waiting.signal?.throwIfAborted();
    const prompt = { ...request, code: randomBytes(3).toString('hex') };
    await this.report(prompt, 'pending');
    return this.settle({ prompt, expiresAt, needsCode: this.replyMayBeLate }, undefined, waiting);
  }

  /**
   * For a turn that has a `question`: decides that one by the message that the turn was started with. `isLapsed` says
   * that the agent which asked has ended.
   */
  async resume({ isLapsed = false } = {}): Promise<{ prompt: P; decision: Decision }> {
    const { question, message } = this.turn;
    const saved = question?.saved as SavedQuestion<P>;
    if (question && isLapsed) this.newest = lapsedApproval(question);
    return { prompt: saved.prompt, decision: await this.settle(saved, message) };
  }

  /** Reports that the agent which made the newest request has ended without its decision, if that is an approval. */
  async lapse(): Promise<void> {
    if (!this.newest || this.newest.isLapsed) return;
    this.newest = { ...this.newest, isLapsed: true };
    await this.turn.report(this.newest);
  }

  /** For a new task: throws if its message repeats the context's last decision, as a caller that timed out may. */
  refuseRepeatedDecision(): void {
    const code = codeIn(this.turn.message);
    const { context } = this.turn.saved;
    if (code === undefined || !isRecord(context) || code !== context.decided) return;
    throw new RouterError(
      'ALREADY_DECIDED',
      'That request has been decided, and its task has ended. Nothing was started.',
    );
  }

  private async settle(
    saved: SavedQuestion<P>,
    given: Message | undefined,
    waiting?: Waiting,
  ): Promise<Decision> {
    const { turn } = this;
    const { prompt } = saved;
    const { approver = 'caller' } = this.rules;
    const expiresAt = new Date(saved.expiresAt);
    const show = async ({ note, errors }: Partial<Undecided> = {}): Promise<Message> => {
      const parts = partsFor(prompt, { approver, taskId: turn.taskId, note, errors });
      try {
        return await turn.ask({ parts }, { ...waiting, saved, expiresAt, private: asksForSecret(parts) });
      } catch (error) {
        // A question outlasts the router's shutdown. A task that has ended takes no more activities.
        if (turn.signal.reason !== 'shutdown') await this.report(prompt, 'withdrawn').catch(() => undefined);
        throw error;
      }
    };

    const wasLate = this.replyMayBeLate;
    this.replyMayBeLate = true;
    let reply = given ?? (await show());
    const isUnseen = turn.sender === 'plugin';
    let decision = this.read(saved, reply);
    while (decision.type === 'undecided') {
      reply = await show(decision);
      decision = this.read(saved, reply);
    }
    const { sender } = turn;
    // Nobody replies to a request that nobody was shown.
    this.replyMayBeLate = isUnseen ? wasLate : sender !== 'caller';

    const { context } = turn.saved;
    const isRepeatable = isRecord(context) && isApproval(prompt) && !isUnseen;
    const decider = { caller: turn.caller, plugin: String(reply.metadata?.by), operator: undefined };
    await Promise.all([
      sender === 'expiry'
        ? this.report(prompt, 'expired')
        : this.report(prompt, decision.type === 'grant' ? 'granted' : 'refused', {
            by: sender,
            decider: decider[sender],
          }),
      isRepeatable && turn.save({ context: { ...context, decided: prompt.code } }),
    ]);
    return decision;
  }

  private read({ prompt, needsCode }: SavedQuestion<P>, reply: Message): Decision | Undecided {
    const { sender, log } = this.turn;
    if (sender === 'expiry') return { type: 'refuse', rest: [] };
    if (sender !== 'plugin')
      return decide(prompt, reply, { needsCode, barred: this.whyBarred(), wantsForms: areWanted(this.turn) });

    // A plugin is the owner's code, and is never late. If it were asked again, it would say the same without end.
    const decision = decide(prompt, reply);
    if (decision.type !== 'undecided') return decision;
    log.warn(
      { by: reply.metadata?.by, why: decision.note },
      "a plugin's answer decides nothing, and counts as a refusal",
    );
    return { type: 'refuse', rest: [] };
  }

  private async report(
    prompt: Coded,
    state: ApprovalActivity['state'],
    who?: Pick<ApprovalActivity, 'by' | 'decider'>,
  ): Promise<void> {
    const isLapsed = this.newest?.id === prompt.code ? this.newest.isLapsed : undefined;
    this.newest = isApproval(prompt) ? { ...activityOf(prompt, state), ...who, isLapsed } : undefined;
    if (this.newest) await this.turn.report(this.newest);
  }

  private whyBarred(): string | undefined {
    const { sender, baggage } = this.turn;
    const { routerId, approver, name = 'The agent' } = this.rules;
    if (sender === 'operator') return undefined;
    if (routerId !== undefined && baggage[SELF]?.includes(routerId))
      return `${name} cannot allow its own request.`;
    return approver === 'operator' ? 'Only the operator can allow this.' : undefined;
  }
}
