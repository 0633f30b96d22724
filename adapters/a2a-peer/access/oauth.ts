import type { SecureContext } from 'node:tls';
import * as oauth from 'oauth4webapi';
import { ConnectError } from '../../kits/http/index.js';
import { isRecord, RouterError } from '../../../core/index.js';
import { guardedFetch } from '../client/guarded-fetch.js';
import { jsonIn } from '../client/reply-body.js';
import { adviceOn, peerErrors } from '../errors.js';
import type { OAuthOptions } from '../options.js';
import { isToken, type TokenSource } from './token-cache.js';

export interface OAuthClient extends OAuthOptions {
  secret: string;
  timeoutSeconds: number;
  secureContext: SecureContext | undefined;
}

const ADVICE = new Map([
  ['invalid_client', 'Check clientId, the secret and authMethod.'],
  ['invalid_scope', 'Check scopes.'],
  ['invalid_target', 'Check resource.'],
]);

const failure = (what: string, retryable = false) =>
  peerErrors.noToken(`The OAuth provider ${what}`, retryable);

/** Of the provider's words only the error's code is passed on, since the rest may quote the secret. */
function refusalOf(status: number, body: unknown): RouterError {
  const code =
    isRecord(body) && typeof body.error === 'string' && /^[a-z_]{1,40}$/.test(body.error) && body.error;
  const advice = (code && ADVICE.get(code)) ?? '';
  const said = code ? `${status} ${code}. ${advice}`.trim() : `${status}. Check tokenUrl.`;
  return failure(`answered with ${said}`, status === 429 || status >= 500);
}

/** The library's errors hold the reply, and so the token. None is passed on. */
function failureOf(error: unknown): RouterError {
  if (error instanceof RouterError) return error;
  if (!(error instanceof TypeError)) return failure('gave no bearer token.');
  if (!(error.cause instanceof ConnectError)) return failure('broke off its answer.', true);
  return failure(`cannot be reached (${error.cause.message}). ${adviceOn(error.cause.message)}`, true);
}

/** The library's own also escapes `-`, `_` and `.`, which fails with a provider that does not decode the header. */
function basic(clientId: string, secret: string): oauth.ClientAuth {
  const login = [clientId, secret].map(encodeURIComponent).join(':');
  return (_server, _client, _body, headers) => headers.set('authorization', `Basic ${btoa(login)}`);
}

/** OAuth's client credentials grant. A request is ended when `stopped` is aborted. */
export function oauthSource(options: OAuthClient, stopped: AbortSignal): TokenSource {
  const { tokenUrl, clientId, secret, scopes = [], audience, resource, timeoutSeconds } = options;
  const server = { issuer: tokenUrl, token_endpoint: tokenUrl };
  const client = { client_id: clientId };
  const authenticate =
    options.authMethod === 'client_secret_post' ? oauth.ClientSecretPost(secret) : basic(clientId, secret);
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries({ scope: scopes.join(' '), audience, resource }))
    if (value) parameters.set(name, value);
  // The time limit of the whole request comes first.
  const fetch = guardedFetch(timeoutSeconds + 1, options.secureContext);

  async function post(headers: Record<string, string>, form: URLSearchParams, signal: AbortSignal) {
    const { status, body } = await fetch(
      { url: tokenUrl, method: 'POST', headers, body: String(form) },
      signal,
    );
    const json = await jsonIn(body).catch(() => undefined);
    if (status !== 200) throw refusalOf(status, json);
    // The library would check the other fields, and refuse a good token for a `scope` of null or for its ID token.
    const { access_token, token_type, expires_in } = isRecord(json) ? json : {};
    return Response.json({ access_token, token_type, expires_in: expires_in ?? undefined });
  }

  return async () => {
    const over = new AbortController();
    const timer = setTimeout(() => over.abort(), timeoutSeconds * 1000);
    try {
      const response = await oauth.clientCredentialsGrantRequest(server, client, authenticate, parameters, {
        // eslint-disable-next-line @typescript-eslint/no-deprecated -- the options allow http on loopback only
        [oauth.allowInsecureRequests]: true,
        [oauth.customFetch]: (_url, { headers, body }) =>
          post(headers, body, AbortSignal.any([over.signal, stopped])),
      });
      const token = await oauth.processClientCredentialsResponse(server, client, response);
      if (token.token_type !== 'bearer' || !isToken(token.access_token))
        throw failure('gave no bearer token.');
      return { value: token.access_token, lifetimeSeconds: token.expires_in };
    } catch (error) {
      throw over.signal.aborted
        ? failure(`did not answer in ${timeoutSeconds} seconds.`, true)
        : failureOf(error);
    } finally {
      clearTimeout(timer);
      over.abort();
    }
  };
}
