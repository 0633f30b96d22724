import { readdirSync, readFileSync, statSync } from 'node:fs';
import { isAbsolute, join, resolve } from 'node:path';
import type { Host } from '../../../../core/index.js';
import type { Reach } from '../turn.js';
import { agentFolders, credentialStores } from './credential-stores.js';
import {
  foldersAbove,
  isWithin,
  outermost,
  pathsToDeny,
  realPaths,
  withLinkedFiles,
  writeRules,
} from './file-rules.js';
import { agentHomes, guardedPaths } from './guarded-paths.js';
import { installationPaths } from './installation-paths.js';

/** Where an agent keeps its login, sessions and settings. Paths are absolute, and need not exist. */
export interface AgentHome {
  /** What it has to write. A missing folder is made. */
  writable: string[];
  /** What it reads of its own and must not change, since the owner's next run of it would obey that: settings, hooks, plugins. */
  readOnly?: string[];
  /** Those of the writable folders that hold its sessions. On Linux each workspace has its own, kept in the state folder. */
  sessions?: string[];
  /** What it does not need of its own folder, such as the owner's history. */
  hidden?: string[];
}

/** What a process may reach. It writes nothing but what is named here and a temp folder of its own. */
export interface Confinement {
  workspace: string;
  sandbox: 'read-only' | 'workspace-write';
  /** Without it, the process has only a loopback of its own. */
  network: boolean;
  home?: AgentHome;
  /** Credential stores, or files in them, that it may read after all. */
  allowRead?: string[];
  /** Names in the workspace that stay read-only, such as the folder of the agent's own permissions. */
  protectedNames?: string[];
  /** What plugins have chosen for the turn. */
  reach?: Reach;
}

/** Real paths that exist. `writable` and `visible` may lie within a `hidden` folder, and `readOnly` within a writable one. */
export interface PathRules {
  writable: string[];
  readOnly: string[];
  hidden: string[];
  visible: string[];
}

/** Git and Codex run what these name outside any sandbox, so they cannot be made either. */
export const ALWAYS_PROTECTED = ['.git', '.codex'];
/** The owner's own agents would run the hooks and servers that these name. */
const AGENT_SETTINGS = [
  '.agents',
  '.claude',
  '.mcp.json',
  '.gemini',
  '.opencode',
  'opencode.json',
  'opencode.jsonc',
];
const REPOSITORY_DEPTH = 3;

/** The `.git` of each repository or submodule near the top of a folder. */
function gitPathsIn(folder: string, depth = REPOSITORY_DEPTH): string[] {
  try {
    return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
      const path = join(folder, entry.name);
      if (entry.name === '.git') return [path];
      return depth > 0 && entry.isDirectory() && entry.name !== 'node_modules'
        ? gitPathsIn(path, depth - 1)
        : [];
    });
  } catch {
    // A folder that this user may not list is closed to the agent too.
    return [];
  }
}

/** What a process must not change within what it may write. */
function protectedPaths({ workspace, sandbox, home, protectedNames = [] }: Confinement): string[] {
  const names = [...ALWAYS_PROTECTED, ...AGENT_SETTINGS, ...protectedNames];
  const inWorkspace =
    sandbox === 'read-only' ? [] : [...names.map((name) => join(workspace, name)), ...gitPathsIn(workspace)];
  return [...inWorkspace, ...(home?.readOnly ?? [])];
}

/** Credentials, and the folders of other agents. The `env` may name another home than the owner's, so both count. */
function secretsOfOthers({ home, allowRead = [] }: Confinement, env: NodeJS.ProcessEnv): string[] {
  const own = realPaths([...(home?.writable ?? []), ...(home?.readOnly ?? [])]);
  const folders = realPaths([...[env, process.env].flatMap(agentFolders), ...agentHomes()]);
  const ownFolders = folders.filter((folder) => own.some((path) => isWithin(path, folder)));
  const allowed = [...own, ...realPaths(allowRead)];
  const isOthers = (path: string): boolean =>
    !allowed.includes(path) && !ownFolders.some((folder) => isWithin(path, folder));
  const stores = realPaths([env, process.env].flatMap(credentialStores)).filter(isOthers);
  return [...realPaths(withLinkedFiles(stores)), ...folders].filter(isOthers);
}

/** The rules for what is on disk now. */
export function pathRules(
  host: Host,
  confinement: Confinement,
  { env, temp }: { env: NodeJS.ProcessEnv; temp: string },
): PathRules {
  const { sandbox, home, allowRead = [], reach } = confinement;
  const [workspace = confinement.workspace] = realPaths([confinement.workspace]);
  const routers = guardedPaths(host);
  const hidden = [
    ...new Set([
      ...realPaths([...routers.hidden, ...(home?.hidden ?? []), ...(reach?.hidden ?? [])]),
      ...secretsOfOthers(confinement, env),
    ]),
  ];
  const work = [workspace, ...(reach?.writable ?? [])];
  // One within another is left out, since the agent could put a link in its place.
  const writable = realPaths(
    outermost([temp, ...(sandbox === 'read-only' ? [] : work), ...(home?.writable ?? [])]),
  );
  const { readOnly } = writeRules(
    [...protectedPaths(confinement), ...routers.readOnly, ...(reach?.readOnly ?? [])],
    {
      exact: writable,
      coarse: [],
    },
  );
  // A visible folder would cover a writable one within it, so it is named entry by entry around that.
  const tree = pathsToDeny([...work, ...(reach?.visible ?? [])], writable);
  const visible = realPaths([...tree, ...allowRead, ...installationPaths()]);
  return { writable, readOnly, hidden, visible };
}

/** The folder that a worktree's `.git` file points to. */
function gitFolderOf(tree: string): string[] {
  const file = join(tree, '.git');
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return [];
  return [
    resolve(
      tree,
      readFileSync(file, 'utf8')
        .replace(/^gitdir: /, '')
        .trim(),
    ),
  ];
}

/** The paths that a process is known to use: those of its rules, its repository, and those that its words and variables name. */
export function neededPaths(
  { writable, visible }: PathRules,
  { workspace, home }: Confinement,
  texts: (string | undefined)[],
): string[] {
  const paths = [
    ...writable,
    ...visible,
    ...(home?.readOnly ?? []),
    workspace,
    ...[workspace, ...foldersAbove(workspace)].flatMap(gitFolderOf),
    ...texts.flatMap((text) => text?.split(/[:=]/) ?? []).filter((word) => isAbsolute(word)),
  ];
  return [...paths, ...realPaths(paths)];
}
