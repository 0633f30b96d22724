import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import {
  isTerminal,
  OPERATOR,
  outcomeOf,
  type Router,
  stateName,
  TASK_STATES,
  usageOf,
} from '../../core/index.js';

const SECONDS = [0.1, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600];
const OPEN_STATES = TASK_STATES.filter((state) => !isTerminal(state));
const TOKEN_KINDS = { input: 'inputTokens', cached_input: 'cachedInputTokens', output: 'outputTokens' };

/** No label holds what a caller or an agent has written, so their number is bounded. */
export function measure(router: Router): Registry {
  const registry = new Registry();
  const named = (name: string, help: string, ...labelNames: string[]) => ({
    name: `a2a_router_${name}`,
    help,
    labelNames: ['agent', ...labelNames],
    registers: [registry],
  });

  const ended = new Counter(named('tasks_ended_total', 'Tasks that have ended.', 'state'));
  const unknown = new Counter(
    named('outcomes_unknown_total', 'Tasks that have ended with no proof of their outcome.'),
  );
  const questions = new Counter(
    named('questions_total', 'Questions and approvals that were put to callers.'),
  );
  const tokens = new Counter(
    named('tokens_total', 'Model tokens of ended tasks, where the agent reports them.', 'kind'),
  );
  const duration = new Histogram({
    ...named('task_duration_seconds', 'From the first message to the end.'),
    buckets: SECONDS,
  });
  new Gauge({
    ...named('tasks_open', 'Tasks that have not ended.', 'state'),
    async collect() {
      for (const agent of router.agents) {
        for (const status of OPEN_STATES) {
          const { totalSize } = await router.listTasks({ status, pageSize: 1 }, { caller: OPERATOR, agent });
          this.set({ agent, state: stateName(status) }, totalSize);
        }
      }
    },
  });

  // A rate needs the sample before the first event.
  for (const agent of router.agents) {
    for (const counter of [unknown, questions]) counter.inc({ agent }, 0);
    for (const state of TASK_STATES.filter(isTerminal)) ended.inc({ agent, state: stateName(state) }, 0);
  }

  router.hooks.task.settled.tap('telemetry', ({ agent, task }) => {
    const { status, metadata } = task;
    if (!isTerminal(status.state)) {
      questions.inc({ agent });
      return;
    }
    ended.inc({ agent, state: stateName(status.state) });
    duration.observe(
      { agent },
      (Date.parse(status.timestamp) - Date.parse(String(metadata.createdAt))) / 1000,
    );
    const { isUnknown, mayStillRun } = outcomeOf(task);
    if (isUnknown || mayStillRun) unknown.inc({ agent });
    const usage = usageOf(task);
    for (const [kind, key] of Object.entries(TOKEN_KINDS)) {
      const used = usage[key];
      if (used !== undefined && used >= 0) tokens.inc({ agent, kind }, used);
    }
  });
  return registry;
}
