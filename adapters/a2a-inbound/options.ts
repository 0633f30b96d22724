import { isLoopback, type Problem, type Static, suggest, Type, VariableName } from '../../core/index.js';

export const DEFAULTS = {
  host: '127.0.0.1',
  port: 9910,
  tokenEnv: 'CODEX_A2A_BEARER_TOKEN',
  maxBodyBytes: 16 * 1024 * 1024,
};

function isPlainHttpUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, username, password, search, hash } = new URL(text);
  return /^https?:$/.test(protocol) && !username && !password && !search && !hash;
}

export const Options = Type.Object({
  agents: Type.Array(Type.String(), {
    minItems: 1,
    description: 'The agents to serve: the first at /, and each at /agents/<name>/.',
  }),
  host: Type.Optional(
    Type.String({ minLength: 1, default: DEFAULTS.host, description: 'The address to listen on.' }),
  ),
  port: Type.Optional(
    Type.Integer({ minimum: 0, maximum: 65535, default: DEFAULTS.port, description: '0 picks a free port.' }),
  ),
  publicUrl: Type.Optional(
    Type.Refine(
      Type.String({ description: 'The URL that callers use, if a proxy stands in front.' }),
      isPlainHttpUrl,
      () => 'must be a URL such as https://agents.example.com, with no password and no query',
    ),
  ),
  allowedHosts: Type.Optional(
    Type.Array(Type.String(), {
      description: 'Further host names that callers may use to reach this router.',
    }),
  ),
  tokenEnv: Type.Optional(
    VariableName({
      default: DEFAULTS.tokenEnv,
      description: 'The environment variable that holds the bearer token.',
    }),
  ),
  name: Type.Optional(Type.String({ minLength: 1, description: "The first agent's name on its card." })),
  maxBodyBytes: Type.Optional(
    Type.Integer({
      minimum: 1024,
      maximum: 256 * 1024 * 1024,
      default: DEFAULTS.maxBodyBytes,
      description: 'The largest request.',
    }),
  ),
});
export type Options = Static<typeof Options>;

export function unknownAgents(listed: string[], known: string[]): Problem[] {
  return listed.flatMap((name, at) =>
    known.includes(name)
      ? []
      : { path: `agents[${at}]`, message: `"${name}" is not an agent. ${suggest(name, known)}` },
  );
}

/** The settings that would let others reach a router that has no token. */
export function needsToken({ host = DEFAULTS.host, publicUrl, allowedHosts, tokenEnv }: Options): Problem[] {
  const fix = `Set ${tokenEnv ?? DEFAULTS.tokenEnv} to a long random value, such as the output of \`openssl rand -hex 32\`.`;
  const reasons = {
    host: !isLoopback(host) && `"${host}" can be reached from other machines, so it needs a token.`,
    publicUrl: publicUrl !== undefined && 'A public URL needs a token.',
    allowedHosts: allowedHosts?.some((name) => !isLoopback(name)) && 'Other host names need a token.',
    tokenEnv: tokenEnv !== undefined && 'The variable is unset or empty.',
  };
  return Object.entries(reasons).flatMap(([path, reason]) =>
    reason ? { path, message: `${reason} ${fix}` } : [],
  );
}
