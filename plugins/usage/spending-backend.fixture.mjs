import { setTimeout as sleep } from 'node:timers/promises';

/** Spends ten tokens as often as its prompt says, for a router that is a process of its own. */
export default () => ({
  name: 'spending',
  async *run(turn) {
    for (let step = 1; step <= Number(turn.message.parts[0].text) && !turn.signal.aborted; step++) {
      yield { usage: { totalTokens: step * 10 } };
      await sleep(1);
    }
  },
});
