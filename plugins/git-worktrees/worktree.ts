import { existsSync } from 'node:fs';
import { copyFile, mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type Git, type GitOptions, lineOf } from './git.js';

/** Where a context's worktree is. Each path is settled before the agent first runs, and never read from its files. */
export interface Place {
  /** The owner's `.git` folder. */
  repository: string;
  branch: string;
  /** Holds `tree`, which the agent may write, and the router's own git folder beside it. */
  folder: string;
  /** The worktree's entry in the owner's repository. */
  entry: string;
}

const NUL = '\0';

/** File names are bytes, and Latin-1 carries any of them there and back. */
const namesIn = (output: Buffer): string[] => output.toString('latin1').split(NUL).slice(0, -1);

/**
 * A context's worktree. Git runs programs that a repository's config names, for files that its attributes name, and it
 * enters nested repositories to run theirs. So files are read and written through a git folder of the router's own,
 * which shares only the owner's objects, and by commands that enter nothing.
 */
export class Worktree {
  readonly path: string;
  private readonly own: string;

  constructor(
    private readonly git: Git,
    readonly place: Place,
  ) {
    this.path = join(place.folder, 'tree');
    this.own = join(place.folder, 'git');
  }

  /** Checks `branch` out in `folder`. A branch that does not exist yet starts at `start`. */
  static async create(git: Git, given: Omit<Place, 'entry'>, start: string): Promise<Worktree> {
    const { repository, branch, folder } = given;
    const inRepository = (...args: string[]): Promise<Buffer> =>
      git([`--git-dir=${repository}`, ...args], { cwd: folder });
    await rm(folder, { recursive: true, force: true });
    await mkdir(folder, { recursive: true, mode: 0o700 });

    const exists = lineOf(await inRepository('for-each-ref', `refs/heads/${branch}`)) !== '';
    const path = join(folder, 'tree');
    await inRepository(
      'worktree',
      'add',
      '--force',
      '--no-checkout',
      ...(exists ? [path, branch] : ['-b', branch, path, start]),
    );
    const entry = lineOf(await git(['rev-parse', '--absolute-git-dir'], { cwd: path }));
    const format = lineOf(await inRepository('rev-parse', '--show-object-format'));

    const worktree = new Worktree(git, { ...given, entry });
    await git(['init', '--quiet', '--bare', '--template=', `--object-format=${format}`, worktree.own], {
      cwd: folder,
    });
    await worktree.onFiles(['read-tree', '--reset', '-u', await worktree.tip()]);
    await worktree.shareIndex();
    return worktree;
  }

  tip(): Promise<string> {
    return this.inRepository('rev-parse', '--verify', `refs/heads/${this.place.branch}^{commit}`);
  }

  /** Commits the files as they are to the branch, unless it has them already. Resolves with the branch's tip. */
  async commit(message: string): Promise<string> {
    const tracked = namesIn(await this.onFiles(['ls-files', '-z', '--cached']));
    // Deleted files go first, to make room for a folder or a link of the same name.
    const deleted = namesIn(
      await this.onFiles(['diff-files', '-z', '--name-only', '--diff-filter=D', '--ignore-submodules']),
    );
    await this.onFiles(['update-index', '--force-remove', '-z', '--stdin'], { input: toInput(deleted) });
    const gone = new Set(deleted);
    const present = [...tracked.filter((name) => !gone.has(name)), ...(await this.untracked(''))];
    await this.onFiles(['update-index', '--add', '--remove', '--replace', '-z', '--stdin'], {
      input: toInput(present),
    });

    const tree = lineOf(await this.onFiles(['write-tree']));
    const parent = await this.tip();
    if (tree === lineOf(await this.onFiles(['rev-parse', `${parent}^{tree}`]))) return parent;
    const commit = lineOf(await this.onFiles(['commit-tree', '-p', parent, '-m', message, tree]));
    await this.inRepository('update-ref', `refs/heads/${this.place.branch}`, commit, parent);
    await this.shareIndex();
    return commit;
  }

  patch(from: string, to: string): Promise<Buffer> {
    return this.onFiles(['diff-tree', '-r', '--patch', '--binary', '--full-index', from, to]);
  }

  /** The branch stays. */
  async remove(): Promise<void> {
    for (const path of [this.place.folder, this.place.entry])
      await rm(path, { recursive: true, force: true });
  }

  /** Git lists a nested repository as one name. Its files are work too, so they are listed in turn. */
  private async untracked(within: string): Promise<string[]> {
    const excludes = join(this.place.repository, 'info', 'exclude');
    const args = [
      'ls-files',
      '-z',
      '--others',
      '--exclude-standard',
      ...(existsSync(excludes) ? [`--exclude-from=${excludes}`] : []),
    ];
    const cwd = join(this.path, Buffer.from(within, 'latin1').toString());
    const nested =
      within === '' ? {} : { cwd, env: { GIT_WORK_TREE: cwd, GIT_INDEX_FILE: join(this.own, 'none') } };
    const names: string[] = [];
    for (const name of namesIn(await this.onFiles(args, nested))) {
      for (const file of name.endsWith('/') ? await this.untracked(within + name) : [within + name])
        names.push(file);
    }
    return names;
  }

  /** So that `git status` in the worktree agrees with the branch. */
  private shareIndex(): Promise<void> {
    return copyFile(join(this.own, 'index'), join(this.place.entry, 'index'));
  }

  private onFiles(
    args: string[],
    { cwd = this.path, env, input }: Partial<GitOptions> = {},
  ): Promise<Buffer> {
    const place = {
      GIT_DIR: this.own,
      GIT_WORK_TREE: this.path,
      GIT_OBJECT_DIRECTORY: join(this.place.repository, 'objects'),
    };
    return this.git(args, { cwd, env: { ...place, ...env }, input });
  }

  private async inRepository(...args: string[]): Promise<string> {
    return lineOf(
      await this.git([`--git-dir=${this.place.repository}`, ...args], { cwd: this.place.folder }),
    );
  }
}

function toInput(names: string[]): Buffer {
  return Buffer.from(names.map((name) => name + NUL).join(''), 'latin1');
}
