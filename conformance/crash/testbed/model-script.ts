import { setTimeout as sleep } from 'node:timers/promises';
import { deferred } from '../../../core/control/index.js';
import type { ModelScript } from '../../model/scripted-model.js';
import { recordEffect, lineFor } from './ledger.js';
import { linesIn, piecesOf } from '../callers/plan.js';

const ESCALATION = { sandbox_permissions: 'require_escalated', justification: 'The script says so.' };

/** The program that each rule names. */
export type Recorders = Record<'allowed' | 'denied', string>;

/**
 * A model that carries out scripts. It believes what the router tells it: if a new turn says that a request was neither
 * granted nor done, it makes the request again.
 */
export function followScripts(ledgerFile: string, recorders: Recorders): ModelScript {
  const seen = new Set<string>();
  const limited = new Set<string>();
  return async ({ prompt, prompts, toolOutputs }, reply) => {
    const lines = prompts.flatMap(linesIn);
    const script = lines.at(-1)?.script;
    if (!script) throw new Error(`The thread has no script: ${prompt}`);
    const { id, rule, trouble } = script;

    if (toolOutputs.length === 0) {
      // A prompt that another has followed at once is first seen in the thread's history.
      const newest = linesIn(prompt);
      for (const { effect } of lines.filter((line) => line.script.id === id)) {
        const isNew = !seen.has(lineFor(id, effect)) || newest.some((line) => line.effect === effect);
        if (isNew) recordEffect(ledgerFile, id, effect);
        seen.add(lineFor(id, effect));
      }
      if (trouble === 'limit' && !limited.has(id)) {
        limited.add(id);
        reply.fail('rate_limit_exceeded', 'Please try again in 150ms.');
        return;
      }
      const isStart = newest.length > 0 || prompt.startsWith('A limit');
      if (!isStart) recordEffect(ledgerFile, id, 'reply');
      if (isStart ? script.command : prompt.includes('make the request again')) {
        const entry = rule ? `${recorders[rule]} ${id}` : `echo ${lineFor(id, 'command')} >> '${ledgerFile}'`;
        const options = { login: false, ...((script.asks || rule) && ESCALATION) };
        reply.command(script.hangs ? `${entry}; sleep 300` : entry, options);
        return;
      }
    }
    if (trouble === 'overspend') {
      reply.code('');
      return;
    }
    if (script.hangs || trouble === 'stall') await deferred().promise;

    const answer = reply.open();
    for (const { pauseMs, text } of piecesOf(script)) {
      await sleep(pauseMs);
      answer.write(text);
    }
    answer.end();
  };
}
