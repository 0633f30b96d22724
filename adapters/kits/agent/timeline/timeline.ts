import { isDeepStrictEqual } from 'node:util';
import type { Activities, Activity, LogEvent, TaskState, TaskStatus } from '../../../../core/index.js';
import { isRecord } from '../../../../core/model/json.js';
import { outcomeOf } from '../../../../core/model/outcome.js';
import { textOf } from '../../../../core/model/parts.js';
import { isAsking, isTerminal } from '../../../../core/model/states.js';
import { type ApprovalActivity, approvalIn } from '../approvals/approval.js';
import { asksForSecret } from '../approvals/secrets.js';
import { wordsOf } from './replies.js';
import type { ApprovalStep, QuestionStep, Step, StepContent } from './steps.js';
import { type Circumstances, type WorkActivity, workOf } from './work.js';

type EventOf<Type> = Extract<LogEvent, { type: Type }>;
type StepOf<Kind> = Extract<StepContent, { kind: Kind }>;

/** A step, and its place in the list. */
interface Placed<Content extends StepContent> {
  at: number;
  step: Content;
}

interface FollowedWork extends Circumstances {
  at: number;
  activity: WorkActivity;
  /** The task's turn in which it was last told of. */
  turn: number;
  /** The agent that asked to run it has ended. */
  isOrphaned?: boolean;
}

interface FollowedApproval extends Placed<ApprovalStep> {
  work?: FollowedWork;
}

/** Ids come again: `codex exec` numbers each turn's steps from the start, and a check that was cut short runs anew. */
function continues(known: FollowedWork, { state }: WorkActivity, turn: number): boolean {
  const wasRunning = known.activity.state === 'running';
  if (state === 'running') return wasRunning && known.turn === turn && !known.isOrphaned;
  return wasRunning || known.turn === turn;
}

const isTime = (value: unknown): value is string => typeof value === 'string' && !isNaN(Date.parse(value));

/**
 * Folds a task's log into one list, in which each command, approval and question stands once, where it began.
 * Work that needs an approval stands after that.
 *
 * @example
 * const { steps } = new Timeline(await router.logOf({ id }));
 */
export class Timeline {
  readonly steps: Step[] = [];
  /** The code of the newest approval whose agent has ended, so that to grant it runs nothing. */
  lapsedCode: string | undefined;
  private readonly changed = new Set<number>();
  private readonly work = new Map<string, FollowedWork>();
  private readonly running = new Set<FollowedWork>();
  /** By their codes. */
  private readonly approvals = new Map<string, FollowedApproval>();
  /** The approvals that came before their work, by the id of that. */
  private readonly early = new Map<string, FollowedApproval>();
  /** The ids of the work whose approval has yet to be asked for. */
  private readonly queued = new Set<string>();
  private readonly steering = new Map<string, Placed<StepOf<'steering'>>>();
  private plan: Placed<StepOf<'plan'>> | undefined;
  private asking: Placed<ApprovalStep | QuestionStep> | undefined;
  /** A log of store format 1 holds such an answer in full. */
  private isAnswerSecret = false;
  /** It waits for the status after it, which has its time. */
  private answer: EventOf<'message'> | undefined;
  /** The newest that a step shows. */
  private state: TaskState | undefined;
  /** The newest activity is of a kind that has a step. */
  private isActivityShown = false;
  private hasRestarted = false;
  private turn = 0;
  private checks = 0;

  constructor(events: LogEvent[] = []) {
    this.add(events);
  }

  /** Returns the places of the steps that are new or have changed, in order. */
  add(events: LogEvent[]): number[] {
    for (const event of events) this.take(event);
    const places = [...this.changed].sort((a, b) => a - b);
    this.changed.clear();
    return places;
  }

  private take(event: LogEvent): void {
    switch (event.type) {
      case 'message':
        this.answer = event;
        return;
      case 'status':
        return this.takeStatus(event);
      case 'activity':
        return this.takeActivity(event.activity, event.timestamp);
      case 'steering': {
        const { message, sender, timestamp } = event;
        const step = { kind: 'steering', sender, text: wordsOf(message.parts), state: 'waiting' } as const;
        this.steering.set(message.messageId, this.append(step, timestamp));
        return;
      }
      case 'delivery': {
        const known = this.steering.get(event.messageId);
        const isInDoubt = event.state === 'dropped' && known?.step.state === 'offered';
        return known && this.revise(known, { state: isInDoubt ? 'unconfirmed' : event.state });
      }
      case 'furtherTurn':
        this.turn++;
        this.early.clear();
        return this.interruptWork();
      case 'takeover':
        return this.restart(undefined);
      case 'cancelRequest':
        this.append({ kind: 'cancelRequest' }, undefined);
    }
  }

  private takeStatus({ status, metadata, repeatsActivity }: EventOf<'status'>): void {
    const { state, timestamp: time, message } = status;
    const { resumeAt } = metadata;
    const text = repeatsActivity && this.isActivityShown ? '' : textOf(message?.parts);
    this.closeQuestion(time);
    if (outcomeOf({ status, metadata }).unknownCause === 'router_restarted') this.restart(time);

    if (isAsking(state)) return this.ask(status);
    if (isTerminal(state)) this.closeAll();
    if (state === 'TASK_STATE_SUBMITTED' && isTime(resumeAt)) return this.park(resumeAt, time);
    // A task that is queued again after an answer goes on with the same work.
    if (state !== this.state && (state !== 'TASK_STATE_SUBMITTED' || this.state === undefined)) {
      this.state = state;
      this.append({ kind: 'state', state, text }, time);
    } else if (text) {
      this.append({ kind: 'progress', text }, time);
    }
  }

  private takeActivity(activity: Activity, time: string): void {
    this.isActivityShown = true;
    switch (activity.kind) {
      case 'command':
      case 'fileChange':
      case 'toolCall':
        return this.takeWork(activity, time);
      case 'approval':
        return this.takeApproval(activity, time);
      case 'queuedApproval': {
        this.queued.add(activity.stepId);
        const work = this.work.get(activity.stepId);
        return work && this.showWork(work);
      }
      case 'plan':
        return this.takePlan(activity, time);
      default: {
        this.isActivityShown = false;
        // A backend's own kind, such as ACP's `unawaited`, can say that a step's end will not be told.
        const other: unknown = activity;
        const known = isRecord(other) && other.state === 'unknown' && this.work.get(String(other.id));
        if (known) this.interrupt(known);
      }
    }
  }

  private takeWork(activity: WorkActivity, time: string): void {
    const { turn } = this;
    const known = this.work.get(activity.id);
    const work = known && continues(known, activity, turn) ? known : this.beginWork(activity, time);
    Object.assign(work, { activity, turn, isInterrupted: false });
    if (activity.state === 'running') this.running.add(work);
    else this.running.delete(work);
    this.showWork(work);
  }

  private beginWork(activity: WorkActivity, time: string): FollowedWork {
    const round = activity.kind === 'command' && activity.purpose === 'check' ? ++this.checks : undefined;
    const work = { at: this.append(workOf(activity), time).at, activity, turn: this.turn, round };
    this.work.set(activity.id, work);
    const approval = this.early.get(activity.id);
    this.early.delete(activity.id);
    if (approval) this.decide(Object.assign(approval, { work }), { hasWork: true });
    return work;
  }

  private showWork(work: FollowedWork, time?: string): void {
    const isQueued = this.queued.has(work.activity.id);
    this.put(work.at, workOf(work.activity, { ...work, isQueued }), time);
  }

  private interrupt(work: FollowedWork): void {
    work.isInterrupted = true;
    this.running.delete(work);
    this.showWork(work);
  }

  private interruptWork(): void {
    this.queued.clear();
    for (const work of this.running) this.interrupt(work);
  }

  private takeApproval(activity: ApprovalActivity, time: string): void {
    const { id, by, decider, isLapsed, stepId = '' } = activity;
    this.queued.delete(stepId);
    const state = activity.state === 'granted' && isLapsed ? 'lapsed' : activity.state;
    const approval = this.approvals.get(id) ?? this.beginApproval(activity, time);
    this.approvals.set(id, approval);
    if (isLapsed) {
      this.lapsedCode = id;
      this.early.delete(stepId);
      if (approval.work) approval.work.isOrphaned = true;
    }
    // A lapse may follow the grant, and says nothing new of who gave that or when.
    const isDecision = state !== 'pending' && approval.step.decidedAt === undefined;
    this.decide(approval, isDecision ? { state, by, decider, decidedAt: time } : { state });
    if (state === 'granted' && approval.work) this.showWork(approval.work, time);
  }

  private beginApproval({ summary, stepId }: ApprovalActivity, time: string): FollowedApproval {
    const known = stepId === undefined ? undefined : this.work.get(stepId);
    const work = known?.activity.state === 'running' && !known.isOrphaned ? known : undefined;
    const step: ApprovalStep = { kind: 'approval', state: 'pending', summary, hasWork: !!work, replies: [] };
    const approval: FollowedApproval = { ...this.append(step, time), work };
    if (work) {
      // The work was announced, but has not begun, so the two change places.
      [approval.at, work.at] = [work.at, approval.at];
      this.put(approval.at, step, time);
    } else if (stepId !== undefined) {
      this.early.set(stepId, approval);
    }
    return approval;
  }

  private decide(approval: FollowedApproval, change: Partial<ApprovalStep>): void {
    this.revise(approval, change);
    if (!approval.work) return;
    approval.work.approval = approval.step.state;
    this.showWork(approval.work);
  }

  /** A plan is ticked off where it stands. One with other items is a new step. */
  private takePlan({ steps }: Activities['plan'], time: string): void {
    const textsOf = (items: typeof steps): string[] => items.map(({ text }) => text);
    if (this.plan && isDeepStrictEqual(textsOf(this.plan.step.steps), textsOf(steps)))
      this.revise(this.plan, { steps });
    else this.plan = this.append({ kind: 'plan', steps }, time);
  }

  private ask({ message, timestamp }: TaskStatus): void {
    const approval = this.approvals.get(approvalIn(message)?.code ?? '');
    const text = textOf(message?.parts);
    this.asking = approval ?? this.append({ kind: 'question', text, isOpen: true, replies: [] }, timestamp);
    this.isAnswerSecret = asksForSecret(message?.parts ?? []);
  }

  private closeQuestion(time: string): void {
    const { asking, answer } = this;
    this.asking = this.answer = undefined;
    if (!asking) return;
    const text = this.isAnswerSecret ? '' : wordsOf(answer?.message.parts ?? []);
    const replies = [...asking.step.replies, ...(answer ? [{ sender: answer.sender, time, text }] : [])];
    this.revise(asking, asking.step.kind === 'question' ? { replies, isOpen: false } : { replies });
  }

  private park(until: string, time: string): void {
    const last = this.steps.at(-1);
    this.state = 'TASK_STATE_SUBMITTED';
    this.interruptWork();
    if (last?.kind !== 'parked' || last.until !== until) this.append({ kind: 'parked', until }, time);
  }

  private restart(time: string | undefined): void {
    const last = this.steps.at(-1);
    // The new claim and the status after it tell of the same restart.
    if (last?.kind === 'restart') this.put(this.steps.length - 1, last, last.time ?? time);
    // So does the last status, which repeats all of the metadata.
    else if (time === undefined || !this.hasRestarted) this.append({ kind: 'restart' }, time);
    this.hasRestarted = true;
    this.interruptWork();
  }

  private closeAll(): void {
    for (const approval of this.approvals.values())
      if (approval.step.state === 'pending') this.decide(approval, { state: 'withdrawn' });
    this.interruptWork();
  }

  private append<Content extends StepContent>(step: Content, time: string | undefined): Placed<Content> {
    const at = this.steps.length;
    this.put(at, step, time);
    return { at, step };
  }

  private revise<Content extends StepContent>(placed: Placed<Content>, change: Partial<Content>): void {
    placed.step = { ...placed.step, ...change };
    this.put(placed.at, placed.step);
  }

  private put(at: number, step: StepContent, time = this.steps[at]?.time): void {
    this.steps[at] = { ...step, time };
    this.changed.add(at);
  }
}
