import type { ContentBlock, PromptResponse } from '@agentclientprotocol/sdk';
import { type BackendEvent, errors, hasCode, type Part } from '../../core/index.js';
import {
  choicesOf,
  type Reach,
  deferred,
  isFolder,
  NOTE_ON_LOST_HISTORY,
  watchMountPoints,
} from '../kits/agent/index.js';
import type { AgentLease, Installation } from './agent/agents.js';
import type { Session } from './agent/sessions.js';
import type { Claim } from './agent/started-processes.js';
import { Approvals } from './approvals/approvals.js';
import { blocksOf } from './content.js';
import { acpErrors, notStarted } from './errors.js';
import { followPrompt } from './follow-prompt.js';
import type { AcpTurn } from './saved.js';
import { endingOf, HISTORY_LOST } from './transcript/ending.js';
import { Transcript } from './transcript/transcript.js';
import { usageAfter } from './transcript/usage.js';

type Events<Result = void> = AsyncGenerator<BackendEvent, Result>;

/** A session, and the agent that it is open in. */
interface OpenSession extends AgentLease {
  session: Session;
  claim: Claim;
}

/** One task's work with the agent. That is one prompt, and one more whenever a reply has words for it. */
export class Job {
  private readonly workspace: string;
  private readonly reach: Reach;
  private readonly diff: boolean;
  private readonly model: string | undefined;
  private readonly transcript: Transcript;
  private readonly approvals: Approvals;
  /** The agent has been given a prompt of this task, by this router or an earlier one. */
  private hasBegun: boolean;

  constructor(
    private readonly installation: Installation,
    private readonly turn: AcpTurn,
  ) {
    ({
      workspace: this.workspace,
      reach: this.reach,
      diff: this.diff,
      model: this.model,
    } = choicesOf(turn, installation.settings.workspace));
    this.transcript = new Transcript(turn.taskId, this.workspace);
    this.approvals = new Approvals(turn, installation.settings);
    this.hasBegun = turn.question !== undefined;
  }

  async *run(): Events {
    const { turn, approvals, transcript } = this;
    if (!turn.question) approvals.asker.refuseRepeatedDecision();

    let parts = turn.question ? await approvals.resume() : undefined;
    let stopReason: PromptResponse['stopReason'];
    do {
      const response = yield* this.prompt(parts);
      yield* this.reportUsage(response);
      ({ stopReason } = response);
      if (stopReason === 'end_turn' && transcript.failed) throw acpErrors.turnFailed(transcript.text);
      parts = await approvals.nextInput();
      const hasFinished = stopReason === 'end_turn' && !approvals.cutShort && parts.length === 0;
      if (turn.signal.aborted && !hasFinished) throw acpErrors.interrupted();
    } while (parts.length > 0 && (stopReason === 'end_turn' || stopReason === 'cancelled'));

    const historyLost = turn.saved.task?.historyLost ?? false;
    const ending = endingOf(stopReason, { said: transcript.text, historyLost, refused: approvals.refused });
    if (stopReason === 'end_turn') yield* transcript.artifacts({ diff: this.diff });
    yield ending;
  }

  private async *reportUsage(response: PromptResponse): Events {
    const { task } = this.turn.saved;
    const usage = usageAfter(response, task?.usage);
    if (!usage || !task) return;
    yield { usage };
    await this.turn.save({ task: { ...task, usage } });
  }

  /** Without `parts`, it sends the task's message. */
  private async *prompt(parts: Part[] | undefined): Events<PromptResponse> {
    const open = await this.openSessionUnlessStopped().catch((error: unknown) => this.notSent(error));
    let removeMountPoints: (() => Promise<void>) | undefined;
    try {
      // The agent may be Codex.
      removeMountPoints = watchMountPoints(this.installation.host, this.workspace);
      return yield* this.promptIn(open, parts);
    } catch (error) {
      if (!hasCode(error, 'STOP_UNCONFIRMED')) throw error;
      await open.release();
      throw open.agent.isOpen ? error : acpErrors.interrupted();
    } finally {
      await this.leave(open).finally(removeMountPoints);
    }
  }

  /**
   * Ends whatever the prompt has left at work. An agent's sub-agents and timers live within its process, and need not
   * end with their session, so an agent that can resume its sessions is replaced as soon as it has no other prompt.
   */
  private async leave(open: OpenSession): Promise<void> {
    const { agent, session, claim } = open;
    const { connection, sessions, processes } = agent;
    const { usedTools } = this.transcript;
    if (usedTools && sessions.canResume) await sessions.close(session.id);
    const leftProcesses = await processes.end(claim, usedTools);
    const isSpent = (usedTools || leftProcesses) && sessions.canResume;
    connection.stale ||= isSpent;
    if (isSpent && processes.isIdle) await sessions.closeAll();
    sessions.rest(session);
    await open.release();
    if (isSpent) this.startAhead();
  }

  /** Starts the agent ahead of the next task, which tries again and reports the cause if this fails. */
  private startAhead(): void {
    const { agents, host } = this.installation;
    agents
      .lease(this.workspace, this.reach)
      .then((lease) => lease.release())
      .catch((err: unknown) => host.log.debug({ err }, 'the agent was not started ahead'));
  }

  private async *promptIn(
    { agent: { connection }, session }: OpenSession,
    parts: Part[] | undefined,
  ): Events<PromptResponse> {
    const { turn, workspace, transcript, approvals } = this;
    const { context, task } = turn.saved;
    const sessionId = session.id;
    const lost = context !== undefined && context.sessionId !== sessionId;
    const blocks = (): ContentBlock[] =>
      blocksOf(
        [...(lost ? [{ text: NOTE_ON_LOST_HISTORY }] : []), ...(parts ?? turn.message.parts)],
        connection.capabilities.promptCapabilities,
      );
    yield {
      status: { message: lost ? HISTORY_LOST : undefined },
      metadata: { acpSessionId: sessionId, ...(lost && { historyLost: true }) },
    };
    await turn.save({
      task: {
        ...task,
        sessionId,
        process: { tag: connection.process.tag, pid: connection.process.pid },
        historyLost: lost || task?.historyLost === true,
      },
      context: { ...context, sessionId, workspace, hasChosenModel: this.model !== undefined },
    });
    const { signal } = turn;
    if (signal.aborted || !connection.isOpen) this.notSent(acpErrors.neverSent());

    this.hasBegun = true;
    approvals.beginPrompt();
    transcript.beginPrompt();
    return yield* followPrompt({
      connection,
      sessionId,
      blocks,
      transcript,
      approvals,
      workspace,
      signal,
    });
  }

  /** Starting an agent can take a minute, and a cancel does not wait for that. */
  private async openSessionUnlessStopped(): Promise<OpenSession> {
    const { signal } = this.turn;
    if (signal.aborted) throw errors.stoppedBeforeStart();
    const stopped = deferred<never>();
    const onStop = (): void => stopped.reject(errors.stoppedBeforeStart());
    signal.addEventListener('abort', onStop);
    const open = this.openSession();
    try {
      return await Promise.race([open, stopped.promise]);
    } catch (error) {
      open.then((taken) => this.leave(taken)).catch(() => undefined);
      throw error;
    } finally {
      signal.removeEventListener('abort', onStop);
    }
  }

  private async openSession(): Promise<OpenSession> {
    if (!isFolder(this.workspace)) throw acpErrors.workspaceGone();
    const lease = await this.installation.agents.lease(this.workspace, this.reach);
    const { sessions, processes } = lease.agent;
    const claim = processes.claim(this.workspace, () => this.approvals.waitingSince);
    try {
      const { context } = this.turn.saved;
      // A session keeps the model that an earlier task chose.
      const model = this.model ?? (context?.hasChosenModel ? this.installation.models?.current : undefined);
      const session = await sessions.take(context, this.workspace, model);
      if (!context && model === undefined) this.installation.models = { ...session.model };
      await processes.spareHelpers(claim);
      return { ...lease, session, claim };
    } catch (error) {
      await processes.end(claim);
      await lease.release();
      throw error;
    }
  }

  /** "Not started" lets the router run a task again, so it is said only of one that the agent has never had. */
  private notSent(error: unknown): never {
    if (!this.hasBegun) throw notStarted(error);
    throw this.turn.signal.aborted ? acpErrors.interrupted() : acpErrors.cannotGoOn(notStarted(error));
  }
}
