import { deferred } from '../../../core/control/index.js';
import {
  isTerminal,
  type Message,
  type StreamResponse,
  type Task,
  type TaskState,
  textOf,
} from '../../../core/index.js';
import type { Plan } from './plan.js';

/** One thing that a caller was told about its task. */
export interface Observation {
  via: string;
  taskId: string;
  /** When the call began and when this came, on the run's monotonic clock. */
  calledAt: number;
  seenAt: number;
  status?: { state: TaskState; timestamp: string; message?: Message };
  /** The whole text of a finished answer. */
  answer?: string;
}

/** A steered task may give its answer once more. */
export const withoutRepeats = (text: string): string => [...new Set(text.match(/\S.*/g))].join('\n');

export const answerIn = ({ artifacts = [] }: Task): string =>
  withoutRepeats(textOf(artifacts.flatMap(({ parts }) => parts)));

/** A plan, and all that its caller has done and seen. */
export class Job {
  readonly observations: Observation[] = [];
  /** Resolves when the task is first acknowledged. */
  readonly named = deferred();
  readonly webhookEvents: StreamResponse[] = [];
  /** The router has taken the webhook while the task was open. */
  isOwedWebhook = false;
  /** Replies that were sent, counting the resends of one as one. */
  replies = 0;
  cancelSent = false;
  /** The router has taken the message that steers it. */
  isSteered = false;
  /** From when a kill may have failed the task, in milliseconds since the epoch. */
  affectedAt: number | undefined;
  /** The task as it was read after its round. */
  final: Task | undefined;

  constructor(
    readonly plan: Plan,
    readonly contextId: string,
    private readonly onObservation: () => void = () => undefined,
  ) {}

  get taskId(): string | undefined {
    return this.observations[0]?.taskId;
  }

  get hasEnded(): boolean {
    return this.observations.some(({ status }) => isTerminal(status?.state));
  }

  see(observation: Omit<Observation, 'seenAt'>): void {
    this.observations.push({ ...observation, seenAt: performance.now() });
    this.named.resolve();
    this.onObservation();
  }

  seeTask(via: string, calledAt: number, task: Task): void {
    const answer = task.status.state === 'TASK_STATE_COMPLETED' ? answerIn(task) : undefined;
    this.see({ via, calledAt, taskId: task.id, status: task.status, answer });
  }

  /** For a violation's report. */
  evidence(): object {
    const { plan, taskId, replies, cancelSent, isSteered, final } = this;
    const seen = this.observations.map(({ via, taskId: id, status, answer }) =>
      [via, id !== taskId && id, status?.state, status?.timestamp, answer].filter(Boolean).join(' '),
    );
    const end = final && { status: final.status, answer: answerIn(final), metadata: final.metadata };
    return { plan, taskId, replies, cancelSent, isSteered, seen, end };
  }
}
