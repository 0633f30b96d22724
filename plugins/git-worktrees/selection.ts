import { type diffs, isPeer, pickUnsupported, WORKSPACE_URI } from '../../adapters/kits/agent/index.js';
import {
  type AdmitRequest,
  type Card,
  type ContextKey,
  hasCode,
  type Host,
  isRecord,
  isTerminal,
  type Metadata,
  type Preparation,
  type Records,
  type Router,
  type Task,
} from '../../core/index.js';
import { Bases, commitIn } from './bases.js';
import { idOf, type Note } from './notes.js';
import { type Options, type RepositorySettings, settingsOf } from './options.js';
import { checkedPickIn, type Pick, pickErrors } from './picks.js';
import { isShared } from './reach.js';

/** Where a context works. Each of its tasks has this as `metadata.workspace`, unless nothing was picked. */
export interface Choice {
  /** A name in `repositories`. Without it, the agent's own workspace. */
  repository?: string;
  /** The id of the commit to start from. */
  base?: string;
  /** The task whose result that commit is. */
  from?: string;
}

export function choiceIn({ workspace }: Metadata): Choice {
  const text = (key: keyof Choice): string | undefined =>
    isRecord(workspace) && typeof workspace[key] === 'string' ? workspace[key] : undefined;
  return { repository: text('repository'), base: text('base'), from: text('from') };
}

/** The metadata that every task of a context has in common. */
interface Chosen {
  workspace: Choice;
  /** `base` as it was picked, which is the same pick after that branch has moved. */
  baseRef?: string;
}

function chosenIn(metadata: Metadata): Chosen | undefined {
  const workspace = choiceIn(metadata);
  const baseRef = typeof metadata.baseRef === 'string' ? metadata.baseRef : undefined;
  return workspace.base === undefined ? undefined : { workspace, baseRef };
}

const asPicked = ({ workspace, baseRef }: Chosen): Pick => ({ ...workspace, base: baseRef });

function repeats({ repository, base, from }: Pick, { workspace, baseRef }: Chosen): boolean {
  return (
    (repository ?? workspace.repository) === workspace.repository &&
    (from ?? workspace.from) === workspace.from &&
    (base === undefined || base === baseRef || base === workspace.base)
  );
}

const isSamePlace = (one: Choice, other: Choice): boolean =>
  one.repository === other.repository && one.base === other.base;

const unless = (code: string) => (error: unknown) => {
  if (!hasCode(error, code)) throw error;
  return undefined;
};

/** Turns what a context's first message picks into the choice that all of its tasks have. */
export class Selection {
  /**
   * By context, for when its tasks have been pruned. Admission writes none, since the message may yet be refused:
   * until a task begins or ends, the choice is in that task.
   */
  private readonly kept: Records<Chosen>;

  constructor(
    private readonly router: Router,
    private readonly host: Host,
    private readonly options: Options,
    private readonly git: diffs.Git,
    private readonly notes: Records<Note>,
  ) {
    this.kept = host.records('git-worktree-choices');
  }

  repositoriesFor(agent: string, caller?: string): string[] | undefined {
    const backend = this.router.describe(agent);
    if (backend.workspace === undefined || isPeer(backend) || this.options.agents?.includes(agent) === false)
      return undefined;
    return Object.entries(this.options.repositories ?? {})
      .filter(([, { callers }]) => !callers || (caller !== undefined && callers.includes(caller)))
      .map(([name]) => name);
  }

  declare({ capabilities }: Card, agent: string, caller: string | undefined): void {
    const repositories = this.repositoriesFor(agent, caller);
    if (!repositories) return;
    capabilities.extensions.push({
      uri: WORKSPACE_URI,
      description:
        "Under this key, a message's metadata may pick a `repository`, and a `base` (branch, tag or commit) or `from` (a task) to start from.",
      required: false,
      params: { repositories },
    });
  }

  async admit(request: AdmitRequest): Promise<void> {
    const { context, agent, message, metadata } = request;
    const chosen = context && (await this.chosenFor(request, context.lastTaskId));
    if (chosen) this.settingsFor(request, chosen.workspace.repository);
    else if (!this.repositoriesFor(agent)) return;
    const pick = checkedPickIn(message);
    if (pick && context && !(chosen && repeats(pick, chosen)))
      throw pickErrors.fixed(chosen ? asPicked(chosen) : {});
    Object.assign(metadata, chosen ?? (pick && (await this.choose(request, pick))));
  }

  /** The config may have changed while the task was queued, and two first messages may have raced. */
  async prepare(preparation: Preparation): Promise<void> {
    const { metadata, backend } = preparation;
    const id = idOf(preparation, this.host.routerId);
    const own = chosenIn(metadata);
    const kept = await this.kept.get(id);
    const chosen = kept ?? own;
    if (!chosen) return;
    if (own && !isSamePlace(own.workspace, chosen.workspace)) throw pickErrors.fixed(asPicked(chosen));
    if (!kept && (await this.beganElsewhere(id, chosen))) throw pickErrors.fixed({});
    if (backend.workspace === undefined) throw pickUnsupported(backend.name);
    this.settingsFor(preparation, chosen.workspace.repository);
    Object.assign(metadata, chosen);
    await this.keep(preparation, metadata);
  }

  /** Call it also for a task that has ended, which may never have begun. */
  async keep(key: ContextKey, metadata: Metadata): Promise<void> {
    const chosen = chosenIn(metadata);
    const id = idOf(key, this.host.routerId);
    if (!chosen || (await this.kept.get(id)) || (await this.beganElsewhere(id, chosen))) return;
    await this.kept.update(id, (known) => known ?? chosen);
    const context = await this.router.contexts.get(key.contextId, key).catch(unless('CONTEXT_NOT_FOUND'));
    if (!context || context.closedAt) await this.forget(key);
  }

  async forget(key: ContextKey): Promise<void> {
    await this.kept.update(idOf(key, this.host.routerId), () => undefined);
  }

  private async beganElsewhere(id: string, { workspace }: Chosen): Promise<boolean> {
    const note = await this.notes.get(id);
    return note !== undefined && !isSamePlace({ repository: note.repository, ...note.origin }, workspace);
  }

  private async chosenFor(key: ContextKey, lastTaskId: string): Promise<Chosen | undefined> {
    const id = idOf(key, this.host.routerId);
    // In this order, since a task is pruned only after its choice has been kept.
    const last = await this.taskOf(key.caller, lastTaskId);
    const kept = await this.kept.get(id);
    const pending = last && chosenIn(last.metadata);
    return kept ?? (pending && !(await this.beganElsewhere(id, pending)) ? pending : undefined);
  }

  private async choose(key: ContextKey, { repository, base, from }: Pick): Promise<Chosen> {
    if (from !== undefined) return { workspace: await this.resultOf(key, from, repository) };
    const { path, base: usual = 'HEAD' } = this.settingsFor(key, repository);
    const bases = await Bases.read(this.git, path, await this.ownBranchesOf(key.caller));
    const commit = await (base === undefined ? commitIn(this.git, path, usual) : bases.find(base));
    if (!commit) throw pickErrors.noBase(base ?? usual, bases.branches);
    return { workspace: { repository, base: commit }, baseRef: base };
  }

  private async resultOf(key: ContextKey, from: string, picked: string | undefined): Promise<Choice> {
    const refuse = (problem: string): never => {
      throw pickErrors.badFrom(from, problem);
    };
    const { status, metadata } =
      (await this.taskOf(key.caller, from)) ?? refuse('is no task of yours, or has been pruned.');
    if (!isTerminal(status.state)) refuse('has not ended. Wait for it, or cancel it.');
    const { commit } = metadata;
    if (typeof commit !== 'string') return refuse('left no commit: it did not run in a worktree.');
    const { repository } = choiceIn(metadata);
    if ((picked ?? repository) !== repository)
      refuse('worked in another repository than the one picked. Leave `repository` out.');
    const base =
      (await commitIn(this.git, this.settingsFor(key, repository).path, commit)) ??
      refuse("left a commit that is not in this agent's repository, or no longer.");
    return { repository, base, from };
  }

  /** Throws unless the caller may work there. */
  private settingsFor({ agent, caller }: ContextKey, name: string | undefined): RepositorySettings {
    const offered = this.repositoriesFor(agent, caller);
    if (!offered) throw pickUnsupported(agent);
    const settings = settingsOf(this.options, this.host, name, this.router.describe(agent).workspace ?? '');
    if (settings && (name === undefined || offered.includes(name))) return settings;
    throw pickErrors.noRepository(name ?? '', offered);
  }

  /** `undefined` if there is no other caller. */
  private async ownBranchesOf(caller: string): Promise<string[] | undefined> {
    if (!isShared(this.router, caller)) return undefined;
    const notes = await this.notes.list();
    return notes.flatMap(([, { context, place }]) => (context?.caller === caller ? place.branch : []));
  }

  private taskOf(caller: string, id: string): Promise<Task | undefined> {
    return this.router
      .getTask({ id, historyLength: 0, includeArtifacts: false }, { caller })
      .catch(unless('TASK_NOT_FOUND'));
  }
}
