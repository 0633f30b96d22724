import { assume, type Check, type CheckInfo } from './check.js';
import type { BindingCheck } from './checks/binding-check.js';
import {
  bindingChecks,
  cardChecks,
  legacyChecks,
  legacyRestChecks,
  mcpChecks,
  restartCheck,
} from './checks/index.js';
import type { McpSession } from './mcp-session.js';
import type { ConformOptions, Place } from './options.js';
import type { Server } from './server.js';
import { Session, SHARED_TURNS } from './session.js';
import type { Binding } from './wire/client.js';
import { listAt } from './wire/json.js';

/** One check in one place. */
export interface Step {
  check: CheckInfo;
  place: Place | 'card' | 'entry';
  turns: number;
  run(): Promise<void>;
}

const BINDINGS: Binding[] = ['JSONRPC', 'HTTP+JSON', 'GRPC'];

export const isNamedBy = (name: string, id: string): boolean => id === name || id.startsWith(`${name}.`);

export const isChosen = ({ only }: ConformOptions, id: string): boolean =>
  only?.some((name) => isNamedBy(name, id)) ?? true;

function stepOf<Subject>(
  server: Server,
  place: Step['place'],
  check: Check<Subject>,
  use: (run: (subject: Subject) => Promise<void>) => Promise<void>,
): Step {
  const hasPrompt = !check.needs || Boolean(server.prompts[check.needs]);
  return {
    check,
    place,
    turns: hasPrompt ? (check.turns ?? 0) : 0,
    run: () =>
      use(async (subject) => {
        assume(hasPrompt, `no ${String(check.needs)} prompt was given`);
        await check.run(subject);
      }),
  };
}

/** Makes steps that share one session on an interface of the card. */
function stepsOn(server: Server, binding: Binding, version: '1.0' | '0.3'): (check: Check<Session>) => Step {
  const place = (version === '1.0' ? binding : `${binding} 0.3`) as Place;
  let session: Session | undefined;
  return (check) => {
    const step = stepOf(server, place, check, async (run) => {
      const current = (session ??= new Session(server, await server.client(binding, version)));
      await run(current).finally(() => current.tidy());
    });
    return server.interfaceFor(binding, version) ? step : { ...step, turns: 0 };
  };
}

/** The bindings to check, the card's preferred one first. One that was asked for and is missing shows as skips. */
function bindingsOf(server: Server): Binding[] {
  const { bindings } = server.options;
  const interfaces = listAt(server.card, 'supportedInterfaces');
  const rank = (binding: Binding): number => interfaces.indexOf(server.interfaceFor(binding));
  const offered = BINDINGS.filter((binding) => rank(binding) >= 0).sort((a, b) => rank(a) - rank(b));
  return bindings
    ? [...new Set([...offered, ...BINDINGS])].filter((binding) => bindings.includes(binding))
    : offered;
}

/** What will run, in order, and the most turns that it spends on a server that refuses what it should. */
export function planFor(server: Server, mcp?: McpSession): { steps: Step[]; turns: number } {
  const { bindings } = server.options;
  const current = bindingsOf(server).map((binding) => ({
    binding,
    stepFor: stepsOn(server, binding, '1.0'),
  }));
  const appliesTo = ({ on }: BindingCheck, binding: Binding, index: number): boolean =>
    on === 'first' ? index === 0 : (on?.includes(binding) ?? true);

  const steps = [
    ...cardChecks.map((check) => stepOf(server, 'card', check, (run) => run(server))),
    ...current.flatMap(({ binding, stepFor }, index) =>
      bindingChecks.filter((check) => appliesTo(check, binding, index)).map(stepFor),
    ),
    ...legacyChecks.map(stepsOn(server, 'JSONRPC', '0.3')),
    ...legacyRestChecks.map(stepsOn(server, 'HTTP+JSON', '0.3')),
    ...(mcp ? mcpChecks.map((check) => stepOf(server, 'MCP', check, (run) => run(mcp))) : []),
    ...current.slice(0, 1).map(({ stepFor }) => stepFor(restartCheck)),
  ]
    .filter(({ place }) => place === 'card' || (bindings?.some((binding) => binding === place) ?? true))
    .filter(({ check }) => isChosen(server.options, check.id));

  const used = current.filter(({ binding }) => steps.some(({ place }) => place === binding));
  return { steps, turns: steps.reduce((sum, { turns }) => sum + turns, used.length * SHARED_TURNS) };
}
