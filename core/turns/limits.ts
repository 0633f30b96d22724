import type { RouterError } from '../api/errors.js';
import type { TaskRecord } from '../log/records.js';
import { advance, type Command, parkOf } from '../log/state-machine.js';
import { type ContextKey, contextKeyOf } from '../model/context.js';
import type { Part } from '../model/wire.js';
import type { Store } from '../store/contract.js';

const SHORTEST_WAIT_MS = 1000;
const FIRST_WAIT_MS = 15_000;
const LONGEST_WAIT_MS = 30 * 60_000;
/** A timer stands still while the machine sleeps, so a wait looks at the clock this often. */
const LOOK_MS = 30_000;

/** What the agent is told in place of the task's message, which it has had. */
export const CONTINUE =
  'A limit of the model provider interrupted your work on my last request. Continue from where you stopped, and do not repeat what is done.';

/** How long a task waits that has been parked `count` times in a row: until the reset, or else twice as long as before. */
export function waitMs(resetsAt: Date | undefined, count: number, now: number): number {
  const left = resetsAt && resetsAt.getTime() - now;
  if (left !== undefined && left > 0) return left;
  // The time may have passed while no router ran. If the limit is met again, it has proved wrong.
  if (left !== undefined && count === 1) return SHORTEST_WAIT_MS;
  return Math.min(FIRST_WAIT_MS * 2 ** (count - 1), LONGEST_WAIT_MS);
}

export function parkCommand(error: RouterError, count: number, privateParts: Part[] | undefined): Command {
  const now = Date.now();
  const until = new Date(now + waitMs(error.limit?.resetsAt, count, now)).toISOString();
  const text = `${error.code}: The agent has reached a limit of its provider. The task goes on by itself at ${until}.`;
  return {
    type: 'park',
    park: { until, count },
    privateParts,
    parts: [{ text }],
    metadata: { resumeAt: until },
  };
}

interface Held {
  context: ContextKey;
  runsOn: string;
  until: string;
  timer?: NodeJS.Timeout;
}

/** Keeps parked tasks from their slots until their time, and with them the queued tasks of their agents. */
export class LimitHolds {
  private readonly parked = new Map<string, Held>();
  /** In the order in which they came. */
  private readonly queued = new Map<string, Held>();

  constructor(
    private readonly store: Store,
    private readonly dispatch: (context: ContextKey) => Promise<void>,
  ) {}

  /** Takes note of a task's newest state. */
  update(task: TaskRecord): void {
    const until = task.cancelRequested ? undefined : parkOf(task)?.until;
    const known = this.parked.get(task.id);
    if (until === known?.until) return;
    if (known) void this.release(task.id, known);
    if (until === undefined || Date.parse(until) <= Date.now()) return;
    const held: Held = { context: contextKeyOf(task), runsOn: task.runsOn, until };
    this.parked.set(task.id, held);
    this.releaseWhenDue(task.id, held);
  }

  /** Whether a task that has no live turn has to wait. If so, it is dispatched again when that may have changed. */
  holds(task: TaskRecord): boolean {
    if (task.park) this.update(task);
    if (this.parked.size === 0 || task.status.state !== 'TASK_STATE_SUBMITTED' || task.cancelRequested)
      return false;
    if (task.park) return this.parked.has(task.id);
    const times = [...this.parked.values()].flatMap(({ runsOn, until }) =>
      runsOn === task.runsOn ? until : [],
    );
    const resumeAt = times.sort().at(-1);
    if (resumeAt === undefined) return false;
    // Only once, since another node may have its own time to tell.
    const isNews = this.queued.get(task.id)?.until !== resumeAt && task.metadata.resumeAt !== resumeAt;
    if (isNews) this.explain(task.id, resumeAt);
    this.queued.set(task.id, { context: contextKeyOf(task), runsOn: task.runsOn, until: resumeAt });
    return true;
  }

  close(): void {
    for (const { timer } of this.parked.values()) clearTimeout(timer);
  }

  private releaseWhenDue(taskId: string, held: Held): void {
    const left = Date.parse(held.until) - Date.now();
    if (left <= 0) return void this.release(taskId, held);
    held.timer = setTimeout(() => this.releaseWhenDue(taskId, held), Math.min(left, LOOK_MS)).unref();
  }

  private explain(taskId: string, resumeAt: string): void {
    const parts = [
      { text: `Waiting until ${resumeAt}, since the agent has reached a limit of its provider.` },
    ];
    const wait: Command = { type: 'wait', parts, metadata: { resumeAt }, replaces: true };
    // The task waits all the same if this cannot be said.
    this.store.append(taskId, (task) => advance(task, task.park ? [] : [wait])).catch(() => undefined);
  }

  /** The parked task goes first, so that the others need not each find out that the limit still holds. */
  private async release(taskId: string, { context, runsOn, timer }: Held): Promise<void> {
    clearTimeout(timer);
    this.parked.delete(taskId);
    await this.dispatch(context);
    for (const [id, queued] of [...this.queued])
      if (queued.runsOn === runsOn && this.queued.delete(id)) await this.dispatch(queued.context);
  }
}
