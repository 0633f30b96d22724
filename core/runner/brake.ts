import type { StopReason } from '../backend.js';
import { deferred } from '../deferred.js';
import type { RouterError } from '../errors.js';

/** How long a backend has to wind down after its signal is aborted. */
const GRACE_MS = 10_000;

/** Everything that can stop a turn: the first reason counts, and a backend that ignores it is left behind. */
export class Brake {
  /** Set when the router stopped the turn over a bad event or a failing hook. */
  fault: RouterError | undefined;
  reason: StopReason | undefined;
  /** Made on first use, which a quick backend may never come to. */
  private controller: AbortController | undefined;
  private readonly graceOver = deferred();
  private timer: NodeJS.Timeout | undefined;
  private released = false;

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.reason) this.controller.abort(this.reason);
    return this.controller.signal;
  }

  /** Resolves once the backend has had its time to stop. */
  get expired(): Promise<void> {
    return this.graceOver.promise;
  }

  stop(reason: StopReason): void {
    if (this.reason || this.released) return;
    clearTimeout(this.timer);
    this.timer = setTimeout(this.graceOver.resolve, GRACE_MS);
    this.reason = reason;
    this.controller?.abort(reason);
  }

  fail(fault: RouterError): void {
    this.fault ??= fault;
    this.stop('cancel');
  }

  /** Moves the deadline to `ms` from now, or with `undefined` suspends it. */
  setDeadline(ms: number | undefined): void {
    if (this.reason || this.released) return;
    clearTimeout(this.timer);
    if (ms === undefined) return;
    this.timer = setTimeout(() => {
      this.stop('deadline');
    }, ms);
  }

  release(): void {
    this.released = true;
    clearTimeout(this.timer);
  }
}
