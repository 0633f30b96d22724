import { isUtf8 } from 'node:buffer';
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import pLimit from 'p-limit';
import {
  type Artifact,
  ConfigError,
  type ContextKey,
  defineFactory,
  type Finding,
  type Finish,
  hasCode,
  type Host,
  messageOf,
  type Plugin,
  type Preparation,
  type Records,
  type Router,
  RouterError,
  Type,
} from '../../core/index.js';
import { type Git, gitIn, lineOf, MAX_OUTPUT_BYTES } from './git.js';
import { type Place, Worktree } from './worktree.js';

const Options = Type.Object({
  agents: Type.Optional(
    Type.Array(Type.String(), { minItems: 1, description: 'By default, every agent that has a workspace.' }),
  ),
});

const LEFT_OUT =
  'The patch cannot hold files in these submodules. Closing the context commits them to its branch.';

interface Note {
  place: Place;
  /** The workspace's path within the repository. */
  prefix: string;
  /** The commit up to which changes have been returned. */
  returned: string;
  /** The newest task, and where its patch starts. A crash may have it finish twice. */
  task?: { id: string; from: string };
}

const idOf = ({ caller, agent, contextId }: ContextKey, routerId: string): string =>
  createHash('sha256')
    .update(JSON.stringify([routerId, caller, agent, contextId]))
    .digest('hex')
    .slice(0, 12);

async function repositoryOf(
  git: Git,
  workspace: string,
): Promise<{ repository: string; prefix: string; head: string }> {
  const ask = async (...args: string[]): Promise<string> =>
    lineOf(await git(['rev-parse', ...args], { cwd: workspace }));
  return {
    head: await ask('--verify', 'HEAD^{commit}'),
    repository: resolve(workspace, await ask('--git-common-dir')),
    prefix: await ask('--show-prefix'),
  };
}

/** Hermes shows any text artifact in place of an error, so only a completed task's patch is text. */
function artifactOf(patch: Buffer, completed: boolean): Artifact {
  const content = completed && isUtf8(patch) ? { text: patch.toString() } : { raw: patch.toString('base64') };
  return {
    artifactId: 'diff',
    name: 'Changes',
    parts: [{ ...content, mediaType: 'text/x-diff', filename: 'changes.patch' }],
  };
}

function explain(error: unknown): never {
  if (error instanceof RouterError) throw error;
  const [, words = "The router's log has the cause."] =
    /^(?:error|fatal): (.*)$/m.exec(messageOf(error)) ?? [];
  throw new RouterError(
    'WORKTREE_FAILED',
    `git failed in this context's worktree, whose files are left as they are. ${words}`,
    { cause: error },
  );
}

class Worktrees {
  private readonly git: Git;
  private readonly notes: Records<Note>;
  /** Git reads the entries of all worktrees while it adds one, and fails on one that is half made. */
  private readonly oneAtATime = pLimit(1);

  constructor(private readonly host: Host) {
    this.git = gitIn(host.childEnvironment());
    this.notes = host.records('git-worktrees');
  }

  async check(agent: string, given: string): Promise<Finding> {
    const workspace = this.host.resolvePath(given);
    await repositoryOf(this.git, workspace).catch((error: unknown) => {
      const problem = hasCode(error, 'ENOENT')
        ? 'git is not installed'
        : `the workspace of "${agent}" (${workspace}) is not a git repository with a commit`;
      throw new ConfigError([{ path: '', message: `Worktrees cannot be made: ${problem}.` }]);
    });
    return { id: 'git_repository', ok: true, message: `${workspace} is in a git repository.` };
  }

  async prepare(preparation: Preparation, workspace: string): Promise<void> {
    const { taskId, settings, metadata } = preparation;
    const id = idOf(preparation, this.host.routerId);
    const known = await this.notes.get(id);
    const note =
      known && existsSync(new Worktree(this.git, known.place).path)
        ? known
        : await this.create(id, workspace, known);
    const worktree = new Worktree(this.git, note.place);
    if (note.task?.id !== taskId) {
      const from = (await worktree.isBehind())
        ? await worktree.commit('Work that was left between tasks')
        : note.returned;
      await this.notes.update(id, () => ({ ...note, task: { id: taskId, from } }));
    }

    const folder = resolve(worktree.path, note.prefix);
    await mkdir(folder, { recursive: true });
    Object.assign(settings, { workspace: folder, diff: false });
    metadata.branch = note.place.branch;
  }

  async finish({ turn, state, artifacts }: Finish): Promise<void> {
    const id = idOf(turn, this.host.routerId);
    const note = await this.notes.get(id);
    if (note?.task?.id !== turn.taskId) return;
    const worktree = new Worktree(this.git, note.place);
    const tip = await worktree.commit(`Task ${turn.taskId}`);
    await this.notes.update(id, () => ({ ...note, returned: tip }));

    const patch = await worktree.patch(note.task.from, tip).catch((error: unknown) => {
      if (!hasCode(error, 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER')) throw error;
      throw new RouterError(
        'PATCH_TOO_LARGE',
        `The work is done and is on the branch ${note.place.branch}, but its patch is over ${MAX_OUTPUT_BYTES} bytes.`,
      );
    });
    if (patch.length > 0) artifacts.push(artifactOf(patch, state === 'TASK_STATE_COMPLETED'));
    const submodules = (await worktree.filledSubmodules()).map((name) =>
      Buffer.from(name, 'latin1').toString(),
    );
    if (submodules.length > 0)
      artifacts.push({
        artifactId: 'left-out',
        name: 'Not in the patch',
        parts: [{ data: { submodules, note: LEFT_OUT } }],
      });
  }

  async close(context: ContextKey): Promise<void> {
    const id = idOf(context, this.host.routerId);
    const note = await this.notes.get(id);
    if (!note) return;
    const worktree = new Worktree(this.git, note.place);
    if (existsSync(worktree.path))
      await worktree.commit('Work that was left when the context was closed', { flatten: true });
    await this.oneAtATime(() => worktree.remove());
    await this.notes.update(id, () => undefined);
  }

  /** A worktree that was deleted by hand is made again from its branch. */
  private create(id: string, workspace: string, known: Note | undefined): Promise<Note> {
    return this.oneAtATime(async () => {
      const { repository, prefix, head } = await repositoryOf(this.git, workspace);
      const wanted = { repository, branch: `a2a/${id}`, folder: join(this.host.stateDir, 'worktrees', id) };
      const worktree = await Worktree.create(this.git, wanted, head);
      // On another machine, or with its branch deleted too, the context starts anew.
      const earlier =
        known && (await worktree.holds(known.returned)) ? known : { returned: await worktree.tip() };
      return { ...earlier, place: worktree.place, prefix };
    });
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
    setup(router, host) {
      router.assertAgents(agentsOf(router));
      worktrees = new Worktrees(host);
      router.hooks.task.prepare.tapPromise('git-worktrees', async (preparation) => {
        const { agent, backend } = preparation;
        if (backend.workspace !== undefined && agentsOf(router).includes(agent))
          await worktrees.prepare(preparation, backend.workspace).catch(explain);
      });
      router.hooks.task.finish.tapPromise('git-worktrees', (finish) =>
        worktrees.finish(finish).catch(explain),
      );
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
