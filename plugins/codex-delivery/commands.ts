import { appendFileSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { stringify } from 'smol-toml';
import { type Command, type CommandCall, type CommandConfig, RouterError } from '../../core/index.js';
import { codexHomeIn, readCodexConfig, serversIn } from './registration.js';

const NAME = 'a2a';

/** The lines of Codex's config.toml that start the relay for a config. Its backends' secrets are passed on by name. */
function registrationFor({ file, backends }: CommandConfig, launch: CommandCall['launch']): string {
  const [command, ...args] = launch.command;
  const server = {
    command,
    args: [...args, 'mcp', '--config', file],
    required: true,
    default_tools_approval_mode: 'approve',
    tool_timeout_sec: 330,
    env_vars: [...new Set(backends.flatMap(({ secrets = [] }) => secrets))],
    env: { CODEX_HOME: codexHomeIn(process.env), ...launch.env },
  };
  return stringify({ mcp_servers: { [NAME]: server } });
}

/** Adds the lines to the end of Codex's config, of which nothing else changes. Returns whether they were missing. */
function register(file: string, lines: string): boolean {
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

/** The part of `init` that prints, or adds, what Codex needs to use the router's MCP tools. */
export const registerWithCodex: Command = {
  name: 'register-with-codex',
  description: "add the router's MCP tools to Codex's config.toml",
  async run({ options, print, confirm, launch, ...call }) {
    const config = await call.config();
    if (!config?.plugins.some(({ name }) => name === 'mcp-outbound')) {
      if (!options.register) return { json: { registered: false } };
      throw new RouterError(
        'USAGE',
        'The config gives Codex no tools to register. Add mcpOutbound to its plugins.',
      );
    }
    const file = join(codexHomeIn(process.env), 'config.toml');
    const registration = registrationFor(config, launch);
    const registered = options.register === true || (await confirm(`Add the router's tools to ${file}?`));
    if (!registered) print(`\nAdd this to ${file}, or run this again with --register:\n\n${registration}`);
    else if (register(file, registration)) print(`Added the router's tools to ${file}.`);
    else print(`${file} has the router's tools already.`);
    return { json: { registration, registered } };
  },
};
