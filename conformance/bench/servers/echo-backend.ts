import { once } from 'node:events';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { type Backend, textOf } from '../../../core/index.js';
import { chunksFor, hasGaps, HOLD, now, ONE_SECOND, TICKS } from './script.js';

export default function echoBackend(): Backend {
  return {
    name: 'echo',
    async *run(turn) {
      let prompt = textOf(turn.message.parts);
      if (prompt === HOLD) await once(turn.signal, 'abort');
      while (prompt === 'ask') prompt = textOf((await turn.ask('What?')).parts);
      if (prompt === ONE_SECOND) await sleep(1000);
      if (prompt === TICKS) {
        for (let tick = 0; tick < 200; tick++) {
          yield { artifact: { artifactId: 'time', parts: [{ text: String(now()) }] } };
          await sleep(20);
        }
        return;
      }
      if (prompt === 'fail') yield { status: { state: 'TASK_STATE_FAILED' } };
      for (const { text, ...flags } of chunksFor(prompt)) {
        yield { artifact: { artifactId: 'reply', parts: [{ text }] }, ...flags };
        if (hasGaps(prompt)) await setImmediate();
      }
    },
  };
}
