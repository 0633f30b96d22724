import { randomBytes, randomUUID } from 'node:crypto';
import { type Deferred, deferred } from '../../core/control/index.js';
import { isTerminal, type Part, type TaskState } from '../../core/index.js';

/** Hermes' agent. It may throw, and a reply that starts with `[INPUT_REQUIRED]` asks. */
export type HermesAgent = (text: string, contextId: string) => string | Promise<string>;

export interface HermesTask {
  id: string;
  contextId: string;
  state: TaskState;
  reply: string;
  createdAt: number;
  /** Resolves when the request that made the task may be answered. */
  ended: Deferred<void>;
  waiting: boolean;
  webhook?: string;
}

export interface TaskSettings {
  agent: HermesAgent;
  replyTimeoutMs: number;
  maxTurns: number;
  notify(task: HermesTask): void;
}

const KEPT_FINISHED = 500;
const IDLE_RESET_MS = 60 * 60 * 1000;
const ASKS = '[INPUT_REQUIRED]';

export const randomId = (prefix: string): string => `${prefix}-${randomBytes(8).toString('hex')}`;

/** Data and URLs become text, bytes are only mentioned, and role markers are filtered. */
export function flatten(parts: Part[] = []): string {
  const texts = parts.map(
    ({ text, url, raw, data }) =>
      text ?? url ?? (raw === undefined ? JSON.stringify(data) : '[file attached]'),
  );
  return texts
    .join('\n')
    .replace(/^system:|<\/?tool>/gim, '[filtered]')
    .trim();
}

export function redact(text: string): string {
  return text.replace(/\bsk-[\w-]{16,}|\b[\w.+-]{1,64}@[\w-]+\.[\w.]+/g, '[redacted]');
}

/** Every read makes new ids and a new time. */
export function statusOf({ state, reply, contextId }: HermesTask, withReply = true): object {
  const message = {
    messageId: randomUUID(),
    role: 'ROLE_AGENT',
    contextId,
    parts: [{ text: reply, mediaType: 'text/plain' }],
  };
  return { state, timestamp: new Date().toISOString(), ...(reply && withReply && { message }) };
}

export function artifactsOf({ state, reply }: HermesTask): object[] {
  const isAnswer = state === 'TASK_STATE_COMPLETED' && reply !== '';
  return isAnswer ? [{ artifactId: randomUUID(), parts: [{ text: reply, mediaType: 'text/plain' }] }] : [];
}

export function wireOf(task: HermesTask, includeArtifacts = true): object {
  const artifacts = includeArtifacts ? artifactsOf(task) : [];
  return {
    id: task.id,
    contextId: task.contextId,
    status: statusOf(task),
    ...(artifacts.length > 0 && { artifacts }),
  };
}

/** Hermes' tasks: in memory, one per message, and each reply goes to the oldest that waits in its context. */
export class HermesTasks {
  readonly all = new Map<string, HermesTask>();
  private readonly turns = new Map<string, { count: number; at: number }>();

  constructor(private readonly settings: TaskSettings) {}

  start(text: string, contextId: string): HermesTask {
    const { agent, replyTimeoutMs, maxTurns } = this.settings;
    const createdAt = Date.now();
    const task: HermesTask = {
      id: randomId('task'),
      contextId,
      state: 'TASK_STATE_WORKING',
      reply: '',
      createdAt,
      ended: deferred(),
      waiting: true,
    };
    this.all.set(task.id, task);

    const before = this.turns.get(contextId);
    const count = before && createdAt - before.at < IDLE_RESET_MS ? before.count + 1 : 1;
    this.turns.set(contextId, { count, at: createdAt });
    if (count > maxTurns || text === '') {
      // The reason is sent, and not stored.
      this.end(task, 'TASK_STATE_REJECTED', '');
      return {
        ...task,
        reply:
          text === ''
            ? 'Empty task.'
            : `Anti-loop protection: context ${contextId} exceeded ${maxTurns} turns.`,
      };
    }

    const timer = setTimeout(
      () => this.end(task, 'TASK_STATE_FAILED', '[agent did not reply in time]'),
      replyTimeoutMs,
    ).unref();
    void task.ended.promise.then(() => clearTimeout(timer));
    void Promise.resolve()
      .then(() => agent(text, contextId))
      .then(
        (reply) =>
          this.deliver(
            contextId,
            reply.startsWith(ASKS) ? 'TASK_STATE_INPUT_REQUIRED' : 'TASK_STATE_COMPLETED',
            redact(reply.replace(ASKS, '').trim()),
          ),
        () => this.deliver(contextId, 'TASK_STATE_FAILED', '[agent processing failed]'),
      );
    return task;
  }

  /** The agent is not stopped. */
  cancel(task: HermesTask): void {
    this.end(task, 'TASK_STATE_CANCELED', '');
    this.turns.delete(task.contextId);
  }

  /** It also hits tasks that ask, answered or not. */
  sweep(olderThanMs: number): void {
    for (const task of this.all.values()) {
      const isOrphan = !task.waiting && task.createdAt <= Date.now() - olderThanMs;
      if (isOrphan) this.end(task, 'TASK_STATE_FAILED', '[task orphaned — no reply produced]');
    }
  }

  /** Fails what is running and forgets everything, as a restart does. */
  shutDown(): void {
    for (const task of this.all.values()) this.end(task, 'TASK_STATE_FAILED', '[agent shutting down]');
    this.all.clear();
    this.turns.clear();
  }

  end(task: HermesTask, state: TaskState, reply: string): void {
    if (isTerminal(task.state)) return;
    const notifies = task.waiting && state !== 'TASK_STATE_REJECTED';
    Object.assign(task, { state, reply, waiting: false });
    task.ended.resolve();
    if (notifies) this.settings.notify(task);
    const finished = [...this.all.values()].filter((other) => isTerminal(other.state));
    for (const { id } of finished.slice(0, -KEPT_FINISHED)) this.all.delete(id);
  }

  private deliver(contextId: string, state: TaskState, reply: string): void {
    const oldest = [...this.all.values()].find((task) => task.contextId === contextId && task.waiting);
    if (oldest) this.end(oldest, state, reply);
  }
}
