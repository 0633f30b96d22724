import { hasCode, isAsking, type Message } from '../../core/index.js';
import { type Approval, approvalIn } from '../kits/agent/index.js';
import type { ContextTasks } from './context-tasks.js';
import type { SessionView } from './editor.js';
import { permissionCallOf } from './mapping/approvals.js';
import type { Transcript } from './mapping/transcript.js';

const TOO_LATE = 'That request had closed already, so your choice was not applied.';

/** Why a task is no longer followed. */
export type Stop =
  /** It has ended, or asks a question. */
  | 'settled'
  /** The editor has closed a permission request without a choice. */
  | 'undecided'
  /** A peer has put the same request again, as it does when only its own operator may grant it. */
  | 'askedAgain';

/** Shows a task as it goes on, and puts its approvals to the editor. */
export class Follower {
  private readonly interrupted = new AbortController();
  private request: { messageId: string; closed: AbortController } | undefined;
  private decidedCode: string | undefined;

  constructor(
    private readonly tasks: ContextTasks,
    private readonly view: SessionView,
    private readonly transcript: Transcript,
    /** A task that is being canceled is followed to its end, whatever it has asked. */
    private readonly isCanceled: () => boolean,
  ) {}

  async run(signal: AbortSignal): Promise<Stop> {
    const { transcript, interrupted } = this;
    const stopped = AbortSignal.any([signal, interrupted.signal]);
    try {
      for await (const event of this.tasks.events(transcript.task.id, stopped)) {
        await this.view.show(transcript.take(event));
        const reason = this.heedStatus();
        if (reason) return reason;
      }
      return 'settled';
    } catch (error) {
      if (error === 'undecided') return error;
      throw error;
    } finally {
      this.request?.closed.abort();
    }
  }

  private heedStatus(): Stop | undefined {
    const { state, message } = this.transcript.task.status;
    if (this.request && this.request.messageId === message?.messageId) return undefined;
    this.request?.closed.abort();
    this.request = undefined;
    if (!isAsking(state) || this.isCanceled()) return undefined;

    const approval = approvalIn(message);
    if (!approval || !message) return 'settled';
    if (approval.code === this.decidedCode) return 'askedAgain';
    this.request = { messageId: message.messageId, closed: new AbortController() };
    // The events are read meanwhile, since the request may be decided elsewhere, expire or be withdrawn.
    this.ask(approval, message, this.request.closed.signal).catch((error: unknown) =>
      this.interrupted.abort(error),
    );
    return undefined;
  }

  private async ask(approval: Approval, message: Message, closed: AbortSignal): Promise<void> {
    const { id } = this.transcript.task;
    const { code } = approval;
    const decision = await this.view.ask(permissionCallOf(id, approval, message), closed);
    if (closed.aborted || this.isCanceled()) return;
    if (!decision) {
      this.interrupted.abort('undecided');
      return;
    }
    try {
      const parts = [{ data: { decision, code } }];
      await this.tasks.router.answerAsOperator({ id, parts, inReplyTo: message.messageId });
    } catch (error) {
      if (!hasCode(error, 'TASK_NOT_ASKING')) throw error;
      await this.view.tell(TOO_LATE);
      return;
    }
    this.decidedCode = code;
    await this.view.show(this.transcript.decided(code, decision));
  }
}
