import { isLoopback } from '../kits/http/index.js';
import { MAX_SECONDS, type Static, Type, VariableName } from '../../core/index.js';

export const DEFAULTS = { silenceSeconds: 330, patienceSeconds: 900 };

function isSafeUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, hostname, username, password } = new URL(text);
  return (protocol === 'https:' || (protocol === 'http:' && isLoopback(hostname))) && !username && !password;
}

const seconds = (fallback: number, description: string) =>
  Type.Optional(Type.Number({ exclusiveMinimum: 0, maximum: MAX_SECONDS, default: fallback, description }));

export const PeerOptions = Type.Object({
  url: Type.Refine(
    Type.String({ description: "The peer's base URL, or that of its card." }),
    isSafeUrl,
    () => 'must be an https URL, or an http one on this machine, with no password in it',
  ),
  tokenEnv: Type.Optional(
    VariableName({ description: "The environment variable that holds the peer's bearer token." }),
  ),
  silenceSeconds: seconds(DEFAULTS.silenceSeconds, 'How long a send or a stream may bring no byte.'),
  patienceSeconds: seconds(
    DEFAULTS.patienceSeconds,
    'How long a running task is looked for while the peer is away.',
  ),
});
export type PeerOptions = Static<typeof PeerOptions>;
