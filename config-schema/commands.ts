import { ConfigError, type Command, problemsOf, type RouterConfig, Type } from '../core/index.js';
import { problemsUnder } from '../core/model/validation.js';

const Help = Type.Optional(Type.Record(Type.String(), Type.String()));
const Commands = Type.Array(
  Type.Object(
    {
      name: Type.Refine(
        Type.String(),
        (name) => /^[a-z][a-z\d-]*$/.test(name),
        () => 'must be lower-case letters, digits and -, a letter first',
      ),
      description: Type.String(),
      arguments: Help,
      options: Help,
      run: Type.Refine(
        Type.Unknown(),
        (run) => typeof run === 'function',
        () => 'must be a function',
      ),
    },
    { additionalProperties: false },
  ),
);

export interface ConfiguredCommand {
  command: Command;
  /** Its key path in the config. */
  path: string;
}

/** The commands of a config's backends and plugins. One that serves several agents brings its commands once. */
export function commandsOf({ agents, plugins = [] }: RouterConfig, file?: string): ConfiguredCommand[] {
  const backends = Object.entries(agents).flatMap(([name, { backend, fallback }]) => [
    { member: backend, path: `agents.${name}.backend` },
    ...(fallback ? [{ member: fallback, path: `agents.${name}.fallback` }] : []),
  ]);
  const members = [
    ...plugins.map((member, at) => ({ member, path: `plugins[${at}]` })),
    ...backends,
    ...backends.flatMap(({ member: { plugins: needed = [] }, path }) =>
      needed.map((member, at) => ({ member, path: `${path}.plugins[${at}]` })),
    ),
  ];
  const problems = members.flatMap(({ member, path }) =>
    problemsUnder(`${path}.commands`, problemsOf(Commands, member.commands ?? [])),
  );
  if (problems.length > 0) throw new ConfigError(problems, file);

  const commands = new Map<string, ConfiguredCommand>();
  for (const { member, path } of members) {
    for (const [at, command] of (member.commands ?? []).entries()) {
      const key = `${command.name} ${member.name}`;
      if (!commands.has(key)) commands.set(key, { command, path: `${path}.commands[${at}]` });
    }
  }
  return [...commands.values()];
}
