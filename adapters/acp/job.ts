import type { ContentBlock, PromptResponse } from '@agentclientprotocol/sdk';
import { type BackendEvent, errors, hasCode, type Part, RouterError } from '../../core/index.js';
import {
  choicesOf,
  type Reach,
  deferred,
  endLeftovers,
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
import { Steering } from './steering.js';
import { endingOf, HISTORY_LOST } from './transcript/ending.js';
import { Transcript } from './transcript/transcript.js';
import { modelIn, modelNamed, usageAfter } from './transcript/usage.js';

const PULSE_MS = 200;

type Events<Result = void> = AsyncGenerator<BackendEvent, Result>;

/** A session, and the agent that it is open in. */
interface OpenSession extends AgentLease {
  session: Session;
  claim: Claim;
}

/** One turn's work with the agent. That is one prompt, and one more whenever a reply has words for it. */
export class Job {
  readonly steering = new Steering();
  private readonly workspace: string;
  private readonly reach: Reach;
  private readonly diff: boolean;
  private readonly model: string | undefined;
  private readonly transcript: Transcript;
  private readonly approvals: Approvals;
  /** The agent has been given a prompt of this turn, by this router or an earlier one. */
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
    this.transcript = new Transcript(turn.taskId, this.workspace, turn.saved.task?.parked);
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
    const model = modelIn(response);
    if (model !== undefined) yield { status: {}, metadata: { model } };
    yield { usage };
    await this.turn.save({ task: { ...task, usage } });
  }

  /** Without `parts`, it sends the task's message. */
  private async *prompt(parts: Part[] | undefined): Events<PromptResponse> {
    const before = { saved: { ...this.turn.saved }, hadBegun: this.hasBegun };
    const open = await this.openSessionUnlessStopped().catch((error: unknown) => this.notSent(error));
    let removeMountPoints: (() => Promise<void>) | undefined;
    try {
      // The agent may be Codex.
      removeMountPoints = watchMountPoints(this.installation.host, this.workspace);
      return yield* this.promptIn(open, parts);
    } catch (error) {
      if (error instanceof RouterError && error.limit) throw await this.stopAtLimit(error, before);
      if (!hasCode(error, 'STOP_UNCONFIRMED')) throw error;
      await open.release();
      throw open.agent.isOpen ? error : acpErrors.interrupted();
    } finally {
      await this.leave(open).finally(removeMountPoints);
    }
  }

  /** Saves what the task goes on from if it waits. Resolves with the error, which says whether the agent has the prompt. */
  private async stopAtLimit(
    error: RouterError,
    { saved, hadBegun }: { saved: AcpTurn['saved']; hadBegun: boolean },
  ): Promise<RouterError> {
    const { turn, transcript, installation } = this;
    const hasPrompt = transcript.hasResponded || !installation.settings.preset?.dropsFailedPrompt;
    // A request to continue would leave the agent without the words of the caller's reply.
    if (hasPrompt ? (await this.approvals.nextInput()).length > 0 : hadBegun)
      return acpErrors.cannotGoOn(error);
    const { task } = turn.saved;
    if (hasPrompt && task) {
      const parked = { ...transcript.editsSoFar, ...(!this.diff && { edits: [] }) };
      await turn.save({ task: { ...task, parked } });
    } else {
      // A session that has had no other prompt cannot be resumed.
      await turn.save({ task: saved.task, context: saved.context });
    }
    return acpErrors.afterLimit(error, hasPrompt);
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
    const left = await processes.end(claim, usedTools);
    const isSpent = (usedTools || left.hadAny) && sessions.canResume;
    connection.stale ||= isSpent;
    if (isSpent && processes.isIdle) await sessions.closeAll();
    sessions.rest(session);
    await open.release();
    if (isSpent) this.startAhead();
    if (left.areGone) return;
    // An agent may start a helper again as often as that is ended, so only its own end shows that nothing is left.
    if (agent.isOpen) throw errors.stopUnconfirmed();
    await endLeftovers(connection.process.tag);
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
    { agent: { connection, processes }, session, claim }: OpenSession,
    parts: Part[] | undefined,
  ): Events<PromptResponse> {
    const { turn, workspace, transcript, approvals } = this;
    const { context, task } = turn.saved;
    const sessionId = session.id;
    const lost = context !== undefined && context.sessionId !== sessionId;
    if (task?.parked && task.sessionId !== sessionId) throw acpErrors.lostWhileParked();
    const blocks = (): ContentBlock[] =>
      blocksOf(
        [...(lost ? [{ text: NOTE_ON_LOST_HISTORY }] : []), ...(parts ?? turn.message.parts)],
        connection.capabilities.promptCapabilities,
      );
    yield {
      status: { message: lost ? HISTORY_LOST : undefined },
      metadata: {
        acpSessionId: sessionId,
        model: modelNamed(session.model.current),
        ...(lost && { historyLost: true }),
      },
    };
    await turn.save({
      task: {
        ...task,
        parked: undefined,
        turn: { attempt: turn.attempt, messageId: turn.message.messageId },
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
      onLife: () => {
        turn.alive();
        this.steering.open({ connection, sessionId });
      },
      runsCommands: () => processes.hasAny(claim),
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
    // A start is bounded by `startSeconds`, whose error says more than that of a stall.
    const pulse = setInterval(() => this.turn.alive(), PULSE_MS);
    try {
      return await Promise.race([open, stopped.promise]);
    } catch (error) {
      open.then((taken) => this.leave(taken)).catch(() => undefined);
      throw error;
    } finally {
      clearInterval(pulse);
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
      if (session.id !== context?.sessionId)
        await sessions.name(session, `a2a-router task ${this.turn.taskId}`);
      if (!context && model === undefined) this.installation.models = { ...session.model };
      await processes.beforePrompt(claim);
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
