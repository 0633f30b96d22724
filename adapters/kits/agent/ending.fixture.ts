import { onTestFinished, vi } from 'vitest';

/** Returns a list that gets what `look()` finds in the moment when the backend's generator has ended, for each turn. */
export function lookAtEachEnd(backend, look) {
  const found = [];
  const run = backend.run.bind(backend);
  backend.run = async function* (turn) {
    try {
      yield* run(turn);
    } finally {
      found.push(look());
    }
  };
  return found;
}

/** No other timer of the router has about this length. */
export const DEADLINE = { deadlineSeconds: 1000 };

/** Returns a function that lets one turn's `DEADLINE` pass. A short one could pass before the agent had got to work. */
export function holdDeadline() {
  const { setTimeout } = globalThis;
  let isDue = false;
  const spy = vi.spyOn(globalThis, 'setTimeout').mockImplementation((run, ms, ...given) => {
    if (Math.ceil(ms / 100_000) * 100 !== DEADLINE.deadlineSeconds) return setTimeout(run, ms, ...given);
    const timer = setInterval(() => {
      if (!isDue) return;
      isDue = false;
      clearInterval(timer);
      run(...given);
    }, 10);
    return timer;
  });
  onTestFinished(() => spy.mockRestore());
  return () => void (isDue = true);
}
