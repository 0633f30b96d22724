import { answerInPlace } from '../answers.js';
import { MAX_SECONDS } from '../config.js';
import { hasCode } from '../errors.js';
import type { TaskRecord } from '../log/records.js';
import type { Services } from '../services.js';

const RETRY_MS = 1000;
const LONGEST_TIMER_MS = MAX_SECONDS * 1000;

/** Ends the wait for an answer when its time is up, whether or not the question's turn is still live. */
export class Expiries {
  private readonly timers = new Map<string, NodeJS.Timeout>();

  constructor(
    private readonly services: Services,
    private readonly expired: (task: TaskRecord) => void,
  ) {}

  /** Follows the task's open question, if it has one that expires. */
  follow(task: TaskRecord, leastMs = 0): void {
    this.forget(task.id);
    const { expiresAt } = task.question ?? {};
    if (expiresAt === undefined) return;
    const ms = Math.max(Date.parse(expiresAt) - Date.now(), leastMs);
    const timer =
      ms > LONGEST_TIMER_MS
        ? setTimeout(() => this.follow(task), LONGEST_TIMER_MS)
        : setTimeout(() => void this.expire(task), ms);
    this.timers.set(task.id, timer.unref());
  }

  forget(taskId: string): void {
    clearTimeout(this.timers.get(taskId));
    this.timers.delete(taskId);
  }

  close(): void {
    for (const taskId of this.timers.keys()) this.forget(taskId);
  }

  private async expire(task: TaskRecord): Promise<void> {
    this.timers.delete(task.id);
    const answer = {
      sender: 'expiry' as const,
      parts: [{ text: 'No answer came in time.' }],
      inReplyTo: task.status.message?.messageId,
    };
    try {
      this.expired(await answerInPlace(this.services.store, task.id, answer));
    } catch (error) {
      // Any other refusal means that the question has been answered meanwhile.
      if (hasCode(error, 'STORE_UNAVAILABLE')) this.follow(task, RETRY_MS);
    }
  }
}
