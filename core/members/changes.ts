import { isDeepStrictEqual } from 'node:util';
import type { Agent } from '../api/config.js';
import type { Plugin } from '../api/plugin.js';
import { hasRecipe, isMadeAlike } from '../api/recipe.js';
import type { ConfigChange } from '../api/reload.js';
import type { Plan } from './plan.js';

type Compare<T> = (before: T, after: T) => ConfigChange['change'] | undefined;

const byValue: Compare<unknown> = (before, after) =>
  isDeepStrictEqual(before, after) ? undefined : 'changed';

const byRecipe: Compare<{ name: string } | undefined> = (before, after) => {
  if (!before || !after) return byValue(before, after);
  if (isMadeAlike(before, after)) return undefined;
  return hasRecipe(before) || hasRecipe(after) || before.name !== after.name ? 'changed' : 'restarted';
};

const byAgent: Compare<Agent> = (before, after) => {
  const settingsOf = (agent: Agent) => ({ ...agent, backend: null, fallback: null, failedToStart: null });
  return (
    byValue(settingsOf(before), settingsOf(after)) ??
    byRecipe(before.backend, after.backend) ??
    byRecipe(before.fallback, after.fallback)
  );
};

/** Several plugins may have one name. */
const byPlugins: Compare<Plugin[]> = (before, after) =>
  byValue(before.length, after.length) ??
  // A reload that would change the store has been refused.
  before.map((one, at) => (one.storage ? undefined : byRecipe(one, after[at]))).find(Boolean);

/** What differs between two configs, for the owner to read. */
export function changesBetween(running: Plan, next: Plan): ConfigChange[] {
  function compare<T>(kind: ConfigChange['kind'], of: (plan: Plan) => Iterable<[string, T]>, by: Compare<T>) {
    const [before, after] = [new Map(of(running)), new Map(of(next))];
    return [...new Set([...before.keys(), ...after.keys()])].flatMap((name) => {
      const [was, is] = [before.get(name), after.get(name)];
      if (was === undefined && is === undefined) return [];
      const change = was === undefined ? 'added' : is === undefined ? 'removed' : by(was, is);
      return change ? { kind, name, change } : [];
    });
  }
  const listed = ({ config }: Plan): Plugin[] => config.plugins ?? [];
  const named = (plan: Plan, name: string): Plugin[] => listed(plan).filter((one) => one.name === name);
  const callers = (plan: Plan) =>
    listed(plan)
      .flatMap((plugin) => plugin.callers ?? [])
      .map((one): [string, unknown] => [one.isPrefix ? `${one.caller}*` : one.caller, one]);
  const settings = ({ config }: Plan) =>
    Object.entries<unknown>({ ...config, stateDir: 0, agents: 0, plugins: 0 });
  return [
    ...compare('agent', ({ agents }) => agents, byAgent),
    ...compare('plugin', (plan) => listed(plan).map(({ name }) => [name, named(plan, name)]), byPlugins),
    ...compare('caller', callers, byValue),
    ...compare('secret', ({ secrets }) => Object.entries(secrets.all), byValue),
    ...compare('setting', settings, byValue),
  ];
}
