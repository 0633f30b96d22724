import { realpath } from 'node:fs/promises';
import { setImmediate } from 'node:timers/promises';
import type { ContentBlock, PromptResponse, ResumeSessionResponse } from '@agentclientprotocol/sdk';
import { hasCode, isAsking, isTerminal, type Part, publicError, type Task } from '../../core/index.js';
import { approvalIn } from '../kits/agent/index.js';
import { type ContextTasks, cwdOf } from './context-tasks.js';
import type { SessionView } from './editor.js';
import { editorErrors } from './errors.js';
import { Follower, type Stop } from './follower.js';
import { chunksOf, partsOf } from './mapping/content.js';
import { responseOf } from './mapping/ending.js';
import { Transcript } from './mapping/transcript.js';
import type { Memory } from './relay-protocol.js';

const CANCELED: PromptResponse = { stopReason: 'cancelled' };
const STILL_OPEN = {
  undecided: 'You have not decided the request. While it is open, your next prompt brings it up again.',
  askedAgain:
    'The agent has not taken your decision, and asks again. Your next prompt brings the request up.',
};

/** The task has ended, or asks something that a prompt answers. */
const isUsersTurn = ({ status }: Task): boolean =>
  isTerminal(status.state) || (isAsking(status.state) && !approvalIn(status.message));

const markOf = ({ id, metadata }: Task): Memory['shown'] => ({ taskId: id, resultId: metadata.resultId });

const isShown = (task: Task, shown: Memory['shown']): boolean =>
  shown?.taskId === task.id && shown.resultId === task.metadata.resultId;

const realPathOf = (path: string): Promise<string> => realpath(path).catch(() => path);

/** A context, as one editor has it open. */
export class Session {
  /** Of the task that was last shown. It knows what the editor has of that task. */
  private transcript: Transcript | undefined;
  private branch: string | undefined;
  private isPrompting = false;
  private isCanceled = false;
  private canceling = Promise.resolve();
  /** After a load, an open task is followed outside of any prompt. */
  private rejoined: { done: Promise<void>; left: AbortController } | undefined;

  constructor(
    private readonly tasks: ContextTasks,
    private readonly view: SessionView,
    private memory: Memory,
  ) {}

  /** The editor has the conversation already. A task that is at work is shown with the next prompt. */
  async resume(cwd: string): Promise<ResumeSessionResponse> {
    const task = await this.tasks.current();
    this.remember({ cwd, shown: task && isUsersTurn(task) ? markOf(task) : undefined });
    return {};
  }

  async load(cwd: string): Promise<void> {
    if (this.isPrompting) throw editorErrors.sessionBusy();
    this.rejoined?.left.abort();
    await this.rejoined?.done;
    this.transcript = undefined;
    this.isCanceled = false;

    const replayed = new Set<string>();
    let open: Task | undefined;
    for (const { id } of await this.tasks.all()) {
      const snapshot = await this.tasks.snapshot(id);
      const transcript = new Transcript(snapshot.task);
      await this.view.show(transcript.replay(snapshot));
      if (isUsersTurn(snapshot.task)) replayed.add(id);
      if (isTerminal(snapshot.task.status.state)) continue;
      // The tasks behind it have not begun.
      [open, this.transcript] = [transcript.task, transcript];
      break;
    }
    const task = open ?? (await this.tasks.current());
    this.remember({ cwd, shown: task && replayed.has(task.id) ? markOf(task) : undefined });
    if (task && !replayed.has(task.id)) this.rejoin(task);
  }

  async prompt(blocks: ContentBlock[]): Promise<PromptResponse> {
    if (this.isPrompting) throw editorErrors.promptOpen();
    this.isPrompting = true;
    this.isCanceled = false;
    this.view.userSpoke();
    try {
      return await this.catchUpAndSend(partsOf(blocks));
    } finally {
      this.isPrompting = false;
    }
  }

  /** The prompt, if there is one, answers once the task has ended. */
  cancel(): void {
    this.isCanceled = true;
    this.canceling = this.tasks
      .cancel()
      .catch((error: unknown) => this.report('The task was not canceled.', error));
  }

  /** A prompt is sent only once the editor has seen all that came before it, so that it answers no unseen question. */
  private async catchUpAndSend(parts: Part[]): Promise<PromptResponse> {
    let { shown } = this.memory;
    await Promise.all([this.rejoined?.done, this.canceling]);
    let task = await this.tasks.current();
    while (task && !isShown(task, shown)) {
      // After a cancel, a prompt is a new start even if it has the same words.
      const goesOn = task.status.state !== 'TASK_STATE_CANCELED';
      const wasAsked = goesOn && shown?.taskId === task.id;
      const isRepeat = goesOn && (await this.tasks.hasHad(task.id, parts));
      let stop: Stop = 'settled';
      if (!isShown(task, this.memory.shown)) {
        await this.view.tell(
          isRepeat
            ? `You have sent this before, so it is not run again. This is its task, ${task.id}:`
            : `First, the earlier task of this session, ${task.id}:`,
        );
        ({ task, stop } = await this.follow(task));
      }
      if (isRepeat || this.isCanceled) return responseOf(task, this.isCanceled || stop === 'undecided');
      if (!isTerminal(task.status.state)) throw editorErrors.askedFirst();
      if (wasAsked) throw editorErrors.questionClosed();
      if (isRepeat === undefined) throw editorErrors.mayRepeatSecret();
      shown = markOf(task);
      task = await this.tasks.current();
    }
    if (this.memory.cwd !== (task && cwdOf(task))) await this.tellOfWorkspace();
    return this.isCanceled
      ? CANCELED
      : this.send(parts, task && isAsking(task.status.state) ? task : undefined);
  }

  private async send(parts: Part[], asking: Task | undefined): Promise<PromptResponse> {
    // An editor that has resumed the session, or has outlasted a router, has all that came before the question.
    const earlier =
      asking && this.transcript?.task.id !== asking.id && (await this.tasks.snapshot(asking.id));
    const admitted = await this.tasks.submit(parts, this.memory.cwd, asking);
    if ('message' in admitted) {
      await this.view.show(
        chunksOf('agent_message_chunk', admitted.message.messageId, admitted.message.parts),
      );
      return { stopReason: 'end_turn' };
    }
    if (earlier) {
      this.transcript = new Transcript(admitted.task);
      this.transcript.take({ ...earlier, task: admitted.task });
    }
    this.remember({ shown: undefined });
    // That cancel came before there was a task.
    if (this.isCanceled) this.cancel();
    const { task, stop } = await this.follow(admitted.task);
    return responseOf(task, this.isCanceled || stop === 'undecided');
  }

  private async follow(given: Task, signal = this.view.editor.gone): Promise<{ task: Task; stop: Stop }> {
    if (this.transcript?.task.id !== given.id) this.transcript = new Transcript(given);
    const { transcript } = this;
    const stop = await new Follower(this.tasks, this.view, transcript, () => this.isCanceled).run(signal);
    const { task } = transcript;
    const { branch } = task.metadata;
    if (typeof branch === 'string' && branch !== this.branch) {
      this.branch = branch;
      await this.view.tell(`This session has a worktree of its own. Its work is on the branch ${branch}.`);
    }
    if (stop === 'settled') this.remember({ shown: markOf(task) });
    else await this.view.tell(STILL_OPEN[stop]);
    // It holds the whole answer.
    if (isTerminal(task.status.state)) this.transcript = undefined;
    return { task, stop };
  }

  private rejoin(task: Task): void {
    const left = new AbortController();
    // An editor may drop a permission request for a session whose load has not been answered.
    const done = setImmediate()
      .then(() => this.follow(task, AbortSignal.any([left.signal, this.view.editor.gone])))
      .then(
        () => undefined,
        (error: unknown) =>
          left.signal.aborted ? undefined : this.report('The task is no longer shown.', error),
      );
    this.rejoined = { done, left };
  }

  private async tellOfWorkspace(): Promise<void> {
    const { router, agent } = this.tasks;
    const { workspace, endpoint } = router.describe(agent);
    const { cwd = '' } = this.memory;
    if (workspace !== undefined && (await realPathOf(workspace)) !== (await realPathOf(cwd)))
      await this.view.tell(`${agent} works in ${workspace}, not in ${cwd}.`);
    else if (endpoint !== undefined)
      await this.view.tell(
        `${agent} is a remote agent. It does not work in ${cwd}, and gets only what you send.`,
      );
  }

  private remember(changes: Memory): void {
    this.memory = { ...this.memory, ...changes };
    // After the prompt's response, or a cut between the two would make a repeat of that prompt look like a new one.
    void setImmediate().then(() => this.view.remember(this.memory));
  }

  /** For a failure that no request can be answered with. */
  private async report(what: string, error: unknown): Promise<void> {
    if (this.view.editor.gone.aborted || hasCode(error, 'ROUTER_STOPPING')) return;
    await this.view
      .tell(`${what} ${String(publicError(error, this.tasks.router.log))}`)
      .catch(() => undefined);
  }
}
