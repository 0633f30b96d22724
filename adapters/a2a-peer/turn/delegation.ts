import {
  type BackendEvent,
  errors,
  isTerminal,
  type Message,
  type Part,
  RouterError,
} from '../../../core/index.js';
import { asksForSecret, forms, pickIn, WORKSPACE_URI } from '../../kits/agent/index.js';
import { asResponseTo } from '../client/function-calls.js';
import type { Ending } from '../dialect.js';
import {
  endingOf,
  hasAnswer,
  HISTORY_LOST,
  lacksNewArtifacts,
  lastStatusOf,
  limitErrorOf,
  questionIn,
  unreadEnding,
} from './ending.js';
import { isRefusal, isTooLarge, peerErrors, provesRefusal } from '../errors.js';
import {
  freshContextId,
  outgoingContextId,
  outgoingMessageId,
  type PeerQuestion,
  type PeerTurn,
  type SavedTask,
} from './identity.js';
import { isBlank, PARTS_PER_MESSAGE } from './mirror.js';
import { answerForPeer, isSameForm, requestIdOf, shownQuestion } from './peer-forms.js';
import { cancelQuestion, type Peer, RemoteTask } from './remote-task.js';

type Events = AsyncGenerator<BackendEvent, void>;

/** One turn with a peer: the message, any questions and answers, and the end or the cancel. */
export class Delegation {
  private readonly remote: RemoteTask;
  /** These follow `turn.attempt` and `turn.message`, as the next router would be given them. */
  private attempt: number;
  private messageId: string;
  /** What the router has to add to the next question, or to the end. */
  private notes: string[] = [];
  /** What was wrong with an answer that the router has turned down. */
  private validationErrors: Part | undefined;
  /** Why a plain reply did not fill in the form of this question. */
  private hint: { text: string; question: Part[] } | undefined;
  /** The last question closed without the caller's reply, which may thus be on its way. */
  private replyMayBeLate: boolean;
  /** The id of the request that came after such a question. It stays in doubt if the peer repeats it. */
  private doubtedRequest: unknown;
  /** The newest question asks for a secret. */
  private isPrivate: boolean;

  private constructor(
    private readonly peer: Peer,
    private readonly turn: PeerTurn,
    /** The peer's task of the turn before, if this is a further turn that has yet to be sent. */
    private readonly earlier?: SavedTask,
  ) {
    this.remote = new RemoteTask(peer, turn, earlier !== undefined);
    this.attempt = turn.attempt;
    this.messageId = turn.message.messageId;
    this.replyMayBeLate = turn.saved.task?.replyMayBeLate ?? false;
    this.isPrivate = turn.question?.isPrivate ?? false;
  }

  static run(peer: Peer, turn: PeerTurn): Events {
    const { saved, question, message } = turn;
    const delegation = new Delegation(peer, turn, saved.task?.over && saved.task);
    return delegation.converse(question ? delegation.answer(message) : delegation.begin(message));
  }

  static recover(peer: Peer, turn: PeerTurn): Events {
    const { task } = turn.saved;
    const isOfEarlierTurn = task?.over !== undefined && task.over.messageId !== turn.message.messageId;
    if (task?.attempt !== turn.attempt || isOfEarlierTurn) throw peerErrors.neverSent();
    const delegation = new Delegation(peer, turn);
    return delegation.converse(delegation.reattach());
  }

  /** This turn's message may have reached the peer. */
  private get hasSent(): boolean {
    const { task } = this.turn.saved;
    return task?.attempt === this.attempt && task.messageId !== this.earlier?.messageId;
  }

  /** The next status would replace an answer that the turn before gave in its last, so that becomes an artifact. */
  private async *begin(message: Message): Events {
    const { over, taskId } = this.earlier ?? {};
    const words = over?.isAnswerInStatus && taskId !== undefined ? await this.remote.lastWordsOf(taskId) : [];
    let parts = words.slice(0, PARTS_PER_MESSAGE);
    for await (const event of this.send(message)) {
      yield event;
      // The router takes an artifact as proof that the message has arrived.
      if (isBlank(parts) || this.turn.saved.task?.taskId === undefined) continue;
      yield { artifact: { artifactId: 'earlier-reply', parts }, lastChunk: true };
      parts = [];
    }
  }

  private async *reattach(): Events {
    yield* this.remote.identify();
    yield* this.remote.follow();
  }

  private async *converse(opening: Events): Events {
    const { turn, remote } = this;
    try {
      yield* opening;
      while (!isTerminal(remote.mirror.status.state)) {
        const answer = await this.ask();
        yield* answer ? this.answer(answer) : this.catchUp();
      }
      const unread = yield* this.lookAgain();
      yield* remote.mirror.keepAnswer();
      yield* this.end(unread ? unreadEnding(unread) : endingOf(remote.mirror, remote.saved));
    } catch (error) {
      if (error instanceof RouterError && isTooLarge(error)) return yield* this.abandon(error);
      if (!turn.signal.aborted || (error instanceof RouterError && error.limit)) throw error;
      if (turn.signal.reason !== 'shutdown') yield* this.cancel();
      else if (!this.hasSent) throw peerErrors.neverSent();
    } finally {
      remote.close();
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
    const { messageId, contextId, taskId, pick } = task;
    await turn.save({
      task,
      ...(contextId !== undefined && { context: { contextId, pick, unsettled: true } }),
    });
    if (task.historyLost) yield { status: { message: HISTORY_LOST }, metadata: { historyLost: true } };
    try {
      const usesForms = forms.areWanted(turn) || forms.isUsedBy(message);
      const extensions = usesForms
        ? [...new Set([...(message.extensions ?? []), forms.URI])]
        : message.extensions;
      // A router behind takes the answer for this one question only, and no more surely than it was given here.
      const answering = {
        inReplyTo: before.task?.question?.messageId,
        answeredByContext: !this.isSure(message, before.task?.question) || undefined,
      };
      // A new conversation at the peer would start in the peer's own workspace.
      const picked =
        task.historyLost && pick !== undefined && pickIn(message) === undefined
          ? { [WORKSPACE_URI]: pick }
          : undefined;
      const added = taskId ? answering : picked;
      const metadata = added ? { ...message.metadata, ...added } : message.metadata;
      const given = dialect.partsToSend?.(message) ?? message.parts;
      const parts = taskId ? asResponseTo(before.task?.question?.parts ?? [], given) : given;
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
      if (provesRefusal(error)) await turn.save({ task: before.task, context: before.context });
      throw error;
    }
  }

  /** The ids under which a message goes out. */
  private plan(message: Message): SavedTask {
    const { turn } = this;
    const { contextIds, newTaskPerMessage } = this.peer.dialect;
    const { task: last, context } = turn.saved;
    const asking = last?.over ? undefined : last;
    const sending = {
      attempt: this.attempt,
      messageId: outgoingMessageId(turn.taskId, message.messageId),
      sentAt: new Date().toISOString(),
      pick: context?.pick ?? pickIn(message),
      usedBefore: last?.over?.usage ?? last?.usedBefore,
      replyMayBeLate: this.replyMayBeLate,
    };
    if (asking) {
      const sameTask = newTaskPerMessage
        ? {}
        : { taskId: asking.taskId, answered: asking.question?.fingerprint };
      const { contextId, historyLost, question } = asking;
      return { ...sending, contextId, historyLost, earlierArtifacts: question?.artifacts, ...sameTask };
    }
    if (context?.unsettled) return { ...sending, contextId: freshContextId(turn), historyLost: true };
    return {
      ...sending,
      contextId: context?.contextId ?? (contextIds && outgoingContextId(turn, contextIds)),
      historyLost: last?.historyLost,
    };
  }

  /** Puts the peer's question to the caller. `undefined` means that the peer has moved on without an answer. */
  private async ask(): Promise<Message | undefined> {
    const { turn, remote } = this;
    if (remote.saved.question === undefined) {
      const asked = questionIn(remote.mirror);
      const isDoubted = this.doubtedRequest !== undefined && this.doubtedRequest === requestIdOf(asked.parts);
      const question = { ...asked, replyMayBeLate: this.replyMayBeLate || isDoubted };
      await turn.save({ task: { ...remote.saved, question } });
      // A task that still asks would take the context's next message for its answer.
      if (this.peer.dialect.newTaskPerMessage) await this.settle();
    }
    const { parts, state } = remote.saved.question ?? questionIn(remote.mirror);
    // A peer may ask for another try without repeating its form.
    const hasForm = parts.some((part) => part.data !== undefined && !forms.isErrorPart(part));
    if (hasForm) this.isPrivate = asksForSecret(parts);
    const asking = new AbortController();
    const movedOn = this.peer.dialect.newTaskPerMessage ? undefined : remote.watchQuestion(asking.signal);
    try {
      const options = { state, signal: movedOn, private: this.isPrivate };
      const answer = await turn.ask({ parts: this.withNotes(parts) }, options);
      // A plugin's answer is not stored.
      if (turn.sender === 'plugin') return answer;
      this.attempt++;
      this.messageId = answer.messageId;
      return answer;
    } catch (error) {
      if (!movedOn?.aborted) throw error;
      this.replyMayBeLate = true;
      return undefined;
    } finally {
      asking.abort();
    }
  }

  private withNotes(question: Part[]): Part[] {
    const { hint, validationErrors } = this;
    this.hint = this.validationErrors = undefined;
    const { parts, note } = shownQuestion(question);
    if (hint && isSameForm(hint.question, question)) this.notes.push(hint.text);
    if (note !== undefined) this.notes.push(note);
    const shown = validationErrors
      ? [...parts.filter((part) => !forms.isErrorPart(part)), validationErrors]
      : parts;
    return [...this.takeNotes(), ...shown];
  }

  /** Whether a reply can only be meant for the question that is open, and is no blind retry or late one. */
  private isSure({ taskId, metadata }: Message, question: PeerQuestion | undefined): boolean {
    const isNamed = this.turn.sender !== 'caller' || typeof metadata?.inReplyTo === 'string';
    return taskId !== undefined && (isNamed || !question?.replyMayBeLate);
  }

  /** A reply as the peer is to get it. `undefined` means that it goes nowhere, and the question is shown again. */
  private passOn(message: Message): Message | undefined {
    const { turn } = this;
    const asked = turn.saved.task?.question;
    const question = asked?.parts ?? [];
    const sender = { wantsForms: forms.areWanted(turn), isSure: this.isSure(message, asked) };
    const reply = answerForPeer(question, message.parts, sender);
    if (reply.type === 'outgoing') {
      if (reply.hint !== undefined) this.hint = { text: reply.hint, question };
      if (turn.sender !== 'plugin') this.replyMayBeLate = turn.sender !== 'caller';
      if (asked?.replyMayBeLate) this.doubtedRequest = requestIdOf(question);
      return { ...message, parts: reply.parts };
    }
    // A plugin that was asked again would say the same without end.
    if (turn.sender === 'plugin') return message;
    this.notes.push(reply.note);
    this.validationErrors = reply.errors;
    return undefined;
  }

  /** An answer that is certain not to have arrived leaves the question open, and the job alive. */
  private async *answer(given: Message): Events {
    const message = this.passOn(given);
    if (!message) return;
    try {
      yield* this.send(message);
    } catch (error) {
      if (!(error instanceof RouterError) || !provesRefusal(error) || this.turn.signal.aborted) throw error;
      if (isRefusal(error, 'TASK_NOT_FOUND')) throw errors.outcomeUnknown(peerErrors.forgotten());
      if (isRefusal(error, 'UNSUPPORTED_OPERATION')) {
        this.notes.push('Your answer was not used: the peer had moved on without it.');
        yield* this.catchUp();
      } else {
        this.notes.push(`Your answer did not reach the peer. ${error.message} Its question stands:`);
      }
    }
  }

  /** The peer's task has ended, or asks something else, while its question waited here. */
  private async *catchUp(): Events {
    const { attempt, replyMayBeLate } = this;
    const task = { ...this.remote.saved, attempt, replyMayBeLate, answered: undefined, question: undefined };
    await this.turn.save({ task });
    yield* this.remote.follow();
  }

  /** Marked, so that they are not taken for the peer's words. */
  private takeNotes(): Part[] {
    return this.notes.splice(0).map((text) => ({ text, metadata: { note: true } }));
  }

  /**
   * Some peers keep their artifacts and their history out of the stream. Resolves with an error only if there is no
   * answer without them.
   */
  private async *lookAgain(): AsyncGenerator<BackendEvent, RouterError | undefined> {
    const { mirror, saved } = this.remote;
    if (mirror.status.state !== 'TASK_STATE_COMPLETED' || !lacksNewArtifacts(mirror, saved)) return undefined;
    if (!hasAnswer(mirror)) return yield* this.remote.readResults(this.peer.patienceSeconds);
    if (!mirror.isSnapshot) yield* this.remote.readResults(0);
    return undefined;
  }

  private async *abandon(error: RouterError): Events {
    const hasEnded = isTerminal(this.remote.mirror.status.state);
    if (!hasEnded) await this.remote.abandon();
    const parts = [{ text: String(error) }];
    yield lastStatusOf({
      state: 'TASK_STATE_FAILED',
      parts,
      errorCode: 'output_too_large',
      mayStillRun: !hasEnded,
    });
  }

  private async *cancel(): Events {
    const saved = this.turn.saved.task;
    if (!saved || saved.over || (await cancelQuestion(this.peer, saved))) return;
    try {
      if (!(yield* this.remote.cancel())) throw peerErrors.notStopped();
    } catch (err) {
      this.turn.log.warn({ err }, 'the peer did not confirm a cancel');
      throw peerErrors.notStopped();
    }
    yield* this.remote.mirror.keepAnswer();
    const ending = endingOf(this.remote.mirror, saved);
    // Hermes may fail the task over the stream that the cancel has cut, before the cancel itself arrives.
    const gaveUp = this.peer.dialect.explain?.(ending).mayStillRun;
    yield* this.end(gaveUp ? { ...ending, state: 'TASK_STATE_CANCELED' } : ending, 'The task was canceled.');
  }

  private async *end(given: Ending, ifCanceled?: string): Events {
    const worded =
      ifCanceled && given.state === 'TASK_STATE_CANCELED'
        ? { ...given, parts: [{ text: ifCanceled }] }
        : given;
    const ending = this.peer.dialect.explain?.(worded) ?? worded;
    const { mirror, saved } = this.remote;
    const { context } = this.turn.saved;
    yield* mirror.finish();
    if (!ending.mayStillRun) {
      const isAnswerInStatus =
        ending.state === 'TASK_STATE_COMPLETED' &&
        (ending.answer === 'inStatus' || (isBlank(mirror.artifactParts) && !isBlank(mirror.lastWords)));
      await this.turn.save({
        task: {
          ...saved,
          over: saved.over ?? { messageId: this.messageId, usage: mirror.usage, isAnswerInStatus },
        },
        ...(context && { context: { ...context, unsettled: undefined } }),
      });
    }

    const atLimit = limitErrorOf(mirror, ending);
    if (atLimit) throw atLimit;
    if (saved.historyLost) this.notes.push(HISTORY_LOST);
    const parts = [...ending.parts, ...this.takeNotes()];
    yield lastStatusOf({ ...ending, parts }, saved.usedBefore !== undefined);
  }

  /** The peer has nothing of this context in hand any more. */
  private async settle(): Promise<void> {
    const { context } = this.turn.saved;
    if (context?.unsettled) await this.turn.save({ context: { ...context, unsettled: undefined } });
  }
}
