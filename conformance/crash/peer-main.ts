import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { a2aInbound } from '../../adapters/a2a-inbound/index.js';
import { createRouter } from '../../index.js';
import { defineBackend, textOf } from '../../core/index.js';
import { enter } from './ledger.js';
import { type Order, orderIn, piecesOf } from './plan.js';

const [port = '', stateDir = '', ledgerFile = ''] = process.argv.slice(2);

const backend = defineBackend<Order>({
  name: 'ledger',
  async *run(turn) {
    const order = turn.saved.task ?? orderIn(textOf(turn.message.parts));
    if (!order) throw new Error('The message is no order.');
    if (!turn.question) {
      enter(ledgerFile, order.id, 'message');
      await turn.save({ task: order });
      if (order.asks) await turn.ask(`Go on with ${order.id}?`);
    }
    if (order.asks) enter(ledgerFile, order.id, 'reply');
    if (order.lingers && !turn.signal.aborted) await once(turn.signal, 'abort');

    const pieces = piecesOf(order);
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
