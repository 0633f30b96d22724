import {
  DEFAULT_CALLER,
  defineFactory,
  type Finding,
  type Host,
  isTerminal,
  type Plugin,
  type Preparation,
  type Router,
  RouterError,
  type Services,
  type Static,
  suggest,
  Type,
} from '../../core/index.js';

const tokens = (description: string) => Type.Optional(Type.Integer({ minimum: 0, description }));

const Options = Type.Object({
  tokensPerDay: tokens('What all callers together may spend in a day, in UTC.'),
  tokensPerTask: tokens('What one task may spend.'),
  callers: Type.Optional(
    Type.Record(
      Type.String(),
      Type.Object(
        {
          tokensPerDay: tokens('What this caller may spend in a day, within the overall budget.'),
          tokensPerTask: tokens('What one task of this caller may spend, in place of the overall limit.'),
        },
        { additionalProperties: false },
      ),
      { description: 'The budgets of single callers, by name.' },
    ),
  ),
});
type Options = Static<typeof Options>;
type UsageService = Services['usage'];

/** A budget, and how it stands today. */
export interface Budget {
  /** Missing for the budget of all callers together. */
  caller?: string;
  tokensPerDay?: number;
  /** The limit that holds: a caller's own, or else the overall one. */
  tokensPerTask?: number;
  /** The tokens that were reported today. */
  spent: number;
  /** Today's tasks that reported none. */
  unreported: number;
  /** What can be spent before new tasks are refused. The overall budget bounds a caller's too. */
  left?: number;
}

/** What the plugin offers as `host.services.get('budgets')`. */
export interface BudgetsService {
  today(): Promise<{ budgets: Budget[]; endsAt: Date }>;
}

declare module '../../core/index.js' {
  interface Services {
    budgets: BudgetsService;
  }
}

type Rows = Awaited<ReturnType<UsageService['since']>>;

const sumOf = (rows: Rows, name: 'totalTokens' | 'unreported'): number =>
  rows.reduce((sum, row) => sum + row[name], 0);

function budgetsOf(options: Options, today: Rows): Budget[] {
  const overallLeft = (options.tokensPerDay ?? Infinity) - sumOf(today, 'totalTokens');
  const limits = [[undefined, options] as const, ...Object.entries(options.callers ?? {})];
  return limits
    .filter(([, { tokensPerDay, tokensPerTask }]) => (tokensPerDay ?? tokensPerTask) !== undefined)
    .map(([caller, { tokensPerDay, tokensPerTask = options.tokensPerTask }]) => {
      const rows = today.filter((row) => caller === undefined || row.caller === caller);
      const [spent, unreported] = [sumOf(rows, 'totalTokens'), sumOf(rows, 'unreported')];
      const left = Math.max(Math.min((tokensPerDay ?? Infinity) - spent, overallLeft), 0);
      return { caller, tokensPerDay, tokensPerTask, spent, unreported, ...(left < Infinity && { left }) };
    });
}

const counted = (count: number): string => `${count.toLocaleString('en-US')} tokens`;

/** It does not say how much has been spent, since that is other callers' business too. */
function daySpent(whose: string, limit: number, endsAt: Date): RouterError {
  return new RouterError(
    'BUDGET_EXCEEDED',
    `${whose} budget of ${counted(limit)} a day is spent, so nothing was started. The day ends at ${endsAt.toISOString()}.`,
    { retryable: true, retryAfterSeconds: Math.max((endsAt.getTime() - Date.now()) / 1000, 1) },
  );
}

function taskSpent(used: number, limit: number): RouterError {
  return new RouterError(
    'BUDGET_EXCEEDED',
    `The task has used ${counted(used)}, past its budget of ${counted(limit)}, so it was stopped. ` +
      'Send a follow-up to go on, or raise tokensPerTask.',
  );
}

/** Why the caller can start no task today, if that is so. */
async function refusalFor(
  caller: string,
  options: Options,
  usage: UsageService,
): Promise<RouterError | undefined> {
  const overall = options.tokensPerDay ?? Infinity;
  const own = options.callers?.[caller]?.tokensPerDay ?? Infinity;
  if (Math.min(overall, own) === Infinity) return undefined;
  const { rows, endsAt } = await usage.today();
  const spentIn = (some: Rows): number => sumOf(some, 'totalTokens');
  if (spentIn(rows.filter((row) => row.caller === caller)) >= own) return daySpent('Your', own, endsAt);
  return spentIn(rows) >= overall ? daySpent("The router's", overall, endsAt) : undefined;
}

async function hasBegun(router: Router, { taskId, caller, agent }: Preparation): Promise<boolean> {
  const statuses = await router.timeline({ id: taskId }, { caller, agent });
  return statuses.some(({ state }) => state === 'TASK_STATE_WORKING');
}

function limitDays(router: Router, options: Options, usage: UsageService): void {
  const { admit, prepare } = router.hooks.task;
  admit.tapPromise('budgets', async ({ caller, isAnswer, message }) => {
    // A message that names a task answers or steers it.
    if (isAnswer || message.taskId !== undefined) return;
    const refusal = await refusalFor(caller, options, usage);
    if (refusal) throw refusal;
  });
  // A full queue would else spend any amount. This comes first, so that no worktree is made in vain.
  prepare.tapPromise({ name: 'budgets', stage: -1 }, async (preparation) => {
    const refusal = await refusalFor(preparation.caller, options, usage);
    if (refusal && !(await hasBegun(router, preparation))) throw refusal;
  });
}

function limitTasks(router: Router, options: Options, usage: UsageService): void {
  router.hooks.task.event.tap('budgets', (event, { caller }) => {
    // An event that ends its task leaves nothing to stop.
    if ('artifact' in event || !event.usage || isTerminal(event.status.state)) return event;
    const limit = options.callers?.[caller]?.tokensPerTask ?? options.tokensPerTask ?? Infinity;
    const used = usage.totalOf(event.usage);
    if (used > limit) throw taskSpent(used, limit);
    return event;
  });
}

/** A misspelt name would limit nobody. It is no error, since a plugin need not list the callers that it lets in. */
function unknownCallers({ callers = {} }: Options, host: Host): Finding[] {
  const service = host.services.get('callers');
  const knownLike = (name: string): string[] => [
    DEFAULT_CALLER,
    ...(service?.listed ?? []).map(({ caller, isPrefix }) => (isPrefix ? caller + name : caller)),
  ];
  return Object.keys(callers)
    .filter((name) => name !== DEFAULT_CALLER && !service?.isListed(name))
    .map((name) => ({
      id: 'budget_caller',
      ok: true,
      warning: true,
      message: `A budget names the caller ${JSON.stringify(name)}, whom the config does not list. ${suggest(name, knownLike(name))}`,
    }));
}

/**
 * Caps the tokens of a day and of a task, overall and for single callers.
 *
 * @example
 * plugins: [budgets({ tokensPerTask: 2_000_000, callers: { alice: { tokensPerDay: 20_000_000 } } })]
 */
export const budgets = defineFactory(Options, (options): Plugin => ({
  name: 'budgets',
  setup(router, host) {
    const usage = host.services.get('usage');
    if (!usage) throw new Error('The router counts no usage.');
    host.services.provide('budgets', {
      async today() {
        const { rows, endsAt } = await usage.today();
        return { budgets: budgetsOf(options, rows), endsAt };
      },
    });
    const limits = [options, ...Object.values(options.callers ?? {})];
    if (limits.some(({ tokensPerDay }) => tokensPerDay !== undefined)) limitDays(router, options, usage);
    if (limits.some(({ tokensPerTask }) => tokensPerTask !== undefined)) limitTasks(router, options, usage);
  },
  start(_router, host) {
    for (const { message } of unknownCallers(options, host)) host.log.warn(message);
  },
  check: (_router, host) => unknownCallers(options, host),
}));

export default budgets;
