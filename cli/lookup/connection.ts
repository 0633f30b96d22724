import { shellWord } from '../../adapters/kits/agent/shell-word.js';
import { errors, hasCode, isTerminal, RouterError } from '../../core/control/index.js';
import type { OperatorTask, SendParams, Task, TaskEvent, TaskParams } from '../../core/index.js';
import { type KnownRouter, readFrom, routersOf } from './routers.js';
import { type IdSearch, shortId, wholeId } from './task-ids.js';

/** The options that say which router is meant. */
export interface Place {
  config?: string;
  url?: string;
  tokenEnv?: string;
}

/** A router on this machine or at a URL, as far as the two are alike. */
export interface Connection {
  send(params: SendParams, agent: string): AsyncIterable<TaskEvent>;
  /** With its artifacts. */
  getTask(id: string): Promise<Task>;
  titleOf(id: string): Promise<string>;
  /** The task as it is now, and then its events: until it has ended or, at a URL, asks. */
  watch(id: string, options?: { withHistory?: boolean }): AsyncIterable<TaskEvent>;
  cancel(id: string, shown: Omit<TaskParams, 'id'>): Promise<Task>;
  searchIds: IdSearch;
  shortId(id: string): Promise<string>;
  /** What another command needs to reach the same router, each with a space in front. */
  flags: string;
}

/** A task's messages and output can be far larger than its status, so a command asks only for what it shows. */
export const STATUS_ONLY = { historyLength: 0, includeArtifacts: false };

export const isUrl = (text: string): boolean => /^https?:\/\//i.test(text);

const flag = (name: string, value: string | undefined): string =>
  value === undefined ? '' : ` ${name} ${shellWord(value)}`;

function tokenIn(variable: string | undefined): string | undefined {
  const token = variable && process.env[variable]?.trim();
  if (variable === undefined || token) return token;
  throw new RouterError(
    'NO_TOKEN',
    'The variable that --token-env names is unset or empty. Give its name, not the token.',
  );
}

/** The token for a URL that the user has typed, once both are checked. */
export function tokenForUrl(url: string, tokenEnv: string | undefined): string | undefined {
  if (!isUrl(url))
    throw new RouterError('NO_AGENT', `"${url}" is no URL. One starts with http:// or https://.`);
  return tokenIn(tokenEnv);
}

export async function connectToUrl(url: string, tokenEnv: string | undefined): Promise<Connection> {
  const token = tokenForUrl(url, tokenEnv);
  const { peerTasks, sendToPeer } = await import('../../adapters/a2a-peer/commands.js');
  return {
    ...(await peerTasks(url, token)),
    send: (params) => sendToPeer(url, params, token),
    // A2A cannot search by id, so the whole one is the quickest.
    shortId: (id) => Promise.resolve(shellWord(id)),
    flags: flag('--url', url) + flag('--token-env', tokenEnv),
  };
}

const searchIn =
  (routers: KnownRouter[]): IdSearch =>
  async (prefix) => {
    const found = routers.map((router) => readFrom(router, (source) => source.taskIds(prefix)));
    return (await Promise.all(found)).flatMap((ids) => ids ?? []);
  };

async function read(router: KnownRouter, params: TaskParams): Promise<OperatorTask> {
  const task = await readFrom(router, (source) => source.getTask(params));
  if (!task) throw errors.taskNotFound();
  return task;
}

export function connectTo(router: KnownRouter, config: string | undefined): Connection {
  const { client } = router;
  return {
    send: (params, agent) => client.stream(params, agent, { activities: true }),
    getTask: (id) => read(router, { id, historyLength: 0 }),
    titleOf: async (id) => (await readFrom(router, (source) => source.titleOf({ id }))) ?? '',
    async *watch(id, { withHistory } = {}) {
      try {
        if (!isTerminal((await read(router, { id, ...STATUS_ONLY })).status.state)) {
          yield* client.subscribe({ id, historyLength: 0 }, { activities: true });
          return;
        }
      } catch (error) {
        if (!hasCode(error, 'TASK_ENDED')) throw error;
      }
      for (const activityUpdate of (await readFrom(router, (source) => source.activities({ id }))) ?? [])
        yield { activityUpdate };
      yield { task: await read(router, { id, historyLength: withHistory ? undefined : 0 }) };
    },
    cancel: (id, shown) => client.cancelTask({ id, ...shown }),
    searchIds: searchIn([router]),
    shortId: (id) => shortId(id, async (prefix) => searchIn(await routersOf(config))(prefix)),
    flags: flag('--config', config),
  };
}

/** The task that an id or its start names, among the routers of this machine. */
export async function findTask(
  given: string,
  { config }: Place,
  shown: Omit<TaskParams, 'id'> = STATUS_ONLY,
): Promise<{ router: KnownRouter; task: OperatorTask }> {
  const routers = await routersOf(config);
  const id = await wholeId(given, searchIn(routers));
  for (const router of routers) {
    try {
      return { router, task: await read(router, { id, ...shown }) };
    } catch (error) {
      if (!hasCode(error, 'TASK_NOT_FOUND')) throw error;
    }
  }
  throw errors.taskNotFound();
}

/** The same, for a command that also takes `--url`. */
export async function reachTask(
  given: string,
  place: Place,
): Promise<{ connection: Connection; id: string }> {
  if (place.url !== undefined) {
    const connection = await connectToUrl(place.url, place.tokenEnv);
    return { connection, id: await wholeId(given, connection.searchIds) };
  }
  const { router, task } = await findTask(given, place);
  return { connection: connectTo(router, place.config), id: task.id };
}
