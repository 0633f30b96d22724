import {
  type ListParams,
  OPERATOR,
  type Router,
  stateName,
  type Static,
  type Task,
  TASK_STATES,
  type TaskPage,
  type TaskState,
  Type,
} from '../../../core/index.js';
import type { AgentView, Overview, Row, RowPage } from '../api/index.js';
import { STATES, titleOf } from './task.js';

const ROWS_PER_PAGE = 50;
const KEPT_TITLES = 2000;
const INPUT = 'TASK_STATE_INPUT_REQUIRED';
const CREDENTIALS = 'TASK_STATE_AUTH_REQUIRED';
const COUNTED: TaskState[] = ['TASK_STATE_WORKING', 'TASK_STATE_SUBMITTED', INPUT, CREDENTIALS];

export const ListQuery = Type.Object({
  agent: Type.Optional(Type.String()),
  state: Type.Optional(Type.Enum(TASK_STATES.map(stateName))),
  context: Type.Optional(Type.String()),
  page: Type.Optional(Type.String()),
});

/** The lists and counts of the page, over the tasks of all callers. */
export class Listings {
  /** For a task that an older version stored, the router has to read the first message, which may be large. */
  private readonly titles = new Map<string, string>();

  constructor(private readonly router: Router) {}

  async overview(): Promise<Overview> {
    return {
      agents: this.router.agents,
      waiting: (await this.count(INPUT)) + (await this.count(CREDENTIALS)),
    };
  }

  agents(): Promise<AgentView[]> {
    return Promise.all(this.router.agents.map((name) => this.agent(name)));
  }

  async tasks({ agent, state, context, page }: Static<typeof ListQuery>): Promise<RowPage> {
    const status = TASK_STATES.find((known) => stateName(known) === state);
    const found = await this.list({ status, contextId: context, pageToken: page }, agent);
    return { rows: await this.rowsOf(found.tasks), total: found.totalSize, next: found.nextPageToken };
  }

  /** The router lists one state at a time. A page here is a page of each, and its token holds those that go on. */
  async inbox(page?: string): Promise<RowPage> {
    const tokens = page === undefined ? undefined : new URLSearchParams(page);
    const next = new URLSearchParams();
    const tasks: Task[] = [];
    let total = 0;
    for (const status of [INPUT, CREDENTIALS] as const) {
      const found = await this.list({ status, pageToken: tokens?.get(status) ?? undefined });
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

  private list(params: ListParams, agent?: string): Promise<TaskPage> {
    return this.router.listTasks({ pageSize: ROWS_PER_PAGE, ...params }, { caller: OPERATOR, agent });
  }

  private async count(status: TaskState, agent?: string): Promise<number> {
    return (await this.list({ status, pageSize: 1 }, agent)).totalSize;
  }

  private async rowsOf(tasks: Task[]): Promise<Row[]> {
    const rows: Row[] = [];
    for (const { id, status, metadata } of tasks) {
      const title = await this.titleOf(id);
      rows.push({
        id,
        agent: String(metadata.agent),
        state: STATES[status.state],
        time: status.timestamp,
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
