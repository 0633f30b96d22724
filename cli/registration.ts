import { appendFileSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { stringify } from 'smol-toml';
import { stateDirOverride, userConfigFolder } from '../config-schema/places.js';
import { RouterError } from '../core/control/index.js';
import { userStateFolder } from '../adapters/kits/agent/registry.js';
import { codexHomeIn, readCodexConfig, serversIn } from '../plugins/codex-delivery/registration.js';
import { LAUNCH } from './package-files.js';

const NAME = 'a2a';

export const codexConfigFile = (): string => join(codexHomeIn(process.env), 'config.toml');

/** The lines of Codex's config.toml that start the relay for `configFile`. `secrets` are passed on by name. */
export function registrationFor(configFile: string, secrets: string[]): string {
  const [command, main] = LAUNCH;
  const server = {
    command,
    args: [main, 'mcp', '--config', configFile],
    required: true,
    default_tools_approval_mode: 'approve',
    tool_timeout_sec: 330,
    env_vars: [...new Set(secrets)],
    env: {
      CODEX_HOME: codexHomeIn(process.env),
      XDG_CONFIG_HOME: dirname(userConfigFolder()),
      XDG_STATE_HOME: dirname(userStateFolder()),
      A2A_ROUTER_STATE_DIR: stateDirOverride(),
    },
  };
  return stringify({ mcp_servers: { [NAME]: server } });
}

/** Adds the lines to the end of Codex's config, of which nothing else changes. Returns whether they were missing. */
export function register(lines: string): boolean {
  const file = codexConfigFile();
  const before = readCodexConfig(file);
  const present = serversIn(before, file)[NAME];
  if (isDeepStrictEqual(present, serversIn(lines, file)[NAME])) return false;
  const refusal = (why: string): RouterError =>
    new RouterError('CODEX_CONFIG', `${file} ${why}, and was left as it is. Edit it to say:\n\n${lines}`);
  if (present !== undefined) throw refusal(`has another mcp_servers.${NAME}`);

  const addition = `${before ? '\n\n' : ''}${lines.trimEnd()}\n`.replaceAll(
    '\n',
    before.includes('\r\n') ? '\r\n' : '\n',
  );
  try {
    serversIn(before + addition, file);
  } catch {
    throw refusal('lists its MCP servers in a form that cannot be added to');
  }
  mkdirSync(dirname(file), { recursive: true });
  appendFileSync(file, addition, { mode: 0o600 });
  return true;
}
