import type { BudgetsView, BudgetView } from '../../api/usage.js';
import { Text } from '../text.js';
import { number } from '../wording.js';
import { atLeast, limit, When } from './figures.js';
import { Table } from './table.js';

function Left({ budget: { left, spent } }: { budget: BudgetView }) {
  if (left === undefined) return limit(left);
  if (left === 0) return <span class="badge failed">Nothing left</span>;
  return (
    <>
      <meter aria-label="Share that is left" value={left / (left + spent)} /> {number(left)}
    </>
  );
}

export function Budgets({ budgets, caller }: { budgets?: BudgetsView; caller?: string }) {
  if (!budgets?.rows.length) {
    return (
      <p>
        No budget is set{budgets && caller && ' for this caller'}. The <code>budgets</code> plugin caps the
        tokens of a day and of a task.
      </p>
    );
  }
  return (
    <>
      <Table
        labels={['Caller', 'Tokens a task', 'Tokens a day', 'Spent today', 'Left today']}
        names={1}
        rows={budgets.rows.map((budget) => [
          budget.caller === undefined ? <i>All callers together</i> : <Text text={budget.caller} exact />,
          limit(budget.tokensPerTask),
          limit(budget.tokensPerDay),
          atLeast(budget.spent, budget.unreported),
          <Left budget={budget} />,
        ])}
      />
      <p class="about">
        The day ends at midnight in UTC, which here is <When time={budgets.dayEndsAt} />. Budgets count only
        the tokens that agents report.
      </p>
    </>
  );
}
