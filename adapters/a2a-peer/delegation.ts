import {
  type BackendEvent,
  isAsking,
  isTerminal,
  type Message,
  type Part,
  RouterError,
} from '../../core/index.js';
import type { Ending } from './dialect.js';
import { endingOf, hasAnswer, HISTORY_LOST } from './ending.js';
import { peerErrors, PeerRefusal } from './errors.js';
import {
  fingerprintOf,
  freshContextId,
  outgoingContextId,
  outgoingMessageId,
  type PeerTurn,
  type SavedTask,
} from './identity.js';
import { usableParts } from './mirror.js';
import { cancelQuestion, type Peer, RemoteTask } from './remote-task.js';

type Events = AsyncGenerator<BackendEvent, void>;

/** One turn with a peer: the message, any questions and answers, and the end or the cancel. */
export class Delegation {
  private readonly remote: RemoteTask;
  private attempt: number;
  /** The peer's open question, in its own parts. */
  private question: Part[];
  /** Why the last answer did not reach the peer. */
  private hitch: Part[] = [];

  constructor(
    private readonly peer: Peer,
    private readonly turn: PeerTurn,
  ) {
    this.remote = new RemoteTask(peer, turn);
    this.attempt = turn.attempt;
    this.question = turn.question?.parts ?? [];
  }

  run(): Events {
    return this.converse(this.turn.question ? this.answer(this.turn.message) : this.send(this.turn.message));
  }

  recover(): Events {
    if (this.turn.saved.task?.attempt !== this.attempt) throw peerErrors.neverSent();
    return this.converse(this.reattach());
  }

  private async *reattach(): Events {
    yield* this.remote.identify();
    yield* this.remote.follow();
  }

  private async *converse(opening: Events): Events {
    const { turn, remote } = this;
    try {
      yield* opening;
      while (!isTerminal(remote.mirror.status.state)) yield* this.answer(await this.ask());
      if (remote.mirror.status.state === 'TASK_STATE_COMPLETED' && !hasAnswer(remote.mirror))
        yield* this.lookAgain();
      yield* this.end(endingOf(remote.mirror));
    } catch (error) {
      if (!turn.signal.aborted) throw error;
      if (turn.signal.reason !== 'shutdown') yield* this.cancel();
      else if (turn.saved.task?.attempt !== this.attempt) throw peerErrors.neverSent();
    }
  }

  private async *send(message: Message): Events {
    const { turn, remote } = this;
    const { client, dialect } = this.peer;
    const discovery = await client.discover(turn.signal);
    await remote.throttle();
    turn.signal.throwIfAborted();

    const before = { ...turn.saved };
    const task = this.plan(message);
    const { messageId, contextId, taskId } = task;
    await turn.save({
      task,
      ...(contextId !== undefined && { context: { contextId, unsettled: dialect.worksOnUnseen } }),
    });
    if (task.historyLost) yield { status: { message: HISTORY_LOST }, metadata: { historyLost: true } };
    try {
      const { metadata, extensions } = message;
      const parts = dialect.partsToSend?.(message) ?? message.parts;
      yield* remote.send(discovery, {
        role: 'ROLE_USER',
        messageId,
        contextId,
        taskId,
        parts,
        metadata,
        extensions,
      });
    } catch (error) {
      const wasRefused =
        error instanceof RouterError && error.outcome !== 'unknown' && error.code !== 'OUTCOME_UNKNOWN';
      if (wasRefused) await turn.save({ task: before.task, context: before.context });
      throw error;
    }
  }

  /** The ids under which a message goes out. */
  private plan(message: Message): SavedTask {
    const { turn } = this;
    const { contextIds, newTaskPerMessage } = this.peer.dialect;
    const { task: asking, context } = turn.saved;
    const sending = {
      attempt: this.attempt,
      messageId: outgoingMessageId(turn.taskId, message.messageId),
      sentAt: new Date().toISOString(),
    };
    if (asking) {
      const sameTask = newTaskPerMessage ? {} : { taskId: asking.taskId, answered: asking.asked };
      return { ...sending, contextId: asking.contextId, historyLost: asking.historyLost, ...sameTask };
    }
    if (context?.unsettled) return { ...sending, contextId: freshContextId(turn), historyLost: true };
    return {
      ...sending,
      contextId: context?.contextId ?? (contextIds && outgoingContextId(turn, contextIds)),
    };
  }

  private async ask(): Promise<Message> {
    const { turn, remote } = this;
    const { status } = remote.mirror;
    if (this.hitch.length === 0) {
      const parts = usableParts(status.message?.parts);
      this.question =
        parts.length > 0 ? parts : [{ text: 'The peer waits for input, and does not say which.' }];
      await turn.save({ task: { ...remote.saved, asked: fingerprintOf(status) } });
      await this.settle();
    }
    const state = isAsking(status.state) ? status.state : undefined;
    const answer = await turn.ask({ parts: [...this.hitch.splice(0), ...this.question] }, { state });
    this.attempt++;
    return answer;
  }

  /** An answer that is certain not to have arrived leaves the question open, and the job alive. */
  private async *answer(message: Message): Events {
    try {
      yield* this.send(message);
    } catch (error) {
      if (!(error instanceof RouterError) || this.turn.signal.aborted) throw error;
      if (error.outcome === 'not-started') {
        this.hitch = [{ text: `Your answer did not reach the peer. ${error.message} Its question stands:` }];
        return;
      }
      // The task may have ended, or moved on, while it waited.
      if (!(error instanceof PeerRefusal) || error.reason !== 'UNSUPPORTED_OPERATION') throw error;
      await this.turn.save({ task: { ...this.remote.saved, attempt: this.attempt, answered: undefined } });
      yield* this.remote.follow();
    }
  }

  /** Some peers keep their artifacts out of the stream. */
  private async *lookAgain(): Events {
    const { status } = this.remote.mirror;
    try {
      if (this.remote.saved.taskId !== undefined) yield* this.remote.read();
    } catch (err) {
      this.turn.log.debug({ err }, 'could not read a task that ended without an answer');
    }
    if (this.remote.mirror.status.state !== status.state) this.remote.mirror.status = status;
  }

  private async *cancel(): Events {
    const saved = this.turn.saved.task;
    if (!saved || (await cancelQuestion(this.peer, saved))) return;
    try {
      if (!(yield* this.remote.cancel())) throw peerErrors.notStopped();
    } catch (err) {
      this.turn.log.warn({ err }, 'the peer did not confirm a cancel');
      throw peerErrors.notStopped();
    }
    yield* this.end(endingOf(this.remote.mirror), 'The task was canceled.');
  }

  private async *end(given: Ending, ifCanceled?: string): Events {
    const worded =
      ifCanceled && given.state === 'TASK_STATE_CANCELED'
        ? { ...given, parts: [{ text: ifCanceled }] }
        : given;
    const { state, parts, metadata } = this.peer.dialect.explain?.(worded) ?? worded;
    if (metadata?.computationStopped !== 'unknown') await this.settle();

    const told = this.remote.saved.historyLost ? [...parts, { text: HISTORY_LOST }] : parts;
    yield* this.remote.mirror.finish();
    yield {
      status: {
        state: isTerminal(state) ? state : 'TASK_STATE_FAILED',
        message: told.length > 0 ? { parts: told } : undefined,
      },
      metadata,
    };
  }

  /** The peer has nothing of this context in hand any more. */
  private async settle(): Promise<void> {
    const { context } = this.turn.saved;
    if (context?.unsettled) await this.turn.save({ context: { contextId: context.contextId } });
  }
}
