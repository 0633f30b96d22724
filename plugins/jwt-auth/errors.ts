import { RouterError } from '../../core/index.js';

const MAX_QUOTED = 200;

/** What a token or a provider has said, safe for a terminal and for a gRPC status. */
export function quoted(value: unknown): string {
  const text = value === undefined ? 'none' : JSON.stringify(value).replace(/[^ -~]/g, '?');
  return text.length > MAX_QUOTED ? `${text.slice(0, MAX_QUOTED)}...` : text;
}

const anyOf = (values: string[]): string => values.map(quoted).join(' or ');

const refused = (message: string): RouterError => new RouterError('UNAUTHENTICATED', message);

/** None has a cause: that would be logged, and jose's errors hold the token's claims. */
export const jwtErrors = {
  noJwt: (issuer: string, audience: string[]) =>
    refused(
      `Send a token as "Authorization: Bearer <token>": one of the router's own, or a JWT from ${issuer} for the audience ${anyOf(audience)}.`,
    ),
  otherIssuer: (iss: unknown) => refused(`This router takes no tokens from the issuer ${quoted(iss)}.`),
  otherAudience: (aud: unknown, wanted: string[]) =>
    refused(
      `The token's audience is ${quoted(aud)}, and this router's is ${anyOf(wanted)}. Ask for a token for that, or have the owner add yours to \`audience\`.`,
    ),
  expired: () => refused('The token has expired. Get a new one; your tasks go on.'),
  notYetValid: () => refused("The token is not valid yet. The router's clock may be behind the provider's."),
  badClaim: (claim: string) => refused(`The token has no valid ${quoted(claim)} claim.`),
  algorithm: () => refused("The token is not signed with a private key of the provider's, as by RS256."),
  unknownKey: () => refused("The token's signature fits none of the provider's keys."),
  malformed: () => refused('The token is not a well-formed JWT.'),
  otherType: (typ: string) => refused(`A token of the type ${quoted(typ)} is not an access token.`),
  boundToKey: () =>
    refused('The token is bound to a DPoP key or a client certificate, which this router does not check.'),
  badName: (claim: string, limit: number) =>
    refused(
      `The token's ${quoted(claim)} claim must name its caller: up to ${limit} characters of text, all visible.`,
    ),
  emailNotVerified: () => refused('The token does not say that its e-mail address is verified.'),
  noRule: () =>
    new RouterError('FORBIDDEN', 'Your token is valid, but has no scope or claim that gives an agent.'),

  issuerUnavailable: (retryAfterSeconds: number) =>
    new RouterError(
      'ISSUER_UNAVAILABLE',
      "The router cannot get the identity provider's keys, so it has not judged your token. Nothing was started; send the same request again later.",
      { retryable: true, retryAfterSeconds },
    ),
};
