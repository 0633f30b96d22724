import { existsSync } from 'node:fs';
import { readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { diffs, fileRules } from '../../../adapters/kits/agent/index.js';
import {
  type Checkout,
  checkOut,
  type Gitlink,
  namesOf,
  openFiles,
  restoreFiles,
  treeOfIndex,
} from './checkout.js';
import { borrow, copyShallow, History, pack } from './history.js';
import { filesIn, ownIn, type Plan, stateDirOf } from './place.js';

/** A submodule, at any depth. Its `name` is its path in the worktree. */
export interface Submodule extends Gitlink {
  /** Missing if the owner does not have its commit, which leaves its folder empty. */
  filled?: {
    /** The owner's checkout of it, or else its git folder. */
    source: string;
    /** The router's git folder for it, which the agent reads too. */
    gitDir: string;
    /** Its files before the agent's first turn. */
    tree: string;
  };
}

type Filled = Required<Submodule>;
const isFilled = (submodule: Submodule): submodule is Filled => submodule.filled !== undefined;

/** The name of each submodule in `.gitmodules`, by its path. */
export async function namesOfSubmodules(files: diffs.WorkTree, commit: string): Promise<Map<string, string>> {
  const args = ['config', '-z', '--no-includes', '--list', `--blob=${commit}:.gitmodules`];
  const config = String(await files.run(args).catch(() => ''));
  return new Map(
    [...config.matchAll(/(?<=^|\0)submodule\.([^\n\0]+)\.path\n([^\0]*)/g)].map(
      ([, name = '', path = '']) => [path, name],
    ),
  );
}

/** The submodules of a worktree. No commit or patch of the repository around them holds what is changed in them. */
export class Submodules {
  constructor(
    private readonly git: diffs.Git,
    private readonly folder: string,
    private readonly find: Plan['find'],
    readonly all: Submodule[],
  ) {}

  /** Checks out those that the owner has, with theirs. `parent` is the repository that has these gitlinks. */
  async fill(
    parent: { owners: diffs.Repository; files: diffs.WorkTree; commit: string; prefix: string },
    gitlinks: Gitlink[],
    signal: AbortSignal,
  ): Promise<void> {
    if (gitlinks.length === 0) return;
    const names = await namesOfSubmodules(parent.files, parent.commit);
    for (const { name, commit } of gitlinks) {
      const submodule: Submodule = { name: parent.prefix + name, commit };
      const gitDir = join(ownIn(this.folder), 'modules', String(this.all.push(submodule)));
      const path = diffs.readable(name);
      const found =
        existsSync(this.topOf(submodule)) &&
        (await this.sourceOf(parent.owners, path, names.get(path), commit));
      if (!found) continue;

      const { source, owners } = found;
      const checkout = { ...this.checkoutOf(submodule, gitDir), signal };
      await diffs.WorkTree.init(this.git, owners, gitDir);
      await borrow(join(gitDir, 'objects'), join(owners.commonDir, 'objects'));
      await copyShallow(owners, gitDir);
      const inner = await checkOut(this.git, owners, checkout, commit);
      const files = await openFiles(this.git, owners, checkout);
      await files.run(['config', 'core.bare', 'false']);
      await writeFile(join(gitDir, 'HEAD'), `${commit}\n`);
      await writeFile(join(checkout.top, '.git'), `gitdir: ${gitDir}\n`);
      submodule.filled = { source, gitDir, tree: await treeOfIndex(files) };
      await this.fill({ owners, files, commit, prefix: `${submodule.name}/` }, inner.gitlinks, signal);
    }
  }

  topOf({ name }: Submodule): string {
    return join(filesIn(this.folder), diffs.readable(name));
  }

  /** Git enters a submodule and obeys the config that it finds there, so the agent must not put one there. */
  get guardedPaths(): string[] {
    return this.all.map((one) => (isFilled(one) ? join(this.topOf(one), '.git') : this.topOf(one)));
  }

  /** Lets the agent's git read their history. Resolves with the owner's git folders of them. */
  async provideHistory(isShared: boolean, signal: AbortSignal): Promise<string[]> {
    const folders: string[] = [];
    for (const { submodule, owners } of await this.open()) {
      const objects = join(submodule.filled.gitDir, 'objects');
      await new History(this.git, owners, objects, stateDirOf(this.folder)).provide(
        submodule.commit,
        isShared,
        signal,
      );
      folders.push(owners.commonDir);
    }
    return folders;
  }

  async stage(): Promise<void> {
    for (const { files } of await this.open()) await files.stage(await files.changes());
  }

  async setAsideChanges(): Promise<void> {
    for (const { submodule, files } of await this.open())
      submodule.filled.tree = await files.stage(await files.changes());
  }

  /** Puts their files back as they were last staged. */
  async restore(): Promise<void> {
    for (const { files } of await this.open()) {
      const tree = await treeOfIndex(files);
      await restoreFiles(
        files,
        tree,
        namesOf(await files.steps(tree, await files.stage(await files.changes()))),
      );
    }
  }

  /** Those that had changes when they were last staged, and those around them. The outer come first. */
  async changed(): Promise<Submodule[]> {
    const names: string[] = [];
    for (const { submodule, files } of await this.open())
      if ((await treeOfIndex(files)) !== submodule.filled.tree) names.push(submodule.name);
    for (const submodule of this.all.filter((one) => !isFilled(one)))
      if ((await readdir(this.topOf(submodule)).catch(() => [])).length > 0) names.push(submodule.name);
    return this.all.filter(({ name }) => names.some((one) => fileRules.isWithin(one, name)));
  }

  /** Puts a filled submodule's files, as its own filters store them, in its place in the index of `files`. */
  async flatten({ name, filled }: Submodule, files: diffs.WorkTree, objects: string): Promise<void> {
    const inner = (await this.open()).find(({ submodule }) => submodule.name === name)?.files;
    if (!filled || !inner) return;
    const tree = await treeOfIndex(inner);
    await pack(this.git, filled.gitDir, [tree], objects);
    await files.remove([name]);
    const entries = (await files.list('ls-tree', '-r', tree)).map((entry) =>
      entry.replace('\t', () => `\t${name}/`),
    );
    await files.run(['update-index', '-z', '--index-info'], { input: diffs.toInput(entries) });
  }

  private checkoutOf(submodule: Submodule, gitDir: string): Checkout {
    return { top: this.topOf(submodule), gitDir, base: submodule.commit };
  }

  /** Those that are filled, and are still in their place and with the owner. */
  private async open(): Promise<{ submodule: Filled; owners: diffs.Repository; files: diffs.WorkTree }[]> {
    const opened = [];
    for (const submodule of this.all.filter(isFilled)) {
      const { source, gitDir } = submodule.filled;
      const [top, real] = [this.topOf(submodule), fileRules.realPaths([filesIn(this.folder)])[0] ?? ''];
      const isInPlace = fileRules.realPaths([top])[0] === join(real, diffs.readable(submodule.name));
      if (!isInPlace || !existsSync(source)) continue;
      const owners = await this.find(source);
      opened.push({
        submodule,
        owners,
        files: await openFiles(this.git, owners, this.checkoutOf(submodule, gitDir)),
      });
    }
    return opened;
  }

  private async sourceOf(
    parent: diffs.Repository,
    path: string,
    name: string | undefined,
    commit: string,
  ): Promise<{ source: string; owners: diffs.Repository } | undefined> {
    const gitDirs =
      name === undefined || name.split(/[/\\]/).includes('..') ? [] : [parent.gitDir, parent.commonDir];
    const sources = [
      ...[join(parent.top, path)].filter((top) => existsSync(join(top, '.git'))),
      ...gitDirs
        .map((gitDir) => join(gitDir, 'modules', name ?? ''))
        .filter((gitDir) => existsSync(join(gitDir, 'HEAD'))),
    ];
    for (const source of sources) {
      const hasCommit = await this.git(['cat-file', '-e', `${commit}^{commit}`], { cwd: source }).then(
        () => true,
        () => false,
      );
      if (hasCommit) return { source, owners: await this.find(source) };
    }
    return undefined;
  }
}
