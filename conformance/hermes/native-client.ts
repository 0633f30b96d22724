import { randomBytes } from 'node:crypto';
import { type Message, type Task, textOf } from '../../core/index.js';
import { randomId, redact } from './tasks.js';

interface Reply {
  result?: { task?: Task; message?: Message };
  error?: { message: string };
}

/**
 * Calls an agent as Hermes' `a2a_call` tool does: one blocking send, with a context id of its own making and never
 * a task id. Returns all that Hermes' model would see.
 */
export async function callAsHermes(
  url: string,
  text: string,
  contextId = randomId('ctx'),
): Promise<{ contextId: string; state: string; text: string }> {
  const card = (await (await fetch(`${url}/.well-known/agent-card.json`)).json()) as {
    supportedInterfaces: { url: string; protocolBinding: string }[];
  };
  const endpoint =
    card.supportedInterfaces.find(({ protocolBinding }) => protocolBinding === 'JSONRPC')?.url ?? url;
  const message = {
    role: 'ROLE_USER',
    parts: [{ text: redact(text), mediaType: 'text/plain' }],
    messageId: randomBytes(16).toString('hex'),
    contextId,
  };
  const response = await fetch(endpoint, {
    method: 'POST',
    headers: { 'content-type': 'application/json', 'a2a-version': '1.0' },
    body: JSON.stringify({
      jsonrpc: '2.0',
      id: randomId('task'),
      method: 'SendMessage',
      params: { message },
    }),
    signal: AbortSignal.timeout(120_000),
  });
  const { result, error } = (await response.json()) as Reply;
  const { task } = result ?? {};
  const places = [...(task?.artifacts ?? []), task?.status.message, result?.message];
  const said = places.map((place) => textOf(place?.parts)).find((found) => found !== '');
  return { contextId, state: task?.status.state ?? '', text: error?.message ?? said ?? '' };
}
