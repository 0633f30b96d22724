import pLimit from 'p-limit';
import type { Part } from '../../../../core/index.js';
import {
  asideOf,
  Asker,
  type Decision,
  deferred,
  type Deferred,
  resumeMessage,
} from '../../../kits/agent/index.js';
import type { Reply } from '../../client/connection.js';
import type { AgentMessage, FileChange, ServerRequest } from '../../client/protocol.js';
import type { Settings } from '../../options.js';
import type { RouterTurn } from '../saved.js';
import { type CodexPrompt, promptFor, remarkOf, replyFor, replyIdOf } from './prompt.js';

const UNKNOWN_CHANGES =
  'Its changes could not be shown to me, since the router had restarted. Make the request again.';

/** The Codex turn that is running now. */
export interface RunningTurn {
  /** A process that has died is noticed here a moment before its turn ends. */
  isOpen(): boolean;
  respond(requestId: ServerRequest['id'], reply: Reply): void;
  /** Adds to the turn's input. Resolves with whether the turn was still there to take it. */
  steer(parts: Part[], clientId: string | undefined): Promise<boolean>;
  note(text: string): void;
  /** Some of its work does not wait for one of these requests. */
  worksBeside(waiting: ServerRequest['id'][]): boolean;
}

interface Open {
  prompt: CodexPrompt;
  withdrawal: AbortController;
  done: Promise<void>;
}

const isSame = (a: CodexPrompt, b: CodexPrompt): boolean =>
  a.requestId === b.requestId && replyIdOf(a) === replyIdOf(b);

/** Puts what Codex asks during a task to the caller, one at a time, and takes each decision back to Codex. */
export class Requests {
  /** A question was left unanswered because the task was stopped. */
  cutShort = false;
  readonly asker: Asker<CodexPrompt>;
  private running: RunningTurn | undefined;
  /** Pending while Codex works on in spite of an open question. */
  private working: Deferred<void> | undefined;
  /** The requests that have yet to be decided. */
  private readonly undecided = new Set<ServerRequest['id']>();
  private readonly open = new Set<Open>();
  private readonly oneAtATime = pLimit(1);
  /** What was decided when no turn was there to hear it. It starts the next one. */
  private readonly unheard: Part[] = [];
  /** The decision on an earlier router's question, until Codex is found to ask that still. */
  private resumed: { prompt: CodexPrompt; decision: Decision } | undefined;

  constructor(
    private readonly turn: RouterTurn,
    rules: Pick<Settings, 'approver' | 'answerSeconds'> & { routerId: string },
  ) {
    this.asker = new Asker(turn, { ...rules, name: 'Codex' });
  }

  get waiting(): boolean {
    return this.open.size > 0 || this.unheard.length > 0;
  }

  /** Codex cannot go on without a reply. */
  get blocked(): boolean {
    return [...this.open].some(({ prompt }) => prompt.requestId !== undefined);
  }

  async resume(isLapsed: boolean): Promise<void> {
    this.resumed = await this.asker.resume({ isLapsed });
  }

  connect(running: RunningTurn): void {
    this.running = running;
  }

  /** Codex has stopped working: its turn and its commands have ended, or it waits for a reply. */
  paused(): void {
    this.working?.resolve();
    this.working = undefined;
  }

  workEnded(): void {
    if (this.undecided.size > 0 && this.running && !this.isAtWork) this.paused();
  }

  /** With no request to block it, Codex works until its turn's commands have been ended. */
  private get isAtWork(): boolean {
    const { running, undecided } = this;
    return running !== undefined && (undecided.size === 0 || running.worksBeside([...undecided]));
  }

  /** The turn has ended. If its process died, the question on show stays; else only questions in passing do. */
  disconnect(died: boolean): void {
    this.running = undefined;
    if (!died) this.resumed = undefined;
    else if (this.undecided.size > 0) void this.lapse();
    for (const [at, { prompt, withdrawal }] of [...this.open].entries()) {
      if (prompt.kind !== 'remark' && !(died && at === 0)) withdrawal.abort();
    }
  }

  request(request: ServerRequest, changes: FileChange[] | undefined): void {
    const prompt = promptFor(request, changes);
    if (prompt) {
      this.raise(prompt);
      this.workEnded();
      return;
    }
    const error = { code: -32601, message: 'a2a-router does not take this request.' };
    this.running?.respond(request.id, { error });
    this.running?.note(
      `Codex made a request that the router does not know (${request.method}). It was refused.`,
    );
  }

  remark(message: AgentMessage): void {
    const prompt = remarkOf(message);
    if (![...this.open].some((open) => isSame(open.prompt, prompt))) this.raise(prompt);
  }

  /** Codex no longer waits for this request. */
  resolved(requestId: ServerRequest['id']): void {
    for (const { prompt, withdrawal } of this.open) if (prompt.requestId === requestId) withdrawal.abort();
  }

  /** Waits for the questions that outlast their turn. Resolves with the input for another turn, or with nothing. */
  async nextInput(): Promise<Part[]> {
    if (this.resumed) {
      this.unheard.push(...resumeMessage(this.resumed.prompt, this.resumed.decision));
      await this.lapse();
    }
    this.resumed = undefined;
    await Promise.all([...this.open].map(({ done }) => done));
    return this.unheard.splice(0);
  }

  private raise(prompt: CodexPrompt): void {
    const { resumed } = this;
    if (resumed && isSame(resumed.prompt, prompt)) {
      this.resumed = undefined;
      this.track(resumed.prompt, () => Promise.resolve(resumed.decision));
    } else if (prompt.kind === 'file_change' && !prompt.details?.changes) {
      this.track(prompt, () => Promise.resolve({ type: 'refuse', rest: [{ text: UNKNOWN_CHANGES }] }));
    } else {
      const expiresAt = this.asker.deadline;
      const { requestId } = prompt;
      if (requestId !== undefined) this.undecided.add(requestId);
      const ask = async (signal: AbortSignal): Promise<Decision> => {
        if (this.isAtWork) this.working ??= deferred();
        else if (this.running) this.paused();
        try {
          return await this.asker.ask(prompt, { expiresAt, signal, idle: this.working?.promise });
        } finally {
          if (requestId !== undefined) this.undecided.delete(requestId);
        }
      };
      if (this.open.size > 0) this.asker.queued(prompt);
      this.track(prompt, (signal) => this.oneAtATime(ask, signal));
    }
  }

  private track(prompt: CodexPrompt, decided: (withdrawn: AbortSignal) => Promise<Decision>): void {
    const withdrawal = new AbortController();
    const done = decided(withdrawal.signal)
      .then((decision) => (withdrawal.signal.aborted ? undefined : this.deliver(prompt, decision)))
      .catch((err: unknown) => {
        this.cutShort ||= this.turn.signal.aborted;
        if (withdrawal.signal.aborted || this.turn.signal.aborted) return;
        this.turn.log.error({ err }, 'a request of Codex could not be put to the caller, and is refused');
        if (prompt.requestId !== undefined)
          this.running?.respond(prompt.requestId, replyFor(prompt, { type: 'refuse', rest: [] }));
      })
      .finally(() => this.open.delete(entry));
    const entry = { prompt, withdrawal, done };
    this.open.add(entry);
  }

  private async deliver(prompt: CodexPrompt, decision: Decision): Promise<void> {
    const running = this.running?.isOpen() ? this.running : undefined;
    const aside = asideOf(prompt, decision);
    // The words go first, so that the model reads them together with the decision.
    const heard =
      running !== undefined && (aside.length === 0 || (await running.steer(aside, replyIdOf(prompt))));
    if (prompt.requestId !== undefined) running?.respond(prompt.requestId, replyFor(prompt, decision));
    if (!heard) this.unheard.push(...resumeMessage(prompt, decision));
    if (!running) await this.lapse();
  }

  private lapse(): Promise<void> {
    return this.asker
      .lapse()
      .catch((err: unknown) => this.turn.log.warn({ err }, 'could not note that a request has lapsed'));
  }
}
