import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { diffs, fileRules, type Reach } from '../../adapters/kits/agent/index.js';
import {
  type ContextKey,
  type Finish,
  type Host,
  NOT_STORED,
  OPERATOR,
  type Preparation,
  type Records,
  type Router,
  RouterError,
  type Turn,
} from '../../core/index.js';
import { branchFor, commitMessageFor } from './names.js';
import { idOf, type Note } from './notes.js';
import { type Options, type RepositorySettings, settingsOf } from './options.js';
import { reachOf } from './reach.js';
import { activityOf, type CommandPlan, howItEnded, runCommand } from './run-command.js';
import { choiceIn } from './selection.js';
import { foldersIn, openSlotIn, takeFolder } from './slots.js';
import { filesIn, type Waiting, Worktree } from './worktree/worktree.js';

const LEFT_OUT =
  'The patch cannot hold files in these submodules. Closing the context commits them to its branch.';
const OVERWRITTEN =
  "These files were changed on the branch meanwhile, in conflict with the task. The task's version is committed on top.";
const QUOTED_CHARACTERS = 2000;

/** A running task's worktree. */
export interface Work {
  worktree: Worktree;
  /** Missing if its repository has left the config. */
  settings: RepositorySettings | undefined;
  cwd: string;
  reach: Reach;
  /** The commit at which the task began. */
  from: string;
}

export const hasFiles = ({ place }: Note): boolean => existsSync(filesIn(place.folder));

/** The last change of each context. After a reload, two plugins of this process have the same ones. */
const changing = new Map<string, Promise<unknown>>();

/** The worktree and the branch of each context, from its first task until it is closed. */
export class Contexts {
  readonly notes: Records<Note>;
  private readonly git: diffs.Git;
  private readonly folder: string;
  /** The newest change to each context that has one under way. */

  constructor(
    private readonly router: Router,
    private readonly host: Host,
    private readonly options: Options,
    private readonly repositories: diffs.Repositories,
  ) {
    this.git = repositories.git;
    this.notes = host.records('git-worktrees');
    this.folder = join(host.stateDir, 'worktrees');
  }

  prepare(preparation: Preparation, ownWorkspace: string): Promise<void> {
    const { taskId, settings: turnSettings, metadata } = preparation;
    return this.change(idOf(preparation, this.host.routerId), async (known, id) => {
      const name = known ? known.repository : choiceIn(metadata).repository;
      const settings = settingsOf(this.options, this.host, name, ownWorkspace);
      if (!settings)
        throw new RouterError(
          'REPOSITORY_NOT_FOUND',
          `This context's repository, ${JSON.stringify(name)}, has left the config.`,
        );
      let note =
        known && hasFiles(known) && !known.awaitsSetup
          ? known
          : await this.create(id, preparation, settings, known);
      // Version 0.1.0 did not note which task changed something, so its newest one stands for all.
      if (!note.origin && note.task?.id !== taskId) note = { ...note, changedBy: note.task?.id };
      const origin = note.origin ?? { workspace: settings.path, base: await this.commitOf(settings.path) };
      note = { ...note, origin, context: keyOf(preparation), usedAt: Date.now() };
      const { worktree, owners } = await this.open(note);
      if (note.task?.id !== taskId) {
        const from = (await worktree.isBehind())
          ? await commitAll(worktree, 'Work that was left between tasks')
          : note.returned;
        note.task = { id: taskId, from, previous: note.changedBy };
      }
      await this.save(id, note);

      const cwd = resolve(worktree.path, note.prefix);
      await mkdir(cwd, { recursive: true });
      // Also beside a worktree of version 0.1.0, nothing may appear during the turn.
      openSlotIn(this.folder);
      const reach = await this.reachOf(preparation, worktree);
      if (note.awaitsSetup) {
        await this.setUp(preparation, { worktree, settings, cwd, reach });
        await this.save(id, { ...note, awaitsSetup: undefined });
      }
      await this.repositories.watch(taskId, origin.workspace, owners);
      Object.assign(turnSettings, { workspace: cwd, reach, diff: false });
      metadata.branch = note.place.branch;
    });
  }

  async workOf(turn: Turn): Promise<Work | undefined> {
    const note = await this.notes.get(idOf(turn, this.host.routerId));
    if (note?.task?.id !== turn.taskId) return undefined;
    const { worktree } = await this.open(note);
    const settings = settingsOf(
      this.options,
      this.host,
      note.repository,
      note.origin?.workspace ?? note.place.repository,
    );
    const reach = await this.reachOf(turn, worktree);
    return { worktree, settings, cwd: resolve(worktree.path, note.prefix), reach, from: note.task.from };
  }

  finish(finish: Finish): Promise<void> {
    const { turn } = finish;
    const { taskId } = turn;
    return this.change(idOf(turn, this.host.routerId), async (note, id) => {
      if (note?.task?.id !== taskId) return;
      const { worktree, owners } = await this.open(note);
      await this.repositories.unwatch(taskId, owners);
      // The patch ends where the task's own work does, before what others have committed meanwhile is merged in.
      const task = { to: await worktree.stage(), ...note.task };
      await this.save(id, { ...note, task });
      const { tip, overwritten } = await worktree.commit(commitMessageFor(await this.titleOf(taskId), turn));
      const hasChanged = (await worktree.files.steps(task.from, task.to)).length > 0;
      await this.save(id, {
        ...note,
        task,
        returned: tip,
        changedBy: hasChanged ? taskId : note.changedBy,
        usedAt: Date.now(),
      });

      Object.assign(finish.metadata, {
        commit: tip,
        baseCommit: note.origin?.base,
        previousTask: task.previous,
      });
      if (tip === note.origin?.base) finish.metadata.branch = undefined;
      const submodules = (await worktree.filledSubmodules()).map(diffs.readable);
      await diffs.addChanges(finish, {
        files: worktree.files,
        trees: [[task.from, task.to]],
        caveats: [],
        leftOut: submodules.length > 0 ? [{ submodules, note: LEFT_OUT }] : [],
        place: `on the branch ${note.place.branch}`,
      });
      for (const data of diffs.noteOn(overwritten, OVERWRITTEN))
        finish.artifacts.push({ artifactId: 'conflicts', name: 'Conflicts', parts: [{ data }] });
    });
  }

  /** Removes the worktree and the note. The branch stays, unless it has no work. */
  close(id: string): Promise<void> {
    return this.change(id, async (note) => {
      if (note) await this.removeFiles(note, 'Work that was left when the context was closed');
      await this.save(id, undefined);
    });
  }

  /** Removes the worktree if `isDue` says so, when no task can begin. The note stays if the branch does. */
  putAway(
    id: string,
    isDue: (note: Note, isUntouched: () => Promise<boolean>) => Promise<boolean>,
  ): Promise<void> {
    return this.change(id, async (note) => {
      if (!note || !hasFiles(note)) return;
      const isUntouched = async (): Promise<boolean> =>
        note.returned === note.origin?.base &&
        (note.awaitsSetup ?? (await (await this.open(note)).worktree.isUntouched()));
      if (!(await isDue(note, isUntouched))) return;
      const left = await this.removeFiles(note, 'Work that was left when the worktree was removed');
      await this.save(id, left === undefined ? undefined : { ...note, left });
    });
  }

  /** The ids of the contexts that have a folder on this machine. */
  onDisk(): string[] {
    return [...foldersIn(this.folder).keys()];
  }

  async commitOf(workspace: string, ref = 'HEAD'): Promise<string> {
    return diffs.lineOf(
      await this.git(['rev-parse', '--verify', '--end-of-options', `${ref}^{commit}`], { cwd: workspace }),
    );
  }

  /** Resolves with the commit that holds the files, if the branch stays. */
  private async removeFiles(note: Note, message: string): Promise<string | undefined> {
    // What an unfinished `setup` has written is no work.
    const isWork = hasFiles(note) && !note.awaitsSetup;
    const tip = isWork
      ? await commitAll((await this.open(note)).worktree, message, { flatten: true })
      : note.left;
    await Worktree.remove(note.place);
    const isGone = note.origin && (await Worktree.removeBranch(this.git, note.place, note.origin.base));
    return isGone ? undefined : (tip ?? note.returned);
  }

  /** A worktree that has been removed is made again from its branch. */
  private async create(
    id: string,
    preparation: Preparation,
    settings: RepositorySettings,
    known: Note | undefined,
  ): Promise<Note> {
    const { taskId, signal } = preparation;
    const { repository, from, base: picked } = choiceIn(preparation.metadata);
    const owners = await this.repositories.find(settings.path);
    const base = picked ?? (await this.commitOf(settings.path, settings.base));
    const branch = known?.place.branch ?? branchFor(await this.titleOf(taskId), id);
    // Git still lists a worktree that has been deleted by hand.
    if (known && fileRules.isWithin(known.place.folder, this.folder)) await Worktree.remove(known.place);
    const worktree = await Worktree.create(this.repositories, owners, {
      folder: takeFolder(this.folder, id),
      branch,
      base,
      copy: settings.copy ?? [],
      isOwnBranch: known !== undefined,
      signal,
      progress: (text) => preparation.progress(text),
    });
    const origin = { workspace: settings.path, base };
    const tip = await worktree.tip();
    // On another machine, or with its branch deleted too, the context starts anew. A rewritten branch still has its work.
    const changedBy = known && tip !== base ? known.changedBy : from;
    const earlier =
      known && (await worktree.holds(known.returned))
        ? known
        : { returned: tip, origin, repository, changedBy };
    // What the owner has committed since the worktree was removed is in no patch.
    const returned = known?.left !== undefined && known.left !== tip ? tip : earlier.returned;
    const hasSetup = Boolean(settings.setup) || undefined;
    return {
      ...earlier,
      returned,
      left: undefined,
      place: worktree.place,
      prefix: owners.prefix,
      hasSetup,
      awaitsSetup: hasSetup,
    };
  }

  private async setUp(
    preparation: Preparation,
    { worktree, settings, cwd, reach }: Omit<Work, 'from'> & { settings: RepositorySettings },
  ): Promise<void> {
    const plan: CommandPlan = {
      step: 'setup',
      settings,
      top: worktree.path,
      cwd,
      reach,
      signal: preparation.signal,
      progress: (text, activity) => preparation.progress(text, activity),
    };
    const outcome = await runCommand(this.host, plan);
    await preparation.progress('The setup has ended.', activityOf(plan, outcome));
    if (outcome.passed) return worktree.setAsideChanges();
    const hint = settings.setupNetwork ? '' : ' It has no network unless `setupNetwork` is set.';
    const output = outcome.output.slice(-QUOTED_CHARACTERS).toWellFormed();
    throw new RouterError(
      'SETUP_FAILED',
      `The setup, \`${outcome.command}\`, ${howItEnded(outcome)}, so the agent was not asked.${hint}\n${output}`.trim(),
    );
  }

  private async titleOf(id: string): Promise<string> {
    const title = await this.router.titleOf({ id }, { caller: OPERATOR });
    return title === NOT_STORED ? '' : title;
  }

  private reachOf(context: ContextKey & Waiting, worktree: Worktree): Promise<Reach> {
    const { router, host, options, repositories } = this;
    return reachOf({ router, host, options, repositories }, context, worktree);
  }

  private async open({ place, origin }: Note): Promise<{ worktree: Worktree; owners: diffs.Repository }> {
    const workspace = origin && existsSync(origin.workspace) ? origin.workspace : place.repository;
    const owners = await this.repositories.find(workspace);
    const base = origin?.base ?? (await this.commitOf(workspace));
    return { worktree: await Worktree.open(this.repositories, owners, place, base), owners };
  }

  private async save(id: string, note: Note | undefined): Promise<void> {
    await this.notes.update(id, () => note);
  }

  /** One change to a context at a time. A task that is canceled in its `setup` has ended before that has. */
  private change(id: string, work: (note: Note | undefined, id: string) => Promise<void>): Promise<void> {
    const run = async (): Promise<void> => work(await this.notes.get(id), id);
    const done = (changing.get(id) ?? Promise.resolve()).then(run, run).finally(() => {
      if (changing.get(id) === done) changing.delete(id);
    });
    changing.set(id, done);
    return done;
  }
}

const keyOf = ({ caller, agent, contextId }: ContextKey): ContextKey => ({ caller, agent, contextId });

async function commitAll(worktree: Worktree, message: string, how?: { flatten: boolean }): Promise<string> {
  await worktree.stage(how);
  return (await worktree.commit(message)).tip;
}
