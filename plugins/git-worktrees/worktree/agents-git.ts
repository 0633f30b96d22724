import { constants, existsSync } from 'node:fs';
import { lstat, mkdir, open, readdir, realpath, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { diffs } from '../../../adapters/kits/agent/index.js';
import { type Ref, refsIn } from './branch.js';
import { borrow, copyShallow } from './history.js';
import { filesIn, ownIn, type Place, textIn } from './place.js';

export const GITMODULES = '.gitmodules';
const MAX_REFS_BYTES = 16 * 1024 * 1024;
/** What an unfinished merge, rebase or pick leaves. A list of steps can name commands. */
const UNFINISHED = [
  'index.lock',
  'MERGE_HEAD',
  'CHERRY_PICK_HEAD',
  'REVERT_HEAD',
  'rebase-merge',
  'rebase-apply',
  'sequencer',
];

type Setting = [section: string, key: string, value: string];

const quoted = (text: string): string => `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
const asLines = (refs: Iterable<Ref>): string => [...refs].map(([name, id]) => `${id} ${name}\n`).join('');

function configFor({ objectFormat, settings, filters }: diffs.Repository, submodules: string[]): string {
  const all: Setting[] = [
    ['core', 'repositoryformatversion', '1'],
    ['extensions', 'objectformat', objectFormat],
    ['core', 'bare', 'false'],
    // The owner's global config may name hooks, a monitor or filters by a path in the worktree.
    ['core', 'hooksPath', '/dev/null'],
    ['core', 'fsmonitor', 'false'],
    ...[...filters.keys()].flatMap((name) =>
      ['clean', 'smudge', 'process', 'required'].map((key): Setting => [`filter ${quoted(name)}`, key, '']),
    ),
    ...Object.entries(diffs.pick(settings, diffs.OWNERS_KEYS)).map(([key, value]): Setting => [
      'core',
      key.slice('core.'.length),
      value,
    ]),
    ['user', 'name', 'a2a-router'],
    ['user', 'email', 'a2a-router@localhost'],
    ['commit', 'gpgSign', 'false'],
    ['tag', 'gpgSign', 'false'],
    ['gc', 'auto', '0'],
    ['maintenance', 'auto', 'false'],
    // To see whether a nested repository is dirty, git would enter it and obey its config.
    ['diff', 'ignoreSubmodules', 'dirty'],
    ['submodule', 'recurse', 'false'],
    ['status', 'submoduleSummary', 'false'],
    ...submodules.flatMap((name): Setting[] => [
      [`submodule ${quoted(name)}`, 'ignore', 'dirty'],
      // With these, `git submodule update --init` has nothing to write.
      ...(['url', 'active'] as const).flatMap((key): Setting[] =>
        settings[`submodule.${name}.url`] === undefined
          ? []
          : [[`submodule ${quoted(name)}`, key, key === 'url' ? './' : 'true']],
      ),
    ]),
  ];
  return all.map(([section, key, value]) => `[${section}]\n\t${key} = ${quoted(value)}\n`).join('');
}

/** It may be a link, a pipe or huge. */
async function readAgentsFile(path: string): Promise<string> {
  const file = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK).catch(
    () => undefined,
  );
  try {
    const stats = await file?.stat();
    return file && stats?.isFile() && stats.size <= MAX_REFS_BYTES ? await file.readFile('utf8') : '';
  } finally {
    await file?.close();
  }
}

/**
 * The git folder that the worktree's `.git` leads to. The agent writes it, so the router never runs git in it, and
 * changes it only by renaming a file into its top, which follows no link.
 */
export class AgentsGit {
  readonly path: string;
  /** The objects that it borrows. */
  readonly history: string;
  private readonly own: string;
  private readonly top: string;

  constructor(private readonly place: Place) {
    this.path = join(place.folder, 'agent-git');
    this.own = ownIn(place.folder);
    this.top = filesIn(place.folder);
    this.history = join(this.own, 'history');
  }

  get exists(): boolean {
    return existsSync(this.path);
  }

  /** Git runs what these name, also outside of a sandbox. `.gitmodules` can overrule `diff.ignoreSubmodules`. */
  get guardedPaths(): string[] {
    return [
      ...['config', 'commondir', 'hooks'].map((name) => join(this.path, name)),
      ...['.git', GITMODULES].map((name) => join(this.top, name)),
    ];
  }

  /** Whether the agent has staged, stashed or committed anything. */
  async hasObjects(): Promise<boolean> {
    const names = await readdir(join(this.path, 'objects')).catch(() => []);
    return names.some((name) => /^[\da-f]{2}$/.test(name));
  }

  /** `submodules` are the names in `.gitmodules`. */
  async create(owners: diffs.Repository, submodules: string[]): Promise<void> {
    const draft = join(this.own, 'agent-git');
    for (const name of ['refs', 'hooks', 'info']) await mkdir(join(draft, name), { recursive: true });
    await borrow(join(draft, 'objects'), this.history);
    await copyShallow(owners, draft);
    const excluded = await diffs.textOfFile(join(this.own, 'info', 'exclude'));
    await writeFile(
      join(draft, 'info', 'exclude'),
      Buffer.concat([excluded, Buffer.from(`\n/${GITMODULES}\n`)]),
    );
    await writeFile(join(draft, 'config'), configFor(owners, submodules));
    // Only a file that exists can be kept read-only, and this one could lead git to another config.
    await writeFile(join(draft, 'commondir'), '.\n');
    await rename(draft, this.path);
  }

  /** Has the worktree lead here, and have a `.gitmodules` to keep read-only. */
  async connect(): Promise<void> {
    const [link, gitmodules] = [join(this.top, '.git'), join(this.top, GITMODULES)];
    const text = `gitdir: ${this.path}\n`;
    if ((await readAgentsFile(link)) !== text) await this.put(link, text);
    if (!(await lstat(gitmodules).catch(() => undefined))) await this.put(gitmodules, '');
  }

  /** Gives it these refs, in place of those that it was last given. What the agent has made stays. */
  async setRefs(change: (given: Ref[]) => Ref[]): Promise<void> {
    const [file, packed] = [join(this.own, 'given-refs'), join(this.path, 'packed-refs')];
    const before = refsIn(await textIn(file));
    const given = new Map(change(before));
    const refs = new Map(refsIn(await readAgentsFile(packed)));
    for (const [name] of before) refs.delete(name);
    await this.put(packed, asLines(new Map([...refs, ...given])));
    await writeFile(file, asLines(given));
  }

  /** Puts it on the branch at this commit, with the index that the router has drafted. */
  async reset(commit: string, index: string): Promise<void> {
    const ref = `refs/heads/${this.place.branch}`;
    await this.setRefs((given) => [...given, [ref, commit]]);
    const loose = join(await realpath(this.path), ref);
    if ((await realpath(dirname(loose)).catch(() => undefined)) === dirname(loose)) await this.discard(loose);
    for (const name of UNFINISHED) await this.discard(join(this.path, name));
    await this.put(join(this.path, 'HEAD'), `ref: ${ref}\n`);
    await this.moveIn(index, join(this.path, 'index'));
  }

  private async put(path: string, text: string): Promise<void> {
    const draft = join(this.own, 'draft');
    await writeFile(draft, text);
    await this.moveIn(draft, path);
  }

  private async moveIn(draft: string, path: string): Promise<void> {
    // The agent may have put a folder there.
    await rename(draft, path).catch(async () => {
      await this.discard(path);
      await rename(draft, path);
    });
  }

  /** It is first moved out of the reach of an agent that is still running. */
  private async discard(path: string): Promise<void> {
    if (!(await lstat(path).catch(() => undefined))) return;
    const bin = join(this.own, 'discarded');
    await rm(bin, { recursive: true, force: true });
    await rename(path, bin);
  }
}
