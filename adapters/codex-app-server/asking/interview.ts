import type { Baggage, Message, Part } from '../../../core/index.js';
import type { Reply } from '../connection.js';
import type { Settings } from '../options.js';
import type { FileChange, ServerRequest } from '../protocol.js';
import type { RouterTurn } from '../saved.js';
import { asideOf, carried, decide, type Decision, replyFor } from './decision.js';
import { partsFor, type Prompt, promptFor, remarkOf } from './prompt.js';

const SELF = 'a2a_router_codex';

/** Marks all that a Codex which can ask for approvals sends to other agents, so that it cannot answer itself. */
export function marked(baggage: Baggage, routerId: string): Baggage {
  return { ...baggage, [SELF]: `${routerId} ${baggage[SELF] ?? ''}`.trim().slice(0, 2000) };
}

/** The Codex turn that is running now. */
export interface Line {
  /** A process that has died is noticed here a moment before its turn ends. */
  isOpen(): boolean;
  respond(requestId: ServerRequest['id'], reply: Reply): void;
  /** Adds to the turn's input. Resolves with whether the turn was still there to take it. */
  steer(parts: Part[]): Promise<boolean>;
  note(text: string): void;
}

interface Open {
  prompt: Prompt;
  withdrawal: AbortController;
  done: Promise<void>;
}

interface SavedQuestion {
  prompt: Prompt;
  expiresAt: number;
}

/** Puts what Codex asks during a task to the caller, and takes each decision back to Codex. */
export class Interview {
  /** A question was left unanswered because the task was stopped. */
  cutShort = false;
  private line: Line | undefined;
  private readonly open = new Set<Open>();
  /** What was decided when no turn was there to hear it. It starts the next one. */
  private readonly late: Part[] = [];
  /** A decision from after a restart, for the request that a Codex which has run on will make again. */
  private early: { prompt: Prompt; decision: Decision } | undefined;

  constructor(
    private readonly turn: RouterTurn,
    private readonly rules: Pick<Settings, 'approver' | 'answerSeconds'> & { routerId: string },
  ) {}

  get waiting(): boolean {
    return this.open.size > 0 || this.late.length > 0;
  }

  /** Decides the question that an earlier router had asked, by the message that this turn was started with. */
  async resume(): Promise<void> {
    const saved = this.turn.question?.saved as SavedQuestion;
    this.early = { prompt: saved.prompt, decision: await this.askUntilDecided(saved, this.turn.message) };
  }

  /** `same` says that this is the very turn that had asked before the restart. */
  connect(line: Line, same: boolean): void {
    this.line = line;
    const { early } = this;
    if (same && early?.prompt.kind === 'remark')
      this.track(early.prompt, () => Promise.resolve(early.decision));
    if (!same || early?.prompt.kind === 'remark') this.early = undefined;
  }

  /** The turn has ended. If its process died, the question on show stays; else only questions in passing do. */
  disconnect(died: boolean): void {
    this.line = undefined;
    this.early = undefined;
    for (const [at, { prompt, withdrawal }] of [...this.open].entries()) {
      if (prompt.kind !== 'remark' && !(died && at === 0)) withdrawal.abort();
    }
  }

  request(request: ServerRequest, changes: FileChange[] | undefined): void {
    const { early } = this;
    const prompt = promptFor(request, changes);
    if (!prompt) {
      this.line?.respond(request.id, {
        error: { code: -32601, message: 'a2a-router does not take this request.' },
      });
      this.line?.note(
        `Codex made a request that the router does not know (${request.method}). It was refused.`,
      );
    } else if (early?.prompt.requestId === request.id) {
      this.early = undefined;
      this.track(early.prompt, () => Promise.resolve(early.decision));
    } else {
      this.ask(prompt);
    }
  }

  remark(text: string, questions: unknown): void {
    this.ask(remarkOf(text, questions));
  }

  /** Codex no longer waits for this request. */
  resolved(requestId: ServerRequest['id']): void {
    for (const { prompt, withdrawal } of this.open) if (prompt.requestId === requestId) withdrawal.abort();
  }

  /** Waits for the questions that outlast their turn. Resolves with the input for another turn, or with nothing. */
  async nextInput(): Promise<Part[]> {
    if (this.early) this.late.push(...carried(this.early.prompt, this.early.decision));
    this.early = undefined;
    await Promise.all([...this.open].map(({ done }) => done));
    return this.late.splice(0);
  }

  private ask(prompt: Prompt): void {
    const expiresAt = Date.now() + this.rules.answerSeconds * 1000;
    this.track(prompt, (signal) => this.askUntilDecided({ prompt, expiresAt }, undefined, signal));
  }

  private track(prompt: Prompt, decided: (withdrawn: AbortSignal) => Promise<Decision>): void {
    const withdrawal = new AbortController();
    const done = decided(withdrawal.signal)
      .then((decision) => (withdrawal.signal.aborted ? undefined : this.deliver(prompt, decision)))
      .catch((err: unknown) => {
        this.cutShort ||= this.turn.signal.aborted;
        if (withdrawal.signal.aborted || this.turn.signal.aborted) return;
        this.turn.log.error({ err }, 'a request of Codex could not be put to the caller, and is refused');
        if (prompt.requestId !== undefined)
          this.line?.respond(prompt.requestId, replyFor(prompt, { type: 'refuse', rest: [] }));
      })
      .finally(() => this.open.delete(entry));
    const entry = { prompt, withdrawal, done };
    this.open.add(entry);
  }

  private async askUntilDecided(
    saved: SavedQuestion,
    first: Message | undefined,
    signal?: AbortSignal,
  ): Promise<Decision> {
    const { turn, rules } = this;
    const { prompt } = saved;
    let note: string | undefined;
    for (let reply = first; ; reply = undefined) {
      const parts = partsFor(prompt, { approver: rules.approver, taskId: turn.taskId, note });
      reply ??= await turn.ask({ parts }, { saved, signal, expiresAt: new Date(saved.expiresAt) });
      if (turn.sender === 'expiry') return { type: 'refuse', rest: [] };
      const decision = decide(prompt, reply, this.whyBarred());
      if (decision.type !== 'undecided') return decision;
      note = decision.note;
    }
  }

  private whyBarred(): string | undefined {
    const { sender, baggage } = this.turn;
    if (sender === 'operator') return undefined;
    if (baggage[SELF]?.includes(this.rules.routerId)) return 'Codex cannot allow its own request.';
    return this.rules.approver === 'operator' ? 'Only the operator can allow this.' : undefined;
  }

  private async deliver(prompt: Prompt, decision: Decision): Promise<void> {
    const line = this.line?.isOpen() ? this.line : undefined;
    const aside = asideOf(prompt, decision);
    // The words go first, so that the model reads them together with the decision.
    const heard = line !== undefined && (aside.length === 0 || (await line.steer(aside)));
    if (prompt.requestId !== undefined) line?.respond(prompt.requestId, replyFor(prompt, decision));
    if (!heard) this.late.push(...carried(prompt, decision));
  }
}
