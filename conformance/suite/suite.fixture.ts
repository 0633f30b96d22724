import { vi } from 'vitest';
import { a2aInbound } from '../../adapters/index.js';
import { defineBackend, definePlugin, textOf } from '../../core/index.js';
import { aborted, chunk, promptOf, startRouter } from '../../core/router.fixture.js';
import { bearerAuth, pushNotifications } from '../../plugins/index.js';

export const PROMPTS = { complete: 'hello', long: 'hold', ask: 'ask', direct: 'bare', auth: 'log in' };
export const TOKENS = { ALICE_TOKEN: 'alice-0123456789abcdef', BOB_TOKEN: 'bob-0123456789abcdef' };

/** Does what each of `PROMPTS` is meant to bring about, but for the direct answer, which is a plugin's. */
export function obligingBackend(members = {}) {
  const turns = [];
  return defineBackend({
    name: 'obliging',
    turns,
    describe: () => ({
      inputModes: ['text/plain'],
      extensions: [{ uri: 'urn:test:colour:v1', description: 'Colours.' }],
    }),
    async *run(turn) {
      const prompt = promptOf(turn);
      turns.push(prompt);
      if (prompt === PROMPTS.long) await aborted(turn.signal);
      if (prompt === PROMPTS.ask) await turn.ask('Which colour?');
      if (prompt === PROMPTS.auth) await turn.ask('Log in first.', { state: 'TASK_STATE_AUTH_REQUIRED' });
      turn.signal.throwIfAborted();
      yield chunk('Re: ');
      yield chunk(prompt, { append: true, lastChunk: true });
    },
    ...members,
  });
}

export const directAnswers = definePlugin({
  name: 'direct-answers',
  setup(router) {
    router.hooks.task.reply.tap('direct-answers', ({ message }) =>
      textOf(message.parts) === PROMPTS.direct ? 'A bare message' : undefined,
    );
  },
});

/** A router with two callers and webhooks, and the options that check it as a black box. */
export async function goodServer({ backend = obligingBackend(), entry: entryOptions, plugins = [] } = {}) {
  for (const [name, token] of Object.entries(TOKENS)) vi.stubEnv(name, token);
  const agents = ['agent'];
  const entry = a2aInbound({ agents, port: 0, ...entryOptions });
  const callers = { alice: { tokenEnv: 'ALICE_TOKEN', agents }, bob: { tokenEnv: 'BOB_TOKEN', agents } };
  const webhooks = pushNotifications({ allowHosts: ['127.0.0.1'] });
  await startRouter(
    { backend },
    { plugins: [bearerAuth({ callers }), webhooks, directAnswers, ...plugins, entry] },
  );
  return {
    url: entry.url,
    options: { prompts: PROMPTS, tokenEnv: 'ALICE_TOKEN', otherTokenEnv: 'BOB_TOKEN' },
  };
}

/** The ids of the checks with this outcome, sorted and each once. */
export const idsOf = ({ results }, outcome) =>
  [...new Set(results.filter((result) => result.outcome === outcome).map(({ id }) => id))].sort();

export const failuresOf = ({ results }) => results.filter(({ outcome }) => outcome === 'failed');
