import { deferred } from '../../adapters/kits/agent/index.js';

/** Runs one job at a time, in order. Unlike with p-limit, one whose signal is aborted leaves the queue at once. */
export class Mutex {
  /** The first one has its turn. */
  private readonly queue = new Set<() => void>();

  async run(job: () => Promise<void>, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const woken = deferred();
    const wake = (): void => woken.resolve();
    signal.addEventListener('abort', wake);
    this.queue.add(wake);
    try {
      if (this.queue.size > 1) await woken.promise;
      signal.throwIfAborted();
      await job();
    } finally {
      signal.removeEventListener('abort', wake);
      this.queue.delete(wake);
      this.queue.values().next().value?.();
    }
  }
}
