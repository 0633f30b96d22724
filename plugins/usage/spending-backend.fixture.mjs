import { setTimeout as sleep } from 'node:timers/promises';
import { RouterError } from 'a2a-router';

/** Spends ten tokens as often as its prompt says, or meets a limit, for a router that is a process of its own. */
export default () => ({
  name: 'spending',
  async *run(turn) {
    if (turn.message.parts[0].text === 'limit')
      throw new RouterError('SPENT', 'It is spent.', {
        limit: { resetsAt: new Date(Date.now() + 3_600_000) },
      });
    for (let step = 1; step <= Number(turn.message.parts[0].text) && !turn.signal.aborted; step++) {
      yield { usage: { totalTokens: step * 10 } };
      await sleep(1);
    }
  },
});
