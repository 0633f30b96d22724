import { errors, type RouterError } from '../api/errors.js';
import type { StopReason } from '../api/turn.js';
import { type Command, type End, failure } from '../log/state-machine.js';
import { outcomeMetadata } from '../model/outcome.js';

/**
 * The life of a turn, as one pure function: `next` takes a state and an event, and gives the new state and the
 * effects that `turn.ts` is to perform. Their results come back as further events; the first is `loaded`.
 *
 *     loading ─► beginning ─► running ─► rechecking ─► concluding
 *        │           ▲  └ the fallback ┘     │             ▲
 *        └─ after a restart: rechecking      └► canceling ─┘
 *
 * If a plugin reviews or steering waits, a call that completes leads to `reviewing`, and from there to `concluding` or
 * back to `running`. One that stops at a limit may lead to `parking`, which concludes the turn and leaves the task open.
 *
 * While the backend is called, it may also ask:  
 *
 *     none ─► showing ─► open ─► answering ───────────────────► none
 *                          └───► (awaitingSlot) ─► withdrawing ─┘
 */
export interface TurnState {
  readonly found: Progress;
  readonly deadlineSeconds: number;
  readonly recheckSeconds: number;
  readonly onLimit?: 'wait' | 'fail';
  phase: Phase;
  question: QuestionPhase;
  /** Why the turn was told to stop. The first reason counts. To the backend, a `fault` is a `cancel` too. */
  stop?: StopReason;
  /** How the task ends if the router itself has stopped the turn, as over a bad event or a failing hook. */
  fault?: End;
  /** Set once the fallback has the turn: why the agent's own backend did not start. */
  primaryError?: RouterError;
  /** A plugin reviews what the backend completes. */
  isReviewed?: boolean;
  /** The backend has been sent back to work, so it is too late for the fallback. */
  isFollowUp?: boolean;
}

/** How far a task's work had got when this process took it up. */
export type Progress = 'notBegun' | 'waiting' | 'interrupted';

type Phase =
  | { name: 'loading' | 'beginning' | 'reviewing' | 'parking' | 'concluding' }
  | { name: 'running'; canRecover: boolean }
  /** `trustsNotStarted`: the backend that is asked is known to be the one that was given the turn. */
  | { name: 'rechecking'; cause: RouterError; until: number; delayMs: number; trustsNotStarted: boolean }
  | { name: 'canceling' };

type QuestionPhase =
  | { name: 'none' | 'answering' | 'awaitingSlot' | 'withdrawing' }
  /** It is `open` once it is on disk. A turn that is paused then gives up its slot; one that works on keeps it until it is idle. */
  | { name: 'showing' | 'open'; isPaused: boolean };

/** How a call of the backend has ended. */
export type Result =
  | { kind: 'yieldedEnd'; end: End }
  /** It returned before any stop. */
  | { kind: 'returned' }
  /** It was told to stop, and did. */
  | { kind: 'stopped' }
  | { kind: 'threw'; error: RouterError };

export type TurnEvent =
  /** `begunBy` names the backend that was given the task before, if the store knows it. */
  | ({ type: 'loaded'; backend: string; begunBy: string | undefined; now: number; completed?: End } & Pick<
      TurnState,
      'isReviewed'
    >)
  | { type: 'begun'; cancelRequested: boolean; hasHadTurn: boolean; canRecover: boolean }
  | { type: 'callEnded'; result: Result; canFallBack: boolean; now: number }
  | { type: 'reviewed'; result: Result }
  | { type: 'followedUp'; canRecover: boolean }
  /** A message has come for a task that was about to complete with this end. */
  | { type: 'steered'; end: End }
  | { type: 'parked'; commands: Command[] }
  /** A step of the router's own has failed, such as the `prepare` hook. */
  | { type: 'failed'; error: RouterError }
  | { type: 'stop'; reason: StopReason; fault?: End }
  | { type: 'routerStopping' | 'gracePeriodOver' }
  | { type: 'asked'; worksOn: boolean }
  | { type: 'withdrawn'; sharesWorkspace: boolean }
  | { type: 'shown' | 'idle' | 'paused' | 'answered' | 'slotGiven' | 'resumed' };

export type Effect =
  /** Runs the `prepare` hook, and commits the claim and WORKING. Gives `begun`. */
  | { type: 'begin'; onFallback: boolean }
  /** These three call the backend, and give `callEnded`. `reclaim` first shuts out the turn of an earlier router. */
  | { type: 'run' }
  | { type: 'recover'; cause: RouterError; afterMs: number; reclaim: boolean }
  | { type: 'cancel'; progress: Progress }
  /** Runs the `pause` hook, and gives `parked`. `hasBegun`: the agent has had the task's message. */
  | { type: 'park'; error: RouterError; hasBegun: boolean; isRecovered: boolean }
  /** Commits the backend's end, and looks for more to do: steering, or what the `review` hook says. Gives `reviewed` or `followedUp`. */
  | { type: 'review'; end: End }
  /** Aborts the turn's signal, and gives `gracePeriodOver` in time. */
  | { type: 'abort'; reason: StopReason }
  | { type: 'shutDownSoon' }
  /** Commits the turn's final commands, if it has any, and ends it. `leaveFallback` gives the context back to its backend. */
  | { type: 'conclude'; commands: Command[]; leaveFallback: boolean }
  | { type: 'releaseSlot' | 'requestSlot' }
  /** The rest run one after the other. `pause` runs that hook and gives `paused`; `show` commits the question and gives `shown`. */
  | { type: 'pause' | 'show' }
  /** These run the `resume` hook if the turn was paused, let the backend's `ask` end, and give `resumed`. */
  | { type: 'deliverAnswer' | 'deliverWithdrawal'; wasPaused: boolean };

export type Transition = [TurnState, ...Effect[]];

const FIRST_RECHECK_MS = 250;
const SLOWEST_RECHECK_MS = 10_000;

export function initialState(
  given: Pick<TurnState, 'found' | 'deadlineSeconds' | 'recheckSeconds' | 'onLimit'>,
): TurnState {
  const { found, deadlineSeconds, recheckSeconds, onLimit } = given;
  // A copy of a state is far quicker if it adds no key.
  return {
    found,
    deadlineSeconds,
    recheckSeconds,
    onLimit,
    phase: { name: 'loading' },
    question: { name: 'none' },
    isReviewed: false,
    isFollowUp: false,
  };
}

export function next(state: TurnState, event: TurnEvent): Transition {
  if (event.type === 'stop') return stop(state, event.reason, event.fault);
  if (event.type === 'routerStopping') return shutDown(state);
  if (event.type === 'steered') return review(state, event.end);
  // What a backend does once it has been left behind changes nothing.
  if (state.phase.name === 'concluding') return [state];
  switch (event.type) {
    case 'loaded':
      return takeUp({ ...state, isReviewed: event.isReviewed }, event);
    case 'begun':
      return run(state, event);
    case 'callEnded':
      return afterCall(state, event);
    case 'reviewed':
      return conclude(state, event.result);
    case 'followedUp':
      return followUp({ ...state, isFollowUp: true }, event);
    case 'parked':
      return state.fault ? conclude(state, { kind: 'stopped' }) : concludeWith(state, event.commands);
    case 'failed':
      return conclude(state, threw(event.error));
    case 'gracePeriodOver':
      return conclude(state, threw(errors.stopUnconfirmed()));
    default:
      return ask(state, event);
  }
}

type EventOf<Type> = Extract<TurnEvent, { type: Type }>;

const threw = (error: RouterError): Result => ({ kind: 'threw', error });
const errorOf = (result: Result, outcome: RouterError['outcome']): RouterError | undefined =>
  result.kind === 'threw' && result.error.outcome === outcome ? result.error : undefined;

// Begin, or recover: work that has begun is never given to `run` again.

function takeUp(state: TurnState, { backend, begunBy, now, completed }: EventOf<'loaded'>): Transition {
  if (completed) return review(state, completed);
  // Only the backend that began the work knows what became of it, or can stop it.
  if (state.found !== 'notBegun' && (begunBy ?? backend) !== backend)
    return conclude(state, threw(errors.backendChanged(begunBy ?? backend)));
  if (state.stop === 'cancel') return cancel(state, state.found);
  if (state.found === 'interrupted')
    return recheck(state, errors.routerRestarted(), now, begunBy !== undefined);
  return [
    { ...state, phase: { name: 'beginning' } },
    { type: 'begin', onFallback: false },
  ];
}

function run(state: TurnState, { cancelRequested, hasHadTurn, canRecover }: EventOf<'begun'>): Transition {
  if (cancelRequested) return cancel(state, hasHadTurn ? 'waiting' : 'notBegun');
  if (state.stop) return conclude(state, threw(errors.stoppedBeforeStart()));
  return [{ ...state, phase: { name: 'running', canRecover } }, { type: 'run' }];
}

// Ask: the turn gives way to others while it waits, and takes a slot again before it goes on.

function ask(state: TurnState, event: TurnEvent): Transition {
  const { question } = state;
  const to = (phase: QuestionPhase, ...effects: Effect[]): Transition => [
    { ...state, question: phase },
    ...effects,
  ];
  // The question stays as it is, since it outlasts a shutdown.
  if (state.stop) return [state];
  if (event.type === 'asked') {
    const showing = { name: 'showing', isPaused: !event.worksOn } as const;
    return event.worksOn ? to(showing, { type: 'show' }) : to(showing, { type: 'pause' }, { type: 'show' });
  }
  if (event.type === 'resumed') return to({ name: 'none' });
  if (event.type === 'paused' && isPaused(state)) return [state, { type: 'releaseSlot' }];
  if (event.type === 'slotGiven' && question.name === 'awaitingSlot')
    return to({ name: 'withdrawing' }, { type: 'deliverWithdrawal', wasPaused: true });
  if (question.name !== 'showing' && question.name !== 'open') return [state];

  const wasPaused = question.isPaused;
  switch (event.type) {
    case 'shown':
      return to(
        { name: 'open', isPaused: wasPaused },
        ...(wasPaused ? [{ type: 'releaseSlot' } as const] : []),
      );
    case 'idle':
      return wasPaused ? [state] : to({ name: 'open', isPaused: true }, { type: 'pause' });
    case 'answered':
      return to({ name: 'answering' }, { type: 'deliverAnswer', wasPaused });
    case 'withdrawn':
      // The backend goes on at once, and its slot follows, unless another turn may be changing its workspace.
      return isPaused(state) && event.sharesWorkspace
        ? to({ name: 'awaitingSlot' }, { type: 'requestSlot' })
        : to({ name: 'withdrawing' }, { type: 'requestSlot' }, { type: 'deliverWithdrawal', wasPaused });
    default:
      return [state];
  }
}

/** The turn does not go on before it is given a slot anew. */
export function isPaused({ question }: TurnState): boolean {
  return question.name === 'open' ? question.isPaused : question.name === 'awaitingSlot';
}

// Stop: the backend is told, and has a grace period.

function stop(state: TurnState, reason: StopReason, fault?: End): Transition {
  const stopping = { ...state, stop: state.stop ?? reason, fault: state.fault ?? fault };
  return state.stop ? [stopping] : [stopping, { type: 'abort', reason }];
}

/** What no later router could find again has a moment to get to the disk: a result, a question, or work with no `recover`. */
function shutDown(state: TurnState): Transition {
  const { phase, question } = state;
  const isUnrecoverable = phase.name === 'running' && !phase.canRecover && question.name === 'none';
  const hasResult = phase.name === 'parking' || phase.name === 'concluding';
  const wouldBeLost = isUnrecoverable || question.name === 'showing' || hasResult;
  return wouldBeLost ? [state, { type: 'shutDownSoon' }] : stop(state, 'shutdown');
}

/** For work that has no call under way, which the signal would reach. */
function cancel(state: TurnState, progress: Progress): Transition {
  return [...stop({ ...state, phase: { name: 'canceling' } }, 'cancel'), { type: 'cancel', progress }];
}

// Fall back, if the backend is known not to have started. Re-check, if its outcome is not known. Park at a limit.

function afterCall(state: TurnState, event: EventOf<'callEnded'>): Transition {
  const { phase } = state;
  const { result, now } = event;
  const unknown = errorOf(result, 'unknown');
  if (unknown && phase.name === 'running') return recheck(state, unknown, now, true);
  if (unknown && phase.name === 'rechecking') return recheckAgain(state, phase, unknown, now);

  const completed = state.isReviewed && !state.fault ? completionIn(result) : undefined;
  if (completed) return review(state, completed);

  const notStarted = errorOf(result, 'not-started');
  if (notStarted && phase.name === 'rechecking' && !phase.trustsNotStarted)
    return conclude(state, threw(phase.cause));
  const isUntouched = state.found === 'notBegun' && !state.isFollowUp && !state.primaryError;
  if (notStarted && event.canFallBack && isUntouched && !state.stop)
    return [
      { ...state, phase: { name: 'beginning' }, primaryError: notStarted },
      { type: 'begin', onFallback: true },
    ];
  const mayWait = state.onLimit === 'wait' && (state.stop ?? 'shutdown') === 'shutdown' && !state.fault;
  if (mayWait && result.kind === 'threw' && result.error.limit)
    return [
      { ...state, phase: { name: 'parking' } },
      { type: 'park', error: result.error, hasBegun: !notStarted, isRecovered: phase.name !== 'running' },
    ];
  return conclude(state, result);
}

function recheck(state: TurnState, cause: RouterError, now: number, trustsNotStarted: boolean): Transition {
  if (state.stop) return giveUp(state, cause);
  const until = now + state.recheckSeconds * 1000;
  const phase: Phase = { name: 'rechecking', cause, until, delayMs: FIRST_RECHECK_MS, trustsNotStarted };
  return [
    { ...state, phase },
    { type: 'recover', cause, afterMs: 0, reclaim: state.phase.name === 'loading' },
  ];
}

function recheckAgain(
  state: TurnState,
  phase: Extract<Phase, { name: 'rechecking' }>,
  said: RouterError,
  now: number,
): Transition {
  const { cause, until, delayMs } = phase;
  if (state.stop || now >= until || said.code === 'NO_PROOF') return giveUp(state, cause);
  return [
    { ...state, phase: { ...phase, delayMs: Math.min(delayMs * 2, SLOWEST_RECHECK_MS) } },
    { type: 'recover', cause, afterMs: Math.min(delayMs, until - now), reclaim: false },
  ];
}

function giveUp(state: TurnState, cause: RouterError): Transition {
  return state.stop === 'cancel' ? cancel(state, 'interrupted') : conclude(state, threw(cause));
}

// Review: a plugin may fail what the backend has completed, or send it back to work.

function completionIn(result: Result): End | undefined {
  if (result.kind === 'returned') return { type: 'end', state: 'TASK_STATE_COMPLETED' };
  return result.kind === 'yieldedEnd' && result.end.state === 'TASK_STATE_COMPLETED' ? result.end : undefined;
}

function review(state: TurnState, end: End): Transition {
  return [
    { ...state, phase: { name: 'reviewing' } },
    { type: 'review', end },
  ];
}

function followUp(state: TurnState, { canRecover }: EventOf<'followedUp'>): Transition {
  if (state.stop) return conclude(state, threw(errors.stoppedBeforeStart()));
  return [{ ...state, phase: { name: 'running', canRecover } }, { type: 'run' }];
}

// Conclude: say what is known, and no more.

function conclude(state: TurnState, result: Result): Transition {
  // If the fallback has not started either, the first error is the one to tell.
  const neitherStarted = state.isFollowUp ? undefined : errorOf(result, 'not-started') && state.primaryError;
  const command = finalCommand(state, neitherStarted ? threw(neitherStarted) : result);
  return concludeWith(state, command ? [command] : [], neitherStarted !== undefined);
}

function concludeWith(state: TurnState, commands: Command[], leaveFallback = false): Transition {
  return [
    { ...state, phase: { name: 'concluding' } },
    { type: 'conclude', commands, leaveFallback },
  ];
}

/** Nothing means that the next router takes the task as it stands. */
function finalCommand(state: TurnState, result: Result): Command | undefined {
  const { stop, fault } = state;
  const unknown = errorOf(result, 'unknown');
  const mayStillRun = result.kind === 'yieldedEnd' ? result.end.mayStillRun === true : unknown !== undefined;
  if (fault) return { ...fault, metadata: { ...fault.metadata, ...outcomeMetadata({ mayStillRun }) } };

  // Work that has ended by itself keeps its true state.
  if (result.kind === 'yieldedEnd' && !(stop === 'deadline' && result.end.state === 'TASK_STATE_CANCELED'))
    return result.end;
  if (stop === 'cancel') return canceled(unknown);
  if (stop === 'deadline') return failure(errors.turnDeadline(state.deadlineSeconds, !mayStillRun));
  if (result.kind === 'returned') return { type: 'end', state: 'TASK_STATE_COMPLETED' };
  // An answer that has not reached the backend is for the next router to give.
  if (state.question.name === 'answering' && stop === 'shutdown') return { type: 'requeue' };
  if (result.kind !== 'threw') return undefined;

  const isWaiting = state.question.name !== 'none' && state.question.name !== 'showing';
  if (stop === 'shutdown' && (unknown || isWaiting)) return undefined;
  const mayRunLater = state.found === 'interrupted' || stop === 'shutdown';
  return mayRunLater && errorOf(result, 'not-started') ? { type: 'requeue' } : failure(result.error);
}

function canceled(unconfirmed: RouterError | undefined): End {
  const text = unconfirmed
    ? 'The task was canceled, but the agent did not confirm it. Its work may still be running.'
    : 'The task was canceled.';
  const metadata = unconfirmed && outcomeMetadata({ mayStillRun: true, unknownCause: unconfirmed.code });
  return { type: 'end', state: 'TASK_STATE_CANCELED', parts: [{ text }], metadata };
}
