import type { TaskRecord } from '../log/records.js';

/** It is given the task as the commit has left it, where the store has that at hand. */
export type Watcher = (task?: TaskRecord) => void;

/** Who waits for a commit to which task. */
export class Watchers {
  private readonly listeners = new Map<string, Set<Watcher>>();

  readonly watch = (taskId: string, listener: Watcher): (() => void) => {
    const listeners = this.listeners.get(taskId) ?? new Set();
    this.listeners.set(taskId, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.listeners.delete(taskId);
    };
  };

  wake(taskId: string, task?: TaskRecord): void {
    for (const listener of this.listeners.get(taskId) ?? []) listener(task);
  }

  wakeAll(): void {
    for (const taskId of this.listeners.keys()) this.wake(taskId);
  }
}
