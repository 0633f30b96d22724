import { readFile, rename, writeFile } from 'node:fs/promises';
import { basename, join, sep } from 'node:path';
import type { diffs } from '../../../adapters/kits/agent/index.js';
import { hasCode } from '../../../core/index.js';
import type { Waiting } from './long-step.js';

/** Where a context's worktree is. Each path is settled before the agent first runs, and never read from its files. */
export interface Place {
  /** The owner's `.git` folder. */
  repository: string;
  branch: string;
  /** Holds the files and the agent's git folder, which the agent may write, and the router's own git folder. */
  folder: string;
  /** The worktree's entry in the owner's repository. */
  entry: string;
}

/** How to make a worktree. */
export interface Plan extends Waiting {
  folder: string;
  /** A branch that does not exist yet starts at `base`. If the name is taken, `place.branch` is another. */
  branch: string;
  /** The branch is the context's own, from an earlier worktree. */
  isOwnBranch: boolean;
  base: string;
  /** Patterns of the ignored files to bring along. */
  copy: string[];
  /** Finds the owner's repository of a submodule. */
  find(folder: string): Promise<diffs.Repository>;
}

/** Git names a worktree's entry after this folder, so no two may share a name. */
export const filesIn = (folder: string): string => join(folder, basename(folder));
export const ownIn = (folder: string): string => join(folder, 'git');
export const stateDirOf = (folder: string): string =>
  folder.slice(0, folder.lastIndexOf(`${sep}worktrees${sep}`));

/** The content of a file that only the router writes, or nothing if there is none yet. */
export function textIn(file: string): Promise<string> {
  return readFile(file, 'utf8').catch((error: unknown) => {
    if (!hasCode(error, 'ENOENT')) throw error;
    return '';
  });
}

export async function readJson<T>(file: string, fallback: T): Promise<T> {
  const text = await textIn(file);
  return text === '' ? fallback : (JSON.parse(text) as T);
}

/** A crash leaves the old content or the new. */
export async function replaceText(file: string, text: string): Promise<void> {
  await writeFile(`${file}.new`, text);
  await rename(`${file}.new`, file);
}

export const writeJson = (file: string, value: unknown): Promise<void> =>
  replaceText(file, JSON.stringify(value));
