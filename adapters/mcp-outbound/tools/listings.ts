import { setImmediate } from 'node:timers/promises';
import {
  type ContextView,
  errors,
  isTerminal,
  TASK_STATES,
  type TaskState,
  Type,
  version,
} from '../../../core/index.js';
import { toolErrors } from '../errors.js';
import { handleOf, Job, JOB_STATE_OF, JOB_STATES, type JobState, jobStateOf, readable } from '../job.js';
import { type Call, defineTool, Limit, text } from './tool.js';

const EXCERPT_BYTES = 100;
/** A shorter result is read again in less time than a write takes. */
const LONG_CHARACTERS = 50_000;
const READ_ONLY = { readOnlyHint: true, destructiveHint: false, idempotentHint: true, openWorldHint: false };

/** The task states in which a job can have each state. */
function taskStatesOf(state: JobState): TaskState[] {
  if (state === 'submitted') return ['TASK_STATE_WORKING'];
  if (state === 'outcome_unknown') return ['TASK_STATE_WORKING', 'TASK_STATE_FAILED'];
  return TASK_STATES.filter((taskState) => JOB_STATE_OF[taskState] === state);
}

/** A job with the start of its result. That takes reading all of it, so for a long one that has ended it is done once. */
async function listedJob(call: Call, id: string): Promise<Job> {
  const { router, excerpts } = call.shared;
  const key = `${id}/excerpt`;
  const known = await excerpts.get(key);
  const task = await call.task(id, { includeArtifacts: !known });
  const job = { ...(await call.job(task, EXCERPT_BYTES)), ...known };
  const isLong = task.artifacts?.some(({ parts }) => readable(parts).length > LONG_CHARACTERS);
  if (isLong && isTerminal(task.status.state)) {
    // An empty note is stored, to cover the one that a task gets without its artifacts.
    const { result, result_chars, next_offset, artifacts, artifact_count, note = '', check, changes } = job;
    await excerpts
      .update(
        key,
        () => ({ result, result_chars, next_offset, artifacts, artifact_count, note, check, changes }),
        id,
      )
      .catch((err: unknown) => router.log.warn({ err }, "could not keep a job's excerpt"));
  }
  // Until the event loop turns, no other caller is served, and what was read stays in memory.
  if (isLong) await setImmediate();
  return { ...job, note: job.note === '' ? undefined : job.note };
}

async function newestJobs(
  call: Call,
  contextIds: (string | undefined)[],
  state: JobState | undefined,
  limit: number,
): Promise<Job[]> {
  const found: { id: string; timestamp: string }[] = [];
  for (const contextId of contextIds) {
    for (const status of state ? taskStatesOf(state) : [undefined]) {
      const enough = found.length + limit;
      let pageToken: string | undefined;
      do {
        const page = await call.shared.router.listTasks(
          { contextId, status, pageToken, pageSize: 100 },
          call.scope,
        );
        const wanted = page.tasks.filter((task) => !state || jobStateOf(task, call.backend) === state);
        found.push(...wanted.map(({ id, status: { timestamp } }) => ({ id, timestamp })));
        pageToken = page.nextPageToken;
      } while (pageToken && found.length < enough);
    }
  }
  const jobs: Job[] = [];
  for (const { id } of found.sort((a, b) => b.timestamp.localeCompare(a.timestamp)).slice(0, limit)) {
    jobs.push(await listedJob(call, id));
  }
  return jobs;
}

export const listTool = defineTool({
  suffix: 'tasks_list',
  describe: (agent) => `Lists jobs of ${agent}, newest first, each with the start of its result.`,
  hints: READ_ONLY,
  input: {
    conversation_key: text('Only jobs of this conversation.'),
    status: Type.Optional(Type.Enum(JOB_STATES)),
    limit: Limit,
  },
  output: { tasks: Type.Array(Job), count: Type.Integer() },

  async run({ conversation_key: label, status, limit = 20 }, call) {
    const contexts =
      label === undefined
        ? undefined
        : await call.shared.router.contexts.list({ label, limit: 100 }, call.scope);
    const tasks = await newestJobs(
      call,
      contexts?.map(({ contextId }) => contextId) ?? [undefined],
      status,
      limit,
    );
    return { ok: true, tasks, count: tasks.length };
  },
});

function describeContext(context: ContextView, call: Call): object {
  const { name: backend, endpoint } = call.backend;
  return {
    context_id: context.contextId,
    conversation_key: context.label,
    profile: 'default',
    endpoint: endpoint ?? '',
    tenant: '',
    status: context.closedAt ? 'closed' : 'open',
    turn_count: context.turns,
    last_task_id: handleOf(context.lastTaskId),
    created_at: context.createdAt,
    updated_at: context.updatedAt,
    closed_at: context.closedAt ?? null,
    direction: 'outbound',
    codex_thread_id: null,
    backend,
  };
}

async function findContext(
  { shared, scope }: Call,
  contextId: string | undefined,
  label: string | undefined,
): Promise<ContextView> {
  if (contextId === undefined && label === undefined) {
    throw toolErrors.badArgument({ path: 'conversation_key', message: 'or context_id is required.' });
  }
  const { contexts } = shared.router;
  const [context] =
    contextId === undefined
      ? await contexts.list({ label, limit: 1 }, scope)
      : [await contexts.get(contextId, scope)];
  if (!context) throw errors.contextNotFound();
  if (context.label !== (label ?? context.label)) throw errors.contextConflict();
  return context;
}

export const contextsTool = defineTool({
  suffix: 'contexts',
  describe: (agent) =>
    `Lists, inspects or closes conversations with ${agent}. After a close, the same conversation_key starts anew.`,
  hints: { ...READ_ONLY, readOnlyHint: false },
  input: {
    action: Type.Optional(Type.Enum(['list', 'inspect', 'close'], { default: 'list' })),
    conversation_key: text('The conversation.'),
    context_id: text('The conversation, by its context.'),
    limit: Limit,
  },
  output: {
    contexts: Type.Array(Type.Object({})),
    count: Type.Integer(),
    context: Type.Object({}),
    tasks: Type.Array(Job),
    note: Type.String(),
  },

  async run({ action = 'list', conversation_key: label, context_id, limit = 20 }, call) {
    const { contexts } = call.shared.router;
    if (action === 'list') {
      const listed = await contexts.list({ label, limit }, call.scope);
      return {
        ok: true,
        contexts: listed.map((context) => describeContext(context, call)),
        count: listed.length,
      };
    }
    const context = await findContext(call, context_id, label);
    if (action === 'inspect') {
      return {
        ok: true,
        context: describeContext(context, call),
        tasks: await newestJobs(call, [context.contextId], undefined, limit),
      };
    }
    const closed = await contexts.close(context.contextId, call.scope);
    return {
      ok: true,
      context: describeContext(closed, call),
      note: 'Closed here only. The agent keeps its own record.',
    };
  },
});

export const statusTool = defineTool({
  suffix: 'status',
  describe: (agent) => `Checks that ${agent} can be reached, and counts its jobs. It starts nothing.`,
  hints: { ...READ_ONLY, openWorldHint: true },
  input: {},
  output: { bridge: Type.Object({}) },

  async run(_, { shared: { router }, scope, request }) {
    const count = async (status?: TaskState): Promise<number> =>
      (await router.listTasks({ status, pageSize: 1 }, scope)).totalSize;
    const open = await Promise.all(TASK_STATES.filter((state) => !isTerminal(state)).map(count));
    const state = {
      contexts: await router.contexts.count(scope),
      tasks: await count(),
      active_tasks: open.reduce((a, b) => a + b),
    };
    const findings = await router.check(scope.agent);
    const failed = findings.find(({ ok }) => !ok);
    const details = Object.fromEntries(findings.flatMap((finding) => Object.entries(finding.details ?? {})));
    return {
      [scope.agent]: {
        endpoint: router.describe(scope.agent).endpoint ?? null,
        reachable: !failed,
        health: null,
        agent_card: null,
        ...details,
      },
      ok: !failed,
      error: failed ? { code: (failed.code ?? failed.id).toLowerCase(), message: failed.message } : null,
      bridge: { version, transport: request.source.transport, state },
    };
  },
});
