import { createHash } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { hasCode, type Host, type Records, type Router } from '../../../../core/index.js';
import { isInside, resolvePath } from '../../../../core/model/paths.js';
import { type Filter, filterOf } from './filters.js';
import { type Config, environmentFor, type Git, gitIn } from './git.js';

/** The keys of a config that make a filter run a program. Git LFS has some of its own. */
const FILTER_KEY = /^(filter\.|lfs\.(extension|customtransfer|standalonetransferagent))/;

const CHANGED_IN_A_TASK =
  'The repository or its filters were set up while an agent was at work. If they are yours, run ' +
  '"git config --add filter.checked.by me" there while no task is open.';

/** The owner's repository, as a workspace finds it. */
export interface Repository {
  top: string;
  /** The workspace's path within the repository: empty, or ending in a slash. */
  prefix: string;
  isBare: boolean;
  /** Holds the checkout's index. */
  gitDir: string;
  /** Holds what the repository's checkouts share. */
  commonDir: string;
  objectFormat: string;
  /** The owner's config, with lower-case keys. Git is given none of it unless it is picked by name. */
  settings: Config;
  filters: Map<string, Filter>;
  /** An agent can write its config, so no program that this names may run. */
  isExposed: boolean;
  /** Changes with the repository's place and with its filters. */
  fingerprint: string;
}

interface Entry {
  file: string;
  key: string;
  value: string;
}

/** What a task found when it began. */
interface Watch {
  workspace: string;
  fingerprint: string | undefined;
}

function entriesIn(output: Buffer, top: string): Entry[] {
  const entries = output.toString().matchAll(/([^\0]*)\0([^\n\0]*)(?:\n([^\0]*))?\0/g);
  return [...entries].flatMap(([, origin = '', key = '', value = 'true']) =>
    origin.startsWith('file:') ? { file: resolve(top, origin.slice('file:'.length)), key, value } : [],
  );
}

/** Spares a workspace outside git two runs of git in each task. A sandbox's mount point is an empty `.git`. */
function mayBeInRepository(folder: string): boolean {
  const marks = [join(folder, 'HEAD'), join(folder, '.git/HEAD')];
  const isLinked = statSync(join(folder, '.git'), { throwIfNoEntry: false })?.isFile() ?? false;
  return (
    isLinked || marks.some(existsSync) || (dirname(folder) !== folder && mayBeInRepository(dirname(folder)))
  );
}

/** An outage of the store is no failure of git. The router runs the hook again that it is thrown from. */
export function rethrowOutage(error: unknown): undefined {
  if (hasCode(error, 'STORE_UNAVAILABLE')) throw error;
}

/** Finds the repositories of workspaces, and tells the owner's filters from any that an agent could have defined. */
export class Repositories {
  readonly git: Git;
  private readonly environment: NodeJS.ProcessEnv;
  /** By task. */
  private readonly watches: Records<Watch>;
  /** By workspace, the fingerprint that a task has left it with, if the task found another. */
  private readonly suspects: Records<string>;

  /** `agents` are those that work in their own workspace. */
  constructor(
    private readonly router: Router,
    private readonly host: Host,
    private readonly agents: string[],
  ) {
    this.environment = host.childEnvironment();
    this.git = gitIn(() => environmentFor(this.environment, this.writable));
    this.watches = host.records('git-filter-watches');
    this.suspects = host.records('git-filter-suspects');
  }

  /** The folders that agents write. A backend may learn of its sandbox only when it runs. */
  private get writable(): string[] {
    return this.agents
      .map((agent) => this.router.describe(agent))
      .flatMap(({ workspace, sandbox }) =>
        workspace === undefined || sandbox === 'read-only' ? [] : this.host.resolvePath(workspace),
      );
  }

  /** Rejects if git finds no repository, or is not installed. */
  async find(workspace: string): Promise<Repository> {
    const cwd = await realpath(workspace);
    if (!mayBeInRepository(cwd)) throw new Error('fatal: not a git repository');
    const questions = [
      '--is-inside-work-tree',
      '--show-object-format',
      '--absolute-git-dir',
      '--git-common-dir',
    ];
    const [place, config] = await Promise.all([
      this.git(['rev-parse', ...questions, '--show-prefix'], { cwd }),
      this.git(['config', '-z', '--list', '--show-origin'], { cwd, asOwner: true }),
    ]);
    const [inside, objectFormat = '', gitDir = '', common = '', prefix = ''] = place.toString().split('\n');
    const top = resolve(cwd, prefix.replaceAll(/[^/]+/g, '..'));
    const commonDir = resolve(cwd, common);

    const entries = entriesIn(config, top);
    const settings = Object.fromEntries(entries.map(({ key, value }) => [key, value]));
    for (const key of ['core.excludesfile', 'core.attributesfile'])
      if (settings[key]) settings[key] = resolvePath(top, settings[key]);
    const fingerprint = createHash('sha256')
      .update(JSON.stringify([gitDir, entries.filter(({ key }) => FILTER_KEY.test(key))]))
      .digest('hex');
    const repository = {
      top,
      prefix,
      isBare: inside !== 'true',
      gitDir,
      commonDir,
      objectFormat,
      settings,
      fingerprint,
      isExposed: [join(top, '.git'), gitDir, ...new Set(entries.map(({ file }) => file))].some((path) =>
        this.isExposed(path),
      ),
    };
    return { ...repository, filters: await this.filtersOf(repository, workspace, entries) };
  }

  /** From now until `unwatch`, a change to the filters of this workspace may be the task's. */
  async watch(taskId: string, workspace: string, found: Repository | undefined): Promise<void> {
    await this.watches.update(
      this.onThisNode(taskId),
      (known) => known ?? { workspace, fingerprint: found?.fingerprint },
    );
  }

  async unwatch(taskId: string, known?: Repository): Promise<void> {
    const watch = await this.watches.get(this.onThisNode(taskId));
    if (!watch) return;
    const found = known ?? (await this.find(watch.workspace).catch(rethrowOutage));
    if (found && found.fingerprint !== watch.fingerprint)
      await this.suspects.update(this.onThisNode(watch.workspace), () => found.fingerprint);
    await this.watches.update(this.onThisNode(taskId), () => undefined);
  }

  /** The tasks that are being watched. */
  async watched(): Promise<string[]> {
    const prefix = this.onThisNode('');
    return (await this.watches.list(prefix)).map(([key]) => key.slice(prefix.length));
  }

  private async filtersOf(
    repository: Omit<Repository, 'filters'>,
    workspace: string,
    entries: Entry[],
  ): Promise<Map<string, Filter>> {
    const sections = new Map<string, Config>();
    for (const { key, value } of entries) {
      const [, name, last] = /^filter\.(.+)\.(clean|smudge|process|required)$/s.exec(key) ?? [];
      if (name && last) sections.set(name, { ...sections.get(name), [last]: value });
    }
    if (sections.size === 0) return new Map();
    const refusal = await this.whyUntrusted(repository, workspace, entries);
    const setting = { ...repository, writable: this.writable, environment: this.environment };
    return new Map(
      [...sections].map(([name, keys]) => [name, refusal ? { refusal } : filterOf(name, keys, setting)]),
    );
  }

  /** Why this repository's filters may not be the owner's. */
  private async whyUntrusted(
    { top, gitDir, fingerprint }: Omit<Repository, 'filters'>,
    workspace: string,
    entries: Entry[],
  ): Promise<string | undefined> {
    const files = entries.filter(({ key }) => FILTER_KEY.test(key) || key.startsWith('include'));
    if ([join(top, '.git'), gitDir, ...files.map(({ file }) => file)].some((path) => this.isExposed(path)))
      return 'It is defined where an agent can write. Define it in .git/config, or in your global config.';

    const watches = await this.watches.list(this.onThisNode(''));
    if (
      watches.some(([, watch]) => watch.workspace === workspace && watch.fingerprint !== fingerprint) ||
      (await this.suspects.get(this.onThisNode(workspace))) === fingerprint
    )
      return CHANGED_IN_A_TASK;

    const asGitWould = { cwd: workspace, asOwner: true, env: { GIT_CONFIG_COUNT: '0' } };
    return this.git(['rev-parse'], asGitWould).then(
      () => undefined,
      () => "The repository belongs to another user. If you trust it, add it to git's safe.directory.",
    );
  }

  /** A sandbox keeps its agent from the `.git` at the top of the workspace, and from nothing else there. */
  private isExposed(path: string): boolean {
    return this.writable.some((folder) => isInside(path, folder) && !isInside(path, join(folder, '.git')));
  }

  private onThisNode(key: string): string {
    return `${this.host.services.get('cluster')?.node ?? ''}:${key}`;
  }
}
