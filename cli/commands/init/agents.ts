import which from 'which';
import { PRESETS, shortNameOf } from '../../../config-schema/built-ins.js';
import { firstSet } from '../../../config-schema/variables.js';
import { RouterError, suggest } from '../../../core/index.js';

/** An agent that `init` can write into a config. */
export interface KnownAgent {
  /** Its name in the config. */
  name: string;
  title: string;
  /** The preset that runs it. Codex and Hermes have settings of their own. */
  preset?: string;
  isInstalled: boolean;
  /** What the user has to do before the router can start it. */
  lacks?: string;
}

export const HERMES: KnownAgent = { name: 'hermes', title: 'Hermes', isInstalled: false };

const isOnPath = (command: string): boolean => which.sync(command, { nothrow: true }) !== null;

/** Codex, and then the presets. */
export async function codingAgents(): Promise<[KnownAgent, ...KnownAgent[]]> {
  const presets = await Promise.all(
    Object.values(PRESETS).map(async (load) => (await load()).default.preset),
  );
  return [
    { name: 'codex', title: 'Codex', isInstalled: isOnPath(firstSet('CODEX_CLI_BIN')?.value ?? 'codex') },
    ...presets.map(({ name: preset, title, command, install }) => {
      // People know a program by its short name, while the router may start an adapter for it.
      const name = shortNameOf(preset);
      const lacks = isOnPath(command)
        ? undefined
        : `${title} needs \`${command}\` on PATH. Run \`${install}\`.`;
      return { name, title, preset, isInstalled: !lacks || isOnPath(name), lacks };
    }),
  ];
}

/** The agents that a user has named, by either name, with commas or spaces between. `all` is every installed one. */
export function agentsNamed(words: string, coding: KnownAgent[]): KnownAgent[] {
  const known = [...coding, HERMES];
  const agents = (words.toLowerCase().match(/[^,\s]+/g) ?? []).flatMap((word) => {
    if (word === 'all') return coding.filter(({ isInstalled }) => isInstalled);
    const agent = known.find(({ name, preset }) => word === name || word === preset);
    if (agent) return agent;
    const names = known.map(({ name }) => name);
    throw new RouterError('USAGE', `${JSON.stringify(word)} is not a known agent. ${suggest(word, names)}`);
  });
  if (agents.length === 0) throw new RouterError('USAGE', 'No agent is named, or none is installed.');
  return [...new Set(agents)];
}
