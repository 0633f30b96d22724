import { isSafeUrl } from '../kits/http/index.js';
import { MAX_SECONDS, type Problem, type Static, Type, VariableName } from '../../core/index.js';

export const DEFAULTS = { silenceSeconds: 330, patienceSeconds: 900, tokenTimeoutSeconds: 30 };

/** What HTTP and gRPC both take as the name of a header. */
const HEADER_NAME = /^[\w.-]+$/;
/** The headers that say how a call is carried, or what it means. */
const OWN_HEADER =
  /^(host|accept(-encoding)?|connection|keep-alive|upgrade|expect|te|trailer|transfer-encoding|http2-settings|trace(parent|state)|(content|proxy|grpc)-.*|a2a-version|(x-)?a2a-extensions)$/i;

const safeUrl = (description: string) =>
  Type.Refine(
    Type.String({ description }),
    isSafeUrl,
    () => 'must be an https URL, or an http one on this machine, with no password in it',
  );

const seconds = (fallback: number, description: string) =>
  Type.Optional(Type.Number({ exclusiveMinimum: 0, maximum: MAX_SECONDS, default: fallback, description }));

const OAuthOptions = Type.Object(
  {
    tokenUrl: safeUrl("The identity provider's token endpoint."),
    clientId: Type.String({ minLength: 1, description: "The router's id at the provider." }),
    clientSecretEnv: VariableName({ description: 'The environment variable that holds the client secret.' }),
    scopes: Type.Optional(
      Type.Array(Type.String({ minLength: 1 }), { description: 'The scopes to ask for.' }),
    ),
    audience: Type.Optional(Type.String({ description: 'Sent as audience, for a provider that wants it.' })),
    resource: Type.Optional(Type.String({ description: 'Sent as resource (RFC 8707).' })),
    authMethod: Type.Optional(
      Type.Enum(['client_secret_basic', 'client_secret_post'], {
        default: 'client_secret_basic',
        description: 'Whether the secret goes in a header or in the body.',
      }),
    ),
  },
  { additionalProperties: false, description: "Gets the bearer token by OAuth's client credentials grant." },
);
export type OAuthOptions = Static<typeof OAuthOptions>;

export const PeerOptions = Type.Object({
  url: safeUrl("The peer's base URL, or that of its card. Credentials go to this origin only."),
  cardUrl: Type.Optional(safeUrl("The URL of the peer's card, if it is not in a usual place under url.")),
  tokenEnv: Type.Optional(
    VariableName({ description: "The environment variable that holds the peer's bearer token." }),
  ),
  tokenCommand: Type.Optional(
    Type.Array(Type.String(), {
      minItems: 1,
      description: 'A program and its arguments, which no shell reads. It prints the bearer token.',
    }),
  ),
  oauth: Type.Optional(OAuthOptions),
  tokenTimeoutSeconds: seconds(DEFAULTS.tokenTimeoutSeconds, 'How long tokenCommand or oauth may take.'),
  headersEnv: Type.Optional(
    Type.Record(Type.String(), VariableName({}), {
      description: 'Headers for every call, such as an API key: each with the variable that holds its value.',
    }),
  ),
  caFile: Type.Optional(
    Type.String({
      minLength: 1,
      description: 'A PEM file of certificate authorities to trust, besides the usual ones.',
    }),
  ),
  silenceSeconds: seconds(DEFAULTS.silenceSeconds, 'How long a send or a stream may bring no byte.'),
  patienceSeconds: seconds(
    DEFAULTS.patienceSeconds,
    'How long a running task is looked for while the peer is away.',
  ),
});
export type PeerOptions = Static<typeof PeerOptions>;

/** The options that fill the header `Authorization`. */
export function authorizationsIn(options: PeerOptions): string[] {
  const headers = Object.keys(options.headersEnv ?? {}).filter((name) => /^authorization$/i.test(name));
  return [
    ...(['tokenEnv', 'tokenCommand', 'oauth'] as const).filter((key) => options[key] !== undefined),
    ...headers.slice(0, 1).map((name) => `headersEnv.${name}`),
  ];
}

function headerProblem(name: string, at: number, all: string[]): Problem[] {
  const path = `headersEnv.${name}`;
  const twin = all.slice(0, at).find((other) => other.toLowerCase() === name.toLowerCase());
  if (!HEADER_NAME.test(name)) return [{ path, message: 'is not the name of a header.' }];
  if (OWN_HEADER.test(name)) return [{ path, message: 'is a header that only the router may set.' }];
  return twin === undefined ? [] : [{ path, message: `is the same header as ${twin}. Keep one.` }];
}

/** The mistakes that lie between options. */
export function problemsIn(options: PeerOptions): Problem[] {
  const [first = '', ...others] = authorizationsIn(options);
  const isTimeoutIdle = options.tokenTimeoutSeconds !== undefined && !options.tokenCommand && !options.oauth;
  return [
    ...others.map((path) => ({
      path,
      message: `cannot go with ${first}, since both set the header Authorization. Keep one.`,
    })),
    ...Object.keys(options.headersEnv ?? {}).flatMap(headerProblem),
    ...(isTimeoutIdle ? [{ path: 'tokenTimeoutSeconds', message: 'is for tokenCommand or oauth.' }] : []),
  ];
}

/** The variables that hold a secret. */
export function secretsIn({ tokenEnv, oauth, headersEnv = {} }: PeerOptions): string[] {
  return [tokenEnv, oauth?.clientSecretEnv, ...Object.values(headersEnv)].filter(
    (name) => name !== undefined,
  );
}
