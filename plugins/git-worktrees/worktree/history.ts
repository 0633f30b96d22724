import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { appendFile, copyFile, link, mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit, { type LimitFunction } from 'p-limit';
import { diffs } from '../../../adapters/kits/agent/index.js';
import { Refs } from './branch.js';
import { promisorOf } from './partial-clone.js';
import { textIn } from './place.js';

/** By store. Worktrees that are made at once would all pack the same history. */
const queues = new Map<string, LimitFunction>();

const commitsFile = (objects: string): string => join(objects, 'info', 'commits');
const alternatesFile = (objects: string): string => join(objects, 'info', 'alternates');
const commitsIn = async (objects: string): Promise<string[]> =>
  (await textIn(commitsFile(objects))).match(/^\w{40,}$/gm) ?? [];

async function makeObjectFolder(objects: string): Promise<void> {
  for (const name of ['info', 'pack']) await mkdir(join(objects, name), { recursive: true });
}

/** Has a folder of objects read those of another. */
export async function borrow(objects: string, from: string): Promise<void> {
  await makeObjectFolder(objects);
  await writeFile(alternatesFile(objects), `${from}\n`);
}

/** Copies what `revisions` reach, as far as `gitDir` has it, into another folder of objects. */
export async function pack(
  git: diffs.Git,
  gitDir: string,
  revisions: string[],
  objects: string,
  signal?: AbortSignal,
): Promise<void> {
  const options = ['--quiet', '--revs', '--non-empty', '--delta-base-offset', '--missing=allow-any'];
  await git([`--git-dir=${gitDir}`, 'pack-objects', ...options, join(objects, 'pack', 'pack')], {
    cwd: gitDir,
    // Git writes a pack among its own objects first, which may be on another disk.
    env: {
      GIT_OBJECT_DIRECTORY: objects,
      GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(join(gitDir, 'objects')),
    },
    input: diffs.toLines(revisions),
    signal,
  });
}

/**
 * The objects that an agent's git reads. With one caller those are the owner's own. With several, the owner's hold the
 * work of others, so the agent gets copies of its branch's history. The public part of that is packed once, into a store
 * of the state folder, whose files each context links.
 */
export class History {
  constructor(
    private readonly git: diffs.Git,
    private readonly owners: diffs.Repository,
    private readonly objects: string,
    private readonly stateDir: string,
  ) {}

  get isCopied(): boolean {
    return !existsSync(alternatesFile(this.objects));
  }

  async provide(commit: string, isShared: boolean, signal?: AbortSignal): Promise<void> {
    const { objects, owners } = this;
    if (!isShared) return borrow(objects, join(owners.commonDir, 'objects'));
    await makeObjectFolder(objects);
    const known = await commitsIn(objects);
    if (!known.includes(commit)) {
      if (known.length === 0) await this.linkStore(await this.publicPartOf(commit), signal);
      await this.add(objects, [commit], signal);
      // The clone may have fetched files of this commit since its history was packed.
      if (known.length === 0 && promisorOf(owners) !== undefined)
        await pack(this.git, owners.commonDir, [`${commit}^{tree}`], objects, signal);
    }
    await rm(alternatesFile(objects), { force: true });
  }

  /** The newest commits of this history that a public branch or tag has. */
  private async publicPartOf(commit: string): Promise<string[]> {
    const refs = await new Refs(this.git, this.owners.commonDir).public();
    const listed = await this.ask(
      ['rev-list', '--boundary', '--stdin'],
      [commit, ...refs.map(([, id]) => `^${id}`)],
    );
    return listed === '' ? [commit] : (listed.match(/(?<=^-)\w+/gm) ?? []);
  }

  private async linkStore(commits: string[], signal?: AbortSignal): Promise<void> {
    const store = join(this.stateDir, 'histories', hash('sha256', this.owners.commonDir).slice(0, 12));
    const queue = queues.get(store) ?? pLimit(1);
    queues.set(store, queue);
    await queue(async () => {
      await makeObjectFolder(store);
      await this.add(store, commits, signal);
      for (const name of (await readdir(join(store, 'pack'))).filter((file) => file.startsWith('pack-'))) {
        const [from, to] = [join(store, 'pack', name), join(this.objects, 'pack', name)];
        if (!existsSync(to)) await link(from, to).catch(() => copyFile(from, to));
      }
      await writeFile(commitsFile(this.objects), diffs.toLines(commits));
    });
  }

  private async add(objects: string, commits: string[], signal?: AbortSignal): Promise<void> {
    const known = await commitsIn(objects);
    const added = commits.filter((commit) => !known.includes(commit));
    if (added.length === 0) return;
    // The owner may have rewritten a branch since, and pruned its commits.
    const kept = (await this.ask(['cat-file', '--batch-check'], known)).match(/^\w+(?= commit )/gm) ?? [];
    await pack(
      this.git,
      this.owners.commonDir,
      [...added, ...kept.map((commit) => `^${commit}`)],
      objects,
      signal,
    );
    await appendFile(commitsFile(objects), diffs.toLines(added));
  }

  private async ask(args: string[], lines: string[]): Promise<string> {
    const { commonDir } = this.owners;
    return diffs.lineOf(
      await this.git([`--git-dir=${commonDir}`, ...args], { cwd: commonDir, input: diffs.toLines(lines) }),
    );
  }
}

/** Git has to know where the history of a shallow clone ends. */
export async function copyShallow({ commonDir }: diffs.Repository, gitDir: string): Promise<void> {
  const ends = await diffs.textOfFile(join(commonDir, 'shallow'));
  if (ends.length > 0) await writeFile(join(gitDir, 'shallow'), ends);
}
