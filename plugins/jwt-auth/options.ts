import { isSafeUrl, RequestsPerMinute } from '../../adapters/kits/http/index.js';
import { type Problem, type Static, suggest, Type } from '../../core/index.js';

export const DEFAULT_CLAIM = 'sub';
export const GOOGLE = 'https://accounts.google.com';

/** Anyone can have these issue a token for any audience. */
const OPEN_ISSUERS = [GOOGLE, 'https://token.actions.githubusercontent.com', 'https://gitlab.com'];

const Url = (description: string, forbidden: RegExp, example: string) =>
  Type.Refine(
    Type.String({ description }),
    (text) => isSafeUrl(text) && !forbidden.test(text),
    () => `must be a URL such as ${example}. Only on loopback may it be http`,
  );

const Word = (options = {}) => Type.String({ minLength: 1, ...options });

/** The characters are those of RFC 6749, which need no escape in a header. */
const Scope = (options = {}) =>
  Type.Refine(
    Type.String(options),
    (text) => /^[!#-[\]-~]+$/.test(text),
    () => 'must be one scope, with no space or quote',
  );

const Rule = Type.Object(
  {
    scope: Type.Optional(Scope({ description: "A scope that the token's `scope` or `scp` must have." })),
    claims: Type.Optional(
      Type.Record(Type.String(), Type.Union([Type.String(), Type.Number(), Type.Boolean()]), {
        minProperties: 1,
        description: 'Claims that must be, or contain, these values. A dot leads into a nested claim.',
      }),
    ),
    agents: Type.Optional(
      Type.Array(Type.String(), { minItems: 1, description: 'The agents that it gives. By default, all.' }),
    ),
  },
  { additionalProperties: false },
);
export type Rule = Static<typeof Rule>;

export const Options = Type.Object({
  issuer: Url("The provider's URL, as in its tokens' `iss`.", /[?#\s]/, 'https://id.example'),
  audience: Type.Union([Word(), Type.Array(Word(), { minItems: 1 })], {
    description: "What a token's `aud` must name; of a list, any one.",
  }),
  jwksUrl: Type.Optional(
    Url("The provider's keys. By default, found by discovery.", /[#\s]/, 'https://id.example/jwks'),
  ),
  callerClaim: Type.Optional(Word({ default: DEFAULT_CLAIM, description: 'The claim that names a caller.' })),
  callerPrefix: Type.Optional(
    Word({ description: 'What stands before it in the name. By default, the issuer and "#".' }),
  ),
  assumeEmailVerified: Type.Optional(
    Type.Boolean({
      default: false,
      description: 'Takes the `email` of a token that has no `email_verified`.',
    }),
  ),
  allow: Type.Optional(
    Type.Array(Rule, {
      minItems: 1,
      description: 'A token gets the agents of each rule that it meets. By default, every token gets all.',
    }),
  ),
  scopes: Type.Optional(
    Type.Array(Scope(), {
      description: 'What clients are told to ask for. By default, the scopes in `allow`.',
    }),
  ),
  requestsPerMinute: RequestsPerMinute,
});
export type Options = Static<typeof Options>;

/** Some providers end their issuer with a slash, which is easily left out or added. */
export const withoutSlash = (issuer: string): string => issuer.replace(/\/$/, '');

export const audiencesOf = ({ audience }: Options): string[] => [audience].flat();

export const prefixOf = ({ callerPrefix, issuer }: Options): string =>
  callerPrefix ?? `${withoutSlash(issuer)}#`;

export const scopesOf = ({ scopes, allow = [] }: Options): string[] =>
  scopes ?? [...new Set(allow.flatMap(({ scope }) => scope ?? []))];

/** The agents that these rules give together, or `undefined` for all. */
export function agentsOf(rules: Rule[] | undefined): string[] | undefined {
  if (!rules?.every(({ agents }) => agents)) return undefined;
  return [...new Set(rules.flatMap(({ agents = [] }) => agents))];
}

export function problemsIn({ issuer, allow = [] }: Options, known: string[]): Problem[] {
  const problems = allow.flatMap(({ agents = [] }, at) =>
    agents
      .filter((agent) => !known.includes(agent))
      .map((agent) => ({
        path: `allow[${at}].agents`,
        message: `"${agent}" is not an agent. ${suggest(agent, known)}`,
      })),
  );
  if (
    OPEN_ISSUERS.includes(withoutSlash(issuer)) &&
    !(allow.length > 0 && allow.every(({ claims }) => claims))
  ) {
    const message = `needs rules that all have claims, since anyone can get a token for your audience from ${issuer}. Name who may call, as in [{ claims: { sub: … } }].`;
    problems.push({ path: 'allow', message });
  }
  return problems;
}
