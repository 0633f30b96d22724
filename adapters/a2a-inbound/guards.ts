import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { isIP } from 'node:net';
import { isLoopback, type RouterError, unbracketed } from '../../core/index.js';
import { inboundErrors } from './errors.js';

/** Who may call an HTTP entry. */
export interface Access {
  token: string | undefined;
  /** Host names that this router answers to, besides loopback ones. */
  hosts: string[];
  publicUrl: string | undefined;
}

const PROXY_HEADER = /^(forwarded|via|x-forwarded-.+|x-real-ip|true-client-ip|cf-connecting-ip)$/;
const HOST_HEADER = /^(\[[\da-f:.]+\]|[\w.-]+)(:\d{1,5})?$/;

/** A page that rebinds its own name to this machine still sends that name. An address cannot be rebound. */
function namesThisRouter(header: string | undefined, { token, hosts }: Access): boolean {
  const name = HOST_HEADER.exec(header?.toLowerCase() ?? '')?.[1];
  if (name === undefined) return false;
  const isAddress = isIP(unbracketed(name)) !== 0;
  return (
    isLoopback(name) ||
    (token !== undefined && (isAddress || hosts.some((host) => host.toLowerCase() === name)))
  );
}

function comesFromForeignPage(headers: IncomingHttpHeaders, { token, publicUrl }: Access): boolean {
  const { origin, host = '', 'sec-fetch-site': site = 'none' } = headers;
  const ownOrigins = token === undefined ? [] : [`http://${host}`, publicUrl && new URL(publicUrl).origin];
  return (
    (site !== 'none' && site !== 'same-origin') || (origin !== undefined && !ownOrigins.includes(origin))
  );
}

/** Refuses DNS rebinding, web pages, and proxies that would open a tokenless router to others. */
export function placeRefusal(headers: IncomingHttpHeaders, access: Access): RouterError | undefined {
  if (!namesThisRouter(headers.host, access)) return inboundErrors.foreignHost();
  if (comesFromForeignPage(headers, access)) return inboundErrors.fromBrowser();
  const isProxied = Object.keys(headers).some((name) => PROXY_HEADER.test(name));
  return isProxied && access.token === undefined ? inboundErrors.throughProxy() : undefined;
}

const digestOf = (text: string): Buffer => createHash('sha256').update(text).digest();

export function tokenRefusal(
  { authorization = '' }: IncomingHttpHeaders,
  { token }: Access,
): RouterError | undefined {
  const given = /^bearer +(.+)$/i.exec(authorization)?.[1] ?? '';
  const isAllowed = token === undefined || timingSafeEqual(digestOf(given), digestOf(token));
  return isAllowed ? undefined : inboundErrors.unauthenticated();
}

/** A web page can post plain text or a form without asking first, but not JSON. */
export function mediaTypeRefusal(headers: IncomingHttpHeaders): RouterError | undefined {
  const isJson = /^application\/(a2a\+)?json *(;|$)/i.test(headers['content-type'] ?? '');
  return isJson ? undefined : inboundErrors.notJson();
}
