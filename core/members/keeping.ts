import { isDeepStrictEqual } from 'node:util';
import type { Backend } from '../api/backend.js';
import { ConfigError } from '../api/errors.js';
import type { Plugin } from '../api/plugin.js';
import { isMadeAlike, isWrittenAlike } from '../api/recipe.js';
import type { Member } from './members.js';
import { type Plan, withMembers } from './plan.js';
import type { Scope } from './scope.js';

/** A store cannot start anew, so one that the config's own code has made is compared by what can be seen of it. */
function isSameOwnStore(one: Backend | Plugin, other: Backend | Plugin): boolean {
  const [before, after] = [one, other].map(
    (made) => 'storage' in made && made.storage && `${made.name} ${made.storage.toString()}`,
  );
  return typeof before === 'string' && before === after && isWrittenAlike(one, other);
}

function isUnchanged(member: Backend | Plugin, fresh: Backend | Plugin, running: Plan, next: Plan): boolean {
  const hasSameValue = (name: string): boolean => running.secrets.value(name) === next.secrets.value(name);
  const isAlike = isMadeAlike(member, fresh) || isSameOwnStore(member, fresh);
  return isAlike && (member.secrets ?? []).every(hasSameValue);
}

/** A plugin that a backend has made for itself may hold on to that backend, so the two start anew together. */
function bringsSamePlugins({ plugins: before = [] }: Backend, { plugins: after = [] }: Backend): boolean {
  return after.every((fresh) => before.some((plugin) => isMadeAlike(plugin, fresh)));
}

/** The running backend for each of the next plan's that has not changed. */
function keptBackends(running: Plan, next: Plan): Map<Backend, Backend> {
  // An agent's process has the environment that it was started with, and a variable in it may have become a secret.
  const [before, after] = [running, next].map(({ secrets }) => secrets.removeFrom(process.env));
  const failed = [...running.agents.values()].flatMap((agent) => (agent.failedToStart ? agent.backend : []));
  const usable = isDeepStrictEqual(before, after) ? running.backends : [];
  return new Map(
    next.backends.flatMap(({ member: fresh, path }) => {
      const found = usable.find((use) => use.path === path)?.member;
      const isKept = found && !failed.includes(found) && isUnchanged(found, fresh, running, next);
      return isKept && bringsSamePlugins(found, fresh) ? [[fresh, found] as const] : [];
    }),
  );
}

function unchangedPlugins(running: Plan, next: Plan): Map<Plugin, Plugin> {
  const left = new Set(running.plugins.flatMap(({ member, path }) => (path ? member : [])));
  return new Map(
    next.plugins.flatMap(({ member: fresh }) => {
      const found = [...left].find((member) => isUnchanged(member, fresh, running, next));
      return found && left.delete(found) ? [[fresh, found] as const] : [];
    }),
  );
}

function assertSameStore(running: Plan, next: Plan, kept: Map<Plugin, Plugin>): void {
  const refuse = (path: string, what: string): never => {
    const message = `${what} cannot change while the router runs. Stop it with \`a2a-router stop --drain\`, and start it again.`;
    throw new ConfigError([{ path, message }], next.options.file);
  };
  if (running.stateDir !== next.stateDir) refuse('stateDir', `The state folder, ${running.stateDir},`);
  const giving = ({ plugins }: Plan): Member<Plugin>[] =>
    plugins.filter(({ member }) => member.storage !== undefined);
  const [changed] = [
    ...giving(next).filter(({ member }) => !kept.has(member)),
    ...giving(running).filter(({ member }) => ![...kept.values()].includes(member)),
  ];
  if (changed) refuse(changed.path, `"${changed.member.name}" gives the store, so it and its secrets`);
  for (const [fresh, member] of kept)
    if (!isMadeAlike(member, fresh))
      next.log.warn(
        { plugin: member.name },
        'the store stays as it is: a change to its values needs a restart',
      );
}

/** The next plan, with the running members in it that can go on as they are. It throws if the store would change. */
export function keepingUnchanged(running: Plan, next: Plan, scopes: Map<object, Scope>): Plan {
  const backends = keptBackends(running, next);
  const plugins = unchangedPlugins(running, next);
  assertSameStore(running, next, plugins);

  const looksOf = ({ agents }: Plan) =>
    [...agents.values()].map(({ name, description }) => [name, description]);
  const hasSameAgents = (): boolean =>
    isDeepStrictEqual(looksOf(running), looksOf(next)) &&
    [running, next].every((plan) => plan.backends.length === backends.size);
  const isKept = (member: unknown): boolean =>
    [...plugins.values(), ...backends.values()].some((one) => one === member);
  const isCurrent = (need: unknown): boolean => {
    if (need === 'agents') return hasSameAgents();
    if (need !== 'everything') return need === undefined || isKept(need);
    const [before = [], after = []] = [running, next].map(({ config }) => config.plugins);
    return hasSameAgents() && before.length === after.length && before.every(isKept);
  };
  // One that is made anew outdates those that rely on it.
  const isOutdated = (member: object): boolean => ![...(scopes.get(member)?.reliesOn ?? [])].every(isCurrent);
  for (let size; size !== plugins.size + backends.size;) {
    size = plugins.size + backends.size;
    for (const [fresh, member] of backends) if (isOutdated(member)) backends.delete(fresh);
    for (const [fresh, member] of plugins)
      if (member.storage === undefined && isOutdated(member)) plugins.delete(fresh);
  }
  const problems = [...next.backends, ...next.plugins]
    .filter(({ member, path }) => path && scopes.has(member) && !isKept(member))
    .map(({ path }) => ({
      path,
      message: 'has to start anew, and is the object that runs. Have the config make a new one.',
    }));
  if (problems.length > 0) throw new ConfigError(problems, next.options.file);
  return withMembers(next, backends, plugins);
}
