import { accessSync, constants, lstatSync, type Stats } from 'node:fs';
import { copyFile, mkdir, readFile, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import {
  type Config,
  type Git,
  type GitOptions,
  lineOf,
  namesIn,
  readable,
  toInput,
  withFolders,
} from './git.js';
import { FINDING_RENAMES, withRenamedBlobs } from './renames.js';
import type { Repository } from './repositories.js';

const PLACEHOLDER = '.a2a-router';
/** Git's time to pack files grows with the square of their number. */
const FILES_PER_COMMAND = 5000;
const FILES_AT_ONCE = 256;
const MAX_PATCH_BYTES = 32 * 1024 * 1024;

/** The owner's settings that say which files count and how their lines end. None names a program. */
export const OWNERS_KEYS = ['core.excludesfile', 'core.attributesfile', 'core.autocrlf', 'core.eol'];

/** A file that may differ from the index. */
export interface Change {
  name: string;
  isNew: boolean;
  /** Missing if the file is gone, or is now something that git cannot store. */
  stats: Stats | undefined;
  isReadable: boolean;
}

/** How a file differs between two trees. A version is a mode and an object id, and all zeros if there is no file. */
export interface Step {
  name: string;
  from: string;
  to: string;
}

/** Where to read `.gitattributes` files: in an index, and unless `cached`, first in a folder. */
export interface AttributeSource {
  cached: boolean;
  env?: Record<string, string>;
}

export interface WorkTreeOptions {
  /** The router's own git folder. */
  gitDir: string;
  /** The folder that holds the files. */
  top: string;
  /** Limits it to the files under this path. */
  prefix?: string;
  env?: Record<string, string>;
  config?: Config;
  /** Untracked files, and folders with their slash, that are no change whatever `.gitignore` says. */
  excluded?: string[];
  signal?: AbortSignal;
  /** The attributes that the agent cannot have changed. A filter that they name applies, whatever the files say now. */
  ownersAttributes: () => AttributeSource[] | Promise<AttributeSource[]>;
  /** Unless this throws, these files are taken without their filter. */
  onRefusal: (names: string[], why: string) => void;
}

/** Files that share a filter, or have none, and what tells git so. */
interface Group {
  names: string[];
  attribute: string;
  config: Config;
}

function statsOf(path: Buffer): Stats | undefined {
  try {
    return lstatSync(path);
  } catch {
    return undefined;
  }
}

function isReadable(path: Buffer): boolean {
  try {
    accessSync(path, constants.R_OK);
    return true;
  } catch {
    return false;
  }
}

/** Reading a pipe would never end. */
export async function textOfFile(path: string): Promise<Buffer> {
  const found = await stat(path).catch(() => undefined);
  return found?.isFile() ? readFile(path) : Buffer.alloc(0);
}

/** Git trusts what an index says of a file only if the file is older than the index, so the copy keeps its time. */
export async function copyIndex(from: string, to: string): Promise<void> {
  const stats = await stat(from);
  if (!stats.isFile()) return;
  await copyFile(from, to);
  const seconds = Math.floor(stats.mtimeMs / 1000);
  await utimes(to, seconds, seconds);
}

/** A line of an ignore file that matches this name alone. */
const patternFor = (name: string): string =>
  `\n/${name.replace(/[\\*?[ ]/g, '\\$&').replace(/[\r\n]/g, '?')}`;

/**
 * Files that an agent writes, as git sees them. Git runs programs that a repository's config names, for files that its
 * attributes name, and it enters nested repositories to run theirs. So files are read and written through a git folder of
 * the router's own, and by commands that enter nothing. Only a command on files that share a filter is told of that one.
 */
export class WorkTree {
  private readonly config: Config;
  /** By the ids of two trees, which never change. */
  private readonly compared = new Map<string, Buffer>();

  private constructor(
    private readonly git: Git,
    private readonly repository: Repository,
    private readonly options: WorkTreeOptions,
  ) {
    this.config = { ...pick(repository.settings, OWNERS_KEYS), 'core.safecrlf': 'false', ...options.config };
  }

  /** Makes the router's own git folder. */
  static async init(git: Git, { objectFormat, top }: Repository, gitDir: string): Promise<void> {
    await git(['init', '--quiet', '--bare', '--template=', `--object-format=${objectFormat}`, gitDir], {
      cwd: top,
    });
  }

  static async open(git: Git, repository: Repository, options: WorkTreeOptions): Promise<WorkTree> {
    const { gitDir, excluded = [] } = options;
    for (const name of ['info', 'empty']) await mkdir(join(gitDir, name), { recursive: true });
    // A git that was killed with the router leaves its lock.
    await rm(join(gitDir, 'index.lock'), { force: true });
    await writeFile(
      join(gitDir, 'info', 'exclude'),
      Buffer.concat([
        await textOfFile(join(repository.commonDir, 'info', 'exclude')),
        Buffer.from(excluded.map(patternFor).join(''), 'latin1'),
      ]),
    );
    const tree = new WorkTree(git, repository, options);
    await tree.writeAttributes();
    return tree;
  }

  run(args: string[], { env, config, ...rest }: Partial<GitOptions> = {}): Promise<Buffer> {
    const { gitDir, top, signal } = this.options;
    return this.git(args, {
      cwd: top,
      signal,
      env: { GIT_DIR: gitDir, GIT_WORK_TREE: top, ...this.options.env, ...env },
      config: { ...this.config, ...config },
      ...rest,
    });
  }

  /** The names that a command lists, of the files under the prefix. */
  async list(command: string, ...options: string[]): Promise<string[]> {
    const { prefix } = this.options;
    return namesIn(await this.run([command, '-z', ...options, ...(prefix ? ['--', prefix] : [])]));
  }

  /** What git does not ignore, and the index does not have as it is. The files in `submodules` count as new ones. */
  async changes(submodules: string[] = []): Promise<Change[]> {
    const [changed, others] = await Promise.all([
      this.list('diff-files', '--name-status', '--ignore-submodules'),
      this.untracked(),
    ]);
    const statuses = new Map<string, string | undefined>();
    for (let at = 0; at < changed.length; at += 2) statuses.set(changed[at + 1] ?? '', changed[at]);
    const added = await this.withNestedFiles([...others, ...submodules.map((name) => `${name}/`)]);
    for (const name of added) statuses.set(name, 'A');

    const changes: Change[] = [];
    for (const [name, status] of statuses)
      if (changes.push(this.inspect(name, status)) % FILES_AT_ONCE === 0) await setImmediate();
    return changes;
  }

  inspect(name: string, status?: string): Change {
    const path = this.pathOf(name);
    // A file whose folder has become a link is gone, though its path may lead to one.
    const found = status === 'D' ? undefined : statsOf(path);
    const stats = found?.isFile() || found?.isSymbolicLink() ? found : undefined;
    return { name, isNew: status === 'A', stats, isReadable: !found?.isFile() || isReadable(path) };
  }

  /** Takes these changes into the index, and resolves with its tree. */
  async stage(changes: Change[], config?: Config): Promise<string> {
    const groups = await this.byFilter(changes.filter(({ stats }) => stats).map(({ name }) => name));
    await this.remove(changes.filter(({ stats }) => !stats).map(({ name }) => name));
    await this.runOn(
      groups,
      ['update-index', '--add', '--remove', '--replace', '-z', '--stdin'],
      config,
      FILES_PER_COMMAND,
    );
    return lineOf(await this.run(['write-tree', '--missing-ok']));
  }

  /** Runs a command that writes the files whose names it reads. Resolves with those that have a filter. */
  async write(args: string[], names: string[], config?: Config): Promise<string[]> {
    const groups = await this.byFilter(names);
    await this.runOn(groups, args, config);
    return groups.slice(1).flatMap((group) => group.names);
  }

  async remove(names: string[]): Promise<void> {
    if (names.length > 0)
      await this.run(['update-index', '--force-remove', '-z', '--stdin'], { input: toInput(names) });
  }

  /** Puts versions of files into the index, which then knows nothing of those on disk. */
  async put(files: [name: string, version: string][], env?: Record<string, string>): Promise<void> {
    const input = toInput(files.map(([name, version]) => `${version}\t${name}`));
    if (files.length > 0) await this.run(['update-index', '-z', '--index-info'], { input, env });
  }

  async steps(from: string, to: string): Promise<Step[]> {
    const key = `${from} ${to}`;
    const output = this.compared.get(key) ?? (await this.compare(['-z', from, to]));
    this.compared.set(key, output);
    const found = output.toString('latin1').matchAll(/:(\d+) (\d+) (\w+) (\w+) \w+\0([^\0]*)\0/g);
    return [...found].map(([, oldMode = '', mode = '', oldId = '', id = '', name = '']) => ({
      name,
      from: `${oldMode} ${oldId}`,
      to: `${mode} ${id}`,
    }));
  }

  /** Rejects with `ERR_CHILD_PROCESS_STDIO_MAXBUFFER` if it is too large to return. */
  async patch(from: string, to: string, { findsRenames = false } = {}): Promise<Buffer> {
    const args = ['--patch', '--binary', '--full-index', from, to];
    if (!findsRenames) return this.compare(args, MAX_PATCH_BYTES);
    return withRenamedBlobs(await this.compare([...FINDING_RENAMES, ...args], MAX_PATCH_BYTES));
  }

  /** The version that `step` makes of `version`, unless the two conflict. */
  async merge(version: string, step: Step): Promise<string | undefined> {
    if (version === step.from || version === step.to) return step.to;
    const sides = [version, step.from, step.to].map((side) => side.split(' '));
    if (!sides.every(([mode]) => mode?.startsWith('100'))) return undefined;
    const paths = sides.map((_, at) => join(this.options.gitDir, `merge-${at}`));
    for (const [at, [, id = '']] of sides.entries())
      await writeFile(paths[at] ?? '', await this.run(['cat-file', 'blob', id]));
    const input = await this.run(['merge-file', '--stdout', ...paths]).catch(() => undefined);
    if (!input) return undefined;
    const [mode, oldMode, newMode] = sides.map(([side]) => side);
    const id = lineOf(await this.run(['hash-object', '-w', '--stdin'], { input }));
    return `${(oldMode === newMode ? mode : newMode) ?? ''} ${id}`;
  }

  /** The name of the filter of each of these files that has one. */
  async filtersOf(names: string[]): Promise<Map<string, string>> {
    const { filters } = this.repository;
    const chosen = new Map<string, string>();
    if (filters.size === 0 || names.length === 0) return chosen;
    const now: AttributeSource = { cached: false };
    const sources = [...(await this.options.ownersAttributes()), now];
    const ask = async (source: AttributeSource): Promise<[AttributeSource, string[]]> => {
      const args = ['check-attr', '-z', '--stdin', ...(source.cached ? ['--cached'] : []), 'filter'];
      const cwd = source.env?.GIT_WORK_TREE ?? this.options.top;
      return [source, namesIn(await this.run(args, { cwd, env: source.env, input: toInput(names) }))];
    };
    for (const [source, fields] of await Promise.all(sources.map(ask))) {
      names.forEach((name, at) => {
        const field = fields[at * 3 + 2] ?? '';
        if (field === 'unspecified') return;
        const value = readable(field);
        const filter = filters.get(value);
        // The agent may ask for one of the owner's filters, and for no other.
        if (filter && !chosen.has(name) && (source !== now || 'config' in filter)) chosen.set(name, value);
      });
    }
    return chosen;
  }

  pathOf(name: string): Buffer {
    return Buffer.concat([Buffer.from(`${this.options.top}/`), Buffer.from(name, 'latin1')]);
  }

  /** With an index, git would read a file that matches it from the disk, where it is not filtered. */
  private compare(args: string[], maxBytes?: number): Promise<Buffer> {
    const env = { GIT_INDEX_FILE: join(this.options.gitDir, 'no-index') };
    return this.run(['diff-tree', '-r', ...args], { env, maxBytes });
  }

  private async untracked(): Promise<string[]> {
    const excluded = new Set(this.options.excluded);
    const names = await this.list('ls-files', '--others', '--exclude-standard');
    return names.filter((name) => !withFolders(name).some((path) => excluded.has(path)));
  }

  /** Git lists a nested repository as one name, unless the index has an entry within it. Its files are work too. */
  private async withNestedFiles(listed: string[]): Promise<string[]> {
    const placeholders = new Set<string>();
    for (let names = listed; ; names = await this.untracked()) {
      const added = names
        .filter((name) => name.endsWith('/') && !placeholders.has(name + PLACEHOLDER))
        .map((folder) => folder + PLACEHOLDER);
      if (added.length === 0) {
        await this.remove([...placeholders]);
        return [...names.filter((name) => !name.endsWith('/')), ...placeholders];
      }
      const empty = lineOf(await this.run(['hash-object', '--stdin']));
      await this.put(added.map((name) => [name, `100644 ${empty}`]));
      for (const name of added) placeholders.add(name);
    }
  }

  private async byFilter(all: string[]): Promise<Group[]> {
    const chosen = await this.filtersOf(all);
    return ['', ...new Set(chosen.values())].map((name) => {
      const names = all.filter((file) => (chosen.get(file) ?? '') === name);
      const filter = this.repository.filters.get(name);
      if (filter && 'config' in filter) return { names, attribute: `filter=${name}`, config: filter.config };
      if (filter) this.options.onRefusal(names, `The filter "${name}" was not run. ${filter.refusal}`);
      return { names, attribute: '-filter', config: {} };
    });
  }

  private async runOn(groups: Group[], args: string[], more?: Config, atOnce = Infinity): Promise<void> {
    for (const { names, attribute, config } of groups.filter((group) => group.names.length > 0)) {
      // This file outranks every `.gitattributes`.
      await this.writeAttributes(`\n* ${attribute}\n`);
      for (let at = 0; at < names.length; at += atOnce) {
        const input = toInput(names.slice(at, at + atOnce));
        await this.run(args, { input, config: { ...more, ...config } });
      }
    }
    await this.writeAttributes();
  }

  private async writeAttributes(more = ''): Promise<void> {
    const owners = await textOfFile(join(this.repository.commonDir, 'info', 'attributes'));
    await writeFile(
      join(this.options.gitDir, 'info', 'attributes'),
      Buffer.concat([owners, Buffer.from(more)]),
    );
  }
}

export function pick(settings: Config, keys: string[]): Config {
  return Object.fromEntries(Object.entries(settings).filter(([key]) => keys.includes(key)));
}
