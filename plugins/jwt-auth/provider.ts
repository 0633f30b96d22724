import type { JSONWebKeySet } from 'jose';
import { Agent, request } from 'undici';
import { isLoopback, isSafeUrl, outboundConnector } from '../../adapters/kits/http/index.js';
import { isRecord, messageOf } from '../../core/index.js';
import { isIssuer } from './claims.js';
import { quoted } from './errors.js';
import { type Options, withoutSlash } from './options.js';

const TIMEOUT_MS = 5000;
const MAX_BYTES = 1024 * 1024;

/** What a provider has published. */
export interface Published {
  /** In the provider's own spelling, which clients compare exactly. */
  issuer: string;
  /** It has an OpenID configuration, by which the keys were found. */
  hasOpenId: boolean;
  jwks: JSONWebKeySet;
}

/** `undefined` if there is no such document. It follows no redirect. */
type Read = (url: string) => Promise<Record<string, unknown> | undefined>;

export const openIdUrlOf = (issuer: string): string =>
  `${withoutSlash(issuer)}/.well-known/openid-configuration`;

/** That of RFC 8414, for a server that has OAuth and no OpenID Connect. */
function oauthUrlOf(issuer: string): string {
  const { origin, pathname } = new URL(issuer);
  return `${origin}/.well-known/oauth-authorization-server${withoutSlash(pathname)}`;
}

async function readJson(url: string, dispatcher: Agent, signal: AbortSignal): ReturnType<Read> {
  const headers = { accept: 'application/json, application/jwk-set+json', 'user-agent': 'a2a-router' };
  const { statusCode, body } = await request(url, { headers, dispatcher, signal });
  if (statusCode !== 200) {
    await body.dump();
    if (statusCode === 404) return undefined;
    throw new Error(`it answers with status ${statusCode}`);
  }
  const text = await body.text();
  try {
    const json: unknown = JSON.parse(text);
    if (isRecord(json)) return json;
  } catch {
    // The parser's message would quote the text.
  }
  throw new Error('its answer is not a JSON object');
}

async function discover(issuer: string, read: Read): Promise<Omit<Published, 'jwks'> & { jwksUrl: string }> {
  const openIdUrl = openIdUrlOf(issuer);
  const openId = await read(openIdUrl);
  const found = openId ?? (await read(oauthUrlOf(issuer)));
  if (!found) throw new Error(`There is nothing at ${openIdUrl}. Correct \`issuer\`, or set \`jwksUrl\`.`);
  if (typeof found.issuer !== 'string' || !isIssuer(found.issuer, issuer))
    throw new Error(
      `The provider at ${issuer} calls itself ${quoted(found.issuer)}. Set \`issuer\` to that.`,
    );
  const { jwks_uri: jwksUrl } = found;
  const isPlain = (url: string): boolean => new URL(url).protocol === 'http:';
  if (
    typeof jwksUrl !== 'string' ||
    !isSafeUrl(jwksUrl) ||
    (isPlain(jwksUrl) && !isLoopback(new URL(issuer).hostname))
  )
    throw new Error(`The provider's jwks_uri is ${quoted(jwksUrl)}, and no https URL. Set \`jwksUrl\`.`);
  return { issuer: found.issuer, hasOpenId: openId !== undefined, jwksUrl: new URL(jwksUrl).href };
}

/** Asks the provider for its keys. An error's message names the cause, for the owner. */
export async function fetchPublished(options: Options, stop?: AbortSignal): Promise<Published> {
  const dispatcher = new Agent({ connect: outboundConnector(), maxResponseSize: MAX_BYTES });
  const late = AbortSignal.timeout(TIMEOUT_MS);
  const signal = stop ? AbortSignal.any([stop, late]) : late;
  const read: Read = (url) =>
    readJson(url, dispatcher, signal).catch((error: unknown) => {
      const why = late.aborted ? 'no answer in time' : messageOf(error).replace(/\.$/, '');
      throw new Error(`Cannot read ${url} (${why}).`);
    });
  // A signal does not end a request that has yet to connect.
  signal.addEventListener('abort', () => void dispatcher.destroy());
  try {
    const { issuer, jwksUrl: given } = options;
    const { jwksUrl, ...found } =
      given === undefined ? await discover(issuer, read) : { issuer, hasOpenId: false, jwksUrl: given };
    const { keys } = (await read(jwksUrl)) ?? {};
    if (!Array.isArray(keys)) throw new Error(`There is no key set at ${jwksUrl}.`);
    return { ...found, jwks: { keys: keys.filter(isRecord) } };
  } finally {
    await dispatcher.destroy();
  }
}
