const HOUR_MS = 60 * 60 * 1000;

/** A task may wait this long in a queue and at work before it delegates. */
const REMEMBERED_MS = 24 * HOUR_MS;
const MAX_REMEMBERED = 10_000;

interface Span {
  agent: string;
  round: number;
  from: number;
  until: number;
}

/**
 * Follows a loop through an agent that drops the chain and starts a new context each time, as Hermes does. Each
 * turn of such a loop begins while the agent is at work on the delegation before, so that counts as one more round.
 */
export class Rounds {
  private readonly spans = new Map<string, Span>();

  /** The round of a delegation to `agent` whose chain began at `since`. */
  next(agent: string, since: number): number {
    const parents = [...this.spans.values()].filter(
      (span) => span.agent === agent && span.from <= since && since <= span.until,
    );
    return 1 + Math.max(0, ...parents.map(({ round }) => round));
  }

  began(taskId: string, agent: string, round: number): void {
    const now = Date.now();
    for (const [id, { until }] of this.spans) {
      if (until < now - REMEMBERED_MS || this.spans.size >= MAX_REMEMBERED) this.spans.delete(id);
    }
    this.spans.set(taskId, { agent, round, from: now, until: Infinity });
  }

  ended(taskId: string, mayStillRun: boolean): void {
    const span = this.spans.get(taskId);
    if (span) span.until = Date.now() + (mayStillRun ? HOUR_MS : 0);
  }
}
