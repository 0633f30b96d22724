import { hasCode, type Host, isTerminal, OPERATOR, type Router } from '../../core/index.js';
import type { Contexts } from './contexts.js';
import type { Note } from './notes.js';

const SWEEP_MS = 60_000;
/** A worktree with no work in it is kept this long for a follow-up, if making it again would run `setup`. */
const AFTER_SETUP_MS = 10 * 60_000;

/** Removes the worktrees that hold no work, and those that are idle. It never removes a branch that has work. */
export class Tidier {
  private timer: NodeJS.Timeout | undefined;
  private sweeping: Promise<void> = Promise.resolve();

  constructor(
    private readonly router: Router,
    private readonly host: Host,
    private readonly contexts: Contexts,
    private readonly idleMs: number,
  ) {}

  start(): void {
    const again = (): void => {
      this.sweeping = this.sweep().then(() => void this.timer?.refresh());
    };
    this.timer = setTimeout(again, Math.min(SWEEP_MS, this.idleMs)).unref();
  }

  async stop(): Promise<void> {
    if (!this.timer) return;
    clearTimeout(this.timer);
    this.timer = undefined;
    await this.sweeping;
  }

  /** Call once a task of this context has ended. */
  tidy(id: string): Promise<void> {
    return this.contexts.putAway(id, async (note, isUntouched) => {
      const idleFor = await this.idleFor(note);
      if (idleFor === undefined) return false;
      const isWorthKeeping = note.hasSetup === true && !note.awaitsSetup && idleFor < AFTER_SETUP_MS;
      return idleFor >= this.idleMs || (!isWorthKeeping && (await isUntouched()));
    });
  }

  private async sweep(): Promise<void> {
    for (const id of await this.contexts.onDisk())
      if (this.timer)
        await this.tidy(id).catch((err: unknown) =>
          this.host.log.warn({ err, id }, 'an idle worktree could not be removed'),
        );
  }

  /** `undefined` while a task is open. */
  private async idleFor({ task, usedAt = 0 }: Note): Promise<number | undefined> {
    const last =
      task &&
      (await this.router
        .getTask({ id: task.id, historyLength: 0, includeArtifacts: false }, { caller: OPERATOR })
        .catch((error: unknown) => {
          if (!hasCode(error, 'TASK_NOT_FOUND')) throw error;
        }));
    if (!last) return Date.now() - usedAt;
    return isTerminal(last.status.state)
      ? Date.now() - Math.max(usedAt, Date.parse(last.status.timestamp))
      : undefined;
  }
}
