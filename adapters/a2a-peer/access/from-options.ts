import type { SecureContext } from 'node:tls';
import { ConfigError, type Host } from '../../../core/index.js';
import { DEFAULTS, type PeerOptions } from '../options.js';
import { trusting } from './authorities.js';
import type {} from './command-guard.js';
import { Credentials } from './credentials.js';
import { TokenCache } from './token-cache.js';
import { commandSource } from './token-command.js';

export interface Access {
  credentials: Credentials;
  secureContext: SecureContext | undefined;
}

/** Throws a `ConfigError` for a variable, file or command that cannot be used. It gets no token yet. */
export async function accessOf(options: PeerOptions, host: Host, stopped: AbortSignal): Promise<Access> {
  const { tokenEnv, tokenCommand, oauth, headersEnv = {}, caFile } = options;
  const timeoutSeconds = options.tokenTimeoutSeconds ?? DEFAULTS.tokenTimeoutSeconds;
  const secureContext = caFile === undefined ? undefined : trusting(host.resolvePath(caFile));

  function secretIn(variable: string, path: string, what: string): string {
    const value = host.secret(variable);
    if (value) return value;
    throw new ConfigError([{ path, message: `${variable} is unset or empty. Set it to ${what}.` }]);
  }

  function headerIn(variable: string, path: string, what: string): string {
    const value = secretIn(variable, path, what);
    if (/^[ -~]+$/.test(value)) return value;
    const message = `${variable} holds a line break, or another character that a header cannot.`;
    throw new ConfigError([{ path, message }]);
  }

  async function token(): Promise<string | TokenCache | undefined> {
    if (oauth) {
      const secret = secretIn(oauth.clientSecretEnv, 'oauth.clientSecretEnv', 'the client secret');
      const { oauthSource } = await import('./oauth.js');
      return new TokenCache(oauthSource({ ...oauth, secret, timeoutSeconds, secureContext }, stopped));
    }
    if (tokenCommand) {
      const guard = host.services.get('tokenCommands');
      if (!guard) throw new Error('A tokenCommand needs the plugins that its backend lists.');
      guard.launch(tokenCommand, host);
      return new TokenCache(
        commandSource(host, () => guard.launch(tokenCommand, host), timeoutSeconds, stopped),
      );
    }
    return tokenEnv && headerIn(tokenEnv, 'tokenEnv', "the peer's token");
  }

  const headers = Object.entries(headersEnv).map(
    ([name, variable]) =>
      [name.toLowerCase(), headerIn(variable, `headersEnv.${name}`, "the header's value")] as const,
  );
  return { credentials: new Credentials(await token(), Object.fromEntries(headers)), secureContext };
}
