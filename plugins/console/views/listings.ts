import {
  type ListQuery,
  OPERATOR,
  type OperatorTask,
  type Router,
  type ServiceRegistry,
  stateName,
  type Static,
  TASK_STATES,
  type TaskPage,
  type TaskState,
  Type,
} from '../../../core/index.js';
import type { AgentView, Overview, Row, RowPage } from '../api/index.js';
import { resumeAtOf } from './metadata.js';
import { STATES, titleOf } from './task.js';

const ROWS_PER_PAGE = 50;
const KEPT_TITLES = 2000;
const INPUT = 'TASK_STATE_INPUT_REQUIRED';
const CREDENTIALS = 'TASK_STATE_AUTH_REQUIRED';
const COUNTED: TaskState[] = ['TASK_STATE_WORKING', 'TASK_STATE_SUBMITTED', INPUT, CREDENTIALS];

export const InboxQuery = Type.Object({
  caller: Type.Optional(Type.String()),
  page: Type.Optional(Type.String()),
});

export const TasksQuery = Type.Object({
  ...InboxQuery.properties,
  agent: Type.Optional(Type.String()),
  state: Type.Optional(Type.Enum(TASK_STATES.map(stateName))),
  context: Type.Optional(Type.String()),
  search: Type.Optional(Type.String()),
});

/** The lists and counts of the page, over the tasks of all callers. */
export class Listings {
  /** For a task that an older version stored, the router has to read the first message, which may be large. */
  private readonly titles = new Map<string, string>();

  constructor(
    private readonly router: Router,
    private readonly services: ServiceRegistry,
  ) {}

  async overview(): Promise<Overview> {
    return {
      agents: this.router.agents,
      waiting: (await this.count(INPUT)) + (await this.count(CREDENTIALS)),
    };
  }

  agents(): Promise<AgentView[]> {
    return Promise.all(this.router.agents.map((name) => this.agent(name)));
  }

  /** The store cannot list callers. The sums of usage name those with an ended task, and the lists add newcomers. */
  async callers(): Promise<string[]> {
    const counted = (await this.services.get('usage')?.since()) ?? [];
    const pages = await Promise.all([undefined, ...COUNTED].map((status) => this.list({ status })));
    const listed = pages.flatMap(({ tasks }) => tasks);
    return [...new Set([...counted, ...listed].map(({ caller }) => caller))].sort();
  }

  async tasks({ agent, caller, state, context, search, page }: Static<typeof TasksQuery>): Promise<RowPage> {
    const status = TASK_STATES.find((known) => stateName(known) === state);
    const found = await this.list({ status, caller, search, contextId: context, pageToken: page }, agent);
    return { rows: await this.rowsOf(found.tasks), total: found.totalSize, next: found.nextPageToken };
  }

  /** The router lists one state at a time. A page here is a page of each, and its token holds those that go on. */
  async inbox({ caller, page }: Static<typeof InboxQuery>): Promise<RowPage> {
    const tokens = page === undefined ? undefined : new URLSearchParams(page);
    const next = new URLSearchParams();
    const tasks: OperatorTask[] = [];
    let total = 0;
    for (const status of [INPUT, CREDENTIALS] as const) {
      const found = await this.list({ status, caller, pageToken: tokens?.get(status) ?? undefined });
      total += found.totalSize;
      if (tokens && !tokens.has(status)) continue;
      tasks.push(...found.tasks);
      if (found.nextPageToken) next.set(status, found.nextPageToken);
    }
    return { rows: await this.rowsOf(tasks), total, next: next.toString() };
  }

  private async agent(name: string): Promise<AgentView> {
    const { name: backend, description, facts = {} } = this.router.describe(name);
    const counts = await Promise.all(
      COUNTED.map(async (state) => ({
        state: STATES[state],
        count: await this.count(state, name),
      })),
    );
    const [newest] = await this.rowsOf((await this.list({ pageSize: 1 }, name)).tasks);
    return { name, backend, description, facts, counts, newest };
  }

  private list(query: ListQuery, agent?: string): Promise<TaskPage<OperatorTask>> {
    return this.router.listTasks({ pageSize: ROWS_PER_PAGE, ...query }, { caller: OPERATOR, agent });
  }

  private async count(status: TaskState, agent?: string): Promise<number> {
    return (await this.list({ status, pageSize: 1 }, agent)).totalSize;
  }

  private async rowsOf(tasks: OperatorTask[]): Promise<Row[]> {
    const rows: Row[] = [];
    for (const task of tasks) {
      const { id, caller, contextId, status, metadata } = task;
      const title = await this.titleOf(id);
      rows.push({
        id,
        agent: String(metadata.agent),
        caller,
        contextId,
        state: STATES[status.state],
        time: status.timestamp,
        resumeAt: resumeAtOf(task),
        title,
      });
    }
    return rows;
  }

  private async titleOf(id: string): Promise<string> {
    const known = this.titles.get(id);
    if (known !== undefined) return known;
    const title = titleOf(await this.router.titleOf({ id }, { caller: OPERATOR }));
    if (this.titles.size >= KEPT_TITLES) this.titles.clear();
    this.titles.set(id, title);
    return title;
  }
}
