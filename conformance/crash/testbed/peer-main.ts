import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { a2aInbound } from '../../../adapters/a2a-inbound/index.js';
import { createRouter } from '../../../index.js';
import { defineBackend, textOf } from '../../../core/index.js';
import { recordEffect } from './ledger.js';
import { type Script, linesIn, piecesOf } from '../callers/plan.js';

const [port = '', stateDir = '', ledgerFile = ''] = process.argv.slice(2);

const backend = defineBackend<Script>({
  name: 'ledger',
  async *run(turn) {
    const lines = linesIn(textOf(turn.message.parts));
    const script = turn.saved.task ?? lines[0]?.script;
    if (!script) throw new Error('The message is no script.');
    if (!turn.question) {
      for (const { effect } of lines) recordEffect(ledgerFile, script.id, effect);
      await turn.save({ task: script });
      if (script.asks) await turn.ask(`Go on with ${script.id}?`);
    }
    if (script.asks) recordEffect(ledgerFile, script.id, 'reply');
    if (script.hangs && !turn.signal.aborted) await once(turn.signal, 'abort');

    const pieces = piecesOf(script);
    for (const [at, { pauseMs, text }] of pieces.entries()) {
      await sleep(pauseMs, undefined, { signal: turn.signal });
      const artifact = { artifactId: 'reply', parts: [{ text }] };
      yield { artifact, append: at > 0, lastChunk: at === pieces.length - 1 };
    }
  },
});

// The peer keeps its tasks over a kill, but runs whatever it is sent: deduplication would hide a second send.
await createRouter({
  stateDir,
  logLevel: 'warn',
  agents: { peer: { backend, deduplicate: false, concurrency: 16, recheckSeconds: 0 } },
  plugins: [a2aInbound({ port: Number(port), agents: ['peer'] })],
});
console.log(JSON.stringify({ port }));
