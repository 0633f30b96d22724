import type { PromptResponse } from '@agentclientprotocol/sdk';
import { type BackendEvent, deferred, errors, hasCode, type Part } from '../../core/index.js';
import { choicesOf, codeIn, codexErrors, isFolder, NOTE_ON_LOST_HISTORY } from '../codex-app-server/index.js';
import { Approvals } from './approvals.js';
import { blocksOf } from './content.js';
import { endingOf, HISTORY_LOST, usageIn } from './ending.js';
import { acpErrors, notStarted } from './errors.js';
import { followPrompt } from './follow-prompt.js';
import type { AcpTurn } from './saved.js';
import type { Session } from './sessions.js';
import { Transcript } from './transcript.js';
import type { Lease, WarmAgent } from './warm-agent.js';

type Events<Result = void> = AsyncGenerator<BackendEvent, Result>;

/** A session, and the agent that it is open in. */
interface Seat extends Lease {
  session: Session;
}

function leave(seat: Seat): Promise<void> {
  seat.sessions.rest(seat.session);
  return seat.release();
}

/** One task's work with the agent. That is one prompt, and one more whenever a reply has words for it. */
export class Job {
  private readonly workspace: string;
  private readonly diff: boolean;
  private readonly transcript: Transcript;
  private readonly approvals: Approvals;
  /** The agent has been given a prompt of this task, by this router or an earlier one. */
  private hasBegun: boolean;

  constructor(
    private readonly warm: WarmAgent,
    private readonly turn: AcpTurn,
  ) {
    ({ workspace: this.workspace, diff: this.diff } = choicesOf(turn, warm.settings.workspace));
    this.transcript = new Transcript(turn.taskId, this.workspace);
    this.approvals = new Approvals(turn, warm.settings);
    this.hasBegun = turn.question !== undefined;
  }

  async *run(): Events {
    const { turn, approvals, transcript } = this;
    const code = codeIn(turn.message);
    if (!turn.question && code !== undefined && code === turn.saved.context?.decided)
      throw codexErrors.alreadyDecided();

    let parts = turn.question ? await approvals.resume() : turn.message.parts;
    let stopReason: PromptResponse['stopReason'];
    do {
      const response = yield* this.prompt(parts);
      yield* usageIn(response);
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

  private async *prompt(parts: Part[]): Events<PromptResponse> {
    const seat = await this.seatUnlessStopped().catch((error: unknown) => this.notSent(error));
    try {
      return yield* this.promptIn(seat, parts);
    } catch (error) {
      if (!hasCode(error, 'STOP_UNCONFIRMED')) throw error;
      await seat.release();
      throw seat.connection.isOpen ? error : acpErrors.interrupted();
    } finally {
      await leave(seat);
    }
  }

  private async *promptIn({ connection, session }: Seat, parts: Part[]): Events<PromptResponse> {
    const { turn, workspace, transcript, approvals } = this;
    const { context, task } = turn.saved;
    const sessionId = session.id;
    const lost = context !== undefined && context.sessionId !== sessionId;
    const prompt = blocksOf(
      lost ? [{ text: NOTE_ON_LOST_HISTORY }, ...parts] : parts,
      connection.capabilities.promptCapabilities,
    );
    yield {
      status: { message: lost ? HISTORY_LOST : undefined },
      metadata: { acpSessionId: sessionId, ...(lost && { historyLost: true }) },
    };
    await turn.save({
      task: {
        sessionId,
        process: connection.process.identity,
        historyLost: lost || task?.historyLost === true,
      },
      context: { ...context, sessionId, workspace },
    });
    const { signal } = turn;
    if (signal.aborted || !connection.isOpen) this.notSent(acpErrors.neverSent());

    this.hasBegun = true;
    approvals.refused = false;
    transcript.beginPrompt();
    return yield* followPrompt({
      connection,
      request: { sessionId, prompt },
      transcript,
      approvals,
      workspace,
      signal,
    });
  }

  /** Starting an agent can take a minute, and a cancel does not wait for that. */
  private async seatUnlessStopped(): Promise<Seat> {
    const { signal } = this.turn;
    if (signal.aborted) throw errors.stoppedBeforeStart();
    const stopped = deferred<never>();
    const onStop = (): void => stopped.reject(errors.stoppedBeforeStart());
    signal.addEventListener('abort', onStop);
    const seat = this.seat();
    try {
      return await Promise.race([seat, stopped.promise]);
    } catch (error) {
      seat.then(leave).catch(() => undefined);
      throw error;
    } finally {
      signal.removeEventListener('abort', onStop);
    }
  }

  private async seat(): Promise<Seat> {
    if (!isFolder(this.workspace)) throw acpErrors.workspaceGone();
    const lease = await this.warm.lease();
    try {
      return { ...lease, session: await lease.sessions.take(this.turn.saved.context, this.workspace) };
    } catch (error) {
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
