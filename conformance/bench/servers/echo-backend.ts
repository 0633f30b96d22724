import { once } from 'node:events';
import { type Backend, textOf } from '../../../core/index.js';
import { chunksFor, HOLD } from './script.js';

export default function echoBackend(): Backend {
  return {
    name: 'echo',
    async *run(turn) {
      let prompt = textOf(turn.message.parts);
      if (prompt === HOLD) await once(turn.signal, 'abort');
      if (prompt === 'ask') prompt = textOf((await turn.ask('What?')).parts);
      if (prompt === 'fail') yield { status: { state: 'TASK_STATE_FAILED' } };
      for (const { text, ...flags } of chunksFor(prompt))
        yield { artifact: { artifactId: 'reply', parts: [{ text }] }, ...flags };
    },
  };
}
