import { loadPeerClient } from '../adapters/a2a-peer/index.js';
import { hasCode, RouterError, type SendParams, type StreamResponse } from '../core/index.js';

const SILENCE_SECONDS = 24 * 60 * 60;

/** Sends a message to the A2A agent at `url`, which is its base URL or that of its card. */
export async function* streamFrom(
  url: string,
  params: SendParams,
  token: string | undefined,
): AsyncGenerator<StreamResponse> {
  if (!URL.canParse(url)) throw new RouterError('NO_AGENT', `"${url}" is not a URL.`);
  const client = await loadPeerClient({ url, token, silenceSeconds: SILENCE_SECONDS });
  try {
    yield* client.send(await client.discover(), params);
  } catch (error) {
    if (!hasCode(error, 'A2A_AUTH')) throw error;
    throw new RouterError(
      'A2A_AUTH',
      token === undefined
        ? `${url} wants a valid token. Name its variable with --token-env.`
        : `${url} refuses this token: it is wrong, or not good for this agent.`,
    );
  }
}
