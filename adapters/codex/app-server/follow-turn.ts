import { once } from 'node:events';
import { type BackendEvent, hasCode, type Part, RouterError } from '../../../core/index.js';
import type { Connection } from '../client/connection.js';
import type { CodexTurn, Notification, Usage } from '../client/protocol.js';
import { ProviderTimeout } from '../client/provider-timeout.js';
import { codexErrors } from '../errors.js';
import type { Settings } from '../options.js';
import type { Transcript } from '../transcript/transcript.js';
import { isRemark, openRemarksIn } from './asking/prompt.js';
import type { Requests } from './asking/requests.js';
import type { RouterTurn } from './saved.js';
import { type Steering, steerTurn } from './steering.js';
import type { Thread } from './threads/thread.js';
import { sum } from './threads/usage.js';

const PULSE_MS = 250;

export interface TurnPlan {
  turn: RouterTurn;
  thread: Thread;
  connection: Connection;
  transcript: Transcript;
  requests: Requests;
  steering: Steering;
  settings: Settings;
  workspace: string;
  /** Starts the Codex turn, or finds it again. */
  begin(): Promise<CodexTurn>;
  /** It was started under an earlier router. */
  rejoined: boolean;
  inputFor(parts: Part[]): Promise<object[]>;
}

function connect(plan: TurnPlan, turnId: string): void {
  const { turn, thread, connection, requests } = plan;
  const steerable = {
    connection,
    threadId: thread.id,
    turnId,
    inputFor: (parts: Part[]) => plan.inputFor(parts),
  };
  const steer = (parts: Part[], clientId: string | undefined): Promise<boolean> =>
    steerTurn(steerable, parts, clientId).catch(
      (err: unknown) => (turn.log.debug({ err }, 'the turn took no more input'), false),
    );
  plan.steering.turnBegan(steerable);
  const note = (text: string): void =>
    thread.notified({ method: 'router/note', params: { threadId: thread.id, turnId, text } });
  requests.connect({
    isOpen: () => !connection.codex.ending,
    respond: (id, reply) => connection.send({ id, ...reply }),
    worksBeside: (waiting) => thread.worksBeside(waiting),
    steer,
    note,
  });
  thread.listen(requests);
}

/** Call it after the transcript's images have been yielded. */
export async function saveImageIds(turn: RouterTurn, { imageIds: images }: Transcript): Promise<void> {
  const { task } = turn.saved;
  if (task && images.length > (task.images?.length ?? 0)) await turn.save({ task: { ...task, images } });
}

async function react(
  { turn, thread, transcript, requests, steering }: TurnPlan,
  { method, params }: Notification,
): Promise<void> {
  if (method !== 'item/completed') return;
  const { item } = params;
  if (isRemark(item)) requests.remark(item);
  if (item.type === 'imageGeneration') await saveImageIds(turn, transcript);
  if (item.type === 'userMessage') steering.heard(item.clientId);
  if (item.type === 'userMessage' && !turn.saved.context?.hasHistory) {
    await turn.save({ context: { ...turn.saved.context, threadId: thread.id, hasHistory: true } });
  }
}

/** Sub-agents can outlive the turn that started them, and would change files after the task had ended. */
async function* waitForSubAgents({ turn, thread }: TurnPlan): AsyncGenerator<BackendEvent> {
  if (!thread.isAtWork) return;
  yield { status: { message: 'Waiting for sub-agents.' } };
  const stopped = once(turn.signal, 'abort');
  if (!turn.signal.aborted) await Promise.race([thread.allIdle(), stopped]);
  turn.signal.throwIfAborted();
}

export async function halt(thread: Thread): Promise<void> {
  try {
    await thread.halt();
  } catch (error) {
    throw error instanceof RouterError ? error : codexErrors.noEvidence(error);
  }
}

/** Yields the task's usage, if that has grown. It is saved too, for the task's later turns to add to. */
type UsageReport = () => AsyncGenerator<BackendEvent>;

function usageReport({ turn, thread }: TurnPlan): UsageReport {
  const before = turn.saved.task?.usage;
  let reported: Usage | undefined;
  return async function* () {
    const { task } = turn.saved;
    if (thread.used === reported || !task) return;
    reported = thread.used;
    const usage = sum(before, reported);
    yield { usage };
    await turn.save({ task: { ...task, usage } });
  };
}

async function* eventsOfTurn(
  plan: TurnPlan,
  reportUsage: UsageReport,
): AsyncGenerator<BackendEvent, CodexTurn> {
  const { turn, thread, transcript, requests, settings } = plan;
  const isLeaving = (): boolean => settings.detached && turn.signal.reason === 'shutdown';
  const providerTimeout = new ProviderTimeout(settings.providerRetrySeconds, () => thread.interrupt());
  const notifications = thread.notifications();
  const onAbort = (): void => (isLeaving() ? void notifications.return?.() : thread.interrupt());
  // The router is told neither of reasoning nor of what sub-agents do.
  const pulse = setInterval(() => thread.showsLife() && turn.alive(), PULSE_MS).unref();
  let died = false;

  turn.signal.addEventListener('abort', onAbort);
  try {
    if (turn.signal.aborted && !plan.rejoined) throw codexErrors.neverSent();
    if (turn.signal.aborted) onAbort();
    const begun = await plan.begin();
    if (begun.status === 'inProgress' || thread.isAtWork) connect(plan, begun.id);
    for (const remark of openRemarksIn(begun.items)) requests.remark(remark);
    if (begun.status === 'completed') yield* waitForSubAgents(plan);
    if (begun.status !== 'inProgress') return begun;

    for await (const [notification] of notifications) {
      const { method, params } = notification;
      if (('turn' in params ? params.turn.id : params.turnId) !== begun.id) continue;
      if (method === 'turn/completed') {
        const ended = params.turn;
        if (providerTimeout.failure && ended.status === 'interrupted') throw providerTimeout.failure;
        if (ended.status === 'completed') yield* waitForSubAgents(plan);
        return ended;
      }
      providerTimeout.notified(notification);
      yield* transcript.eventsFor(notification);
      if (method === 'thread/tokenUsage/updated') yield* reportUsage();
      await react(plan, notification);
    }
    throw codexErrors.noEvidence(undefined);
  } catch (error) {
    died = hasCode(error, 'CODEX_EXITED');
    throw error;
  } finally {
    turn.signal.removeEventListener('abort', onAbort);
    providerTimeout.reset();
    clearInterval(pulse);
    plan.steering.turnEnded();
    requests.disconnect(died);
    await notifications.return?.();
    if (!isLeaving()) {
      thread.listen(undefined);
      await (died ? Promise.resolve() : halt(thread)).finally(() => requests.paused());
    }
  }
}

/**
 * Yields the events of one Codex turn, and returns it as it ended. However this ends, the turn's sub-agents and
 * commands have ended too, unless Codex is detached and the router is leaving.
 */
export async function* followTurn(plan: TurnPlan): AsyncGenerator<BackendEvent, CodexTurn> {
  const reportUsage = usageReport(plan);
  // Not in a `finally`: a generator that yields there cannot be closed.
  try {
    const ended = yield* eventsOfTurn(plan, reportUsage);
    yield* reportUsage();
    return ended;
  } catch (error) {
    yield* reportUsage();
    throw error;
  }
}
