import { setTimeout as sleep } from 'node:timers/promises';
import { Asker } from '../../adapters/kits/agent/index.js';
import { RouterError } from '../../core/index.js';
import { chunk, promptOf, startRouter } from '../../core/router.fixture.js';

/** Does what the first word of its prompt says, and repeats the prompt wherever it can. */
export function obedient(description = {}) {
  let limitsLeft = 0;
  return {
    name: 'obedient',
    describe: () => description,
    async *run(turn) {
      const prompt = promptOf(turn);
      const [word] = prompt.split(' ');
      if (word === 'ask') await turn.ask(`About ${prompt}?`);
      if (word === 'approve') await new Asker(turn).ask({ kind: 'command', summary: `Run ${prompt}?` });
      if (word === 'fail') throw new RouterError('BROKEN', `No ${prompt}.`);
      if (word === 'reject')
        return yield { status: { state: 'TASK_STATE_REJECTED', parts: [{ text: prompt }] } };
      if (word === 'hold') await sleep(60_000, undefined, { signal: turn.signal });
      if (word === 'limit') limitsLeft = 2;
      if (limitsLeft-- > 0)
        throw new RouterError('LIMIT', prompt, { limit: { resetsAt: new Date(Date.now() + 1000) } });
      yield chunk(prompt, { lastChunk: true });
    },
  };
}

/** A router with these plugins. `stored()` gives the notices that have yet to be delivered. */
export async function routerWith(plugins, { stateDir, backend = obedient(), ...agent } = {}) {
  let host;
  const peek = { name: 'peek', setup: (_router, given) => void (host = given) };
  const started = await startRouter({ backend, ...agent }, { plugins: [peek, ...plugins], stateDir });
  const stored = async () => (await host.records('notify/due').list()).map(([, { notice }]) => notice);
  return { ...started, host, stored };
}

export const bodiesOf = (hook) => hook.taken.map(({ body }) => body);
export const eventsOf = (hook) => bodiesOf(hook).map(({ event }) => event);
export const refuse = (response, status = 503) => response.writeHead(status).end();
