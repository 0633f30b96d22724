import type { Backend } from '../api/backend.js';
import type { Agent } from '../api/config.js';
import { ConfigError, errors, RouterError } from '../api/errors.js';
import { problemsUnder } from '../model/validation.js';
import type { Plugin } from '../api/plugin.js';

/** A backend or a plugin, and its key path in the config. */
export interface Member<T extends Backend | Plugin> {
  member: T;
  path: string;
}

/** Every backend once, even if several agents share it. */
export function backendsOf(agents: Iterable<Agent>): (Member<Backend> & { hasFallback: boolean })[] {
  const uses = [...agents].flatMap(({ name, backend, fallback }) => [
    { member: backend, path: `agents.${name}.backend`, hasFallback: fallback !== undefined },
    ...(fallback ? [{ member: fallback, path: `agents.${name}.fallback`, hasFallback: false }] : []),
  ]);
  return uses.filter((use) => uses.find(({ member }) => member === use.member) === use);
}

/** The plugins of every router, then the config's, then those that backends need and the config lacks. */
export function pluginsOf(
  listed: Plugin[],
  backends: Member<Backend>[],
  standard: Plugin[],
): Member<Plugin>[] {
  const plugins = listed.map((member, at) => ({ member, path: `plugins[${at}]` }));
  for (const { member: backend, path } of backends) {
    for (const member of backend.plugins ?? [])
      if (!plugins.some((known) => known.member.name === member.name)) plugins.push({ member, path });
  }
  return [...standard.map((member) => ({ member, path: '' })), ...plugins];
}

/** What a member threw at start, told with its place in the config. */
export function startError(
  error: unknown,
  { member, path }: Member<Backend | Plugin>,
  file?: string,
): RouterError {
  if (error instanceof ConfigError) return new ConfigError(problemsUnder(path, error.problems), file);
  return error instanceof RouterError
    ? error
    : errors.startFailed(`${path} ("${member.name}")`.trim(), error);
}

/** The lines that `start` prints. With several agents, a backend's lines carry its agent's name. */
export function factsOf(agents: Agent[], plugins: Plugin[] = []): Record<string, string> {
  const ofPlugins = plugins.flatMap((plugin) => Object.entries(plugin.facts?.() ?? {}));
  const ofBackends = agents.flatMap(({ name, backend }) =>
    Object.entries(backend.describe?.().facts ?? {}).map(
      ([label, value]) => [agents.length > 1 ? `${label} (${name})` : label, value] as const,
    ),
  );
  return Object.fromEntries([...ofPlugins, ...ofBackends]);
}
