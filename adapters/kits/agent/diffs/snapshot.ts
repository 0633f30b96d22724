import { existsSync, type Stats } from 'node:fs';
import { mkdir, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Caveat, type Changes, noteOn } from './artifacts.js';
import { type Config, type Git, withFolders, withoutMereFolders } from './git.js';
import { ownChanges } from './own-changes.js';
import type { Repository } from './repositories.js';
import { type Change, copyIndex, pick, WorkTree } from './work-tree.js';

/** How much of the files that differ from the index is copied, each time that the workspace is read. */
const MAX_FILE_BYTES = 32 * 1024 * 1024;
const MAX_TOTAL_BYTES = 256 * 1024 * 1024;
/** From this many new files on, one pack is written faster than an object for each. */
const MANY_FILES = 100;

/** What the owner's git knows of the file system. */
const FILE_SYSTEM_KEYS = ['core.filemode', 'core.symlinks', 'core.ignorecase', 'core.precomposeunicode'];
const SHORT_LIVED = {
  'core.fsync': 'none',
  'core.compression': '0',
  'core.splitIndex': 'false',
  'core.untrackedCache': 'false',
};

const SHARED: Caveat = {
  key: 'mayHoldOthersChanges',
  text: "It may hold others' changes: another task worked in the same workspace meanwhile, or the router was away.",
};
const BUILDS_ON_OTHERS: Caveat = {
  key: 'buildsOnOthersChanges',
  text: 'The task went on from lines that others had changed while it waited, and those changes are not in the patch.',
};
const UNCOPIED = 'These files changed, and are too large or cannot be read. They are in the workspace.';
const LATE = 'What the task changed before its question was not recorded here.';

interface Note {
  workspace: string;
  top: string;
  prefix: string;
  /** The trees at the task's start, at each pause and resume, and at its end. While it works, their number is odd. */
  trees: string[];
  /** What git ignored when the task last set to work. It stays the owner's, whatever becomes of `.gitignore`. */
  ignored: string[];
  /** The files that were not copied then, each with what shows a change to it. */
  uncopied: [name: string, signature: string][];
  /** The files that the task has changed, and that were not copied before or after. */
  leftOut: string[];
  shared: boolean;
  /** The task had worked before the first tree was taken. */
  isLate: boolean;
  /** Why a filter did not run on what the task changed. */
  refusal?: string;
}

const signatureOf = (stats: Stats | undefined): string => [stats?.ino, stats?.size, stats?.ctimeMs].join();

/** The changes whose files cannot be read, or are too large. */
function uncopiedOf(changes: Change[]): Set<Change> {
  const sizeOf = ({ stats }: Change): number => stats?.size ?? 0;
  let total = 0;
  const fits = (change: Change): boolean =>
    change.isReadable && sizeOf(change) <= MAX_FILE_BYTES && (total += sizeOf(change)) <= MAX_TOTAL_BYTES;
  return new Set(changes.toSorted((a, b) => sizeOf(a) - sizeOf(b)).filter((change) => !fits(change)));
}

function stageAllBut(
  uncopied: Set<Change>,
  changes: Change[],
  files: WorkTree,
  config?: Config,
): Promise<string> {
  const packing: Config =
    changes.filter(({ isNew }) => isNew).length < MANY_FILES ? {} : { 'core.bigFileThreshold': '1' };
  return files.stage(
    changes.filter((change) => !uncopied.has(change)),
    { ...packing, ...config },
  );
}

async function copyIndexes(from: string, to: string): Promise<void> {
  for (const name of (await readdir(from)).filter((file) => /^(index$|sharedindex\.)/.test(file)))
    await copyIndex(join(from, name), join(to, name));
}

/**
 * The states of a workspace during one task, in a git folder of the router's own. That starts from a copy of the owner's
 * index and borrows their objects, so it reads and stores only the files that differ from those.
 */
export class Snapshot {
  private constructor(
    private readonly git: Git,
    private readonly folder: string,
    private readonly note: Note,
  ) {}

  static async load(git: Git, folder: string): Promise<Snapshot | undefined> {
    const file = join(folder, 'note.json');
    return existsSync(file)
      ? new Snapshot(git, folder, JSON.parse(await readFile(file, 'utf8')) as Note)
      : undefined;
  }

  static async create(
    git: Git,
    folder: string,
    repository: Repository,
    task: Pick<Note, 'workspace' | 'isLate'>,
  ): Promise<Snapshot> {
    const { top, prefix, gitDir, commonDir } = repository;
    await rm(folder, { recursive: true, force: true });
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await WorkTree.init(git, repository, folder);
    await writeFile(join(folder, 'objects', 'info', 'alternates'), `${join(commonDir, 'objects')}\n`);
    await copyIndexes(gitDir, folder);
    const note = { ...task, top, prefix, trees: [], ignored: [], uncopied: [], leftOut: [], shared: false };
    const snapshot = new Snapshot(git, folder, note);
    await snapshot.adoptIndex(repository);
    return snapshot;
  }

  get workspace(): string {
    return this.note.workspace;
  }

  /** Whether what changes in the workspace now is the task's. */
  get isRecording(): boolean {
    return this.note.trees.length % 2 === 1;
  }

  /** The task sets to work. */
  async start(repository: Repository): Promise<void> {
    if (this.isRecording) return;
    const { note } = this;
    const files = await this.open(repository);
    const changes = await files.changes();
    const uncopied = uncopiedOf(changes);
    // Git LFS keeps what it is given, and these files are not the task's.
    const config = { 'lfs.storage': join(this.folder, 'lfs') };
    const tree = await stageAllBut(uncopied, changes, files, config);

    const ignored = await files.list(
      'ls-files',
      '--others',
      '--ignored',
      '--exclude-standard',
      '--directory',
    );
    note.ignored = withoutMereFolders(ignored);
    note.uncopied = [...uncopied].map(({ name, stats }) => [name, signatureOf(stats)]);
    // If nothing changed while the task waited, the pause does not count.
    if (note.trees.at(-1) === tree) note.trees.pop();
    else note.trees.push(tree);
    await this.save();
  }

  /** The task stops working, for now or for good. `shared` says that others may have written meanwhile. */
  async stop(repository: Repository, shared: boolean): Promise<void> {
    if (!this.isRecording) return;
    const { note } = this;
    const files = await this.open(repository, (_, why) => (note.refusal = why));
    const ignored = new Set(note.ignored);
    const before = new Map(note.uncopied);
    const changes = (await files.changes()).filter(
      ({ name, isNew }) =>
        !before.has(name) && !(isNew && withFolders(name).some((path) => ignored.has(path))),
    );
    const uncopied = uncopiedOf(changes);
    note.trees.push(await stageAllBut(uncopied, changes, files));

    const leftOut = new Set([...note.leftOut, ...[...uncopied].map(({ name }) => name)]);
    for (const [name, signature] of before)
      if (signatureOf(files.inspect(name).stats) !== signature) leftOut.add(name);
    note.leftOut = [...leftOut];
    note.shared ||= shared;
    await this.save();
  }

  async changes(repository: Repository): Promise<Changes> {
    const { trees: snapshots, leftOut, shared, isLate, refusal } = this.note;
    const files = await this.open(repository);
    const { trees, buildsOnOthers } = await ownChanges(files, snapshots, join(this.folder, 'scratch-index'));
    const unfiltered = {
      key: 'unfiltered',
      text: `It may not apply to files that have a filter. ${refusal ?? ''}`,
    };
    return {
      files,
      trees,
      caveats: [shared && SHARED, buildsOnOthers && BUILDS_ON_OTHERS, !!refusal && unfiltered].filter(
        (caveat) => caveat !== false,
      ),
      leftOut: [...noteOn(leftOut, UNCOPIED), ...(isLate ? [{ note: LATE }] : [])],
      place: 'in the workspace',
    };
  }

  /** Has git look at the files that the owner's index would hide, or holds in a form that cannot be made again. */
  private async adoptIndex(repository: Repository): Promise<void> {
    const files = await this.open(repository);
    const listing = `\0${(await files.run(['ls-files', '-z', '--stage', '-v'])).toString('latin1')}`;
    const hasRefusals = [...repository.filters.values()].some((filter) => 'refusal' in filter);
    // Most entries are plain files, which are only worth parsing if their filter matters.
    const pattern = hasRefusals
      ? /\0(.) (\d+ \w+) \d\t([^\0]*)/g
      : /\0(?!H 1[02])(.) (\d+ \w+) \d\t([^\0]*)/g;
    const entries = [...listing.matchAll(pattern)].map(([, tag, version = '', name = '']) => ({
      tag,
      version,
      name,
    }));
    const filters = await files.filtersOf(hasRefusals ? entries.map(({ name }) => name) : []);
    const isRefused = (name: string): boolean =>
      'refusal' in (repository.filters.get(filters.get(name) ?? '') ?? {});

    // Without its entry, a submodule is a nested repository, whose files count like any others.
    const isSubmodule = ({ version }: { version: string }): boolean => version.startsWith('160000');
    const hidden = entries.filter(
      (entry) => isSubmodule(entry) || entry.tag !== 'H' || isRefused(entry.name),
    );
    await files.remove(hidden.map(({ name }) => name));
    await files.put(
      hidden.filter((entry) => !isSubmodule(entry)).map(({ name, version }) => [name, version]),
    );
  }

  private open(
    repository: Repository,
    onRefusal: (names: string[], why: string) => void = () => undefined,
  ): Promise<WorkTree> {
    const { top, prefix } = this.note;
    return WorkTree.open(this.git, repository, {
      gitDir: this.folder,
      top,
      prefix,
      config: { ...pick(repository.settings, FILE_SYSTEM_KEYS), ...SHORT_LIVED },
      ownersAttributes: () => [{ cached: true }],
      onRefusal,
    });
  }

  private async save(): Promise<void> {
    const file = join(this.folder, 'note.json');
    await writeFile(`${file}.new`, JSON.stringify(this.note));
    await rename(`${file}.new`, file);
  }
}
