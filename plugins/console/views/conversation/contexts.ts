import {
  type ContextKey,
  type ContextView,
  DEFAULT_CALLER,
  hasCode,
  isAsking,
  isRecord,
  isTerminal,
  OPERATOR,
  type Router,
  type Task,
  TASK_STATES,
} from '../../../../core/index.js';
import { type ConversationView, TASKS_PER_STEP } from '../../api/conversation.js';
import type { Destination, Workspace } from '../../api/index.js';
import { headOf } from '../task.js';

const MAX_PAGE_SIZE = 100;
const OPEN_STATES = TASK_STATES.filter((state) => !isTerminal(state));

const textIn = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined);

function workspaceOf(task: Task | undefined): Workspace {
  const { workspace, baseRef } = task?.metadata ?? {};
  return { repository: isRecord(workspace) ? textIn(workspace.repository) : undefined, base: textIn(baseRef) };
}

/** A listing goes by the newest status, and that of a task which was canceled in the queue is out of turn. */
function inOrder(tasks: Task[]): Task[] {
  const placeOf = ({ metadata, status }: Task): string => `${String(metadata.createdAt)} ${status.timestamp}`;
  const distinct = new Map(tasks.map((task) => [task.id, task]));
  return [...distinct.values()].sort((one, other) => placeOf(one).localeCompare(placeOf(other)));
}

/** The tasks that have not ended, oldest first. Only one of them can have begun. */
async function openTasks(router: Router, { contextId, ...scope }: ContextKey): Promise<Task[]> {
  const pages = await Promise.all(
    OPEN_STATES.map((status) => router.listTasks({ contextId, status, pageSize: MAX_PAGE_SIZE }, scope)),
  );
  return inOrder(pages.flatMap(({ tasks }) => tasks));
}

/** All tasks but the `earlier` oldest, and at least a step of them. */
async function newestTasks(router: Router, { contextId, ...scope }: ContextKey, earlier = Infinity) {
  let page = await router.listTasks({ contextId, pageSize: TASKS_PER_STEP }, scope);
  const { totalSize } = page;
  const tasks = [...page.tasks];
  while (page.nextPageToken && tasks.length < totalSize - earlier) {
    const pageSize = Math.min(MAX_PAGE_SIZE, totalSize - earlier - tasks.length);
    page = await router.listTasks({ contextId, pageSize, pageToken: page.nextPageToken }, scope);
    tasks.push(...page.tasks);
  }
  return { tasks, totalSize };
}

export async function conversationOf(
  router: Router,
  key: ContextKey,
  earlier?: number,
): Promise<ConversationView> {
  const { label, closedAt } = await router.contexts.get(key.contextId, key);
  const open = await openTasks(router, key);
  const newest = await newestTasks(router, key, earlier);
  const tasks = inOrder([...open, ...newest.tasks]);
  const head = tasks.find(({ status }) => !isTerminal(status.state));
  return {
    label,
    own: key.caller === DEFAULT_CALLER,
    closed: closedAt !== undefined,
    earlier: Math.max(0, newest.totalSize - tasks.length),
    tasks: tasks.map(({ id, status, metadata }) => ({
      id,
      version: [status.state, status.timestamp, metadata.requestMessageId].join(),
    })),
    open: head && headOf(head),
    ...workspaceOf(tasks.at(-1)),
  };
}

/** A name is a context's id, as for `send --context`, or else the label that an entry gave an open one. */
export async function contextNamed(
  router: Router,
  name: string,
  scope: Omit<ContextKey, 'contextId'>,
): Promise<ContextView | undefined> {
  try {
    return await router.contexts.get(name, scope);
  } catch (error) {
    if (!hasCode(error, 'CONTEXT_NOT_FOUND')) throw error;
    const [labelled] = await router.contexts.list({ label: name, limit: 1 }, scope);
    return labelled?.closedAt ? undefined : labelled;
  }
}

async function joinedBy(router: Router, agent: string, name: string): Promise<Destination['joins']> {
  const scope = { agent, caller: DEFAULT_CALLER };
  const context = await contextNamed(router, name, scope);
  if (!context) return undefined;
  const { contextId, closedAt } = context;
  const { tasks, totalSize } = await router.listTasks({ contextId, pageSize: 1 }, scope);
  const [head] = await openTasks(router, { ...scope, contextId });
  const open = head && (isAsking(head.status.state) ? 'asks' : 'works');
  return { contextId, tasks: totalSize, closed: closedAt !== undefined, open, ...workspaceOf(tasks[0]) };
}

export async function destinationOf(router: Router, agent: string, name: string): Promise<Destination> {
  const { tasks } = await router.listTasks({ contextId: name }, { caller: OPERATOR, agent });
  const callers = new Set(tasks.map(({ caller }) => caller));
  callers.delete(DEFAULT_CALLER);
  return { joins: await joinedBy(router, agent, name), others: [...callers].map((caller) => ({ caller, contextId: name })) };
}
