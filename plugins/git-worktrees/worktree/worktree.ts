import { existsSync } from 'node:fs';
import { copyFile, mkdir, readdir, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import pLimit from 'p-limit';
import { diffs } from '../../../adapters/kits/agent/index.js';
import { RouterError } from '../../../core/index.js';

/** Where a context's worktree is. Each path is settled before the agent first runs, and never read from its files. */
export interface Place {
  /** The owner's `.git` folder. */
  repository: string;
  branch: string;
  /** Holds the files, which the agent may write, and the router's own git folder beside them. */
  folder: string;
  /** The worktree's entry in the owner's repository. */
  entry: string;
}

/** How to make a worktree. */
export interface Plan {
  folder: string;
  /** A branch that does not exist yet starts at `base`. */
  branch: string;
  base: string;
  /** Patterns of the ignored files to bring along. */
  copy: string[];
  /** The repository may hold the work of other callers. */
  isShared: boolean;
  signal: AbortSignal;
  progress(text: string): Promise<void>;
}

/** The last commit that the files have been brought level with. */
const LEVEL = 'refs/level';
const CHECK_OUT = ['checkout-index', '--force', '--index', '-z', '--stdin'];

/** Git reads the entries of all worktrees while it adds one, and fails on one that is half made. */
const oneAtATime = pLimit(1);

/** Git names a worktree's entry after this folder, so no two may share a name. */
export const filesIn = (folder: string): string => join(folder, basename(folder));
const ownIn = (folder: string): string => join(folder, 'git');

function refuse([name = '']: string[], why: string): never {
  throw new RouterError(
    'WORKTREE_FAILED',
    `Nothing was committed, since ${diffs.readable(name)} needs a filter. The worktree's files are left as they are. ${why}`,
  );
}

/** The attributes of the commit that the context began from, and those of the owner's checkout as it is now. */
async function ownersAttributes(
  git: diffs.Git,
  owners: diffs.Repository,
  place: Place,
  base: string,
): Promise<diffs.AttributeSource[]> {
  const own = ownIn(place.folder);
  const env = { GIT_INDEX_FILE: join(own, 'base-index') };
  if (!existsSync(env.GIT_INDEX_FILE)) {
    const objects = join(place.repository, 'objects');
    await git(['read-tree', base], {
      cwd: own,
      env: { ...env, GIT_DIR: own, GIT_OBJECT_DIRECTORY: objects },
    });
  }
  return [
    { cached: true, env },
    { cached: false, env: { ...env, GIT_WORK_TREE: owners.top } },
  ];
}

/** A context's worktree. Its files are read and written through a git folder that shares only the owner's objects. */
export class Worktree {
  readonly path: string;

  private constructor(
    private readonly git: diffs.Git,
    readonly place: Place,
    readonly files: diffs.WorkTree,
  ) {
    this.path = filesIn(place.folder);
  }

  /** `base` is the owner's commit that the context began from. */
  static async open(git: diffs.Git, owners: diffs.Repository, place: Place, base: string): Promise<Worktree> {
    const files = await diffs.WorkTree.open(git, owners, {
      gitDir: ownIn(place.folder),
      top: filesIn(place.folder),
      env: { GIT_OBJECT_DIRECTORY: join(place.repository, 'objects') },
      ownersAttributes: () => ownersAttributes(git, owners, place, base),
      onRefusal: refuse,
    });
    return new Worktree(git, place, files);
  }

  static async create(git: diffs.Git, owners: diffs.Repository, plan: Plan): Promise<Worktree> {
    return oneAtATime(() => Worktree.checkOut(git, owners, plan));
  }

  private static async checkOut(
    git: diffs.Git,
    owners: diffs.Repository,
    { branch, folder, base }: Plan,
  ): Promise<Worktree> {
    const repository = owners.commonDir;
    const inRepository = (...args: string[]): Promise<Buffer> =>
      git([`--git-dir=${repository}`, ...args], { cwd: folder });
    await rm(folder, { recursive: true, force: true });
    await mkdir(folder, { recursive: true, mode: 0o700 });

    const exists = diffs.lineOf(await inRepository('for-each-ref', `refs/heads/${branch}`)) !== '';
    const path = filesIn(folder);
    await inRepository(
      'worktree',
      'add',
      '--force',
      '--no-checkout',
      ...(exists ? [path, branch] : ['-b', branch, path, base]),
    );
    const entry = diffs.lineOf(await git(['rev-parse', '--absolute-git-dir'], { cwd: path }));
    const place = { repository, branch, folder, entry };
    try {
      await diffs.WorkTree.init(git, owners, ownIn(folder));
      const worktree = await Worktree.open(git, owners, place, base);
      const { files } = worktree;
      const tip = await worktree.tip();
      await files.run(['read-tree', tip]);
      await files.write(CHECK_OUT, await files.list('ls-files'));
      await worktree.levelWith(tip);
      return worktree;
    } catch (error) {
      await Worktree.remove(place);
      if (!exists)
        await git([`--git-dir=${repository}`, 'update-ref', '-d', `refs/heads/${branch}`, base], {
          cwd: repository,
        });
      throw error;
    }
  }

  /** Deletes the branch if it is still at `base`. Resolves with whether it is gone. */
  static async removeBranch(git: diffs.Git, { repository, branch }: Place, base: string): Promise<boolean> {
    const inRepository = (...args: string[]): Promise<Buffer> =>
      git([`--git-dir=${repository}`, ...args], { cwd: repository });
    const tip = diffs.lineOf(
      await inRepository('for-each-ref', '--format=%(objectname)', `refs/heads/${branch}`),
    );
    if (tip === base) await inRepository('update-ref', '-d', `refs/heads/${branch}`, base);
    return tip === base || tip === '';
  }

  /** The branch stays. */
  static async remove({ folder, entry }: Place): Promise<void> {
    for (const path of [folder, entry]) await rm(path, { recursive: true, force: true });
  }

  /** A branch that has been renamed or deleted is made again. */
  async tip(): Promise<string> {
    const ref = `refs/heads/${this.place.branch}`;
    const found = await this.inRepository('for-each-ref', '--format=%(objectname)', ref);
    if (found !== '') return found;
    const level = await this.level();
    await this.inRepository('update-ref', ref, level);
    return level;
  }

  /** Whether the branch has this commit. */
  async holds(commit: string): Promise<boolean> {
    return this.inRepository('merge-base', '--is-ancestor', commit, await this.tip()).then(
      () => true,
      () => false,
    );
  }

  /** Nothing has been written since it was made and set up, not even an ignored file. */
  async isUntouched(): Promise<boolean> {
    const ignored = await this.files.list('ls-files', '--others', '--directory');
    return ignored.length === 0 && (await this.files.changes()).length === 0 && !(await this.isBehind());
  }

  /** Keeps what has been changed so far, as by `setup`, out of every patch and commit. */
  setAsideChanges(): Promise<void> {
    return Promise.resolve();
  }

  /** Puts the files that git does not ignore back as they were when `stage` gave this tree. */
  async restore(tree: string): Promise<void> {
    const { files } = this;
    const names = (await files.steps(tree, await this.stage())).map(({ name }) => name);
    await files.write(
      [
        'restore',
        `--source=${tree}`,
        '--staged',
        '--worktree',
        '--pathspec-from-file=-',
        '--pathspec-file-nul',
      ],
      names,
    );
  }

  /** Someone else has committed to the branch. */
  async isBehind(): Promise<boolean> {
    return (await this.tip()) !== (await this.level());
  }

  /** Resolves with the tree of the files as they are. With `flatten`, a submodule whose folder holds files is replaced by those. */
  async stage({ flatten = false } = {}): Promise<string> {
    return this.files.stage(await this.files.changes(flatten ? await this.filledSubmodules() : []));
  }

  /**
   * Commits what is staged to the branch, unless it has that already. Resolves with the branch's tip, and with the files
   * in which the commit undoes changes that others have committed.
   */
  async commit(message: string): Promise<{ tip: string; overwritten: string[] }> {
    const { files } = this;
    const parent = await this.tip();
    const overwritten = await this.takeChangesOf(parent);

    const tree = diffs.lineOf(await files.run(['write-tree']));
    let tip = parent;
    if (tree !== diffs.lineOf(await files.run(['rev-parse', `${parent}^{tree}`]))) {
      tip = diffs.lineOf(await files.run(['commit-tree', '-p', parent, '-m', message, tree]));
      await this.inRepository('update-ref', `refs/heads/${this.place.branch}`, tip, parent);
    }
    await this.levelWith(tip);
    return { tip, overwritten };
  }

  /** Submodules start empty, and no commit or patch of this repository holds what is put there. */
  async filledSubmodules(): Promise<string[]> {
    const filled: string[] = [];
    for (const entry of await this.files.list('ls-files', '--stage')) {
      const [, name] = /^160000 [^\t]+\t(.*)$/s.exec(entry) ?? [];
      if (name && (await readdir(this.files.pathOf(name)).catch(() => [])).length > 0) filled.push(name);
    }
    return filled;
  }

  /** Merges in what others have committed to the branch. Resolves with the files in conflict, which stay as they are here. */
  private async takeChangesOf(tip: string): Promise<string[]> {
    const { files } = this;
    const level = await this.level();
    if (level === tip) return [];
    const staged = await files.steps(level, diffs.lineOf(await files.run(['write-tree'])));
    const ours = new Map(staged.map(({ name, to }) => [name, to]));
    const theirs: string[] = [];
    const merged: [string, string][] = [];
    const conflicts: string[] = [];
    for (const step of await files.steps(level, tip)) {
      const own = ours.get(step.name);
      const version = own && (await files.merge(own, step));
      if (!own) theirs.push(step.name);
      else if (!version) conflicts.push(step.name);
      else if (version !== own) merged.push([step.name, version]);
    }

    const restore = [
      'restore',
      `--source=${tip}`,
      '--staged',
      '--worktree',
      '--pathspec-from-file=-',
      '--pathspec-file-nul',
    ];
    // The attributes come first, since they say how the other files are written.
    const isAttributes = (name: string): boolean => basename(name) === '.gitattributes';
    await files.write(restore, theirs.filter(isAttributes));
    await files.write(
      restore,
      theirs.filter((name) => !isAttributes(name)),
    );
    await files.put(merged);
    await files.write(
      CHECK_OUT,
      merged.map(([name]) => name),
    );
    return conflicts;
  }

  private async level(): Promise<string> {
    return diffs.lineOf(await this.files.run(['rev-parse', LEVEL]));
  }

  private async levelWith(commit: string): Promise<void> {
    await this.files.run(['update-ref', LEVEL, commit]);
    // So that `git status` in the worktree agrees with the branch. The owner may have pruned the entry.
    const index = join(ownIn(this.place.folder), 'index');
    if (existsSync(this.place.entry)) await copyFile(index, join(this.place.entry, 'index'));
  }

  private async inRepository(...args: string[]): Promise<string> {
    return diffs.lineOf(
      await this.git([`--git-dir=${this.place.repository}`, ...args], { cwd: this.place.folder }),
    );
  }
}
