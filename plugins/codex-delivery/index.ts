import { once, setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import spawn from 'cross-spawn';
import pLimit from 'p-limit';
import {
  defineFactory,
  type Host,
  type Plugin,
  type Router,
  type Services,
  type Static,
  type Task,
  Type,
} from '../../core/index.js';
import { Unread, type Watch } from './unread.js';

const QUEUE_MS = 30_000;
const MAX_LISTED = 20;
const DEFAULT_DELAY = 3;

const Options = Type.Object({
  enabled: Type.Optional(Type.Boolean({ default: true })),
  bin: Type.Optional(
    Type.String({
      minLength: 1,
      default: 'codex',
      description: 'The Codex command: a name on PATH, or a path.',
    }),
  ),
  env: Type.Optional(
    Type.Record(Type.String(), Type.String(), {
      description: 'Further variables for Codex, such as CODEX_HOME.',
    }),
  ),
  delaySeconds: Type.Optional(
    Type.Number({
      minimum: 0,
      maximum: 60,
      default: DEFAULT_DELAY,
      description: 'How long a thread has to read a result by itself.',
    }),
  ),
});
type Options = Static<typeof Options>;

/** It arrives as the user's own words, so it holds none of the peer's. */
function noticeOf({ id, metadata }: Task, mcp: Services['mcp']): string {
  const agent = String(metadata.agent);
  return `[a2a-router] The ${agent} job ${mcp.handleOf(id)} has a result or a question. Unless you have read it already, read it with ${agent}_task_get.`;
}

async function queueNotice(
  { bin = 'codex', env }: Options,
  host: Host,
  threadId: string,
  notice: string,
): Promise<void> {
  const command = /[/\\]/.test(bin) ? host.resolvePath(bin) : bin;
  const options = {
    cwd: host.stateDir,
    env: host.childEnvironment(env),
    stdio: 'ignore',
    timeout: QUEUE_MS,
  } as const;
  const [status] = (await once(
    spawn(command, ['queue', '--thread', threadId, '--message', notice], options),
    'exit',
  )) as unknown[];
  if (status !== 0)
    throw new Error(
      `codex queue ended with status ${String(status)}. Check that CODEX_HOME is that of the thread.`,
    );
}

/** A remote caller's thread is not on this machine, and a turn in a served thread would run outside any task. */
function mayWake({ metadata }: Task, mcp: Services['mcp']): boolean {
  const source = mcp.sourceOf(metadata);
  return source?.transport === 'stdio' && !source.served;
}

async function deliver(router: Router, host: Host, options: Options, stopped: AbortSignal): Promise<void> {
  const mcp = host.services.get('mcp');
  if (!mcp) return;
  const unread = new Unread(host.records('codex-delivery'), router, mcp);
  const limit = pLimit(2);
  const wake = async (watch: Watch): Promise<void> => {
    const task = await unread.unreadTask(watch);
    if (!task || !mayWake(task, mcp) || !(await unread.claimWake(watch, task))) return;
    await queueNotice(options, host, watch.threadId, noticeOf(task, mcp));
    router.log.info({ taskId: task.id }, 'woke the Codex thread');
  };
  const wakeSoon = (watch: Watch): void => {
    sleep((options.delaySeconds ?? DEFAULT_DELAY) * 1000, undefined, { signal: stopped })
      .then(() => limit(() => wake(watch)))
      .catch(
        (err: unknown) =>
          stopped.aborted ||
          router.log.warn({ taskId: watch.taskId, err }, 'could not wake the Codex thread'),
      );
  };

  router.hooks.task.prepare.tapPromise('codex-delivery', async ({ caller, taskId, metadata }) => {
    const watch = unread.watchFor(caller, taskId, metadata);
    if (watch) await unread.watch(watch);
  });
  router.hooks.task.settled.tap('codex-delivery', ({ caller, task }) => {
    const watch = unread.watchFor(caller, task.id, task.metadata);
    if (watch) wakeSoon(watch);
  });
  mcp.reply.tapPromise('codex-delivery', async ({ caller, source, shown, result }) => {
    const watch = shown && unread.watchFor(caller, shown.id, shown.metadata);
    if (shown && watch && watch.threadId === source.threadId) await unread.markRead(watch, shown);
    const tasks = source.threadId === undefined ? [] : await unread.ofThread(caller, source.threadId);
    const listed = tasks.slice(0, MAX_LISTED).map((task) => ({
      agent: task.metadata.agent,
      bridge_task_id: mcp.handleOf(task.id),
      state: mcp.jobStateOf(task),
    }));
    if (listed.length > 0) result.unread = listed;
  });
  // The last router may have stopped before it woke these.
  (await unread.all()).forEach(wakeSoon);
}

/**
 * Wakes the Codex thread that started a job when the job ends or asks, once. A config with `mcpOutbound` gets it
 * unless it lists one itself.
 *
 * @example
 * plugins: [codexDelivery({ env: { CODEX_HOME: '/home/me/.codex' } })]
 */
export const codexDelivery = defineFactory(Options, (options): Plugin => {
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  return {
    name: 'codex-delivery',
    async start(router, host) {
      if (options.enabled !== false) await deliver(router, host, options, stopping.signal);
    },
    stop: () => stopping.abort(),
  };
});

export default codexDelivery;
