/** Where the files of messages are kept, and which of them a context's turns may read. */
import { hash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, realpathSync } from 'node:fs';
import { mkdir, mkdtemp } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import {
  type ContextKey,
  defineFactory,
  hasCode,
  type Host,
  OPERATOR,
  type Plugin,
  type Records,
  retryWhileStoreIsDown,
  type Router,
  Type,
} from '../../../core/index.js';

const NAME = 'codex-attachments';
const MESSAGE_PREFIX = '_';
/** Each costs every command six mounts, and Codex's sandbox takes a limited number. */
const MAX_READABLE_MESSAGES = 64;

export type TaskKey = ContextKey & { taskId: string };

export interface MessageFolder {
  folder: string;
  /** Holds the files. It is missing from a folder that version 0.1 made, which holds one file itself. */
  content: string;
}

const messageFolder = (folder: string): MessageFolder => ({ folder, content: join(folder, 'parts') });

/** The ids of the tasks that have files, by context and in the order of their age. */
const indexOf = (host: Host): Records<string> => host.records(NAME);

const prefixOf = ({ caller, agent, contextId }: ContextKey): string =>
  `${hash('sha256', JSON.stringify([caller, agent, contextId]))}/`;

async function addToIndex(host: Host, context: ContextKey, taskId: string): Promise<void> {
  await retryWhileStoreIsDown(() => indexOf(host).update(prefixOf(context) + taskId, () => taskId, taskId));
}

const filesFolderOf = (host: Host): string => dirname(host.taskFolder('any'));

/** The folder of all tasks' folders has to exist before a turn begins, to be denied with all that others add meanwhile. */
export function makeFilesFolder(host: Host): void {
  mkdirSync(filesFolderOf(host), { recursive: true, mode: 0o700 });
}

/** Their real paths, which is how a sandbox names them. */
function messageFoldersOf(host: Host, taskId: string): string[] {
  const folder = host.taskFolder(taskId);
  return (existsSync(`${folder}/.`) ? readdirSync(folder) : [])
    .filter((name) => name.startsWith(MESSAGE_PREFIX))
    .map((name) => join(realpathSync(folder), name));
}

export async function newMessageFolder(host: Host, task: TaskKey): Promise<MessageFolder> {
  await addToIndex(host, task, task.taskId);
  const folder = host.taskFolder(task.taskId);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  return messageFolder(await mkdtemp(join(realpathSync(folder), MESSAGE_PREFIX)));
}

/** The folders of a context's newest messages with files. */
export async function attachmentsOf(context: ContextKey, host: Host): Promise<MessageFolder[]> {
  const tasks = await retryWhileStoreIsDown(() => indexOf(host).list(prefixOf(context)));
  return tasks
    .slice(-MAX_READABLE_MESSAGES)
    .reverse()
    .flatMap(([, taskId]) => messageFoldersOf(host, taskId))
    .slice(0, MAX_READABLE_MESSAGES)
    .sort()
    .map(messageFolder);
}

function unlessNotFound(error: unknown): undefined {
  if (!hasCode(error, 'TASK_NOT_FOUND')) throw error;
}

/** By context id, the tasks that have files and are not in the index. */
async function unindexedTasks(router: Router, host: Host): Promise<Map<string, string[]>> {
  const found = new Map<string, string[]>();
  const folder = filesFolderOf(host);
  if (!existsSync(folder)) return found;
  const indexed = new Set((await indexOf(host).list()).map(([, taskId]) => taskId));
  for (const id of readdirSync(folder)) {
    if (indexed.has(id) || messageFoldersOf(host, id).length === 0) continue;
    const brief = { id, historyLength: 0, includeArtifacts: false };
    const task = await router.getTask(brief, { caller: OPERATOR }).catch(unlessNotFound);
    if (task) found.set(task.contextId, [...(found.get(task.contextId) ?? []), id]);
  }
  return found;
}

/**
 * Version 0.1 kept no index. This adds the files that it stored, at their context's next turn: only then is the caller
 * known, and two callers may use the same context id.
 */
export const earlierAttachments = defineFactory(Type.Object({}), (): Plugin => {
  let unindexed = new Map<string, string[]>();
  return {
    name: NAME,
    setup(router, host) {
      const adopt = async (context: ContextKey, ids: string[]): Promise<void> => {
        const { caller, agent, contextId } = context;
        const others = [];
        for (const id of ids) {
          const isOwn = await retryWhileStoreIsDown(() => router.positionOf({ id }, { caller, agent })).catch(
            unlessNotFound,
          );
          if (isOwn) await addToIndex(host, context, id);
          else others.push(id);
        }
        unindexed.set(contextId, others);
      };
      router.hooks.task.prepare.tapPromise(NAME, async (context) => {
        const ids = unindexed.get(context.contextId);
        if (ids) await adopt(context, ids);
      });
    },
    async start(router, host) {
      unindexed = await unindexedTasks(router, host);
    },
  };
});
