import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { stateBase, stateDirOverride } from '../../../config-schema/places.js';
import { firstSet } from '../../../config-schema/variables.js';
import { isInside, resolvePath } from '../../../core/control/index.js';
import { messageOf } from '../../../core/index.js';
import { canAsk, note } from '../../output/terminal.js';
import { agentsNamed, codingAgents, HERMES, type KnownAgent } from './agents.js';
import { agrees, ask, usage } from './questions.js';
import { wantsWorktrees, type WorktreeFlags, type Worktrees, worktreesOf } from './worktrees.js';

const DIRECTIONS = ['inbound', 'outbound', 'both'] as const;
type Direction = (typeof DIRECTIONS)[number];

/** The flags that say what a new config should be. */
export interface ConfigFlags extends WorktreeFlags {
  direction?: Direction;
  agent?: string[];
  workspace?: string;
  sandbox?: string;
  port?: number;
  hermesUrl?: string;
}

export interface Choices extends Omit<ConfigFlags, 'direction' | 'agent' | keyof WorktreeFlags> {
  /** The agents to serve over A2A. */
  served: KnownAgent[];
  /** The agents that get MCP tools. */
  delegated: KnownAgent[];
  stateDir?: string;
  worktrees?: Worktrees;
}

const titlesOf = (agents: KnownAgent[]): string =>
  new Intl.ListFormat('en').format(agents.map(({ title }) => title));

async function askDirection(): Promise<Direction> {
  const menu =
    '1  Serve coding agents over A2A (inbound)\n2  Let them delegate, to each other or to Hermes (outbound)\n3  Both\nWhich? [1] ';
  const typed = (await ask(menu, '--direction inbound, outbound or both')).toLowerCase() || '1';
  return DIRECTIONS.find((name, at) => typed === name || typed === String(at + 1)) ?? askDirection();
}

function impliedDirection(
  { agent, workspace, port }: ConfigFlags,
  registers: boolean,
): Direction | undefined {
  if (!registers) return agent || workspace !== undefined ? 'inbound' : undefined;
  // Agents that only clients call need no port, and so no router that the user keeps running.
  return (agent ? port : workspace) === undefined ? 'outbound' : 'both';
}

async function askAgents(coding: KnownAgent[], direction: Direction): Promise<KnownAgent[]> {
  const installed = coding.filter(({ isInstalled }) => isInstalled);
  const names = installed.map(({ name }) => name).join(' ');
  const question = direction === 'inbound' ? 'should be served' : 'should take jobs, of these and hermes';
  const typed = await ask(
    `Found ${titlesOf(installed)}. Which agents ${question}? [${names}] `,
    '--agent NAME',
  );
  try {
    return agentsNamed(typed || names, coding);
  } catch (error) {
    note(messageOf(error));
    return askAgents(coding, direction);
  }
}

/** Unless the user names agents, Codex is served, or else those that are installed, and Hermes takes the jobs. */
async function agentsFor(
  flags: ConfigFlags,
  direction: Direction,
): Promise<Pick<Choices, 'served' | 'delegated'>> {
  const coding = await codingAgents();
  const [codex, ...presets] = coding;
  const others = presets.filter(({ isInstalled }) => isInstalled);
  const isOnlyHermes = direction === 'outbound' && flags.hermesUrl !== undefined;
  let named = flags.agent && agentsNamed(flags.agent.join(), coding);
  if (!named && others.length > 0 && !isOnlyHermes) {
    if (canAsk()) named = await askAgents(coding, direction);
    else if (codex.isInstalled || direction === 'outbound')
      note(`Found ${titlesOf(others)}, which --agent puts into a new config.`);
  }

  const served =
    named?.filter((agent) => agent !== HERMES) ??
    (codex.isInstalled || others.length === 0 ? [codex] : others);
  if (direction === 'inbound' ? named?.includes(HERMES) : direction === 'both' && served.length === 0)
    throw usage(
      'Hermes is not served, only delegated to. Give --direction outbound, or name a coding agent too.',
    );
  const delegated = [
    ...new Set([...(named ?? [HERMES]), ...(flags.hermesUrl === undefined ? [] : [HERMES])]),
  ];
  return {
    served: direction === 'outbound' ? [] : served,
    delegated: direction === 'inbound' ? [] : delegated,
  };
}

async function workspaceOf(titles: string, named?: string): Promise<string> {
  const given =
    named ?? (await ask(`Which folder should ${titles} work in? [${process.cwd()}] `, '--workspace FOLDER'));
  // A folder that is dropped on a terminal comes in quotes.
  const workspace = resolvePath(process.cwd(), given.replace(/^(['"])(.*)\1$/, '$2'));
  if (existsSync(workspace) && statSync(workspace).isDirectory()) return workspace;
  if (named !== undefined) throw usage(`${workspace} is not a folder. Nothing was written.`);
  note(`${workspace} is not a folder.`);
  return workspaceOf(titles);
}

/** What the config at `file` should be. In a terminal it asks for what the flags do not give. */
export async function choicesOf(
  flags: ConfigFlags & { config?: string; register?: boolean },
  file: string,
): Promise<Choices> {
  const direction =
    flags.direction ?? impliedDirection(flags, flags.register === true) ?? (await askDirection());
  const agents = await agentsFor(flags, direction);
  const stateDir = stateDirOverride() ?? (flags.config === undefined ? join(stateBase(), 'main') : undefined);
  const choices = { ...agents, stateDir, port: flags.port, hermesUrl: flags.hermesUrl };
  const working = [...new Set([...agents.served, ...agents.delegated])].filter((agent) => agent !== HERMES);
  if (working.length === 0 && wantsWorktrees(flags))
    throw usage('Only a coding agent has worktrees. Name one with --agent.');
  if (working.length === 0) return choices;

  const titles = titlesOf(working);
  const named = flags.workspace ?? firstSet('CODEX_WORKSPACE_ROOT')?.value;
  const workspace = await workspaceOf(titles, named);
  let sandbox = flags.sandbox ?? firstSet('A2A_ROUTER_SANDBOX')?.value;
  if (named === undefined && !wantsWorktrees(flags))
    sandbox ??= (await agrees(`May ${titles} change files there?`)) ? 'workspace-write' : 'read-only';
  const reached = [file, stateDir ?? file].find((path) => isInside(path, workspace));
  if (reached !== undefined && sandbox !== 'read-only')
    throw usage(
      `${reached} would lie in the workspace, where ${titles} could rewrite it. Choose a narrower workspace, or --sandbox read-only.`,
    );
  const worktrees = await worktreesOf(flags, workspace, sandbox !== 'read-only');
  // Codex's own setting may be to only read, and a worktree is there to be written.
  if (worktrees) sandbox ??= 'workspace-write';
  return { ...choices, workspace, sandbox, worktrees };
}
