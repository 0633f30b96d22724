import {
  OPERATOR,
  type OperatorTask,
  type Router,
  type ServiceRegistry,
  type Static,
  Type,
} from '../../../core/index.js';
import type { ParkedTask, ParkedView, UsageView } from '../api/usage.js';
import { PARKED_STATES, resumeAtOf } from './metadata.js';
import { titleOf } from './task.js';

const PARKED_SHOWN = 50;
/** The store has no index of parked tasks, so this many pages of each open state are looked through. */
const PAGES_SEARCHED = 10;

export const UsageQuery = Type.Object({
  caller: Type.Optional(Type.String()),
  since: Type.Optional(Type.String({ pattern: '^\\d{4}-\\d\\d-\\d\\d$' })),
});

function asParked(task: OperatorTask): Omit<ParkedTask, 'title'>[] {
  const { id, caller, metadata } = task;
  const resumeAt = resumeAtOf(task);
  return resumeAt ? [{ id, caller, agent: String(metadata.agent), resumeAt }] : [];
}

async function parkedOf(router: Router, caller: string | undefined): Promise<ParkedView> {
  const tasks = new Map<string, OperatorTask>();
  let isPartial = false;
  for (const status of PARKED_STATES) {
    let pageToken: string | undefined;
    for (let pages = 0; pages < PAGES_SEARCHED && pageToken !== ''; pages++) {
      const page = await router.listTasks({ status, caller, pageSize: 100, pageToken }, { caller: OPERATOR });
      for (const task of page.tasks) tasks.set(task.id, task);
      pageToken = page.nextPageToken;
    }
    isPartial ||= pageToken !== '';
  }
  const parked = [...tasks.values()].flatMap(asParked).sort((a, b) => a.resumeAt.localeCompare(b.resumeAt));
  const rows: ParkedTask[] = [];
  for (const task of parked.slice(0, PARKED_SHOWN))
    rows.push({ ...task, title: titleOf(await router.titleOf({ id: task.id }, { caller: OPERATOR })) });
  return { rows, total: parked.length, isPartial };
}

/** The services are looked up each time, since a reload may add, change or remove the budgets. */
export async function usageViewOf(
  router: Router,
  services: ServiceRegistry,
  { caller, since = '' }: Static<typeof UsageQuery>,
): Promise<UsageView> {
  const usage = services.get('usage');
  const [all = [], today, parked] = await Promise.all([
    usage?.since(),
    services.get('budgets')?.today(),
    parkedOf(router, caller),
  ]);
  const isShown = (row: { caller?: string }): boolean => !caller || (row.caller ?? caller) === caller;
  const summary = usage?.summaryOf(
    all.filter((row) => row.day >= since && isShown(row)),
    ['day', 'caller'],
  );
  return {
    spending: summary && { ...summary, rows: summary.rows.toSorted((a, b) => b.day.localeCompare(a.day)) },
    budgets: today && { rows: today.budgets.filter(isShown), dayEndsAt: today.endsAt.toISOString() },
    parked,
  };
}
