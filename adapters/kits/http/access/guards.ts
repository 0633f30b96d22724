import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { isIP } from 'node:net';
import type { Identity, RouterError } from '../../../../core/index.js';
import { isLoopback, unbracketed } from '../loopback.js';
import { httpErrors } from '../errors.js';

/** From where an entry may be called. */
interface Reach {
  /** Calls need a token. */
  isProtected: boolean;
  /** Host names that this router answers to, besides loopback ones. */
  hosts: string[];
  publicUrl: string | undefined;
}

const PROXY_HEADER = /^(forwarded|via|x-forwarded-.+|x-real-ip|true-client-ip|cf-connecting-ip)$/;
const HOST_HEADER = /^(\[[\da-f:.]+\]|[\w.-]+)(:\d{1,5})?$/;

/** A page that rebinds its own name to this machine still sends that name. An address cannot be rebound. */
function namesThisRouter(header: string | undefined, { isProtected, hosts }: Reach): boolean {
  const name = HOST_HEADER.exec(header?.toLowerCase() ?? '')?.[1];
  if (name === undefined) return false;
  const isAddress = isIP(unbracketed(name)) !== 0;
  return (
    isLoopback(name) || (isProtected && (isAddress || hosts.some((host) => host.toLowerCase() === name)))
  );
}

/** `Host` is known to name this router. Only with a token may a proxy stand in front, which may end TLS. */
function isOwnOrigin(origin: string, host: string, { isProtected, publicUrl }: Reach): boolean {
  const own = [
    `http://${host}`,
    ...(isProtected ? [`https://${host}`] : []),
    ...(publicUrl ? [publicUrl] : []),
  ];
  return own.some((url) => origin === url || (URL.canParse(url) && origin === new URL(url).origin));
}

function comesFromForeignPage(headers: IncomingHttpHeaders, reach: Reach): boolean {
  const { origin, host = '', 'sec-fetch-site': site = 'none' } = headers;
  return (
    (site !== 'none' && site !== 'same-origin') || (origin !== undefined && !isOwnOrigin(origin, host, reach))
  );
}

/** Refuses DNS rebinding, web pages, and proxies that would open a tokenless router to others. */
export function originRefusal(headers: IncomingHttpHeaders, reach: Reach): RouterError | undefined {
  if (!namesThisRouter(headers.host, reach)) return httpErrors.foreignHost();
  if (comesFromForeignPage(headers, reach)) return httpErrors.fromBrowser();
  const isOpenedByProxy = !reach.isProtected && Object.keys(headers).some((name) => PROXY_HEADER.test(name));
  return isOpenedByProxy ? httpErrors.throughProxy() : undefined;
}

/** For a server with a page of its own. Any port will do in `Host`, for an SSH tunnel. */
export function checkLoopbackHost({ host }: IncomingHttpHeaders): void {
  if (!namesThisRouter(host, { isProtected: false, hosts: [], publicUrl: undefined }))
    throw httpErrors.notLoopback();
}

/** A page on another port of this machine is `same-site`, and as foreign as any other. */
export function checkOwnPage({ host = '', origin, 'sec-fetch-site': site }: IncomingHttpHeaders): void {
  const isOwnSite = site === undefined || site === 'same-origin';
  if (!isOwnSite || (origin !== undefined && origin !== `http://${host}`)) throw httpErrors.fromBrowser();
}

export function checkAgent({ agents }: Identity, agent: string): void {
  if (agents?.includes(agent) === false) throw httpErrors.notPermitted();
}

const digestOf = (text: string): Buffer => createHash('sha256').update(text).digest();

export function bearerIn({ authorization = '' }: IncomingHttpHeaders): string | undefined {
  return /^bearer +(.+)$/i.exec(authorization)?.[1];
}

/** Returns a function that finds a token's value, in a time that tells nothing of the tokens. */
export function tokenMatcher<T>(known: [token: string, value: T][]): (token: string) => T | undefined {
  const digests = known.map(([token, value]) => ({ digest: digestOf(token), value }));
  return (token) => {
    const given = digestOf(token);
    return digests.find(({ digest }) => timingSafeEqual(given, digest))?.value;
  };
}

/** A web page can post plain text or a form without asking first, but not JSON. A post with no body needs no type. */
export function mediaTypeRefusal(headers: IncomingHttpHeaders): RouterError | undefined {
  const isJson = /^application\/(a2a\+)?json *(;|$)/i.test(headers['content-type'] ?? '');
  const isEmpty =
    !headers['content-type'] && !headers['transfer-encoding'] && (headers['content-length'] ?? '0') === '0';
  return isJson || isEmpty ? undefined : httpErrors.notJson();
}
