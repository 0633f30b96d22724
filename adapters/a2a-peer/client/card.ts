import { isLoopback } from '../../kits/http/index.js';
import { isRecord } from '../../../core/index.js';
import { peerErrors } from '../errors.js';

/** Where and how a peer is called. Versions before 0.3 are called as 0.3 is. */
export interface Endpoint {
  url: string;
  binding: 'JSONRPC' | 'HTTP+JSON';
  version: '1.0' | '0.3';
  tenant?: string;
}

/** What is used of an Agent Card. The rest may be missing or wrong. */
export interface PeerCard {
  name: string;
  version: string;
  description: string;
  /** The name of each. */
  skills: string[];
  streaming: boolean;
  pushNotifications: boolean;
  /** All that may be called. */
  endpoints: Endpoint[];
  preferred: Endpoint;
}

const BINDINGS = new Map<string, Endpoint['binding']>([
  ['JSONRPC', 'JSONRPC'],
  ['JSON-RPC', 'JSONRPC'],
  ['HTTP+JSON', 'HTTP+JSON'],
  ['REST', 'HTTP+JSON'],
]);

const textOf = (value: unknown): string => (typeof value === 'string' ? value : '');
const recordsOf = (value: unknown) => (Array.isArray(value) ? value.filter(isRecord) : []);

/** A server on this machine often calls itself `localhost` or `0.0.0.0`, whichever name it was reached by. */
function onOrigin(url: URL, home: URL): string | undefined {
  const { origin, protocol, hostname, port, pathname, search } = url;
  const isLocal = isLoopback(home.hostname) && (isLoopback(hostname) || hostname === '0.0.0.0');
  const isSame = origin === home.origin || (isLocal && protocol === home.protocol && port === home.port);
  return isSame ? home.origin + pathname + search : undefined;
}

/** The interfaces of a 1.0 card, or else of a 0.3 one. `field` names the URL of each. */
function interfacesOf(card: Record<string, unknown>) {
  const current = recordsOf(card.supportedInterfaces ?? card.supported_interfaces);
  const first = { url: card.url, transport: card.preferredTransport ?? card.preferred_transport };
  const listed: Record<string, unknown>[] =
    current.length > 0 ? current : [first, ...recordsOf(card.additionalInterfaces)];
  return listed.flatMap((item, at) => {
    const named = textOf(item.protocolBinding ?? item.protocol_binding ?? item.transport);
    const binding = BINDINGS.get(named.toUpperCase() || 'JSONRPC');
    const version = textOf(item.protocolVersion ?? item.protocol_version ?? card.protocolVersion);
    if (!binding) return [];
    return {
      field: current.length > 0 ? `supportedInterfaces[${at}].url` : 'url',
      url: textOf(item.url),
      binding,
      version: /^v?[1-9]/.test(version) ? ('1.0' as const) : ('0.3' as const),
      tenant: textOf(item.tenant) || undefined,
    };
  });
}

/** Reads the card that was found at `cardUrl`. Only that origin may be called. */
export function readCard(card: unknown, cardUrl: string): PeerCard {
  if (!isRecord(card)) throw peerErrors.badCard('is not a JSON object.');
  const offered = interfacesOf(card);
  if (!offered[0]) {
    throw peerErrors.badCard(
      'offers neither JSON-RPC nor HTTP+JSON in "supportedInterfaces" or "preferredTransport".',
    );
  }
  const addressed = offered.filter(({ url }) => url !== '' && URL.canParse(url, cardUrl));
  if (addressed.length === 0) throw peerErrors.badCard(`has no URL in "${offered[0].field}".`);

  const endpoints = addressed.flatMap(({ url: given, binding, version, tenant }): Endpoint[] => {
    const url = onOrigin(new URL(given, cardUrl), new URL(cardUrl));
    return url === undefined ? [] : [{ url, binding, version, tenant }];
  });
  const [first] = endpoints;
  if (!first) throw peerErrors.unsafeCard();
  const capabilities = isRecord(card.capabilities) ? card.capabilities : {};
  return {
    name: textOf(card.name),
    version: textOf(card.version),
    description: textOf(card.description),
    skills: recordsOf(card.skills).flatMap(({ name }) => textOf(name) || []),
    streaming: capabilities.streaming === true,
    pushNotifications: capabilities.pushNotifications === true,
    endpoints,
    preferred: endpoints.find((other) => other.binding === first.binding && other.version === '1.0') ?? first,
  };
}

/** Where a card may be, for a peer's base URL or the URL of its card. */
export function cardUrlsOf(url: string): string[] {
  const base = url.replace(/\/+$/, '');
  return base.endsWith('.json')
    ? [base]
    : [`${base}/.well-known/agent-card.json`, `${base}/.well-known/agent.json`];
}
