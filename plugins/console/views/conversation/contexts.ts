import {
  type ContextKey,
  type ContextView,
  DEFAULT_CALLER,
  hasCode,
  isAsking,
  isTerminal,
  type ListQuery,
  OPERATOR,
  problemsOf,
  type Router,
  RouterError,
  schemas,
  type ServiceRegistry,
  type Task,
  TASK_STATES,
} from '../../../../core/index.js';
import { type ConversationView, type Destination, type OpenTask, TASKS_AT_FIRST } from '../../api/index.js';
import { workspaceOf } from '../metadata.js';

const MAX_PAGE_SIZE = 100;
const OPEN_STATES = TASK_STATES.filter((state) => !isTerminal(state));

const hasEnded = ({ status }: Task): boolean => isTerminal(status.state);

function openTaskOf({ id, status: { state }, metadata }: Task): OpenTask {
  if (isAsking(state)) return { id, stage: 'asking' };
  if (state === 'TASK_STATE_WORKING') return { id, stage: 'working' };
  return { id, stage: metadata.resumeAt ? 'parked' : 'queued' };
}

/** From listings, which go by the newest status, to the order in which the tasks were sent. */
function inOrder(listed: Task[]): Task[] {
  // Of those that were sent in one millisecond, the first has begun first.
  const placeOf = ({ metadata, status }: Task): string =>
    [metadata.createdAt, Number(status.state === 'TASK_STATE_SUBMITTED'), status.timestamp].join();
  const distinct = new Map(listed.map((task) => [task.id, task]));
  return [...distinct.values()].reverse().sort((one, other) => placeOf(one).localeCompare(placeOf(other)));
}

async function* tasksOf(router: Router, { contextId, caller, agent }: ContextKey, query: ListQuery) {
  let pageToken: string | undefined;
  do {
    const page = await router.listTasks({ ...query, contextId, pageToken }, { caller, agent });
    yield* page.tasks;
    pageToken = page.nextPageToken;
  } while (pageToken);
}

/** There are no more of them than the agent's queue holds. */
async function openTasks(router: Router, key: ContextKey): Promise<Task[]> {
  const open: Task[] = [];
  for (const status of OPEN_STATES)
    for await (const task of tasksOf(router, key, { status, pageSize: MAX_PAGE_SIZE })) open.push(task);
  return open;
}

/** The newest tasks, as far back as it takes to have `wanted` that have ended. */
async function newestTasks(router: Router, key: ContextKey, wanted: number, open: number): Promise<Task[]> {
  const tasks: Task[] = [];
  let ended = 0;
  for await (const task of tasksOf(router, key, { pageSize: Math.min(MAX_PAGE_SIZE, wanted + open) })) {
    tasks.push(task);
    if (hasEnded(task) && ++ended === wanted) break;
  }
  return tasks;
}

const lastTaskOf = (router: Router, { contextId, caller, agent }: ContextKey) =>
  router.listTasks({ contextId, pageSize: 1 }, { caller, agent });

/** Without the `earlier` oldest tasks, or else with only the newest. */
export async function conversationOf(
  router: Router,
  key: ContextKey,
  earlier = Infinity,
): Promise<ConversationView> {
  const { label, closedAt } = await router.contexts.get(key.contextId, key);
  const { totalSize } = await lastTaskOf(router, key);
  const open = await openTasks(router, key);
  const wanted = Math.max(TASKS_AT_FIRST, totalSize - open.length - earlier);
  const known = inOrder([...open, ...(await newestTasks(router, key, wanted, open.length))]);
  const queue = known.filter((task) => !hasEnded(task));
  const later = new Set(queue.slice(TASKS_AT_FIRST));
  return {
    label,
    closed: closedAt !== undefined,
    earlier: Math.max(0, totalSize - known.length),
    tasks: known
      .filter((task) => !later.has(task))
      .map(({ id, status, metadata }) => ({
        id,
        version: [
          status.state,
          status.timestamp,
          metadata.requestMessageId,
          metadata.operatorMessageId,
        ].join(),
      })),
    later: later.size,
    open: queue[0] && openTaskOf(queue[0]),
    ...workspaceOf(known.at(-1)),
  };
}

/** The name that was typed, without the space around it. `undefined` if that is nothing. */
export function contextNameOf(typed = ''): string | undefined {
  const name = typed.trim();
  const [problem] = name ? problemsOf(schemas.ListParams, { contextId: name }) : [];
  if (problem) throw new RouterError('INVALID_PARAMS', `A context’s name ${problem.message}`);
  return name || undefined;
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
  const { tasks, totalSize } = await lastTaskOf(router, { ...scope, contextId });
  const open = await openTasks(router, { ...scope, contextId });
  return {
    contextId,
    tasks: totalSize,
    closed: closedAt !== undefined,
    isBusy: open.length > 0,
    asks: open.some(({ status }) => isAsking(status.state)),
    ...workspaceOf(tasks[0]),
  };
}

/** The config need not list a caller, so those of the newest tasks under that id are asked about too. */
async function othersWith(router: Router, services: ServiceRegistry, agent: string, name: string) {
  const { tasks } = await router.listTasks({ contextId: name }, { caller: OPERATOR, agent });
  const callers = new Set([...tasks, ...(services.get('callers')?.listed ?? [])].map(({ caller }) => caller));
  callers.delete(DEFAULT_CALLER);
  const others: Destination['others'] = [];
  for (const caller of [...callers].sort()) {
    const context = await contextNamed(router, name, { caller, agent });
    if (context) others.push({ caller, contextId: context.contextId });
  }
  return others;
}

export async function destinationOf(
  router: Router,
  services: ServiceRegistry,
  agent: string,
  name: string,
): Promise<Destination> {
  return {
    others: await othersWith(router, services, agent, name),
    joins: await joinedBy(router, agent, name),
  };
}
