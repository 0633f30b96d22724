import { isLoopback } from '../../kits/http/index.js';
import { isRecord } from '../../../core/index.js';
import { peerErrors } from '../errors.js';
import { type CardSecurity, securityOf } from './card-security.js';
export { cardUrlsOf } from './find-card.js';

/** Where and how a peer is called. Versions before 0.3 are called as 0.3 is. */
export interface Endpoint {
  /** For gRPC it is `https://host:port`, or `http://host:port` without TLS. The port is always written. */
  url: string;
  binding: 'JSONRPC' | 'HTTP+JSON' | 'GRPC';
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
  security: CardSecurity;
  /** All that may be called. */
  endpoints: Endpoint[];
  /** gRPC only if there is nothing else. */
  preferred: Endpoint;
}

const BINDINGS = new Map<string, Endpoint['binding']>([
  ['JSONRPC', 'JSONRPC'],
  ['JSON-RPC', 'JSONRPC'],
  ['HTTP+JSON', 'HTTP+JSON'],
  ['REST', 'HTTP+JSON'],
  ['GRPC', 'GRPC'],
]);

const textOf = (value: unknown): string => (typeof value === 'string' ? value : '');
const recordsOf = (value: unknown) => (Array.isArray(value) ? value.filter(isRecord) : []);

/** A server on this machine often calls itself `localhost` or `0.0.0.0`, whichever name it was reached by. */
function isOnHost({ hostname }: URL, home: URL): boolean {
  const isLocal = isLoopback(hostname) || hostname === '0.0.0.0' || hostname === '[::]';
  return hostname === home.hostname || (isLocal && isLoopback(home.hostname));
}

function httpUrlOf(url: URL, home: URL): string | undefined {
  const isSame = isOnHost(url, home) && url.protocol === home.protocol && url.port === home.port;
  return isSame ? home.origin + url.pathname + url.search : undefined;
}

/** gRPC has a port of its own. An address that does not say whether it has TLS is as secure as `home`. */
function grpcUrlOf(url: URL, home: URL): string | undefined {
  const protocol =
    url.protocol === 'grpcs:' ? 'https:' : url.protocol === 'grpc:' ? home.protocol : url.protocol;
  const isSafe = protocol === 'https:' || (protocol === 'http:' && isLoopback(home.hostname));
  const port = url.port || (protocol === 'https:' ? '443' : '80');
  return isSafe && isOnHost(url, home) ? `${protocol}//${home.hostname}:${port}` : undefined;
}

/** gRPC's `host:port` and `dns:///host:port` as a URL. */
function withScheme(address: string): string {
  const bare = address.replace(/^dns:\/*/, '');
  return bare === '' || bare.includes('://') ? bare : `grpc://${bare.toLowerCase()}`;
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
      url: binding === 'GRPC' ? withScheme(textOf(item.url)) : textOf(item.url),
      binding,
      version: /^v?[1-9]/.test(version) ? ('1.0' as const) : ('0.3' as const),
      tenant: textOf(item.tenant) || undefined,
    };
  });
}

/** Reads the card that was found at `cardUrl`. Only the origin of `home` may be called, and for gRPC its host. */
export function readCard(card: unknown, cardUrl: string, home = cardUrl): PeerCard {
  if (!isRecord(card)) throw peerErrors.badCard('is not a JSON object.');
  const offered = interfacesOf(card);
  if (!offered[0]) {
    throw peerErrors.badCard(
      'offers neither JSON-RPC nor HTTP+JSON nor gRPC in "supportedInterfaces" or "preferredTransport".',
    );
  }
  // A card that is kept elsewhere speaks of the peer, and not of the place where it is kept.
  const base = new URL(cardUrl).origin === new URL(home).origin ? cardUrl : home;
  const addressed = offered.filter(({ url }) => url !== '' && URL.canParse(url, base));
  if (addressed.length === 0) throw peerErrors.badCard(`has no URL in "${offered[0].field}".`);

  const endpoints = addressed.flatMap(({ url: given, binding, version, tenant }): Endpoint[] => {
    const url = (binding === 'GRPC' ? grpcUrlOf : httpUrlOf)(new URL(given, base), new URL(home));
    return url === undefined ? [] : [{ url, binding, version, tenant }];
  });
  const first = endpoints.find(({ binding }) => binding !== 'GRPC') ?? endpoints[0];
  if (!first) throw peerErrors.unsafeCard();
  const capabilities = isRecord(card.capabilities) ? card.capabilities : {};
  return {
    name: textOf(card.name),
    version: textOf(card.version),
    description: textOf(card.description),
    skills: recordsOf(card.skills).flatMap(({ name }) => textOf(name) || []),
    streaming: capabilities.streaming === true,
    pushNotifications: capabilities.pushNotifications === true,
    security: securityOf(card),
    endpoints,
    preferred: endpoints.find((other) => other.binding === first.binding && other.version === '1.0') ?? first,
  };
}
