import type { AdmitRequest } from '../../core/index.js';

const HOUR_MS = 60 * 60 * 1000;

/** Most contexts are short, and nothing is kept for one before it has had this many turns. */
const UNTRACKED_TURNS = 5;

/** The times of each context's turns within the last hour. */
export class HourlyBudget {
  /** In the order of last use. */
  private readonly times = new Map<string, { turn: number; time: number }[]>();

  constructor(private readonly turnsPerHour: number) {}

  /** Counts the request's turn, unless the budget is used up. */
  take({ caller, agent, contextId, context }: AdmitRequest): boolean {
    const { turnsPerHour } = this;
    if (!context || context.turns < Math.min(UNTRACKED_TURNS, turnsPerHour)) return true;
    const key = JSON.stringify([caller, agent, contextId]);
    const now = Date.now();
    // Turns that were not tracked are taken to be as old as they can be.
    const earlier =
      this.times.get(key) ??
      Array.from({ length: Math.min(context.turns, turnsPerHour) }, (_, turn) => ({
        turn,
        time: Date.parse(context.createdAt),
      }));
    // A request that was counted and then refused has not become one of the context's turns.
    const recent = earlier.filter(({ turn, time }) => time > now - HOUR_MS && turn < context.turns);
    if (recent.length >= turnsPerHour) return false;

    this.times.delete(key);
    this.times.set(key, [...recent, { turn: context.turns, time: now }]);
    for (const [idle, times] of this.times) {
      if ((times.at(-1)?.time ?? 0) > now - HOUR_MS) break;
      this.times.delete(idle);
    }
    return true;
  }
}
