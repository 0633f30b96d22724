import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, isSettled, isTerminal, RouterError } from '../../../core/control/index.js';
import type { TaskEvent } from '../../../core/index.js';
import { type Connection, STATUS_ONLY } from '../../lookup/connection.js';
import type { TaskView } from '../../output/task-view.js';
import { note } from '../../output/terminal.js';

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;
/** A task that has not been named by its timeout has this much longer, since only then can it be canceled. */
const NAMING_MS = 5000;
/** A connection can die without either end being told. */
const LAST_EVENTS_MS = 60_000;

const notCanceled = (why: string): RouterError =>
  new RouterError('TIMEOUT', `The time is up, but the task may still run: ${why}`);

const mayPass = (error: unknown): boolean =>
  error instanceof RouterError &&
  (error.retryable || error.outcome === 'unknown' || error.code === 'ROUTER_NOT_RUNNING');

/** The time for which a router may be away. */
class Outage {
  private readonly since = Date.now();
  private pause = FIRST_PAUSE_MS;

  constructor(private readonly limitMs: number) {}

  /** Resolves with whether to try again. */
  async wait(): Promise<boolean> {
    const left = this.since + this.limitMs - Date.now();
    if (left > 0) await sleep(Math.min(this.pause, left));
    this.pause = Math.min(this.pause * 2, LONGEST_PAUSE_MS);
    return left > 0;
  }
}

/** Waits for the task of one message. It only ever reads or cancels, so the job cannot run twice. */
export class Waiting {
  constructor(
    private readonly connection: Connection,
    /** Takes each event before the next one is asked for. */
    private readonly view: TaskView,
    private readonly reconnectMs: number,
  ) {}

  /** The events of the send, and if those are cut off, of the task that they have named. */
  async *events(sent: AsyncIterable<TaskEvent>): AsyncGenerator<TaskEvent> {
    try {
      yield* sent;
    } catch (error) {
      const { task } = this.view;
      const isCut = mayPass(error) || hasCode(error, 'OUTCOME_UNKNOWN');
      if (!task || isSettled(task.status.state) || !isCut || this.reconnectMs === 0) throw error;
      yield* this.rejoin(task.id, error);
    }
  }

  /** Cancels the task after this time, which ends its events. Rejects if either fails. */
  async limitTo(ms: number, signal: AbortSignal): Promise<never> {
    await sleep(ms, undefined, { signal });
    if (!this.view.task) await sleep(NAMING_MS, undefined, { signal });
    if (!this.view.task) throw notCanceled('the agent has not named it.');
    note(`The time is up after ${ms / 1000} s. Canceling the task.`);
    await this.cancel(this.view.task.id);
    await sleep(LAST_EVENTS_MS, undefined, { signal });
    throw new RouterError('TIMEOUT', 'The time is up and the task has ended, but its result has not come.');
  }

  private async cancel(id: string): Promise<void> {
    for (const outage = new Outage(this.reconnectMs); ;) {
      try {
        if (isTerminal((await this.connection.cancel(id, STATUS_ONLY)).status.state)) return;
      } catch (error) {
        if (hasCode(error, 'TASK_NOT_CANCELABLE')) return;
        if (!mayPass(error)) throw notCanceled(String(error));
      }
      if (!(await outage.wait())) throw notCanceled('its cancel was not confirmed.');
    }
  }

  private async *rejoin(id: string, cause: unknown): AsyncGenerator<TaskEvent> {
    const seconds = this.reconnectMs / 1000;
    for (let outage: Outage | undefined; ;) {
      if (!outage) note(`The connection is lost. Looking for the task again, for up to ${seconds} s.`);
      outage ??= new Outage(this.reconnectMs);
      if (!(await outage.wait()))
        throw new RouterError('OUTCOME_UNKNOWN', `No answer for ${seconds} s. The task was not sent again.`);
      try {
        for await (const event of this.connection.watch(id)) {
          // Those before the task itself are of the past.
          if (outage && 'activityUpdate' in event) continue;
          if (outage) note('Found the task again.');
          outage = undefined;
          yield event;
          if (isSettled(this.view.task?.status.state)) return;
        }
      } catch (error) {
        if (!mayPass(error)) throw hasCode(cause, 'OUTCOME_UNKNOWN') ? cause : error;
      }
    }
  }
}
