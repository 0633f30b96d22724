import type { IncomingHttpHeaders } from 'node:http';
import { isLoopback } from '../../adapters/kits/http/index.js';
import { consoleErrors } from './errors.js';

const HOST_HEADER = /^(\[[\da-f:.]+\]|[\w.-]+)(:\d{1,5})?$/;

export const SECURITY_HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    // With no policy allowed, the browser refuses every way of turning a string into markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join('; '),
  'cache-control': 'no-store',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
};

/** A page that rebinds its own name to this machine still sends that name. Any port will do, for an SSH tunnel. */
export function checkHost({ host = '' }: IncomingHttpHeaders): void {
  const name = HOST_HEADER.exec(host.toLowerCase())?.[1];
  if (name === undefined || !isLoopback(name)) throw consoleErrors.foreignHost();
}

/** A page on another port of this machine is `same-site`, and as foreign as any other. */
export function checkOrigin({ host = '', origin, 'sec-fetch-site': site }: IncomingHttpHeaders): void {
  const isOwnSite = site === undefined || site === 'same-origin';
  const isOwnOrigin = origin === undefined || origin === `http://${host}`;
  if (!isOwnSite || !isOwnOrigin) throw consoleErrors.foreignPage();
}
