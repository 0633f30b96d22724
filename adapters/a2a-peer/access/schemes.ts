import type { Finding } from '../../../core/index.js';
import type { CardSecurity, SecurityRequirement, SecurityScheme } from '../client/card-security.js';
import { quoted } from '../client/fields.js';
import { authorizationsIn, type PeerOptions } from '../options.js';

const MAX_LISTED = 5;

const hasHeader = ({ headersEnv = {} }: PeerOptions, header: string): boolean =>
  Object.keys(headersEnv).some((name) => name.toLowerCase() === header.toLowerCase());

/** What the config lacks for a scheme, and the option that gives it. */
function lackFor(scheme: SecurityScheme, options: PeerOptions): string | undefined {
  const hasAuthorization = authorizationsIn(options).length > 0;
  const bearer = hasAuthorization ? undefined : 'a bearer token (set tokenEnv, tokenCommand or oauth)';
  switch (scheme.type) {
    case 'apiKey': {
      const { location, parameter } = scheme;
      if (location !== 'header' && location !== 'cookie')
        return `a key in the ${quoted(location)} of a call (which the router cannot send)`;
      const header = location === 'cookie' ? 'Cookie' : parameter;
      const isSent = hasHeader(options, header) || (hasAuthorization && /^authorization$/i.test(header));
      return isSent ? undefined : `a key in the header ${quoted(header)} (add it to headersEnv)`;
    }
    case 'http':
      if (scheme.scheme === 'bearer') return bearer;
      return hasHeader(options, 'authorization')
        ? undefined
        : `${quoted(scheme.scheme)} authentication (add Authorization to headersEnv)`;
    case 'oauth2':
      return bearer && scheme.tokenUrl !== undefined
        ? `an OAuth token (set oauth; the card's tokenUrl is ${quoted(scheme.tokenUrl)})`
        : bearer;
    case 'openIdConnect':
      return bearer;
    case 'mutualTLS':
      return 'a client certificate (which the router cannot send)';
    case 'unknown':
      return `${quoted(scheme.name)} (which the card does not explain)`;
  }
}

/** Where `oauth` differs from what the card says of a scheme. */
function oauthDoubts(scheme: SecurityScheme, scopes: string[], { oauth }: PeerOptions): string[] {
  if (!oauth || (scheme.type !== 'oauth2' && scheme.type !== 'openIdConnect')) return [];
  const lacking = scopes.filter((scope) => !oauth.scopes?.includes(scope)).slice(0, MAX_LISTED);
  const { tokenUrl = oauth.tokenUrl } = scheme.type === 'oauth2' ? scheme : {};
  return [
    ...(lacking.length > 0
      ? [`the scope ${lacking.map(quoted).join(' and ')} (add it to oauth.scopes)`]
      : []),
    ...(tokenUrl === oauth.tokenUrl ? [] : [`a token from ${quoted(tokenUrl)} (oauth.tokenUrl is another)`]),
  ];
}

function lacksOf(
  requirement: SecurityRequirement,
  schemes: SecurityScheme[],
  options: PeerOptions,
): string[] {
  return requirement.flatMap(({ scheme: name, scopes }) => {
    const scheme = schemes.find((known) => known.name === name) ?? { name, type: 'unknown' };
    return lackFor(scheme, options) ?? oauthDoubts(scheme, scopes, options);
  });
}

/**
 * Compares a card's security schemes with the options. A mismatch is only a warning: cards are often out of date, and
 * a gateway may add credentials on the way.
 */
export function compareSchemes({ schemes, requirements }: CardSecurity, options: PeerOptions): Finding[] {
  // Many cards list their schemes and leave out that one is required.
  const choices =
    requirements.length > 0 ? requirements : schemes.map(({ name }) => [{ scheme: name, scopes: [] }]);
  if (choices.length === 0) return [];
  const lacks = choices.map((choice) => lacksOf(choice, schemes, options));
  const met = choices.find((_, at) => lacks[at]?.length === 0);
  if (met) {
    const names = met.slice(0, MAX_LISTED).map(({ scheme }) => quoted(scheme));
    const message =
      names.length > 0
        ? `The config has what the card asks for: ${names.join(' and ')}.`
        : 'The card allows calls without credentials.';
    return [{ id: 'peer_security', ok: true, message }];
  }
  const wanted = [...new Set(lacks.map((lack) => lack.slice(0, MAX_LISTED).join(' and ')))].slice(
    0,
    MAX_LISTED,
  );
  return [
    { id: 'peer_security', ok: true, warning: true, message: `The card asks for ${wanted.join(', or ')}.` },
  ];
}
