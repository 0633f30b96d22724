import { TokenRefusal } from '../../adapters/kits/http/index.js';
import { RouterError } from '../../core/index.js';

const MAX_QUOTED = 200;

/** What a token or a provider has said, safe for a terminal and for a gRPC status. */
export function quoted(value: unknown): string {
  const text = value === undefined ? 'none' : JSON.stringify(value).replace(/[^ -~]/g, '?');
  return text.length > MAX_QUOTED ? `${text.slice(0, MAX_QUOTED)}...` : text;
}

const anyOf = (values: string[]): string => values.map(quoted).join(' or ');

/** None has a cause: that would be logged, and jose's errors hold the token's claims. */
export const jwtErrors = {
  noJwt: (issuer: string, audience: string[]) =>
    new TokenRefusal(
      'not accepted',
      `Send a token as "Authorization: Bearer <token>": one of the router's own, or a JWT from ${issuer} for the audience ${anyOf(audience)}.`,
    ),
  otherIssuer: (iss: unknown) =>
    new TokenRefusal('other issuer', `This router takes no tokens from the issuer ${quoted(iss)}.`),
  otherAudience: (aud: unknown, wanted: string[]) =>
    new TokenRefusal(
      'other audience',
      `The token's audience is ${quoted(aud)}, and this router's is ${anyOf(wanted)}. Ask for a token for that, or have the owner add yours to \`audience\`.`,
    ),
  expired: () => new TokenRefusal('expired', 'The token has expired. Get a new one; your tasks go on.'),
  notYetValid: () =>
    new TokenRefusal(
      'not valid yet',
      "The token is not valid yet. The router's clock may be behind the provider's.",
    ),
  badClaim: (claim: string) =>
    new TokenRefusal('bad claim', `The token has no valid ${quoted(claim)} claim.`),
  algorithm: () =>
    new TokenRefusal(
      'bad algorithm',
      "The token is not signed with a private key of the provider's, as by RS256.",
    ),
  unknownKey: () =>
    new TokenRefusal('bad signature', "The token's signature fits none of the provider's keys."),
  malformed: () => new TokenRefusal('malformed', 'The token is not a well-formed JWT.'),
  otherType: (typ: string) =>
    new TokenRefusal('not an access token', `A token of the type ${quoted(typ)} is not an access token.`),
  boundToKey: () =>
    new TokenRefusal(
      'bound to a key',
      'The token is bound to a DPoP key or a client certificate, which this router does not check.',
    ),
  badName: (claim: string, limit: number) =>
    new TokenRefusal(
      'no caller name',
      `The token's ${quoted(claim)} claim must name its caller: up to ${limit} characters of text, all visible.`,
    ),
  emailNotVerified: () =>
    new TokenRefusal('e-mail not verified', 'The token does not say that its e-mail address is verified.'),
  noRule: () =>
    new TokenRefusal(
      'not permitted',
      'Your token is valid, but has no scope or claim that gives an agent.',
      'FORBIDDEN',
    ),

  issuerUnavailable: (retryAfterSeconds: number) =>
    new RouterError(
      'ISSUER_UNAVAILABLE',
      "The router cannot get the identity provider's keys, so it has not judged your token. Nothing was started; send the same request again later.",
      { retryable: true, retryAfterSeconds },
    ),
};
