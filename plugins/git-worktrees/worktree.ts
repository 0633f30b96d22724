import { existsSync } from 'node:fs';
import { copyFile, lstat, mkdir, readdir, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { type Git, lineOf } from './git.js';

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

const NUL = '\0';
/** The last commit that the files have been brought level with. */
const LEVEL = 'refs/level';
const PLACEHOLDER = '.a2a-router';

/** Git names a worktree's entry after this folder, so no two may share a name. */
const filesIn = (folder: string): string => join(folder, basename(folder));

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
    this.path = filesIn(place.folder);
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
    const path = filesIn(folder);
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
    const tip = await worktree.tip();
    await worktree.onFiles(['read-tree', '--reset', '-u', tip]);
    await worktree.levelWith(tip);
    return worktree;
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

  /** Someone else has committed to the branch. */
  async isBehind(): Promise<boolean> {
    return (await this.tip()) !== (await this.level());
  }

  /**
   * Commits the files as they are to the branch, unless it has them already. Resolves with the branch's tip.
   * With `flatten`, a submodule whose folder holds files is replaced by those.
   */
  async commit(message: string, { flatten = false } = {}): Promise<string> {
    const parent = await this.tip();
    await this.stageChanges();
    await this.stageNewFiles(flatten ? await this.filledSubmodules() : []);
    await this.takeChangesOf(parent);

    const tree = lineOf(await this.onFiles(['write-tree']));
    let tip = parent;
    if (tree !== lineOf(await this.onFiles(['rev-parse', `${parent}^{tree}`]))) {
      tip = lineOf(await this.onFiles(['commit-tree', '-p', parent, '-m', message, tree]));
      await this.inRepository('update-ref', `refs/heads/${this.place.branch}`, tip, parent);
    }
    await this.levelWith(tip);
    return tip;
  }

  /** Submodules start empty, and no commit or patch of this repository holds what is put there. */
  async filledSubmodules(): Promise<string[]> {
    const filled: string[] = [];
    for (const entry of namesIn(await this.onFiles(['ls-files', '-z', '--stage']))) {
      const [, name] = /^160000 [^\t]+\t(.*)$/s.exec(entry) ?? [];
      if (name && (await readdir(this.pathOf(name)).catch(() => [])).length > 0) filled.push(name);
    }
    return filled;
  }

  patch(from: string, to: string): Promise<Buffer> {
    return this.onFiles(['diff-tree', '-r', '--patch', '--binary', '--full-index', from, to]);
  }

  /** The branch stays. */
  async remove(): Promise<void> {
    for (const path of [this.place.folder, this.place.entry])
      await rm(path, { recursive: true, force: true });
  }

  private async stageChanges(): Promise<void> {
    const changed = namesIn(await this.onFiles(['diff-files', '-z', '--name-only', '--ignore-submodules']));
    const deleted = namesIn(
      await this.onFiles(['diff-files', '-z', '--name-only', '--ignore-submodules', '--diff-filter=D']),
    );
    const gone = new Set(deleted);
    for (const name of changed) {
      // Git cannot store a pipe or a socket, and takes a repository in a file's place for a submodule.
      const found = await lstat(this.pathOf(name)).catch(() => undefined);
      if (!found?.isFile() && !found?.isSymbolicLink()) gone.add(name);
    }
    await this.updateIndex(['--force-remove', '-z', '--stdin'], [...gone]);
    await this.updateIndex(
      ['--remove', '-z', '--stdin'],
      changed.filter((name) => !gone.has(name)),
    );
  }

  /** Git lists a nested repository as one name, unless the index has an entry within it. Its files are work too. */
  private async stageNewFiles(submodules: string[]): Promise<void> {
    const excludes = join(this.place.repository, 'info', 'exclude');
    const list = [
      'ls-files',
      '-z',
      '--others',
      '--exclude-standard',
      ...(existsSync(excludes) ? [`--exclude-from=${excludes}`] : []),
    ];
    const empty = lineOf(await this.onFiles(['hash-object', '-w', '--stdin']));
    const placeholders: string[] = [];
    let nested = submodules.map((name) => `${name}/`);
    let names: string[];
    do {
      const added = nested.map((folder) => folder + PLACEHOLDER);
      placeholders.push(...added);
      await this.updateIndex(
        ['-z', '--index-info'],
        added.map((name) => `100644 ${empty}\t${name}`),
      );
      names = namesIn(await this.onFiles(list));
      nested = names.filter((name) => name.endsWith('/') && !placeholders.includes(name + PLACEHOLDER));
    } while (nested.length > 0);
    await this.updateIndex(['--add', '--remove', '--replace', '-z', '--stdin'], [...names, ...placeholders]);
  }

  /** Brings in what others have committed to the branch. Of a file that both have changed, this worktree's version stands. */
  private async takeChangesOf(tip: string): Promise<void> {
    const level = await this.level();
    if (level === tip) return;
    const ours = new Set(namesIn(await this.onFiles(['diff-index', '-z', '--name-only', '--cached', level])));
    const theirs = namesIn(await this.onFiles(['diff-tree', '-z', '--name-only', '-r', level, tip])).filter(
      (name) => !ours.has(name),
    );
    const restore = [
      'restore',
      `--source=${tip}`,
      '--staged',
      '--worktree',
      '--pathspec-from-file=-',
      '--pathspec-file-nul',
    ];
    if (theirs.length > 0) await this.onFiles(restore, toInput(theirs));
  }

  private async level(): Promise<string> {
    return lineOf(await this.onFiles(['rev-parse', LEVEL]));
  }

  private async levelWith(commit: string): Promise<void> {
    await this.onFiles(['update-ref', LEVEL, commit]);
    // So that `git status` in the worktree agrees with the branch. The owner may have pruned the entry.
    if (existsSync(this.place.entry))
      await copyFile(join(this.own, 'index'), join(this.place.entry, 'index'));
  }

  private async updateIndex(options: string[], lines: string[]): Promise<void> {
    if (lines.length > 0) await this.onFiles(['update-index', ...options], toInput(lines));
  }

  private pathOf(name: string): Buffer {
    return Buffer.concat([Buffer.from(`${this.path}/`), Buffer.from(name, 'latin1')]);
  }

  private onFiles(args: string[], input?: Buffer): Promise<Buffer> {
    const env = {
      GIT_DIR: this.own,
      GIT_WORK_TREE: this.path,
      GIT_OBJECT_DIRECTORY: join(this.place.repository, 'objects'),
    };
    return this.git(args, { cwd: this.path, env, input });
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
