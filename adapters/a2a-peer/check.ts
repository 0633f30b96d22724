import { failedFinding, type Finding, hasCode, RouterError } from '../../core/index.js';
import { compareSchemes } from './access/schemes.js';
import type { PeerCard } from './client/card.js';
import type { PeerOptions } from './options.js';
import type { Peer } from './turn/remote-task.js';

interface CheckOptions {
  /** Also makes a call, to see whether it gets through. */
  triesCall: boolean;
  /** The variable that this kind of peer takes its token from, if the options give none. */
  usualTokenEnv: string | undefined;
}

async function cardFinding({ client, dialect }: Peer, url: string, card: PeerCard): Promise<Finding> {
  const health =
    dialect.healthPath &&
    (await client.getJson(url.replace(/\/*$/, dialect.healthPath)).catch(() => undefined));
  const { name, version, description, streaming, pushNotifications, endpoints } = card;
  const summary = {
    name,
    version,
    description,
    streaming,
    push_notifications: pushNotifications,
    interfaces: endpoints.map((item) => ({ binding: item.binding, url: item.url })),
  };
  return {
    id: 'agent_card',
    ok: true,
    message: `${url} serves the agent "${name}".`,
    details: { health, agent_card: summary },
  };
}

function fixFor(options: PeerOptions, usualTokenEnv: string | undefined): string {
  const tokenEnv = options.tokenEnv ?? usualTokenEnv;
  if (options.oauth) return 'It does not take the OAuth token: check its scopes, audience and resource.';
  if (options.tokenCommand) return 'It does not take the token that tokenCommand prints.';
  if (options.headersEnv)
    return `Check the values of ${[tokenEnv ?? [], Object.values(options.headersEnv)].flat().join(', ')}.`;
  return tokenEnv === undefined
    ? 'Name the variable of its token in tokenEnv, or set headersEnv, tokenCommand or oauth.'
    : `Set ${tokenEnv} to its token.`;
}

/** A card needs no token, and gRPC has another port. So this asks for a task that does not exist. */
async function tryCall({ client }: Peer, fix: string): Promise<Finding[]> {
  try {
    await client.getTask('a2a-router-doctor');
  } catch (error) {
    if (hasCode(error, 'A2A_UNREACHABLE')) return [failedFinding('peer_call', error)];
    if (hasCode(error, 'A2A_AUTH'))
      return [{ id: 'peer_token', ok: false, code: 'A2A_AUTH', message: `The peer refuses calls. ${fix}` }];
  }
  return [];
}

/** What `doctor` says of a peer. */
export async function checkPeer(
  peer: Peer,
  options: PeerOptions,
  { triesCall, usualTokenEnv }: CheckOptions,
): Promise<Finding[]> {
  const { url, cardUrl = url } = options;
  try {
    const { card } = await peer.client.discover(undefined, { refresh: true });
    return [
      await cardFinding(peer, url, card),
      ...compareSchemes(card.security, options),
      ...(triesCall ? await tryCall(peer, fixFor(options, usualTokenEnv)) : []),
    ];
  } catch (error) {
    if (!(error instanceof RouterError)) throw error;
    if (error.code === 'A2A_NO_TOKEN') return [failedFinding('peer_token', error)];
    return [{ id: 'agent_card', ok: false, code: error.code, message: `${cardUrl}: ${error.message}` }];
  }
}
