import { existsSync, readdirSync, rmSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import pLimit, { type LimitFunction } from 'p-limit';
import {
  type ArtifactEvent,
  type Finish,
  hasCode,
  type Host,
  OPERATOR,
  type Preparation,
  type Router,
  type StatusEvent,
  type Turn,
} from '../../../../core/index.js';
import { isInside } from '../../../../core/model/paths.js';
import { addChanges, addLeftOut, withCaveats } from './artifacts.js';
import { reasonOf } from './git.js';
import { type Repositories, type Repository, rethrowOutage } from './repositories.js';
import { Snapshot } from './snapshot.js';

const PARTIAL = {
  key: 'partial',
  text: 'Partial: these are the edits that the agent reported, without what its commands changed.',
};

/** What `prepare` decides. It is kept in `turn.settings`, where a recovered turn finds it again. */
interface Plan {
  workspace: string;
  /** A read-only agent writes only what it has asked to, so its workspace is first read when it asks. */
  snapshot: 'taken' | 'when-asked' | 'none';
}

interface Writer {
  workspace: string;
  /** Others may have written there too. */
  shared: boolean;
}

const planOf = ({ settings }: Turn): Plan | undefined => settings.gitDiff as Plan | undefined;

/** After a reload a router has two, and each has to know of the other's turns. */
const opened = new Set<Recorder>();

/** Follows each task through its hooks, and keeps the snapshot of its workspace. */
export class Recorder {
  /** The tasks that may be writing now. */
  private working = new Map<string, Writer>();
  /** A cancel can end a task while an earlier hook of it still runs. */
  private readonly queues = new Map<string, LimitFunction>();

  constructor(
    private readonly router: Router,
    private readonly host: Host,
    private readonly repositories: Repositories,
  ) {}

  /** Joins the recorder that a reload replaces, or else takes over from the last router. */
  async open(): Promise<void> {
    const running = [...opened].find(({ host }) => host.stateDir === this.host.stateDir);
    opened.add(this);
    if (running) this.working = running.working;
    else await this.recover();
  }

  close(): void {
    opened.delete(this);
  }

  private async recover(): Promise<void> {
    for (const taskId of new Set([...this.tasksWithSnapshots(), ...(await this.repositories.watched())])) {
      if (await this.hasEnded(taskId)) {
        await this.discard(taskId);
        continue;
      }
      const snapshot = await this.load(taskId).catch(() => undefined);
      if (snapshot?.isRecording) this.working.set(taskId, { workspace: snapshot.workspace, shared: true });
    }
  }

  async prepare(
    { taskId, backend, settings, isContinuation: isLate }: Preparation,
    isWanted: boolean,
  ): Promise<void> {
    if (backend.workspace === undefined || settings.diff === false) return;
    const given = typeof settings.workspace === 'string' ? settings.workspace : backend.workspace;
    const plan: Plan = { workspace: this.host.resolvePath(given), snapshot: 'none' };
    settings.gitDiff = plan;
    await this.inOrder(taskId, async () => {
      if (backend.sandbox === 'read-only' && !(await this.load(taskId))) {
        if (isWanted) plan.snapshot = 'when-asked';
        return;
      }
      // A first turn is prepared again only if it never started.
      if (!isLate) this.remove(taskId);
      if (await this.start(taskId, plan.workspace, isWanted ? { isLate } : undefined)) {
        plan.snapshot = 'taken';
        settings.diff = false;
      }
    });
  }

  /** A backend's own list of edits is marked as partial, and makes way for the whole patch if there will be one. */
  async label(event: ArtifactEvent | StatusEvent, turn: Turn): Promise<ArtifactEvent | StatusEvent> {
    if (!('artifact' in event) || event.artifact.artifactId !== 'diff') return event;
    const plan = planOf(turn);
    if (!plan) return event;
    const names =
      plan.snapshot === 'taken' || (await this.load(turn.taskId))
        ? { artifactId: 'edits', name: 'Reported edits' }
        : { name: 'Changes (partial)' };
    return { ...event, artifact: withCaveats({ ...event.artifact, ...names }, [PARTIAL]) };
  }

  async pause(turn: Turn): Promise<void> {
    const plan = planOf(turn);
    if (!plan) return;
    await this.inOrder(turn.taskId, async () => {
      if (plan.snapshot === 'when-asked' && !(await this.load(turn.taskId)))
        await this.start(turn.taskId, plan.workspace, { isLate: false });
      // If this fails, the recording runs on, and says that it may hold others' changes.
      await this.stop(turn.taskId).catch((error: unknown) => this.warnUnlessOutage(turn.taskId, error));
    });
  }

  async resume(turn: Turn): Promise<void> {
    const plan = planOf(turn);
    if (plan) await this.inOrder(turn.taskId, () => this.start(turn.taskId, plan.workspace));
  }

  async finish(finish: Finish): Promise<void> {
    const { taskId } = finish.turn;
    const plan = planOf(finish.turn);
    if (!plan) return;
    await this.inOrder(taskId, async () => {
      try {
        const stopped = await this.stop(taskId);
        if (stopped) await addChanges(finish, await stopped.snapshot.changes(stopped.repository));
        else if (plan.snapshot === 'taken')
          throw new Error("The task's snapshot is gone, or is on another node.");
      } catch (error) {
        this.warnUnlessOutage(taskId, error);
        addLeftOut(finish, [
          { note: `No patch could be made. The work is in the workspace. ${reasonOf(error)}` },
        ]);
      }
    });
  }

  /** A crash can have a task finish twice, so its snapshot stays until its end is stored. */
  async discard(taskId: string): Promise<void> {
    this.working.delete(taskId);
    // At once, so that whoever is told of the end finds none of the owner's text here.
    if (this.queues.has(taskId)) await this.inOrder(taskId, () => this.remove(taskId));
    else this.remove(taskId);
    await this.repositories.unwatch(taskId);
  }

  /** Resolves with whether the task has a snapshot. With `create`, it gets one if it can. */
  private async start(taskId: string, workspace: string, create?: { isLate: boolean }): Promise<boolean> {
    const own = this.markWorking(taskId, workspace);
    const repository = await this.repositories.find(workspace).catch((err: unknown) => {
      rethrowOutage(err);
      this.host.log.debug({ taskId, err }, 'git finds no repository for the workspace');
      return undefined;
    });
    await this.repositories.watch(taskId, workspace, repository);
    try {
      let snapshot = await this.load(taskId);
      // It ran on while the task waited.
      if (snapshot?.isRecording) own.shared = true;
      if (!snapshot && create && repository && (await this.isTracked(workspace, repository))) {
        const folder = this.folderOf(taskId);
        snapshot = await Snapshot.create(this.repositories.git, folder, repository, { workspace, ...create });
      }
      await snapshot?.start(repository ?? (await this.repositories.find(workspace)));
      return snapshot !== undefined;
    } catch (error) {
      this.warnUnlessOutage(taskId, error);
      // A snapshot with a gap would pass for the whole of the task's changes.
      this.remove(taskId);
      return false;
    }
  }

  private markWorking(taskId: string, workspace: string): Writer {
    const own = { workspace, shared: false };
    this.working.delete(taskId);
    for (const other of this.working.values()) {
      if (isInside(other.workspace, workspace) || isInside(workspace, other.workspace))
        own.shared = other.shared = true;
    }
    this.working.set(taskId, own);
    return own;
  }

  private async stop(taskId: string): Promise<{ snapshot: Snapshot; repository: Repository } | undefined> {
    let repository: Repository | undefined;
    let isOutage = false;
    try {
      const snapshot = await this.load(taskId);
      if (!snapshot) return undefined;
      repository = await this.repositories.find(snapshot.workspace);
      await snapshot.stop(repository, this.working.get(taskId)?.shared ?? true);
      return { snapshot, repository };
    } catch (error) {
      isOutage = hasCode(error, 'STORE_UNAVAILABLE');
      throw error;
    } finally {
      // After an outage this is called again, and the task counts as working until then.
      if (!isOutage) {
        this.working.delete(taskId);
        await this.repositories.unwatch(taskId, repository);
      }
    }
  }

  /** A workspace that the repository around it ignores is outside of git. */
  private async isTracked(workspace: string, { isBare, prefix }: Repository): Promise<boolean> {
    if (isBare || prefix === '') return !isBare;
    const options = { cwd: workspace, asOwner: true, env: { GIT_LITERAL_PATHSPECS: '0' } };
    return this.repositories.git(['check-ignore', '--quiet', '--no-index', '.'], options).then(
      () => false,
      () => true,
    );
  }

  private async hasEnded(id: string): Promise<boolean> {
    try {
      return (await this.router.positionOf({ id }, { caller: OPERATOR })).ended;
    } catch (error) {
      if (hasCode(error, 'TASK_NOT_FOUND')) return true;
      throw error;
    }
  }

  private folderOf(taskId: string): string {
    return this.host.taskFolder(taskId, 'snapshot');
  }

  private tasksWithSnapshots(): string[] {
    const [folder, suffix] = [dirname(this.folderOf('')), basename(this.folderOf(''))];
    const names = existsSync(folder) ? readdirSync(folder) : [];
    return names.filter((name) => name.endsWith(suffix)).map((name) => name.slice(0, -suffix.length));
  }

  private remove(taskId: string): void {
    rmSync(this.folderOf(taskId), { recursive: true, force: true });
  }

  private load(taskId: string): Promise<Snapshot | undefined> {
    return Snapshot.load(this.repositories.git, this.folderOf(taskId));
  }

  private async inOrder(taskId: string, step: () => unknown): Promise<void> {
    const queue = this.queues.get(taskId) ?? pLimit(1);
    this.queues.set(taskId, queue);
    await queue(async () => {
      try {
        await step();
      } finally {
        if (queue.pendingCount === 0) this.queues.delete(taskId);
      }
    });
  }

  private warnUnlessOutage(taskId: string, err: unknown): void {
    rethrowOutage(err);
    this.host.log.warn({ taskId, err }, 'git could not read the workspace');
  }
}
