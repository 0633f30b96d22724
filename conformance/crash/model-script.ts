import { setTimeout as sleep } from 'node:timers/promises';
import { deferred } from '../../core/control/index.js';
import type { ModelScript } from '../codex/scripted-model.js';
import { enter, lineFor } from './ledger.js';
import { orderIn, piecesOf } from './plan.js';

const ESCALATION = { sandbox_permissions: 'require_escalated', justification: 'The order says so.' };

/**
 * A model that carries out orders. It believes what the router tells it: if a new turn says that a request was neither
 * granted nor done, it makes the request again.
 */
export function obeyOrders(ledgerFile: string): ModelScript {
  return async ({ prompt, prompts, toolOutputs }, reply) => {
    const order = prompts.map(orderIn).findLast(Boolean);
    if (!order) throw new Error(`The thread has no order: ${prompt}`);
    const isOrder = orderIn(prompt) !== undefined;

    if (toolOutputs.length === 0) {
      enter(ledgerFile, order.id, isOrder ? 'message' : 'reply');
      if (isOrder ? order.command : prompt.includes('make the request again')) {
        const entry = `echo ${lineFor(order.id, 'command')} >> '${ledgerFile}'`;
        const options = { login: false, ...(order.asks && ESCALATION) };
        reply.command(order.lingers ? `${entry}; sleep 300` : entry, options);
        return;
      }
    }
    if (order.lingers) await deferred().promise;

    const answer = reply.open();
    for (const { pauseMs, text } of piecesOf(order)) {
      await sleep(pauseMs);
      answer.write(text);
    }
    answer.end();
  };
}
