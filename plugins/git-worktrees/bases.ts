import { diffs } from '../../adapters/kits/agent/index.js';
import { ROUTERS_BRANCH } from './worktree/branch.js';

/** Where git looks for a name, in its order. The stash, notes and other worktrees' heads are left out. */
const PLACES = ['refs/tags/', 'refs/heads/', 'refs/remotes/'];
/** What no name of a ref has, and so only an option or a revision expression. */
const NOT_A_NAME = /^-|^@$|\.\.|@\{|[\0- ~^:?*[\\\x7f]/;
const COMMIT_ID = /^[\da-f]{4,64}$/i;

export const isName = (base: string): boolean => !NOT_A_NAME.test(base);

/** The commits of one repository that one caller may start from. */
export class Bases {
  private constructor(
    private readonly git: diffs.Git,
    private readonly cwd: string,
    /** The ids that the caller's refs point to, by their full names. */
    private readonly refs: Map<string, string>,
    private readonly isRestricted: boolean,
  ) {}

  /** With `ownBranches`, the router's other branches count as missing, and so does a commit that no ref left reaches. */
  static async read(git: diffs.Git, cwd: string, ownBranches?: string[]): Promise<Bases> {
    const listed = await git(['for-each-ref', '--format=%(refname) %(objectname)', ...PLACES], { cwd });
    const own = new Set(ownBranches?.map((branch) => `refs/heads/${branch}`));
    const refs = new Map<string, string>();
    for (const [, name = '', id = ''] of listed.toString().matchAll(/^([^ \n]+) (\w+)$/gm))
      if (!ownBranches || own.has(name) || !ROUTERS_BRANCH.test(name)) refs.set(name, id);
    return new Bases(git, cwd, refs, ownBranches !== undefined);
  }

  get branches(): string[] {
    return [...this.refs.keys()].flatMap((name) => /^refs\/heads\/(.*)/s.exec(name)?.[1] ?? []);
  }

  /** The commit that a branch, a tag, an id or `HEAD` stands for. */
  async find(base: string): Promise<string | undefined> {
    const tip = ['', ...PLACES].map((place) => this.refs.get(place + base)).find(Boolean);
    if (tip) return commitIn(this.git, this.cwd, tip);
    if (base !== 'HEAD' && !COMMIT_ID.test(base)) return undefined;
    const commit = await commitIn(this.git, this.cwd, base);
    return commit && (!this.isRestricted || (await this.reaches(commit))) ? commit : undefined;
  }

  private async reaches(commit: string): Promise<boolean> {
    const input = Buffer.from([commit, ...this.refs.values()].join('\n^') + '\n');
    return (await this.git(['rev-list', '--max-count=1', '--stdin'], { cwd: this.cwd, input })).length === 0;
  }
}

/** `undefined` if the repository has no such commit. */
export async function commitIn(git: diffs.Git, cwd: string, revision: string): Promise<string | undefined> {
  const input = Buffer.from(`${revision}^{commit}\n`);
  const found = diffs.lineOf(await git(['cat-file', '--batch-check=%(objectname)'], { cwd, input }));
  return COMMIT_ID.test(found) ? found : undefined;
}
