import { onTestFinished, vi } from 'vitest';
import { RouterError } from '../../core/index.js';
import { aborted, promptOf } from '../../core/router.fixture.js';

/** Does what each line of its prompt says: a number is its total so far, and JSON is an event. */
export const spending = (description = {}) => ({
  name: 'spending',
  describe: () => description,
  async *run(turn) {
    for (const line of promptOf(turn).split('\n')) {
      if (line === 'hold') await aborted(turn.signal);
      else if (line === 'ask') await turn.ask('Go on?');
      else if (line === 'fail') throw new RouterError('BROKEN', 'It broke.');
      else yield /^\d+$/.test(line) ? { usage: { totalTokens: Number(line) } } : JSON.parse(line);
    }
  },
});

/** A plugin that holds the router's usage service, once it has started. */
export function usageReader() {
  const reader = {
    name: 'reader',
    start: (_, host) => void Object.assign(reader, host.services.get('usage')),
  };
  return reader;
}

/** Puts `Date` at this time, from which it runs on. */
export function travelTo(time) {
  vi.useFakeTimers({ toFake: ['Date'], now: new Date(time), shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
}
