/** Tokens are `null` where they are unknown. */
export interface UsageFigures {
  tasks: number;
  completed: number;
  /** Tasks that reported no tokens. */
  unreported: number;
  workedMs: number;
  inputTokens: number | null;
  cachedTokens: number | null;
  outputTokens: number | null;
  totalTokens: number | null;
}

export interface SpendingView {
  /** Newest day first. */
  rows: ({ day: string; caller: string } & UsageFigures)[];
  total: UsageFigures;
}

export interface BudgetView {
  /** Missing for the budget of all callers together. */
  caller?: string;
  tokensPerDay?: number;
  tokensPerTask?: number;
  spent: number;
  unreported: number;
  left?: number;
}

export interface BudgetsView {
  rows: BudgetView[];
  dayEndsAt: string;
}

export interface ParkedTask {
  id: string;
  title: string;
  agent: string;
  caller: string;
  resumeAt: string;
}

export interface ParkedView {
  /** Those that go on first. */
  rows: ParkedTask[];
  total: number;
  /** Whether there were too many open tasks to look at them all. */
  isPartial: boolean;
}

export interface UsageView {
  /** Missing if the router counts no usage. */
  spending?: SpendingView;
  /** Missing without the `budgets` plugin. */
  budgets?: BudgetsView;
  parked: ParkedView;
}
