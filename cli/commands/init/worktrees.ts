import { proposeWorktrees } from '../../../config-schema/built-ins.js';
import { canAsk, note } from '../../output/terminal.js';
import { agrees, ask, usage } from './questions.js';

/** `false` is the flag's `--no-` form. */
export interface WorktreeFlags {
  worktrees?: boolean;
  copy?: string[] | false;
  check?: string | false;
}

/** The options of `git-worktrees` in a new config. */
export interface Worktrees {
  copy?: string[];
  check?: string;
}

export const wantsWorktrees = ({ worktrees, copy, check }: WorktreeFlags): boolean =>
  worktrees === true || copy !== undefined || check !== undefined;

function warnOfSecrets(copy: string[]): void {
  const files = copy.filter((pattern) => /(^|\/)\.env/.test(pattern));
  if (files.length > 0)
    note(`The agent can read a copied ${files.join(' or ')}, and may send what is in it to its model.`);
}

async function askOr(question: string, proposed: string, flag: string): Promise<string> {
  const typed = await ask(`${question} [${proposed || 'none'}] `, flag);
  return typed.toLowerCase() === 'none' ? '' : typed || proposed;
}

async function copyOf(given: WorktreeFlags['copy'], proposed: string[], asks: boolean): Promise<string[]> {
  const offered = given === false ? [] : (given ?? proposed);
  warnOfSecrets(offered);
  if (!asks || given !== undefined) return offered;
  const question = 'Which ignored files should be copied into a worktree, or "none"?';
  const typed = (await askOr(question, proposed.join(' '), '--copy')).match(/[^,\s]+/g) ?? [];
  warnOfSecrets(typed.filter((pattern) => !offered.includes(pattern)));
  return typed;
}

/** `undefined` if the agents are to work in the folder itself. Flags that ask for worktrees take what is proposed. */
export async function worktreesOf(
  flags: WorktreeFlags,
  workspace: string,
  mayWrite: boolean,
): Promise<Worktrees | undefined> {
  const isWanted = wantsWorktrees(flags);
  if (isWanted && flags.worktrees === false) throw usage('--copy and --check need worktrees.');
  if (!isWanted && (flags.worktrees === false || !mayWrite)) return undefined;
  const proposal = await proposeWorktrees(workspace);
  if (!proposal) {
    if (!isWanted) return undefined;
    throw usage(`Worktrees need git, and a repository with a commit at ${workspace}. Nothing was written.`);
  }
  if (!isWanted) {
    const offer = 'each job a git worktree of its own, so that it comes back as a checked patch';
    if (!canAsk()) note(`${workspace} is in a git repository. In a new config, --worktrees gives ${offer}.`);
    if (!(await agrees(`Give ${offer}?`))) return undefined;
  }

  const copy = await copyOf(flags.copy, proposal.copy, !isWanted);
  const { check: proposed = '' } = proposal;
  const check =
    flags.check ??
    (isWanted ? proposed : await askOr('Which command checks a job, or "none"?', proposed, '--check'));
  return {
    copy: copy.length > 0 ? copy : undefined,
    check: check === false || check === '' ? undefined : check,
  };
}

export function summaryOf({ copy, check }: Worktrees): string {
  const copied = copy ? `, with a copy of ${copy.join(', ')}` : '';
  return `Jobs run in git worktrees${copied}. ${check ? `\`${check}\` checks them.` : 'Nothing checks them: add `check` to the config.'}`;
}
