import { existsSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Approval } from '../../adapters/kits/agent/index.js';
import { isRecord } from '../../core/index.js';

/** What only describes a command: in a request, and in the input of an ACP agent's tool. */
const DESCRIPTIVE = ['reason', 'title', 'toolKind', 'notes'];
const DESCRIPTIVE_INPUT = ['command', 'description', 'timeout'];

/**
 * Not even a folder within it will do: the agent can make a repository there, whose settings `git status` obeys. Links
 * in the request's path are not followed, since the agent could move them afterwards.
 */
function isWorkspace(folder: unknown, workspace: string | undefined): boolean {
  if (workspace === undefined) return false;
  return folder === workspace || (existsSync(workspace) && folder === realpathSync(workspace));
}

/**
 * Anywhere else, git takes the folder itself for a repository once the agent has written `HEAD`, `objects` and `refs`
 * there, and obeys its `config`. An empty `.git` is only a sandbox's mount point.
 */
export function isTopOfRepository(workspace: string | undefined): boolean {
  if (workspace === undefined) return false;
  const git = join(workspace, '.git');
  return (
    existsSync(join(git, 'HEAD')) || (existsSync(git) && statSync(git).isFile() && statSync(git).size > 0)
  );
}

/** The names of what a request asks for besides its command in the workspace. Whatever is not known is among them. */
export function extrasOf({ details, changes }: Approval, workspace: string | undefined): string[] {
  const isHere = (folder: unknown): boolean => isWorkspace(folder, workspace);
  const isHarmlessInput = ([key, value]: [string, unknown]): boolean =>
    key === 'cwd' || key === 'workdir' ? isHere(value) : DESCRIPTIVE_INPUT.includes(key);
  const isHarmless = (key: string, value: unknown): boolean => {
    if (key === 'cwd') return isHere(value);
    if (key === 'paths') return Array.isArray(value) && value.every(isHere);
    if (key === 'input') return isRecord(value) && Object.entries(value).every(isHarmlessInput);
    return DESCRIPTIVE.includes(key);
  };
  const extras = Object.keys(details).filter((key) => !isHarmless(key, details[key]));
  return changes.length > 0 ? [...extras, 'changes'] : extras;
}
