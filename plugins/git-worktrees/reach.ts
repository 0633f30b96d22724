import { resolve } from 'node:path';
import { type diffs, fileRules, type Reach } from '../../adapters/kits/agent/index.js';
import { type ContextKey, DEFAULT_CALLER, type Host, type Router } from '../../core/index.js';
import { type Options, settingsOf } from './options.js';
import type { Worktree } from './worktree/worktree.js';

export interface Setting {
  router: Router;
  host: Host;
  options: Options;
  repositories: diffs.Repositories;
}

/** The router has several callers, so a repository may hold the work of others. */
export function isShared(router: Router, caller: string): boolean {
  return caller !== DEFAULT_CALLER || router.hooks.authenticate.taps.length > 0;
}

/** The repositories that are not the caller's, and the git folders that hold the branches of other callers. */
async function workOfOthers(
  { router, host, options, repositories }: Setting,
  caller: string,
): Promise<string[]> {
  const all = [
    ...Object.keys(options.repositories ?? {}).map((name) => settingsOf(options, host, name, '')),
    ...(options.agents ?? router.agents)
      .flatMap((agent) => router.describe(agent).workspace ?? [])
      .map((workspace) => settingsOf(options, host, undefined, workspace)),
  ].filter((settings) => settings !== undefined);
  const paths = all.map(async ({ path, callers }) => {
    const isTheirs = callers?.includes(caller) ?? true;
    if (isTheirs && !isShared(router, caller)) return [];
    const args = ['rev-parse', '--path-format=absolute', '--git-common-dir', '--show-cdup'];
    // One that is no repository any more is hidden all the same.
    const found = await repositories.git(args, { cwd: path }).catch(() => '');
    const [gitDir = '', wayUp = ''] = String(found).split('\n');
    return [gitDir, ...(isTheirs ? [] : [resolve(fileRules.realPaths([path])[0] ?? path, wayUp)])].filter(
      Boolean,
    );
  });
  return (await Promise.all(paths)).flat();
}

/** What a context's agent, its `setup` and its `check` may reach besides the worktree, and what they must not. */
export async function reachOf(setting: Setting, { caller }: ContextKey, worktree: Worktree): Promise<Reach> {
  const [reach, others] = await Promise.all([
    worktree.openToAgent(isShared(setting.router, caller)),
    workOfOthers(setting, caller),
  ]);
  return { ...reach, hidden: [...new Set([...reach.hidden, ...others])] };
}
