import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import {
  type ContextView,
  hasCode,
  isRecord,
  isTerminal,
  type ListParams,
  NOT_STORED,
  type Part,
  type Router,
  type SendParams,
  type SendResponse,
  type Task,
  TASK_STATES,
  type TaskEvent,
  type TaskPage,
  textOf,
} from '../../core/index.js';
import type { Snapshot } from './mapping/transcript.js';

const OPEN_STATES = TASK_STATES.filter((state) => !isTerminal(state));
const PAGE_SIZE = 100;
const BRIEF = { historyLength: 0, includeArtifacts: false };

const unless =
  (code: string) =>
  (error: unknown): undefined => {
    if (!hasCode(error, code)) throw error;
  };

/** The editor's folder when it sent the task's newest prompt. It only files the session in the editor's list. */
export function cwdOf({ metadata: { acp } }: Task): string | undefined {
  return isRecord(acp) && typeof acp.cwd === 'string' ? acp.cwd : undefined;
}

/** Listings come newest status first, which settles the order of tasks that were made in the same millisecond. */
function oldestFirst(listed: Task[]): Task[] {
  const madeAt = ({ metadata }: Task): number => Date.parse(String(metadata.createdAt));
  return listed.toReversed().sort((a, b) => madeAt(a) - madeAt(b));
}

/** The router's calls on the tasks of one of the owner's contexts. */
export class ContextTasks {
  private readonly scope: { agent: string; signal: AbortSignal };
  /** The messages that the context had taken when it was last read. */
  private turns = 0;
  /** While it has taken this many, its last task is one that was started here, with no other open. */
  private turnsAtOwnTask: number | undefined;

  constructor(
    readonly router: Router,
    readonly agent: string,
    private readonly contextId: string,
    gone: AbortSignal,
  ) {
    this.scope = { agent, signal: gone };
  }

  async context(): Promise<ContextView | undefined> {
    return this.router.contexts.get(this.contextId, this.scope).catch(unless('CONTEXT_NOT_FOUND'));
  }

  /** Without its messages and artifacts. `undefined` if it has been pruned. */
  brief(id: string): Promise<Task | undefined> {
    return this.router.getTask({ id, ...BRIEF }, this.scope).catch(unless('TASK_NOT_FOUND'));
  }

  /** Without their messages and artifacts. */
  async all(): Promise<Task[]> {
    const tasks: Task[] = [];
    let pageToken = '';
    do {
      const page = await this.list({ pageToken });
      tasks.push(...page.tasks);
      pageToken = page.nextPageToken;
    } while (pageToken);
    return oldestFirst(tasks);
  }

  /** The task whose turn it is, or else the one that ended last. */
  async current(): Promise<Task | undefined> {
    const context = await this.context();
    if (!context) return undefined;
    this.turns = context.turns;
    // A listing takes longer the more tasks a context has had, and most prompts follow the one before.
    if (this.turns === this.turnsAtOwnTask) return this.brief(context.lastTaskId);

    const pages = await Promise.all(OPEN_STATES.map((status) => this.list({ status })));
    const [head] = oldestFirst(pages.flatMap(({ tasks }) => tasks));
    return head ?? (await this.list({ pageSize: 1 })).tasks[0];
  }

  async snapshot(id: string): Promise<Snapshot> {
    return this.withActivities(await this.router.getTask({ id }, this.scope));
  }

  /** A snapshot, and then what comes after it, until the task has ended. */
  async *events(id: string, signal: AbortSignal): AsyncGenerator<Snapshot | TaskEvent> {
    const scope = { ...this.scope, signal, activities: true } as const;
    let told = new Set<string>();
    try {
      for await (const event of this.router.subscribe({ id, historyLength: 0 }, scope)) {
        if ('task' in event) {
          // The activities are read after the task, so the newest of them come again as events.
          const snapshot = await this.withActivities(event.task);
          told = new Set(snapshot.activities.map((update) => JSON.stringify(update)));
          yield snapshot;
        } else if (!('activityUpdate' in event && told.has(JSON.stringify(event.activityUpdate)))) {
          yield event;
        }
      }
    } catch (error) {
      if (!hasCode(error, 'TASK_ENDED')) throw error;
      yield await this.snapshot(id);
    }
  }

  /**
   * Whether this is the newest prompt that the task has had, or `undefined` if that was a secret reply. Decisions of
   * approvals are no prompts.
   */
  async hasHad(id: string, parts: Part[]): Promise<boolean | undefined> {
    const { history = [], metadata } = await this.router.getTask({ id, includeArtifacts: false }, this.scope);
    const newest = history.find(({ messageId }) => messageId === metadata.requestMessageId);
    const isSecret = newest !== history[0] && textOf(newest?.parts) === NOT_STORED;
    return isSecret ? undefined : isDeepStrictEqual(newest?.parts, parts);
  }

  /** Starts a task, or answers the question of `asking`. The router refuses either if the context has moved on. */
  async submit(parts: Part[], cwd: string | undefined, asking: Task | undefined): Promise<SendResponse> {
    const { turns } = this;
    const message: SendParams['message'] = {
      messageId: randomUUID(),
      role: 'ROLE_USER',
      parts,
      contextId: this.contextId,
      ...(asking && { taskId: asking.id, metadata: { inReplyTo: asking.status.message?.messageId } }),
    };
    const admitted = await this.router.submit(
      { message, configuration: { historyLength: 0 } },
      { ...this.scope, exclusive: true, metadata: { acp: { cwd } } },
    );
    if ('task' in admitted && !asking) this.turnsAtOwnTask = turns + 1;
    return admitted;
  }

  /** Resolves once the current task has ended, one way or another. */
  async cancel(): Promise<void> {
    const task = await this.current();
    if (!task || isTerminal(task.status.state)) return;
    await this.router.cancelTask({ id: task.id, ...BRIEF }, this.scope).catch(unless('TASK_NOT_CANCELABLE'));
  }

  private list(params: ListParams): Promise<TaskPage> {
    return this.router.listTasks({ contextId: this.contextId, pageSize: PAGE_SIZE, ...params }, this.scope);
  }

  private async withActivities(task: Task): Promise<Snapshot> {
    return { task, activities: await this.router.activities({ id: task.id }, this.scope) };
  }
}
