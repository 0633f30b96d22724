import {
  type AdmitRequest,
  defineFactory,
  type Host,
  isTerminal,
  outcomeOf,
  type Plugin,
  type Router,
  RouterError,
  type Static,
  Type,
} from '../../core/index.js';
import { HourlyBudget } from './budget.js';
import { chainIn, putChain } from './chain.js';
import { Rounds } from './rounds.js';

const DEFAULTS = { maxDepth: 4, maxRounds: 8, turnsPerHour: 100 };
const DO_IT_YOURSELF = 'Nothing was started. Do the work yourself, or answer with what you have.';

const limit = (description: string, fallback?: number) =>
  Type.Optional(Type.Integer({ minimum: 1, default: fallback, description }));

const Options = Type.Object({
  enabled: Type.Optional(Type.Boolean({ default: true })),
  maxDepth: limit('Agents that one request may pass.', DEFAULTS.maxDepth),
  maxRounds: limit(
    'Delegations in a row that each began during the one before, to an agent that drops the chain.',
    DEFAULTS.maxRounds,
  ),
  turnsPerHour: limit('Turns that a context may have in an hour.', DEFAULTS.turnsPerHour),
  maxTurns: limit('Messages that a context may take in all.'),
});
type Options = Static<typeof Options>;

const cycle = (why: string): RouterError => new RouterError('DELEGATION_CYCLE', `${why} ${DO_IT_YOURSELF}`);
const overBudget = (why: string): RouterError => new RouterError('TURN_BUDGET_EXCEEDED', why);

function extendChain(
  request: AdmitRequest,
  router: Router,
  host: Host,
  rounds: Rounds,
  options: Options,
): void {
  const { maxDepth = DEFAULTS.maxDepth, maxRounds = DEFAULTS.maxRounds } = options;
  const { agent, baggage } = request;
  const hop = `${agent}@${host.routerId}`;
  const chain = chainIn(baggage);
  const { hops = [], since = Date.now() } = chain ?? {};
  if (hops.includes(hop))
    throw cycle(`This request came from "${agent}", so giving it back would go round in a circle.`);
  if (hops.length >= maxDepth)
    throw cycle(`This request has passed ${hops.length} agents, which is the limit.`);

  const isOverMcp = host.services.get('mcp')?.sourceOf(request.metadata) !== undefined;
  const mayGetLost = chain && isOverMcp && !router.describe(agent).passesBaggage;
  const round = mayGetLost ? rounds.next(agent, since) : undefined;
  if (round !== undefined && round > maxRounds) {
    throw cycle(`"${agent}" and you seem to hand work to each other: this is round ${round} of that.`);
  }
  putChain(baggage, { hops: [...hops, hop], since, round });
}

function checkBudget(request: AdmitRequest, router: Router, budget: HourlyBudget, options: Options): void {
  const { turnsPerHour = DEFAULTS.turnsPerHour, maxTurns = Infinity } = options;
  if ((request.context?.turns ?? 0) >= maxTurns)
    throw overBudget(`This context has had its ${maxTurns} messages. Start a new one.`);
  // An approval is no new turn for Codex, and a long job may need many.
  if (request.isAnswer && router.describe(request.agent).passesBaggage) return;
  if (!budget.take(request)) {
    throw overBudget(
      `This context has had ${turnsPerHour} turns within an hour, which looks like a loop. Wait before you go on.`,
    );
  }
}

/**
 * Keeps agents from handing work to each other without end. A config gets it unless it lists one itself.
 *
 * @example
 * plugins: [loopGuard({ turnsPerHour: 500 })]
 */
export const loopGuard = defineFactory(Options, (options): Plugin => ({
  name: 'loop-guard',
  setup(router, host) {
    if (options.enabled === false) return;
    const rounds = new Rounds();
    const budget = new HourlyBudget(options.turnsPerHour ?? DEFAULTS.turnsPerHour);
    const { admit, prepare, settled } = router.hooks.task;
    admit.tap('loop-guard', (request) => {
      extendChain(request, router, host, rounds, options);
      checkBudget(request, router, budget, options);
    });
    let isFollowing = false;
    prepare.tap('loop-guard', ({ taskId, agent, baggage }) => {
      const round = chainIn(baggage)?.round;
      if (round === undefined) return;
      rounds.began(taskId, agent, round);
      // A tap of this hook has the router store a note with every task, which most never need.
      if (isFollowing) return;
      isFollowing = true;
      settled.tap('loop-guard', ({ task }) => {
        const { mayStillRun, isUnknown } = outcomeOf(task);
        if (isTerminal(task.status.state)) rounds.ended(task.id, mayStillRun || isUnknown);
      });
    });
  },
}));

export default loopGuard;
