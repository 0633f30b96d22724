import { type BackendEvent, RouterError } from '../../core/index.js';
import type { Connection } from './connection.js';
import { codexErrors, Refusal, turnFailure } from './errors.js';
import { removeMountPoints } from './leftovers.js';
import type { CodexTurn, Notification, TurnError } from './protocol.js';
import type { RouterTurn } from './saved.js';
import type { Thread } from './thread.js';
import type { Transcript } from './transcript.js';

export interface TurnPlan {
  turn: RouterTurn;
  thread: Thread;
  connection: Connection;
  transcript: Transcript;
  /** The params of `turn/start`. */
  params: { cwd: string } & Record<string, unknown>;
  providerRetrySeconds: number;
}

/** Codex retries an unreachable provider without end. This gives up once its retries have brought nothing for a time. */
class Patience {
  /** The provider's last error, once it has been given up on. */
  gaveUpOn: TurnError | undefined;
  private timer: NodeJS.Timeout | undefined;
  private lastError: TurnError | undefined;

  constructor(
    private readonly seconds: number,
    private readonly giveUp: () => void,
  ) {}

  notified({ method, params }: Notification): void {
    if (method.startsWith('item/')) this.reset();
    if (method !== 'error' || !params.willRetry) return;
    this.lastError = params.error;
    this.timer ??= setTimeout(() => {
      this.gaveUpOn = this.lastError;
      this.giveUp();
    }, this.seconds * 1000);
  }

  reset(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }
}

async function startTurn({ connection, params }: TurnPlan): Promise<string> {
  try {
    return (await connection.request('turn/start', params)).turn.id;
  } catch (error) {
    throw error instanceof Refusal ? codexErrors.didNotStart(error) : error;
  }
}

/** Starts a Codex turn and yields its events. However this ends, the turn and its commands do not run on unseen. */
export async function* followTurn(plan: TurnPlan): AsyncGenerator<BackendEvent> {
  const { turn, thread, transcript } = plan;
  const interrupt = (): void => thread.interrupt();
  const patience = new Patience(plan.providerRetrySeconds, interrupt);
  const notifications = thread.notifications();
  const beganAt = Date.now();
  let ended: CodexTurn | undefined;

  thread.expectTurn();
  turn.signal.addEventListener('abort', interrupt);
  try {
    if (turn.signal.aborted) throw codexErrors.neverSent();
    const turnId = await startTurn(plan);
    for await (const [notification] of notifications) {
      const { method, params } = notification;
      if (('turn' in params ? params.turn.id : params.turnId) !== turnId) continue;
      if (method === 'turn/completed') {
        ended = params.turn;
        break;
      }
      if (
        method === 'item/completed' &&
        params.item.type === 'userMessage' &&
        !turn.saved.context?.hasHistory
      ) {
        await turn.save({ context: { threadId: thread.id, hasHistory: true } });
      }
      patience.notified(notification);
      yield* transcript.eventsFor(notification);
    }
  } finally {
    turn.signal.removeEventListener('abort', interrupt);
    patience.reset();
    await notifications.return?.();
    if (ended?.status !== 'completed' || turn.signal.aborted) await halt(plan, beganAt);
  }

  if (!ended) throw codexErrors.noEvidence(undefined);
  if (patience.gaveUpOn && ended.status === 'interrupted') throw providerFailure(patience.gaveUpOn);
  yield* transcript.ending(ended);
}

async function halt({ thread, connection, params }: TurnPlan, beganAt: number): Promise<void> {
  try {
    await thread.halt();
    await removeMountPoints(connection.codex.tag, params.cwd, beganAt);
  } catch (error) {
    throw error instanceof RouterError ? error : codexErrors.noEvidence(error);
  }
}

function providerFailure(error: TurnError): RouterError {
  const failure = turnFailure(error);
  return failure.code === 'CODEX_TURN_FAILED' ? codexErrors.providerUnreachable() : failure;
}
