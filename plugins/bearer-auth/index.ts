import { rateLimit, RequestsPerMinute, tokenMatcher } from '../../adapters/kits/http/index.js';
import {
  ConfigError,
  defineFactory,
  type Host,
  type Plugin,
  type Problem,
  type Router,
  type Static,
  suggest,
  Type,
  VariableName,
} from '../../core/index.js';

const Caller = Type.Object(
  {
    tokenEnv: VariableName({ description: "The environment variable that holds the caller's token." }),
    agents: Type.Optional(
      Type.Array(Type.String(), {
        minItems: 1,
        description: 'The agents that it may call. By default, all.',
      }),
    ),
    requestsPerMinute: RequestsPerMinute,
  },
  { additionalProperties: false },
);
const Options = Type.Object({ callers: Type.Record(Type.String(), Caller, { minProperties: 1 }) });
type Callers = [name: string, Static<typeof Caller>][];

function problemsOf(callers: Callers, router: Router, host: Host): Problem[] {
  return callers.flatMap(([name, { tokenEnv, agents = [] }]) => {
    const token = host.secret(tokenEnv);
    const [first] = callers.find(([, other]) => host.secret(other.tokenEnv) === token) ?? [];
    const problem = (key: string, message: string): Problem => ({ path: `callers.${name}.${key}`, message });
    return [
      ...(token === undefined
        ? [problem('tokenEnv', `${tokenEnv} is unset or empty. Set it to a long random value.`)]
        : []),
      ...(token !== undefined && first !== name
        ? [problem('tokenEnv', `holds the same token as that of "${first ?? ''}". Give each caller its own.`)]
        : []),
      ...agents
        .filter((agent) => !router.agents.includes(agent))
        .map((agent) => problem('agents', `"${agent}" is not an agent. ${suggest(agent, router.agents)}`)),
    ];
  });
}

/**
 * Gives each caller a token, a list of agents and a rate limit. To one caller, the tasks of another do not exist.
 *
 * @example
 * plugins: [bearerAuth({ callers: { alice: { tokenEnv: 'ALICE_TOKEN', agents: ['codex'] } } })]
 */
export const bearerAuth = defineFactory(Options, (options): Plugin => {
  const callers = Object.entries(options.callers);
  return {
    name: 'bearer-auth',
    secrets: callers.map(([, { tokenEnv }]) => tokenEnv),
    callers: callers.map(([caller, { agents }]) => ({ caller, agents })),
    setup(router, host) {
      const callerWith = tokenMatcher(
        callers.map(([caller, { tokenEnv, agents, requestsPerMinute }]) => [
          host.secret(tokenEnv) ?? '',
          { identity: { caller, agents }, count: rateLimit(requestsPerMinute) },
        ]),
      );
      router.hooks.authenticate.tap('bearer-auth', ({ token }) => {
        const found = token === undefined ? undefined : callerWith(token);
        found?.count(found.identity.caller);
        return found?.identity;
      });
      // After the tap, so that `doctor` does not also find the entries unprotected.
      const problems = problemsOf(callers, router, host);
      if (problems.length > 0) throw new ConfigError(problems);
    },
    facts: () => ({ Callers: callers.map(([name]) => name).join(', ') }),
  };
});

export default bearerAuth;
