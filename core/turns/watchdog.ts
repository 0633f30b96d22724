import { errors } from '../api/errors.js';
import type { Activity } from '../model/activity.js';
import type { TurnControl } from './control.js';

/** Stops a turn whose backend gives no sign of life. A step that runs, or a question that is open, counts as one. */
export class Watchdog {
  private lastSign = performance.now();
  private readonly running = new Set<string>();
  private timer: NodeJS.Timeout;

  constructor(
    private readonly control: TurnControl,
    private readonly seconds: number,
  ) {
    this.timer = this.lookIn(seconds * 1000);
  }

  alive(activity?: Activity): void {
    this.lastSign = performance.now();
    if (!activity || !('id' in activity)) return;
    if (activity.state === 'running') this.running.add(activity.id);
    else this.running.delete(activity.id);
  }

  stop(): void {
    clearTimeout(this.timer);
  }

  private lookIn(ms: number): NodeJS.Timeout {
    return setTimeout(() => this.look(), ms).unref();
  }

  private look(): void {
    const { state } = this.control;
    if (state.stop) return;
    if (this.running.size > 0 || state.question.name !== 'none') this.alive();
    const left = this.lastSign + this.seconds * 1000 - performance.now();
    if (left > 0) this.timer = this.lookIn(left);
    else this.control.fail(errors.turnStalled(this.seconds));
  }
}
