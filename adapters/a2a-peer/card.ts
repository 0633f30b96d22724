import { AgentCard, type AgentInterface } from '@a2a-js/sdk';
import { DefaultAgentCardResolver } from '@a2a-js/sdk/client';
import { isLoopback, isRecord } from '../../core/index.js';
import { peerErrors } from './errors.js';

const BINDINGS = ['JSONRPC', 'HTTP+JSON'];

/** A server on this machine often calls itself `localhost` or `0.0.0.0`, whichever name it was reached by. */
function onOrigin(url: string, home: URL): string | undefined {
  if (!URL.canParse(url)) return undefined;
  const { origin, protocol, hostname, port, pathname, search } = new URL(url);
  const isLocal = isLoopback(home.hostname) && (isLoopback(hostname) || hostname === '0.0.0.0');
  const isSame = origin === home.origin || (isLocal && protocol === home.protocol && port === home.port);
  return isSame ? home.origin + pathname + search : undefined;
}

/** A card of 1.0 or 0.3, with only the interfaces that may be called from `home`. */
export function usableCard(wire: unknown, home: URL): AgentCard {
  let card: AgentCard;
  try {
    const isCurrent =
      isRecord(wire) && Array.isArray(wire.supportedInterfaces) && wire.supportedInterfaces.length > 0;
    const resolver = new DefaultAgentCardResolver({ legacyCompat: { enabled: true } });
    card = isCurrent ? AgentCard.fromJSON(wire) : resolver.normalizeAgentCard(wire);
    card.supportedInterfaces = card.supportedInterfaces.filter((item) =>
      BINDINGS.includes(item.protocolBinding.toUpperCase()),
    );
  } catch {
    throw peerErrors.badCard('is not valid.');
  }
  if (card.supportedInterfaces.length === 0)
    throw peerErrors.badCard('offers neither JSON-RPC nor HTTP+JSON.');

  const supportedInterfaces = card.supportedInterfaces.flatMap((item): AgentInterface[] => {
    const url = onOrigin(item.url, home);
    return url === undefined ? [] : [{ ...item, url }];
  });
  if (supportedInterfaces.length === 0) throw peerErrors.unsafeCard();
  // The SDK would convert a card with security schemes a second time; the token is sent whatever they say.
  return { ...card, supportedInterfaces, securitySchemes: {} };
}

/** Where a card may be, for a peer's base URL or the URL of its card. */
export function cardUrlsOf(url: string): string[] {
  const base = url.replace(/\/+$/, '');
  return base.endsWith('.json')
    ? [base]
    : [`${base}/.well-known/agent-card.json`, `${base}/.well-known/agent.json`];
}
