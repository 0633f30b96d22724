import type { JsonWebKey } from 'node:crypto';
import { MAX_SECONDS } from '../../core/index.js';
import type { Prompts } from './check.js';
import type { Binding } from './wire/client.js';

export type Place = Binding | 'JSONRPC 0.3' | 'HTTP+JSON 0.3' | 'MCP';

export interface ConformOptions {
  /** A check that needs a prompt which is not given is skipped. `complete` and `answer` have defaults. */
  prompts?: Partial<Prompts>;
  /** Runs only checks with these ids, or of these groups, such as `push`. @default all */
  only?: string[];
  /** Checks only these bindings. @default all */
  bindings?: Place[];
  /** The longest wait for a reply, or for a task to end. @default 120 */
  timeoutSeconds?: number;
  /** Told, before the first of them, how many turns of an agent the run spends at most. */
  onPlan?: (plan: { agent: string; turns: number }) => void;
  /** Ends the run after the check that is under way. */
  signal?: AbortSignal;

  /** For a URL: the environment variable that holds a caller's bearer token. */
  tokenEnv?: string;
  /** For a URL: the variable that holds a second caller's token, for the scoping checks. */
  otherTokenEnv?: string;
  /** For a URL: the public key that its card is signed with. */
  cardKey?: JsonWebKey;
  /** For a URL on another machine: a `url` that it can reach, and that you forward to this loopback `port`. */
  webhook?: { url: string; port: number };
  /** For a URL: restarts the server on its state, and gives its URL. */
  restart?: () => Promise<string>;

  /** For a config: the agents to check. @default all */
  agents?: string[];
}

export function promptsOf({ prompts = {} }: ConformOptions): Prompts {
  const { complete = 'Reply with the one word "ok". Use no tools.', answer = 'no' } = prompts;
  return { ...prompts, complete, answer };
}

export const timeoutMsOf = ({ timeoutSeconds = 120 }: ConformOptions): number =>
  Math.ceil(Math.min(timeoutSeconds, MAX_SECONDS) * 1000);
