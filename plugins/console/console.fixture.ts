import { browserKey } from '../../conformance/bench/interfaces/browser-key.js';
import { ControlClient, textOf } from '../../core/index.js';
import { linesOf } from '../../core/control/index.js';
import { chunk, echoBackend, promptOf, startRouter } from '../../core/router.fixture.js';
import { exchange, http } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { operatorConsole } from './index.js';

export const approval = (code, command) => ({
  parts: [{ text: `May I run ${command}?` }, { data: { type: 'approval', kind: 'command', code, command } }],
});

/** An echo that, for "ask", asks a question, and for "approve a b", asks to run each word. It says what it was told. */
export function askingBackend(members) {
  const echo = echoBackend(members);
  return {
    ...echo,
    async *run(turn) {
      const [verb, ...commands] = promptOf(turn).split(' ');
      if (verb === 'ask' || verb === 'login') {
        const state = verb === 'login' ? 'TASK_STATE_AUTH_REQUIRED' : undefined;
        yield chunk(`Painted ${textOf((await turn.ask('Which colour?', { state })).parts)}.`);
      } else if (verb === 'approve') {
        const replies = [];
        for (const command of commands) {
          const { parts } = await turn.ask(approval(`code-${command}`, command));
          replies.push([turn.sender, parts[0].data.decision, command, textOf(parts)].join(' ').trim());
        }
        yield chunk(replies.join(', '));
      } else {
        yield* echo.run(turn);
      }
    },
  };
}

/** A router with the console, and `invite` to ask it for a link as the command does. */
export async function routerWithConsole(agent, { options, plugins = [], ...rest } = {}) {
  const started = await startRouter(agent, { ...rest, plugins: [...plugins, operatorConsole(options)] });
  return { ...started, invite: () => new ControlClient(started.stateDir).command('console') };
}

/** Trades a link's ticket for a session of this key, as the page does. */
export function trade(url, { publicKey } = browserKey()) {
  const { origin, hash } = new URL(url);
  const ticket = hash.replace('#ticket=', '');
  return http(`${origin}/api/session`, { body: JSON.stringify({ ticket, publicKey }) });
}

/** Signs the router's challenge, and asks for a token. */
export async function askForToken(origin, key) {
  const { challenge } = (await http(`${origin}/api/session/challenge`, { method: 'GET' })).body;
  return http(`${origin}/api/session/token`, { body: JSON.stringify(key.answer(challenge)) });
}

/** Calls the console's API in a session of its own. */
export async function sessionOn({ invite }) {
  const { url } = await invite();
  const { origin } = new URL(url);
  const key = browserKey();
  await trade(url, key);
  const { token } = (await askForToken(origin, key)).body;
  const headers = { authorization: `Bearer ${token}` };
  const call = (path, body, more) =>
    http(`${origin}/api/${path}`, {
      method: body ? 'POST' : 'GET',
      body: body && JSON.stringify(body),
      headers: { ...headers, ...more },
    });
  return {
    origin,
    key,
    token,
    call,
    read: async (path) => (await call(path)).body,
    async *feed(id) {
      const response = await exchange(`${origin}/api/tasks/${id}/feed`, { method: 'GET', headers });
      for await (const line of linesOf(response)) yield JSON.parse(line);
    },
  };
}
