import { isLoopback } from './loopback.js';
import { type Problem, type Static, Type, VariableName } from '../../../core/index.js';

/** What an option of `HttpOptions` is when it is left out. */
export const HTTP_DEFAULTS = {
  host: '127.0.0.1',
  tokenEnv: 'CODEX_A2A_BEARER_TOKEN',
  maxBodyBytes: 16 * 1024 * 1024,
  requestSeconds: 120,
};

function isPlainHttpUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, username, password, search, hash } = new URL(text);
  return /^https?:$/.test(protocol) && !username && !password && !search && !hash;
}

/** The schema of an optional port. 0 picks a free one. */
export const Port = (options: { default?: number; description: string }) =>
  Type.Optional(Type.Integer({ minimum: 0, maximum: 65535, ...options }));

/** The options of every entry that listens on HTTP, besides its port. */
export const HttpOptions = Type.Object({
  host: Type.Optional(
    Type.String({ minLength: 1, default: HTTP_DEFAULTS.host, description: 'The address to listen on.' }),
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
      default: HTTP_DEFAULTS.tokenEnv,
      description: 'The environment variable that holds the bearer token.',
    }),
  ),
  requestSeconds: Type.Optional(
    Type.Integer({
      minimum: 1,
      maximum: 3600,
      default: HTTP_DEFAULTS.requestSeconds,
      description: 'The time to deliver a request. Its answer may take as long as the task does.',
    }),
  ),
  maxBodyBytes: Type.Optional(
    Type.Integer({
      minimum: 1024,
      maximum: 256 * 1024 * 1024,
      default: HTTP_DEFAULTS.maxBodyBytes,
      description: 'The largest request.',
    }),
  ),
});
export type HttpOptions = Static<typeof HttpOptions>;

/** The settings that would let others reach a router that has no token. */
export function needsToken({
  host = HTTP_DEFAULTS.host,
  publicUrl,
  allowedHosts,
  tokenEnv,
}: HttpOptions): Problem[] {
  const fix = `Set ${tokenEnv ?? HTTP_DEFAULTS.tokenEnv} to a long random value, such as the output of \`openssl rand -hex 32\`.`;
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
