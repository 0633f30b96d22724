import type { Evidence, Exchange } from '../check.js';
import type { Outcome, WireError } from './outcome.js';
import { isSettled, stateIn } from './states.js';

/** How long to wait for what should follow at once, such as a stream's end after its last event. */
export const graceOf = (timeoutMs: number): number => Math.min(timeoutMs, 5000);

export interface Frame extends Outcome {
  /** The event as it came. */
  body?: unknown;
}

export interface StreamSource {
  exchange: Exchange;
  frames: AsyncIterator<Frame>;
  status?: number;
  headers: Record<string, unknown>;
  timeoutMs: number;
  close(): void;
}

/** A stream that is read only when a check asks, so that a check can also be a slow reader. */
export class Stream implements Evidence {
  readonly exchange: Exchange;
  readonly status: number | undefined;
  readonly headers: Record<string, unknown>;
  readonly events: unknown[] = [];
  readonly bodies: unknown[] = [];
  error: WireError | undefined;
  /** The server closed it in good order. */
  ended = false;
  private closed = false;

  constructor(private readonly source: StreamSource) {
    ({ exchange: this.exchange, status: this.status, headers: this.headers } = source);
  }

  /** Reads one event. False if the stream has ended, failed or been silent for too long. */
  async advance(waitMs = this.source.timeoutMs): Promise<boolean> {
    if (this.closed) return false;
    const timer = setTimeout(() => this.close(`nothing more within ${waitMs / 1000} s`), waitMs);
    try {
      const step = await this.source.frames.next();
      if (step.done) {
        this.ended = this.close('closed by the server');
        return false;
      }
      this.bodies.push(step.value.body);
      this.error = step.value.error;
      if (this.error) this.close('refused');
      else this.events.push(step.value.result);
      return !this.error;
    } catch (error) {
      this.close(String(error));
      return false;
    } finally {
      clearTimeout(timer);
    }
  }

  /** Reads to the end, which has to come within the time of one call. */
  async drain(): Promise<this> {
    const { timeoutMs } = this.source;
    const deadline = Date.now() + timeoutMs;
    const wait = (): number =>
      isSettled(stateIn(this.events.at(-1))) ? graceOf(timeoutMs) : Math.max(deadline - Date.now(), 0);
    while (await this.advance(wait())) {
      if (Date.now() > deadline) this.close(`still going after ${timeoutMs / 1000} s`);
    }
    return this;
  }

  /** False if it was closed already. */
  close(why = 'dropped by the suite'): boolean {
    if (this.closed) return false;
    this.closed = true;
    this.exchange.reply += `\n(${why})`;
    this.source.close();
    return true;
  }
}
