import { rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { diffs, type Reach } from '../../../adapters/kits/agent/index.js';
import { AgentsGit, GITMODULES } from './agents-git.js';
import { type Ref, Refs } from './branch.js';
import { CHECK_OUT, namesOf, openFiles, restoreFiles, treeOfIndex } from './checkout.js';
import { addEntry, checkoutAt, type Contents, fill, oneAtATime } from './create.js';
import { History } from './history.js';
import { longStep, type Waiting } from './long-step.js';
import { fetchMissing, promisorOf } from './partial-clone.js';
import {
  filesIn,
  ownIn,
  type Place,
  type Plan,
  readJson,
  replaceText,
  stateDirOf,
  textIn,
  writeJson,
} from './place.js';
import { SetAside } from './set-aside.js';
import { namesOfSubmodules, Submodules } from './submodules.js';
import { removeFolder } from './system-tools.js';
import { isAnyWritten, markReady } from './written-since.js';

export { filesIn, type Place, type Plan, type Waiting };

/** The last commit that the files have been brought level with. */
const LEVEL = 'refs/level';

type Finder = Pick<diffs.Repositories, 'git' | 'find'>;

const contentsIn = (folder: string): string => join(ownIn(folder), 'contents.json');

/** Version 0.1.0 copied nothing, and left submodules empty. */
async function contentsOfOldWorktree(files: diffs.WorkTree): Promise<Contents> {
  const entries = (await files.list('ls-files', '--stage')).map(
    (entry) => /^(\d+) (\w+) \d\t(.*)$/s.exec(entry) ?? [],
  );
  const submodules = entries.flatMap(([, mode, commit = '', name = '']) =>
    mode === '160000' ? { name, commit } : [],
  );
  const filters = await files.filtersOf(entries.map(([, , , name = '']) => name));
  return { copied: [], submodules, filtered: [...filters.keys()] };
}

/** A context's worktree. Its files are read and written through a git folder that shares only the owner's objects. */
export class Worktree {
  readonly path: string;
  private readonly own: string;
  private readonly git: diffs.Git;
  private readonly refs: Refs;
  private readonly aside: SetAside;
  private readonly submodules: Submodules;
  private readonly agentsGit: AgentsGit;
  private readonly history: History;
  /** What `stage` last gave, while the index is still as it left it. */
  private staged: string | undefined;

  private constructor(
    repositories: Finder,
    private readonly owners: diffs.Repository,
    readonly place: Place,
    readonly files: diffs.WorkTree,
    private readonly contents: Contents,
  ) {
    const { folder } = place;
    const git = (this.git = repositories.git);
    this.path = filesIn(folder);
    this.own = ownIn(folder);
    this.refs = new Refs(git, place.repository);
    this.aside = new SetAside(files, this.own);
    this.submodules = new Submodules(git, folder, (source) => repositories.find(source), contents.submodules);
    this.agentsGit = new AgentsGit(place);
    this.history = new History(git, owners, this.agentsGit.history, stateDirOf(folder));
  }

  /** `base` is the owner's commit that the context began from. */
  static async open(
    repositories: Finder,
    owners: diffs.Repository,
    place: Place,
    base: string,
  ): Promise<Worktree> {
    const known = await readJson<Contents | undefined>(contentsIn(place.folder), undefined);
    const files = await openFiles(repositories.git, owners, {
      ...checkoutAt(place, base),
      excluded: known?.copied,
    });
    const worktree = new Worktree(
      repositories,
      owners,
      place,
      files,
      known ?? (await contentsOfOldWorktree(files)),
    );
    if (!known) await worktree.saveContents();
    return worktree;
  }

  static async create(
    repositories: Finder,
    owners: diffs.Repository,
    wanted: Omit<Plan, 'find'>,
  ): Promise<Worktree> {
    const { git } = repositories;
    const plan = { ...wanted, find: (source: string) => repositories.find(source) };
    const { place, isNewBranch } = await addEntry(git, owners, plan);
    try {
      const tip = (await new Refs(git, place.repository).tipOf(place.branch)) ?? plan.base;
      await writeJson(contentsIn(place.folder), await fill(git, owners, plan, place, tip));
      const worktree = await Worktree.open(repositories, owners, place, plan.base);
      await worktree.levelWith(tip);
      await worktree.agentsGit.connect();
      await markReady(worktree.own);
      return worktree;
    } catch (error) {
      await Worktree.remove(place);
      if (isNewBranch) await Worktree.removeBranch(git, place, plan.base);
      plan.signal.throwIfAborted();
      throw error;
    }
  }

  /** Deletes the branch if it is still at `base`, and the owner has not checked it out. Resolves with whether it is gone. */
  static removeBranch(git: diffs.Git, { repository, branch }: Place, base: string): Promise<boolean> {
    return oneAtATime(() => new Refs(git, repository).remove(branch, base));
  }

  /** The branch stays. */
  static async remove({ folder, entry }: Place): Promise<void> {
    await removeFolder(folder);
    await oneAtATime(() => rm(entry, { recursive: true, force: true }));
  }

  /**
   * Makes git ready for the agent, and resolves with what a sandbox has to allow and to forbid for that.
   * `isShared` says that the repository may hold the work of other callers.
   */
  async openToAgent(isShared: boolean, waiting: Waiting): Promise<Reach> {
    const { agentsGit, owners, place } = this;
    const level = await this.level();
    const gitDirs = await longStep(waiting, 'Copying the history', async () => {
      await this.history.provide(level, isShared, waiting.signal);
      return [place.repository, ...(await this.submodules.provideHistory(isShared, waiting.signal))];
    });
    if (!agentsGit.exists) {
      await agentsGit.create(owners, [...(await namesOfSubmodules(this.files, level)).values()]);
      await this.resetAgentsGit(level);
    }
    await agentsGit.connect();
    const others = await this.refs.public(...(isShared ? [`--merged=${level}`] : []));
    const own: Ref = [`refs/heads/${place.branch}`, level];
    // The copied history has no objects of tags.
    await agentsGit.setRefs(() => [
      ...others.filter(([name]) => !isShared || !name.startsWith('refs/tags/')),
      own,
    ]);
    return {
      writable: [agentsGit.path],
      // A sandbox may let its agent write the temp folder, and the owner's files may lie there.
      readOnly: [...agentsGit.guardedPaths, ...this.submodules.guardedPaths, owners.top, ...gitDirs],
      hidden: isShared ? gitDirs : [],
      visible: [place.folder, ...(isShared ? [] : gitDirs.map((gitDir) => join(gitDir, 'objects')))],
    };
  }

  /** A branch that has been renamed or deleted is made again. */
  async tip(): Promise<string> {
    const found = await this.refs.tipOf(this.place.branch);
    if (found) return found;
    const level = await this.level();
    await this.refs.run('update-ref', `refs/heads/${this.place.branch}`, level);
    return level;
  }

  /** Whether the branch has this commit. */
  async holds(commit: string): Promise<boolean> {
    return this.refs.run('merge-base', '--is-ancestor', commit, await this.tip()).then(
      () => true,
      () => false,
    );
  }

  /** Nothing has been written since it was made and set up: not even an ignored file, or a commit or stash of the agent's. */
  async isUntouched(): Promise<boolean> {
    if ((await this.isBehind()) || (await this.changes()).length > 0) return false;
    const untracked = await this.files.list('ls-files', '--others', '--directory');
    const paths = [
      ...untracked.filter((name) => name !== GITMODULES),
      ...this.contents.submodules.map(({ name }) => name),
    ];
    return !(
      (await isAnyWritten(
        this.own,
        paths.map((name) => resolve(this.path, diffs.readable(name))),
      )) || (await this.agentsGit.hasObjects())
    );
  }

  /** Keeps what has been changed so far, as by `setup`, out of every patch and commit. */
  async setAsideChanges(): Promise<void> {
    await this.aside.save(await this.files.steps(await this.level(), await this.stageAsItIs()));
    await this.submodules.setAsideChanges();
    await this.saveContents();
    await this.resetAgentsGit(await this.level());
    await markReady(this.own);
  }

  /** Puts the files that git does not ignore back as they were when `stage` gave this tree. */
  async restore(tree: string): Promise<void> {
    const { files } = this;
    const onDisk = await this.aside.onDiskAt(tree);
    const ignoreFiles = new Set<string>();
    // Putting an ignore file back brings to light what it hid.
    for (let known = -1; known < ignoreFiles.size;) {
      known = ignoreFiles.size;
      const names = namesOf(await files.steps(onDisk, await this.stageAsItIs()));
      await restoreFiles(files, onDisk, names);
      for (const name of names) if (/(^|\/)\.gitignore$/.test(name)) ignoreFiles.add(name);
    }
    await this.submodules.restore();
  }

  /** Someone else has committed to the branch. */
  async isBehind(): Promise<boolean> {
    return (await this.tip()) !== (await this.level());
  }

  /** Resolves with the tree of the files, without what is set aside. With `flatten`, a changed submodule is replaced by its files. */
  async stage({ flatten = false } = {}): Promise<string> {
    const { files, submodules } = this;
    await submodules.stage();
    const flattened = flatten ? await submodules.changed() : [];
    let onDisk = await this.stageAsItIs(flattened.filter(({ filled }) => !filled).map(({ name }) => name));
    for (const submodule of flattened) {
      await submodules.flatten(submodule, files, join(this.place.repository, 'objects'));
      onDisk = await treeOfIndex(files);
    }
    const level = await this.level();
    if (promisorOf(this.owners) !== undefined) await this.fetch(await files.steps(level, onDisk));
    return (this.staged = await this.aside.takeFrom(onDisk, level));
  }

  /**
   * Commits what is staged to the branch, unless it has that already. Resolves with the branch's tip, and with the files
   * in which the commit undoes changes that others have committed.
   */
  async commit(message: string): Promise<{ tip: string; overwritten: string[] }> {
    const { files } = this;
    const [parent, level] = await Promise.all([this.tip(), this.level()]);
    const overwritten = parent === level ? [] : await this.takeChangesOf(parent);

    const tree = this.staged ?? (await this.aside.takeFrom(await treeOfIndex(files), parent));
    const hasChanged = (await files.steps(parent, tree)).length > 0;
    const [tip] = await Promise.all([
      hasChanged ? this.addCommit(parent, tree, message) : parent,
      files.steps(level, tree).then((steps) => this.noteFilters(steps)),
    ]);
    await this.levelWith(tip);
    await this.resetAgentsGit(tip);
    return { tip, overwritten };
  }

  /** The submodules that had changes when the files were last staged. No commit or patch of this repository holds those. */
  async filledSubmodules(): Promise<string[]> {
    return (await this.submodules.changed()).map(({ name }) => name);
  }

  private async addCommit(parent: string, tree: string, message: string): Promise<string> {
    const commit = diffs.lineOf(await this.files.run(['commit-tree', '-p', parent, '-m', message, tree]));
    await this.refs.run('update-ref', `refs/heads/${this.place.branch}`, commit, parent);
    return commit;
  }

  private async changes(flattened: string[] = []): ReturnType<diffs.WorkTree['changes']> {
    // An empty `.gitmodules` is the one that the router has put there.
    return (await this.files.changes(flattened)).filter(
      ({ name, stats }) => !(name === GITMODULES && stats?.size === 0),
    );
  }

  private async stageAsItIs(flattened?: string[]): Promise<string> {
    this.staged = undefined;
    return this.files.stage(await this.changes(flattened));
  }

  /** A sparse clone may lack the files that these steps begin or end with. */
  private fetch(steps: diffs.Step[]): Promise<void> {
    const versions = steps.flatMap(({ from, to }) => [from, to]).filter((version) => /^1[02]/.test(version));
    return fetchMissing(
      this.git,
      this.owners,
      this.files,
      versions.map((version) => version.slice('100644 '.length)),
    );
  }

  /** Merges in what others have committed to the branch. Resolves with the files in conflict, which stay as they are here. */
  private async takeChangesOf(tip: string): Promise<string[]> {
    const { files, aside } = this;
    const level = await this.level();
    const onDisk = await treeOfIndex(files);
    const ours = new Map((await files.steps(level, onDisk)).map(({ name, to }) => [name, to]));
    const byAgent = new Set(namesOf(await files.steps(level, await aside.takeFrom(onDisk, level))));
    const steps = await files.steps(level, tip);
    await this.fetch(steps);
    const theirs = new Set<string>();
    const merged: [string, string][] = [];
    const conflicts: string[] = [];
    for (const step of steps) {
      const own = ours.get(step.name);
      const version = own && (await files.merge(own, step));
      // What `setup` wrote gives way.
      if (!version && !byAgent.has(step.name)) theirs.add(step.name);
      else if (!version) conflicts.push(step.name);
      else if (version !== own) merged.push([step.name, version]);
    }

    this.staged = undefined;
    await restoreFiles(files, tip, [...theirs]);
    await aside.save((await aside.steps()).filter(({ name }) => !theirs.has(name)));
    await files.put(merged);
    await files.write(
      CHECK_OUT,
      merged.map(([name]) => name),
    );
    return conflicts;
  }

  private async noteFilters(steps: diffs.Step[]): Promise<void> {
    const { contents } = this;
    const changed = new Set(namesOf(steps));
    const present = namesOf(steps.filter(({ to }) => !to.startsWith('0')));
    contents.filtered = [
      ...contents.filtered.filter((name) => !changed.has(name)),
      ...(await this.files.filtersOf(present)).keys(),
    ];
    await this.saveContents();
  }

  /** Has the agent's git agree with the branch, and forget whatever the agent has staged. */
  private async resetAgentsGit(commit: string): Promise<void> {
    const { agentsGit, files, history } = this;
    if (!agentsGit.exists) return;
    if (history.isCopied) await history.provide(commit, true);
    const env = { GIT_INDEX_FILE: join(this.own, 'agents-index') };
    await diffs.copyIndex(join(this.own, 'index'), env.GIT_INDEX_FILE);
    if ((await this.aside.steps()).length > 0) {
      const steps = await files.steps(commit, await treeOfIndex(files));
      await files.put(
        steps.map(({ name, from }) => [name, from]),
        env,
      );
    }
    // The agent's git has no filters. It would take these files for changed, and put them back in their stored form.
    const { filtered } = this.contents;
    if (filtered.length > 0) {
      const tracked = new Set(diffs.namesIn(await files.run(['ls-files', '-z'], { env })));
      const input = diffs.toInput(filtered.filter((name) => tracked.has(name)));
      await files.run(['update-index', '--skip-worktree', '-z', '--stdin'], { env, input });
    }
    await agentsGit.reset(commit, env.GIT_INDEX_FILE);
  }

  private saveContents(): Promise<void> {
    return writeJson(contentsIn(this.place.folder), this.contents);
  }

  private async level(): Promise<string> {
    return (await textIn(join(this.own, LEVEL))).trim();
  }

  private levelWith(commit: string): Promise<void> {
    return replaceText(join(this.own, LEVEL), `${commit}\n`);
  }
}
