import { setTimeout as sleep } from 'node:timers/promises';
import { deferred } from '../../../core/control/index.js';
import type { ModelScript } from '../../model/scripted-model.js';
import { recordEffect, lineFor } from './ledger.js';
import { scriptIn, piecesOf } from '../callers/plan.js';

const ESCALATION = { sandbox_permissions: 'require_escalated', justification: 'The script says so.' };

/**
 * A model that carries out scripts. It believes what the router tells it: if a new turn says that a request was neither
 * granted nor done, it makes the request again.
 */
export function followScripts(ledgerFile: string): ModelScript {
  return async ({ prompt, prompts, toolOutputs }, reply) => {
    const script = prompts.map(scriptIn).findLast(Boolean);
    if (!script) throw new Error(`The thread has no script: ${prompt}`);
    const isScript = scriptIn(prompt) !== undefined;

    if (toolOutputs.length === 0) {
      recordEffect(ledgerFile, script.id, isScript ? 'message' : 'reply');
      if (isScript ? script.command : prompt.includes('make the request again')) {
        const entry = `echo ${lineFor(script.id, 'command')} >> '${ledgerFile}'`;
        const options = { login: false, ...(script.asks && ESCALATION) };
        reply.command(script.hangs ? `${entry}; sleep 300` : entry, options);
        return;
      }
    }
    if (script.hangs) await deferred().promise;

    const answer = reply.open();
    for (const { pauseMs, text } of piecesOf(script)) {
      await sleep(pauseMs);
      answer.write(text);
    }
    answer.end();
  };
}
