import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import pLimit from 'p-limit';
import { diffs } from '../../adapters/kits/agent/index.js';
import {
  ConfigError,
  type ContextKey,
  defineFactory,
  type Finding,
  type Finish,
  hasCode,
  type Host,
  isTerminal,
  type Plugin,
  type Preparation,
  type Records,
  type Router,
  RouterError,
  Type,
} from '../../core/index.js';
import { filesIn, type Place, Worktree } from './worktree.js';

const Options = Type.Object({
  agents: Type.Optional(
    Type.Array(Type.String(), { minItems: 1, description: 'By default, every agent that has a workspace.' }),
  ),
});

const LEFT_OUT =
  'The patch cannot hold files in these submodules. Closing the context commits them to its branch.';
const OVERWRITTEN =
  "These files were changed on the branch meanwhile, in conflict with the task. The task's version is committed on top.";

interface Note {
  place: Place;
  /** The agent's own workspace, and its commit that the context began from. An older note has neither. */
  origin?: { workspace: string; base: string };
  /** The workspace's path within the repository. */
  prefix: string;
  /** The commit up to which changes have been returned. */
  returned: string;
  /** The newest task, and where its patch starts and ends. A crash may have it finish twice. */
  task?: { id: string; from: string; to?: string };
}

const idOf = ({ caller, agent, contextId }: ContextKey, routerId: string): string =>
  createHash('sha256')
    .update(JSON.stringify([routerId, caller, agent, contextId]))
    .digest('hex')
    .slice(0, 12);

function explained(error: unknown): RouterError {
  if (error instanceof RouterError) return error;
  return new RouterError(
    'WORKTREE_FAILED',
    `git failed in this context's worktree, whose files are left as they are. ${diffs.reasonOf(error)}`,
    { cause: error },
  );
}

function explain(error: unknown): never {
  throw explained(error);
}

class Worktrees {
  private readonly git: diffs.Git;
  private readonly notes: Records<Note>;
  /** Git reads the entries of all worktrees while it adds one, and fails on one that is half made. */
  private readonly oneAtATime = pLimit(1);

  constructor(
    private readonly host: Host,
    private readonly repositories: diffs.Repositories,
  ) {
    this.git = repositories.git;
    this.notes = host.records('git-worktrees');
  }

  async check(agent: string, given: string): Promise<Finding> {
    const workspace = this.host.resolvePath(given);
    await this.headOf(workspace).catch((error: unknown) => {
      const problem = hasCode(error, 'ENOENT')
        ? 'git is not installed'
        : `the workspace of "${agent}" (${workspace}) is not a git repository with a commit`;
      throw new ConfigError([{ path: '', message: `Worktrees cannot be made: ${problem}.` }]);
    });
    return { id: 'git_repository', ok: true, message: `${workspace} is in a git repository.` };
  }

  async prepare(preparation: Preparation, given: string): Promise<void> {
    const { taskId, settings, metadata } = preparation;
    const id = idOf(preparation, this.host.routerId);
    const known = await this.notes.get(id);
    const workspace = this.host.resolvePath(given);
    const note =
      known && existsSync(filesIn(known.place.folder))
        ? { ...known, origin: known.origin ?? { workspace, base: await this.headOf(workspace) } }
        : await this.create(id, workspace, known);
    const { worktree, owners } = await this.open(note);
    if (note.task?.id !== taskId) {
      let from = note.returned;
      if (await worktree.isBehind()) {
        await worktree.stage();
        from = (await worktree.commit('Work that was left between tasks')).tip;
      }
      await this.notes.update(id, () => ({ ...note, task: { id: taskId, from } }));
    }

    const folder = resolve(worktree.path, note.prefix);
    await mkdir(folder, { recursive: true });
    await this.repositories.watch(taskId, note.origin?.workspace ?? workspace, owners);
    Object.assign(settings, { workspace: folder, diff: false });
    metadata.branch = note.place.branch;
  }

  async finish(finish: Finish): Promise<void> {
    const { taskId } = finish.turn;
    const id = idOf(finish.turn, this.host.routerId);
    const note = await this.notes.get(id);
    if (note?.task?.id !== taskId) return;
    const { worktree, owners } = await this.open(note);
    await this.repositories.unwatch(taskId, owners);
    // The patch ends where the task's own work does, before what others have committed meanwhile is merged in.
    const staged = await worktree.stage();
    const task = { to: staged, ...note.task };
    await this.notes.update(id, () => ({ ...note, task }));
    const { tip, overwritten } = await worktree.commit(`Task ${taskId}`);
    await this.notes.update(id, () => ({ ...note, task, returned: tip }));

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
  }

  async close(context: ContextKey): Promise<void> {
    const id = idOf(context, this.host.routerId);
    const note = await this.notes.get(id);
    if (!note) return;
    if (existsSync(filesIn(note.place.folder))) {
      const { worktree } = await this.open(note);
      await worktree.stage({ flatten: true });
      await worktree.commit('Work that was left when the context was closed');
    }
    await this.oneAtATime(() => Worktree.remove(note.place));
    await this.notes.update(id, () => undefined);
  }

  private async open({ place, origin }: Note): Promise<{ worktree: Worktree; owners: diffs.Repository }> {
    const workspace = origin && existsSync(origin.workspace) ? origin.workspace : place.repository;
    const owners = await this.repositories.find(workspace);
    const base = origin?.base ?? (await this.headOf(workspace));
    return { worktree: await Worktree.open(this.git, owners, place, base), owners };
  }

  /** A worktree that was deleted by hand is made again from its branch. */
  private create(id: string, workspace: string, known: Note | undefined): Promise<Note> {
    return this.oneAtATime(async () => {
      const owners = await this.repositories.find(workspace);
      const base = await this.headOf(workspace);
      const folder = join(this.host.stateDir, 'worktrees', id);
      const worktree = await Worktree.create(this.git, owners, `a2a/${id}`, folder, base);
      // On another machine, or with its branch deleted too, the context starts anew.
      const earlier =
        known && (await worktree.holds(known.returned)) ? known : { returned: await worktree.tip() };
      return { ...earlier, place: worktree.place, prefix: owners.prefix, origin: { workspace, base } };
    });
  }

  private async headOf(workspace: string): Promise<string> {
    return diffs.lineOf(await this.git(['rev-parse', '--verify', 'HEAD^{commit}'], { cwd: workspace }));
  }
}

/**
 * Gives each context a git worktree and a branch of its own, and has each task return its changes as a patch.
 *
 * @example
 * plugins: [gitWorktrees()]
 */
export const gitWorktrees = defineFactory(Options, (options): Plugin => {
  let worktrees: Worktrees;
  const agentsOf = (router: Router): string[] => options.agents ?? router.agents;
  const checkAll = async (router: Router): Promise<Finding[]> => {
    const findings: Finding[] = [];
    for (const agent of agentsOf(router)) {
      const { workspace } = router.describe(agent);
      if (workspace !== undefined) findings.push(await worktrees.check(agent, workspace));
    }
    return findings;
  };
  return {
    name: 'git-worktrees',
    isolates: (agent) => options.agents?.includes(agent) ?? true,
    setup(router, host) {
      router.assertAgents(agentsOf(router));
      const inPlace = router.agents.filter((agent) => !agentsOf(router).includes(agent));
      const repositories = new diffs.Repositories(router, host, inPlace);
      worktrees = new Worktrees(host, repositories);
      router.hooks.task.prepare.tapPromise('git-worktrees', async (preparation) => {
        const { agent, backend } = preparation;
        if (backend.workspace !== undefined && agentsOf(router).includes(agent))
          await worktrees.prepare(preparation, backend.workspace).catch(explain);
      });
      router.hooks.task.finish.tapPromise('git-worktrees', (finish) =>
        worktrees.finish(finish).catch((error: unknown) => {
          // The router runs this hook again after an outage of the store.
          if (finish.state === 'TASK_STATE_COMPLETED' || hasCode(error, 'STORE_UNAVAILABLE')) explain(error);
          // A task that has failed or was canceled keeps its own status.
          host.log.warn({ taskId: finish.turn.taskId, err: error }, 'git could not commit the worktree');
          diffs.addLeftOut(finish, [{ note: explained(error).message }]);
        }),
      );
      router.hooks.task.settled.tapPromise('git-worktrees', async ({ task }) => {
        if (isTerminal(task.status.state)) await repositories.unwatch(task.id);
      });
      router.hooks.context.close.tapPromise('git-worktrees', (context) =>
        worktrees.close(context).catch(explain),
      );
    },
    async start(router) {
      await checkAll(router);
    },
    check: checkAll,
  };
});

export default gitWorktrees;
