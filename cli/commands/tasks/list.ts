import { setImmediate } from 'node:timers/promises';
import { hasCode, isTerminal, RouterError, stateName, TASK_STATES } from '../../../core/control/index.js';
import type { ListQuery, OperatorTask, Task, TaskState } from '../../../core/index.js';
import { EXIT } from '../../output/exit-status.js';
import { type KnownRouter, readFrom, routersOf, type TaskSource } from '../../lookup/routers.js';
import { note, print, printPiece, table, visible } from '../../output/terminal.js';

interface Options {
  config?: string;
  json?: boolean;
  agent?: string;
  caller?: string;
  context?: string;
  search?: string;
  state?: string;
  limit: number;
}

const EXCERPT_LENGTH = 40;

async function stateNamed(name: string): Promise<TaskState> {
  const wanted = name.toLowerCase().replaceAll('-', '_').replace('task_state_', '');
  const state = TASK_STATES.find((candidate) => stateName(candidate) === wanted);
  if (state) return state;
  const { suggest } = await import('../../../core/index.js');
  throw new RouterError(
    'INVALID_STATE',
    `"${name}" is not a state. ${suggest(wanted, TASK_STATES.map(stateName))}`,
  );
}

interface Listed {
  task: Task & Partial<Pick<OperatorTask, 'caller'>>;
  title: string;
}

/** A table needs only the titles, and JSON has the last two messages of each task. */
async function pageOf(source: TaskSource, params: ListQuery, { agent, json }: Options) {
  const { tasks, nextPageToken, totalSize } = await source.listTasks(
    { ...params, historyLength: json ? 2 : 0 },
    agent,
  );
  // A router of an earlier version names no callers, and passes over the filters that it does not know.
  if ((params.caller ?? params.search) !== undefined && tasks.some((task) => !Object.hasOwn(task, 'caller')))
    throw new RouterError(
      'ROUTER_OUTDATED',
      'The running router is too old for --caller and --search. Stop it, and start it again.',
    );
  const listed: Listed[] = [];
  for (const task of tasks) {
    // What the store has just read stays in memory until the event loop has turned.
    await setImmediate();
    const title = json ? '' : await source.titleOf({ id: task.id }).catch(ifPruned);
    listed.push({ task, title });
  }
  return { listed, nextPageToken, totalSize };
}

function ifPruned(error: unknown): string {
  if (hasCode(error, 'TASK_NOT_FOUND')) return '';
  throw error;
}

export function noteIfStale({ info }: KnownRouter): void {
  if (!info)
    note('The router is not running. Open tasks are shown as it left them, and are taken up when it starts.');
}

/** One router's tasks, newest first. It holds one page, which the router bounds in size. */
class Listing {
  totalSize = 0;
  hasOpenTask = false;
  private listed: Listed[] = [];
  /** Empty after the last page. */
  private pageToken: string | undefined;

  constructor(
    readonly router: KnownRouter,
    private readonly options: Options,
  ) {}

  /** When its next task was updated, if it has one. No more than `wanted` are fetched. */
  async nextTime(wanted: number): Promise<string | undefined> {
    if (this.listed.length === 0 && this.pageToken !== '') await this.fetch(Math.min(100, wanted));
    return this.listed[0]?.task.status.timestamp;
  }

  take(): Listed | undefined {
    const next = this.listed.shift();
    if (next && !isTerminal(next.task.status.state)) this.hasOpenTask = true;
    return next;
  }

  private async fetch(pageSize: number): Promise<void> {
    const { caller, context: contextId, search, state, config } = this.options;
    const status = state === undefined ? undefined : await stateNamed(state);
    const params = { caller, contextId, search, status, pageSize, pageToken: this.pageToken };
    const page = await readFrom(this.router, (source) => pageOf(source, params, this.options));
    if (!page && config !== undefined) note(`${this.router.client.stateDir} holds no store yet.`);
    this.listed = page?.listed ?? [];
    this.pageToken = page?.nextPageToken ?? '';
    this.totalSize = page?.totalSize ?? 0;
  }
}

async function* newestOf(listings: Listing[], limit: number): AsyncGenerator<Listed> {
  for (let left = limit; left > 0; left--) {
    const times = await Promise.all(listings.map(async (listing) => (await listing.nextTime(left)) ?? ''));
    const next = listings[times.indexOf(times.toSorted().at(-1) ?? '')]?.take();
    if (!next) return;
    yield next;
  }
}

function rowOf({ task: { id, caller = '', status, metadata }, title }: Listed): string[] {
  const excerpt =
    title.length > EXCERPT_LENGTH ? `${title.slice(0, EXCERPT_LENGTH - 1).toWellFormed()}…` : title;
  const isKeptWaiting = status.state === 'TASK_STATE_SUBMITTED' && status.message;
  const { resumeAt } = metadata;
  const cause =
    typeof resumeAt === 'string' ? `out a limit until ${resumeAt.slice(0, 19)}Z` : 'for its workspace';
  const state = isKeptWaiting ? `submitted (waits ${cause})` : stateName(status.state);
  return [id, state, String(metadata.agent), visible(caller), `${status.timestamp.slice(0, 19)}Z`, excerpt];
}

async function printAsJson(tasks: AsyncIterable<Listed>, totalSize: () => number): Promise<void> {
  // Nothing is printed before the first page is there, so that a refused call leaves no half of a result.
  const opening = '{"tasks":[';
  let count = 0;
  for await (const { task } of tasks)
    await printPiece(`${count++ === 0 ? opening : ','}${JSON.stringify(task)}`);
  print(`${count === 0 ? opening : ''}],"totalSize":${totalSize()}}`);
}

function noTasks({ agent, caller, search }: Options): string {
  const filters = [
    agent !== undefined && ` of an agent called "${agent}"`,
    caller !== undefined && ` from a caller called "${caller}"`,
    search !== undefined && ` with the words "${search}"`,
  ];
  return `No tasks${filters.filter(Boolean).join('')}.`;
}

async function printAsTable(
  tasks: AsyncIterable<Listed>,
  totalSize: () => number,
  options: Options,
): Promise<void> {
  const rows: string[][] = [];
  for await (const listed of tasks) rows.push(rowOf(listed));
  print(
    rows.length > 0
      ? table([['TASK', 'STATE', 'AGENT', 'CALLER', 'UPDATED', 'MESSAGE'], ...rows])
      : noTasks(options),
  );
  if (totalSize() > rows.length) note(`${totalSize() - rows.length} more; raise --limit to see them.`);
}

export async function list(options: Options): Promise<number> {
  const listings = (await routersOf(options.config)).map((router) => new Listing(router, options));
  const tasks = newestOf(listings, options.limit);
  const totalSize = (): number => listings.reduce((sum, listing) => sum + listing.totalSize, 0);
  await (options.json ? printAsJson(tasks, totalSize) : printAsTable(tasks, totalSize, options));
  for (const { router, hasOpenTask } of listings) if (hasOpenTask) noteIfStale(router);
  return EXIT.ok;
}
