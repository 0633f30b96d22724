import { basename } from 'node:path';
import { diffs } from '../../../adapters/kits/agent/index.js';
import type { Plan } from './place.js';

/** The branches of contexts, also where the owner has pushed them. */
export const ROUTERS_BRANCH = /^refs\/(heads|remotes\/[^/]+)\/a2a[^/]*\//;

export type Ref = [name: string, id: string];

/** The refs of the owner's repository. */
export class Refs {
  constructor(
    private readonly git: diffs.Git,
    private readonly repository: string,
  ) {}

  async run(...args: string[]): Promise<string> {
    return diffs.lineOf(await this.git([`--git-dir=${this.repository}`, ...args], { cwd: this.repository }));
  }

  async tipOf(branch: string): Promise<string | undefined> {
    const ref = `refs/heads/${branch}`;
    return new Map(await this.list(ref)).get(ref);
  }

  /** The branches and tags that any caller of this repository could start from. */
  async public(...options: string[]): Promise<Ref[]> {
    const all = await this.list(...options, 'refs/heads', 'refs/tags', 'refs/remotes');
    return all.filter(([name]) => !ROUTERS_BRANCH.test(name));
  }

  /** The name for a worktree's branch, and the commit to start it at unless it exists. */
  async choose({ branch, base, isOwnBranch, folder }: Plan): Promise<{ branch: string; start?: string }> {
    const tips = new Map(
      (await this.list('refs/heads')).map(([name, id]) => [name.slice('refs/heads/'.length), id]),
    );
    // A branch at the base holds no work. A crash may have left it.
    const own = isOwnBranch || tips.get(branch) === base ? tips.get(branch) : undefined;
    if (own) {
      // A commit to a branch that the owner has checked out would show there as a staged change that undoes it.
      const checkout = await this.checkoutOf(branch);
      if (checkout === '' || basename(checkout) === basename(folder)) return { branch };
    }

    // A ref is a file, on a disk that may not tell upper from lower case.
    const taken = [...tips.keys()].map((name) => `${name.toLowerCase()}/`);
    const isFree = (name: string): boolean => {
      const path = `${name.toLowerCase()}/`;
      return !taken.some((other) => other.startsWith(path) || path.startsWith(other));
    };
    let free = branch;
    for (let count = 2; !isFree(free); count++) free = branch.replace(/^[^/]+/, `$&-${count}`);
    return { branch: free, start: own ?? base };
  }

  /** Deletes the branch if it is still at `base`, and checked out nowhere. Resolves with whether it is gone. */
  async remove(branch: string, base: string): Promise<boolean> {
    const tip = await this.tipOf(branch);
    if (tip !== base) return tip === undefined;
    if ((await this.checkoutOf(branch)) !== '') return false;
    await this.run('update-ref', '-d', `refs/heads/${branch}`, base);
    return true;
  }

  /** The folder in which the branch is checked out, or nothing. */
  private checkoutOf(branch: string): Promise<string> {
    return this.run('for-each-ref', '--format=%(worktreepath)', `refs/heads/${branch}`);
  }

  private async list(...args: string[]): Promise<Ref[]> {
    return refsIn(await this.run('for-each-ref', '--format=%(objectname) %(refname)', ...args));
  }
}

/** Reads lines as `packed-refs` has them. */
export const refsIn = (text: string): Ref[] =>
  [...text.matchAll(/^([\da-f]{40,64}) (refs\/\S+)$/gm)].map(([, id = '', name = '']) => [name, id]);
