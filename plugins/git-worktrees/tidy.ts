import {
  hasCode,
  type Host,
  isTerminal,
  OPERATOR,
  outcomeOf,
  type Router,
  type Task,
} from '../../core/index.js';
import type { Contexts } from './contexts.js';
import type { Note } from './notes.js';

const SWEEP_MS = 60_000;
/** A worktree with no work in it is kept this long for a follow-up, if making it again would run `setup`. */
const AFTER_SETUP_MS = 10 * 60_000;

/** Removes the worktrees that hold no work, and those that are idle. It never removes a branch that has work. */
export class Tidier {
  private timer: NodeJS.Timeout | undefined;
  private sweeping: Promise<void> = Promise.resolve();
  /** The contexts whose task has ended, and whose worktree may hold no work. */
  private readonly maybeEmpty = new Set<string>();

  constructor(
    private readonly router: Router,
    private readonly host: Host,
    private readonly contexts: Contexts,
    private readonly idleMs: number,
  ) {}

  start(): void {
    const again = (): void => {
      this.sweeping = Promise.resolve()
        .then(() => this.sweep(this.contexts.onDisk()))
        .catch((err: unknown) => this.host.log.warn({ err }, 'the worktrees could not be listed'))
        .then(() => void this.timer?.refresh());
    };
    this.timer = setTimeout(again, Math.min(SWEEP_MS, this.idleMs)).unref();
  }

  /** A command that runs a router only for a moment, as `smoke` does, leaves no empty worktree either. */
  async stop(): Promise<void> {
    if (!this.timer) return;
    clearTimeout(this.timer);
    this.timer = undefined;
    await this.sweeping;
    await this.sweep([...this.maybeEmpty]);
  }

  /** Call once a task of this context has ended. */
  async tidy(id: string): Promise<void> {
    this.maybeEmpty.add(id);
    if (this.timer) await this.putAway(id);
  }

  private async putAway(id: string): Promise<void> {
    const outcome = { isKeptForNow: false };
    await this.contexts.putAway(id, async (note, isUntouched) => {
      const last = await this.lastTaskOf(note);
      if (last && !isTerminal(last.status.state)) return false;
      const idleFor = Date.now() - Math.max(note.usedAt ?? 0, last ? Date.parse(last.status.timestamp) : 0);
      if (idleFor >= this.idleMs) return true;
      // An agent that has not confirmed its end may yet write.
      if (last && (outcomeOf(last).isUnknown || outcomeOf(last).mayStillRun)) return false;
      outcome.isKeptForNow =
        this.timer !== undefined && note.hasSetup === true && !note.awaitsSetup && idleFor < AFTER_SETUP_MS;
      return !outcome.isKeptForNow && isUntouched();
    });
    if (!outcome.isKeptForNow) this.maybeEmpty.delete(id);
  }

  private async sweep(ids: string[]): Promise<void> {
    for (const id of ids)
      await this.putAway(id).catch((err: unknown) =>
        this.host.log.warn({ err, id }, 'an idle worktree could not be removed'),
      );
  }

  /** `undefined` if it has been pruned. */
  private async lastTaskOf({ task }: Note): Promise<Task | undefined> {
    if (!task) return undefined;
    return this.router
      .getTask({ id: task.id, historyLength: 0, includeArtifacts: false }, { caller: OPERATOR })
      .catch((error: unknown) => {
        if (!hasCode(error, 'TASK_NOT_FOUND')) throw error;
        return undefined;
      });
  }
}
