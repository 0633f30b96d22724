import { isLoopback } from '../../kits/http/index.js';
import { field, type Fields, recordsAt, textAt } from './fields.js';

/** Where and how a peer is called. Versions before 0.3 are called as 0.3 is. */
export interface Endpoint {
  /** For gRPC it is `https://host:port`, or `http://host:port` without TLS. The port is always written. */
  url: string;
  binding: 'JSONRPC' | 'HTTP+JSON' | 'GRPC';
  version: '1.0' | '0.3';
  tenant?: string;
}

/** An interface as the card gives it, with the endpoint that it comes to or the reason why there is none. */
export type CardInterface = {
  given: { url?: string; binding?: string; version?: string };
  /** Where in the card each of those stands. */
  fields: { url: string; binding: string; version: string };
} & (
  | { endpoint: Endpoint; fault?: undefined }
  | { endpoint?: undefined; fault: 'binding' | 'version' | 'url' | 'origin' }
);

const BINDINGS = new Map<string, Endpoint['binding']>([
  ['JSONRPC', 'JSONRPC'],
  ['HTTPJSON', 'HTTP+JSON'],
  ['REST', 'HTTP+JSON'],
  ['GRPC', 'GRPC'],
]);

const VERSION_CHARACTERS = 100;

const bindingNameIn = (item: Fields) => textAt(item, 'protocolBinding') ?? textAt(item, 'transport');
const bindingOf = (name = 'JSONRPC') => BINDINGS.get(name.toUpperCase().replace(/[^A-Z]/g, ''));

const isLater = (version = ''): boolean => /^v?[2-9]/i.test(version);

/** Without the look-behind, a long run of slashes would be searched from each of them. */
export const withoutSlash = (url: string): string => url.replace(/(?<!\/)\/+$/, '');

const isWildcard = (hostname: string): boolean => hostname === '0.0.0.0' || hostname === '[::]';
const isLocal = (hostname: string): boolean => isLoopback(hostname) || isWildcard(hostname);

/** A server on this machine often calls itself `localhost` or `0.0.0.0`, whichever name it was reached by. */
function isOnHost({ hostname }: URL, home: URL): boolean {
  return hostname === home.hostname || (isLocal(hostname) && isLoopback(home.hostname));
}

/** A URL on the origin of `home`, or nothing if the card means another server. */
function httpUrlOf(url: URL, home: URL, card: URL): string | undefined {
  if (!/^https?:$/.test(url.protocol)) return undefined;
  // Behind a proxy that ends TLS, a server believes that it is called by http.
  const isAsSecure = url.protocol === home.protocol || home.protocol === 'https:';
  if (isOnHost(url, home) && isAsSecure && url.port === home.port)
    return home.origin + url.pathname + url.search;

  // A server in a container or behind a gateway names the address at which it listens. It is where its card is.
  const isInner = isWildcard(url.hostname) || (isLoopback(url.hostname) && !isLoopback(home.hostname));
  const mount = /^(.*)\/\.well-known\/agent(-card)?\.json$/.exec(card.pathname)?.[1];
  if (!isInner || mount === undefined) return undefined;
  const hasMount = `${url.pathname}/`.startsWith(`${mount}/`);
  return home.origin + (hasMount ? '' : mount) + url.pathname + url.search;
}

/** gRPC has a port of its own. An address that does not say whether it has TLS is as secure as `home`. */
function grpcUrlOf(url: URL, home: URL): string | undefined {
  const protocol =
    url.protocol === 'grpcs:' ? 'https:' : url.protocol === 'grpc:' ? home.protocol : url.protocol;
  const isSafe = protocol === 'https:' || (protocol === 'http:' && isLoopback(home.hostname));
  const port = url.port || (protocol === 'https:' ? '443' : '80');
  return isSafe && isOnHost(url, home) ? `${protocol}//${home.hostname}:${port}` : undefined;
}

/** `host:port`, and gRPC's `dns:///host:port`, as a URL. */
function withScheme(address: string, binding: Endpoint['binding'], home: URL): string {
  if (binding !== 'GRPC') return /^[^/]+:\d+(\/|$)/.test(address) ? `${home.protocol}//${address}` : address;
  const bare = address.replace(/^dns:\/*/, '');
  return bare.includes('://') ? bare : `grpc://${bare.toLowerCase()}`;
}

/** The interfaces in the spelling of 1.0, and if none of them is for HTTP, those in that of 0.3. */
function listedIn(card: Fields) {
  // Each interface repeats it.
  const cardVersion = textAt(card, 'protocolVersion')?.slice(0, VERSION_CHARACTERS);
  const listed = (key: string, bindingKey: string, usualVersion: string) =>
    recordsAt(card, key).map(([item, path]) => ({
      item,
      usualVersion,
      fields: {
        url: `${path}.url`,
        binding: `${path}.${bindingKey}`,
        version: usualVersion === '1.0' ? `${path}.protocolVersion` : 'protocolVersion',
      },
    }));
  const current = listed('supportedInterfaces', 'protocolBinding', '1.0');
  const main = {
    item: { url: card.url, transport: field(card, 'preferredTransport') },
    usualVersion: '0.3',
    fields: { url: 'url', binding: 'preferredTransport', version: 'protocolVersion' },
  };
  const old = [
    ...(current.length === 0 || textAt(card, 'url') ? [main] : []),
    ...listed('additionalInterfaces', 'transport', '0.3'),
  ];
  const hasHttp = current.some(({ item }) => ![undefined, 'GRPC'].includes(bindingOf(bindingNameIn(item))));
  return [...current, ...(hasHttp ? [] : old)].map(({ item, usualVersion, fields }) => {
    const given = {
      url: typeof item.url === 'string' ? item.url.trim() || undefined : undefined,
      binding: bindingNameIn(item),
      version: textAt(item, 'protocolVersion') ?? cardVersion,
    };
    const version: Endpoint['version'] = /^v?[1-9]/i.test(given.version ?? usualVersion) ? '1.0' : '0.3';
    return { given, fields, version, tenant: textAt(item, 'tenant') };
  });
}

/** Every interface of the card that was found at `cardUrl`. Only the origin of `homeUrl` may be called, and for gRPC its host. */
export function interfacesOf(card: Fields, cardUrl: string, homeUrl: string): CardInterface[] {
  const home = new URL(homeUrl);
  // A card that is kept elsewhere speaks of the peer, and not of the place where it is kept.
  const base = new URL(new URL(cardUrl).origin === home.origin ? cardUrl : homeUrl);
  const listed = listedIn(card);
  // A card with nothing but later versions may have given JSON-RPC's number, or its agent's.
  const hasSpoken = listed.some(({ given }) => bindingOf(given.binding) && !isLater(given.version));
  return listed.map(({ given, fields, version, tenant }) => {
    const binding = bindingOf(given.binding);
    if (!binding) return { given, fields, fault: 'binding' };
    if (hasSpoken && isLater(given.version)) return { given, fields, fault: 'version' };
    const address = given.url && withScheme(given.url, binding, home);
    if (!address || !URL.canParse(address, base.href)) return { given, fields, fault: 'url' };
    const url = (binding === 'GRPC' ? grpcUrlOf : httpUrlOf)(new URL(address, base), home, base);
    if (url === undefined) return { given, fields, fault: 'origin' };
    return { given, fields, endpoint: { url, binding, version, tenant } };
  });
}

/** The card's first choice, in its best version. 0.3's REST, which loses fields of parts, and gRPC are last resorts. */
export function preferredOf(endpoints: Endpoint[]): Endpoint | undefined {
  const overHttp = endpoints.filter(({ binding }) => binding !== 'GRPC');
  const among = overHttp.length > 0 ? overHttp : endpoints;
  const best =
    among.find(({ binding, version }) => binding === among[0]?.binding && version === '1.0') ?? among[0];
  if (best?.binding !== 'HTTP+JSON' || best.version === '1.0') return best;
  return preferredOf(among.filter(({ binding }) => binding === 'JSONRPC')) ?? best;
}
