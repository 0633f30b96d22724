import { setTimeout as sleep } from 'node:timers/promises';
import {
  type BackendEvent,
  errors,
  hasCode,
  isAsking,
  isSettled,
  isTerminal,
  type Part,
  RouterError,
  type SendParams,
  type StreamResponse,
} from '../../../core/index.js';
import { forms } from '../../kits/agent/index.js';
import type { Dialect } from '../dialect.js';
import { isRefusal, isTooLarge, isRefusedForGood, peerErrors, provesRefusal } from '../errors.js';
import { idsOf, type PeerTurn, predates, type SavedTask } from './identity.js';
import { Mirror } from './mirror.js';
import type { Discovery, PeerClient } from '../client/peer-client.js';
import { searchTask } from './search.js';

const FIRST_POLL_MS = 250;
const SLOWEST_POLL_MS = 5000;
const SLOWEST_WATCH_MS = 30_000;
const PULSE_MS = 200;

/** A stop waits this long for the peer to name its task, without which it could be neither canceled nor found. */
const NAMING_MS = 3000;

export interface Peer {
  client: PeerClient;
  dialect: Dialect;
  patienceSeconds: number;
}

type Events<Result = void> = AsyncGenerator<BackendEvent, Result>;

/** Reading the task again cannot get past these. */
const endsTurn = (error: RouterError): boolean => error.code === 'STALE_TURN' || isTooLarge(error);

/** The peer's side of a turn: sends a message once, and follows its task through any break until it ends or asks. */
export class RemoteTask {
  readonly mirror: Mirror;
  private readonly calls = new AbortController();
  /** Resolves once the peer has named the task of the newest message, or no longer can. */
  private naming = Promise.resolve();
  private isOutOfContact = false;
  private isThrottled = false;
  private pulse: NodeJS.Timeout | undefined;

  constructor(
    private readonly peer: Peer,
    private readonly turn: PeerTurn,
    isFurtherTurn: boolean,
  ) {
    const usedBefore = isFurtherTurn ? turn.saved.task?.over?.usage : turn.saved.task?.usedBefore;
    this.mirror = new Mirror(peer.dialect.artifactId, usedBefore, () => turn.alive());
    turn.signal.addEventListener('abort', () => {
      void Promise.race([this.naming, sleep(NAMING_MS, undefined, { ref: false })]).then(() =>
        this.calls.abort(),
      );
    });
  }

  get saved(): SavedTask {
    if (!this.turn.saved.task) throw peerErrors.neverSent();
    return this.turn.saved.task;
  }

  /** A peer may show its form only to a request that asks for it. */
  private get extensions(): string[] | undefined {
    return forms.areWanted(this.turn) ? [forms.URI] : undefined;
  }

  private get settled(): boolean {
    return isSettled(this.mirror.status.state);
  }

  /** Throws a refusal only if the peer gave it before it said anything of a task. */
  async *send(discovery: Discovery, message: SendParams['message']): Events {
    const params = { message, configuration: { returnImmediately: true }, metadata: this.turn.baggage };
    let heard = false;
    let cause = peerErrors.broken('the stream ended early');
    this.mirror.forgetStatus();
    this.mirror.forgetWords();
    let endNaming = (): void => undefined;
    this.naming = new Promise((resolve) => (endNaming = resolve));
    try {
      for await (const event of this.peer.client.send(discovery, params, this.calls.signal)) {
        // A peer that opens with Messages may name its task only later.
        if (!heard || (this.saved.taskId === undefined && idsOf(event).taskId !== undefined)) {
          const { taskId, contextId } = await this.bind(event);
          endNaming();
          yield { status: {}, metadata: { peerTaskId: taskId, peerContextId: contextId } };
        }
        heard = true;
        yield* this.take(event);
        if (this.settled) return;
      }
    } catch (error) {
      if (!(error instanceof RouterError) || endsTurn(error) || (!heard && provesRefusal(error))) throw error;
      if (error.code === 'CORRELATION_MISMATCH') throw errors.outcomeUnknown(error);
      cause = error;
    } finally {
      endNaming();
    }
    if (this.saved.taskId === undefined)
      throw cause.outcome === 'unknown' ? cause : peerErrors.broken(cause.code);
    yield* this.follow();
  }

  /** Finds the task of a message that was sent, if the peer has not named it. */
  async *identify(): Events {
    if (this.saved.taskId !== undefined) return;
    const taskId = await searchTask(
      this.peer.client,
      this.saved,
      () => this.throttle(),
      this.calls.signal,
    ).catch((error: unknown) => {
      // Asking again would only use up calls.
      if (hasCode(error, 'A2A_NO_EVIDENCE') && this.peer.dialect.dropsMessageIds) throw errors.noProof();
      if (isRefusedForGood(error) || isTooLarge(error)) throw errors.noProof();
      throw error instanceof RouterError && error.outcome === 'unknown' ? error : peerErrors.notIdentified();
    });
    await this.turn.save({ task: { ...this.saved, taskId } });
    yield { status: {}, metadata: { peerTaskId: taskId, recoveredBy: 'a2a_list_exact_message' } };
  }

  /** Subscribes where the peer can, and else polls. */
  async *follow(): Events {
    this.mirror.forgetStatus();
    let subscribes = true;
    let lastContact = Date.now();
    for (let pause = FIRST_POLL_MS; ; pause = Math.min(pause * 2, SLOWEST_POLL_MS)) {
      try {
        if (subscribes) subscribes = yield* this.subscribe(() => (lastContact = Date.now()));
        if (!this.settled) yield* this.read();
        if (this.settled) return;
        lastContact = Date.now();
      } catch (error) {
        this.calls.signal.throwIfAborted();
        if (!(error instanceof RouterError) || endsTurn(error)) throw error;
        if (isRefusal(error, 'TASK_NOT_FOUND')) throw errors.outcomeUnknown(peerErrors.forgotten());
        const isHopeless =
          error.code === 'CORRELATION_MISMATCH' ||
          Date.now() - lastContact > this.peer.patienceSeconds * 1000;
        const cause =
          error.outcome === 'unknown' ? error : peerErrors.broken(`${error.code} on reading the task`);
        if (isHopeless) throw errors.outcomeUnknown(cause);
        yield* this.reportLostContact(cause);
      }
      await sleep(pause, undefined, { signal: this.calls.signal });
    }
  }

  /** Reads a completed task for what its stream left out. Resolves with the error that kept it from that, if any. */
  async *readResults(patienceSeconds: number): Events<RouterError | undefined> {
    const { taskId } = this.saved;
    if (taskId === undefined) return undefined;
    const giveUpAt = Date.now() + patienceSeconds * 1000;
    for (let pause = FIRST_POLL_MS; ; pause = Math.min(pause * 2, SLOWEST_POLL_MS)) {
      try {
        await this.throttle();
        yield* this.mirror.takeResults(await this.peer.client.getTask(taskId, this.calls.signal));
        return undefined;
      } catch (error) {
        if (!(error instanceof RouterError) || isTooLarge(error)) throw error;
        // The peer keeps nothing beyond what it has sent.
        if (isRefusedForGood(error)) return undefined;
        if (Date.now() >= giveUpAt) return error;
      }
      await sleep(pause, undefined, { signal: this.calls.signal });
    }
  }

  /** Reads the task now and then while its question waits. The signal is aborted if the peer has moved on. */
  watchQuestion(until: AbortSignal): AbortSignal {
    const movedOn = new AbortController();
    const { taskId = '', question } = this.saved;
    const watch = async (): Promise<void> => {
      for (let pause = 1000; ; pause = Math.min(pause * 2, SLOWEST_WATCH_MS)) {
        await sleep(pause, undefined, { signal: until, ref: false });
        const hasMoved = await this.peer.client
          .getTask(taskId, until)
          .then(
            ({ status }) => !isAsking(status.state) || status.message?.messageId !== question?.messageId,
            isTooLarge,
          );
        if (hasMoved) return;
      }
    };
    watch().then(
      () => movedOn.abort(),
      () => undefined,
    );
    return movedOn.signal;
  }

  private async *read(): Events {
    await this.throttle();
    const task = await this.peer.client.getTask(this.saved.taskId ?? '', this.calls.signal, this.extensions);
    if (predates(task, this.saved)) throw peerErrors.answerNotSeen();
    yield* this.take({ task });
  }

  /** Resolves with whether the peer says that the task has ended. */
  async *cancel(): Events<boolean> {
    const task = await cancelAt(this.peer, this.saved);
    yield* this.mirror.take({ task });
    return isTerminal(this.mirror.status.state);
  }

  /** Tells the peer to stop a task whose output cannot be taken. Whether it does is not learned. */
  async abandon(): Promise<void> {
    const { taskId } = this.saved;
    if (taskId === undefined) return;
    await this.peer.dialect.throttle?.(true);
    await this.peer.client.abandonTask(taskId).catch(() => undefined);
  }

  async throttle(): Promise<void> {
    const { dialect } = this.peer;
    if (!dialect.throttle) return;
    this.isThrottled = true;
    this.excuseWait();
    await dialect.throttle(false, this.turn.signal).finally(() => (this.isThrottled = false));
  }

  /** The turn is over. */
  close(): void {
    clearInterval(this.pulse);
  }

  /** The last words of an earlier task of the peer's, or nothing if they cannot be read. */
  async lastWordsOf(taskId: string): Promise<Part[]> {
    await this.throttle();
    try {
      return (await this.peer.client.getTask(taskId, this.calls.signal)).status.message?.parts ?? [];
    } catch (err) {
      this.turn.log.warn({ err }, "the peer's answer to an earlier turn could not be read again");
      return [];
    }
  }

  /** A wait for a limit, the peer's or that on calls to it, is no stall. */
  private excuseWait(): void {
    this.pulse ??= setInterval(() => {
      if (this.isThrottled || Date.now() < (this.mirror.resumeAt?.getTime() ?? 0)) return this.turn.alive();
      clearInterval(this.pulse);
      this.pulse = undefined;
    }, PULSE_MS).unref();
  }

  /** Resolves with whether subscribing is worth another try. */
  private async *subscribe(onContact: () => void): Events<boolean> {
    const { client } = this.peer;
    const { card, endpoint } = await client.discover(this.calls.signal);
    // While it has a subscriber, the Python SDK for 0.3 stores each chunk twice.
    if (!card.streaming || endpoint.version === '0.3') return false;
    await this.throttle();
    // Without an opening snapshot the events would leave a hole, so they only tell when to read the task.
    let opened = false;
    try {
      for await (const event of client.subscribe(
        this.saved.taskId ?? '',
        this.calls.signal,
        this.extensions,
      )) {
        if ('task' in event && predates(event.task, this.saved)) break;
        onContact();
        opened ||= 'task' in event;
        if (opened) yield* this.take(event);
        if (
          this.settled ||
          (!opened && 'statusUpdate' in event && isSettled(event.statusUpdate.status.state))
        )
          break;
      }
      return true;
    } catch (error) {
      if (!(error instanceof RouterError) || endsTurn(error) || error.code === 'CORRELATION_MISMATCH')
        throw error;
      return !isRefusedForGood(error) && error.code !== 'A2A_INVALID_SSE';
    }
  }

  /** The first event on a message's own stream names its task. An answer's may name a new one, by a snapshot alone. */
  private async bind(event: StreamResponse): Promise<SavedTask> {
    const { taskId = this.saved.taskId, contextId = this.saved.contextId } = idsOf(event);
    const moved = this.saved.taskId !== undefined && taskId !== this.saved.taskId;
    // Some bridges name a new context in every reply.
    const keepsContext = this.saved.taskId !== undefined || this.peer.dialect.contextIds !== undefined;
    const left = keepsContext && contextId !== (this.saved.contextId ?? contextId);
    if ((moved && !('task' in event)) || left) throw peerErrors.mismatch();

    const task = { ...this.saved, taskId, contextId, answered: moved ? undefined : this.saved.answered };
    await this.turn.save({
      task,
      ...(contextId !== undefined && { context: { contextId, pick: task.pick, unsettled: true } }),
    });
    return task;
  }

  private *take(event: StreamResponse): Generator<BackendEvent> {
    const { taskId = this.saved.taskId } = idsOf(event);
    if (taskId !== this.saved.taskId) throw peerErrors.mismatch();
    if ('task' in event && predates(event.task, this.saved)) return;
    if (this.isOutOfContact) yield { status: { message: 'The peer answers again.' } };
    this.isOutOfContact = false;
    // A stream's update is news even if it says the same again.
    if (!('task' in event)) this.turn.alive();
    yield* this.mirror.take(event);
    if (this.mirror.resumeAt) this.excuseWait();
  }

  private *reportLostContact({ code, message }: RouterError): Generator<BackendEvent> {
    if (this.isOutOfContact) return;
    this.isOutOfContact = true;
    yield {
      status: {
        message: `${message} The outcome is not known yet, and is being checked.`,
        unknownCause: code,
      },
    };
  }
}

/** Asks the peer to cancel, and gives it a moment to do so. Returns the task as the peer last showed it. */
export async function cancelAt(
  { client, dialect }: Peer,
  saved: SavedTask,
): ReturnType<PeerClient['getTask']> {
  const throttle = async (): Promise<void> => dialect.throttle?.(true);
  const taskId = saved.taskId ?? (await searchTask(client, saved, throttle));
  await throttle();
  let task = await client.cancelTask(taskId);
  for (let pause = FIRST_POLL_MS; !isTerminal(task.status.state) && pause < SLOWEST_POLL_MS / 2; pause *= 2) {
    await sleep(pause);
    await throttle();
    task = await client.getTask(taskId);
  }
  return task;
}

/** Where a question ends the peer's task, nothing runs while it waits. The peer is told, and its reply does not matter. */
export async function cancelQuestion(peer: Peer, saved: SavedTask): Promise<boolean> {
  if (saved.question === undefined || !peer.dialect.newTaskPerMessage) return false;
  await cancelAt(peer, saved).catch(() => undefined);
  return true;
}
