/** Who waits for a commit to which task. */
export class Watchers {
  private readonly listeners = new Map<string, Set<() => void>>();

  readonly watch = (taskId: string, listener: () => void): (() => void) => {
    const listeners = this.listeners.get(taskId) ?? new Set();
    this.listeners.set(taskId, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.listeners.delete(taskId);
    };
  };

  wake(taskId: string): void {
    for (const listener of this.listeners.get(taskId) ?? []) listener();
  }

  wakeAll(): void {
    for (const taskId of this.listeners.keys()) this.wake(taskId);
  }
}
