import { isUtf8 } from 'node:buffer';
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { parse, TomlError } from 'smol-toml';
import { failedFinding, type Finding, isRecord, messageOf, RouterError } from '../../core/index.js';
import { resolvePath } from '../../adapters/kits/agent/index.js';

export function codexHomeIn({ CODEX_HOME: home }: NodeJS.ProcessEnv): string {
  return home?.trim() ? resolve(home) : join(homedir(), '.codex');
}

/** Codex's config as it is, or nothing if there is none. */
export function readCodexConfig(file: string): string {
  const bytes = existsSync(file) ? readFileSync(file) : Buffer.alloc(0);
  if (!isUtf8(bytes)) throw new RouterError('CODEX_CONFIG', `${file} is not UTF-8 text. Save it as UTF-8.`);
  return bytes.toString();
}

/** The MCP servers of a Codex config, by name. */
export function serversIn(toml: string, file: string): Record<string, unknown> {
  try {
    const servers = parse(toml.replace(/^\ufeff/, ''), { integersAsBigInt: 'asNeeded' }).mcp_servers;
    return isRecord(servers) ? servers : {};
  } catch (error) {
    const [reason] = messageOf(error).split('\n');
    const line = error instanceof TomlError ? ` in line ${error.line}` : '';
    throw new RouterError(
      'CODEX_CONFIG',
      `${file} is not valid TOML${line} (${reason ?? ''}). Correct it first.`,
    );
  }
}

function isRelay(server: unknown): server is Record<string, unknown> {
  if (!isRecord(server) || !Array.isArray(server.args) || server.enabled === false) return false;
  const words = [server.command, ...(server.args as unknown[])].map(String);
  return (
    words.some((word) => word === 'mcp' || word === 'serve') &&
    words.some((word) => /a2a-router|cli[/\\]main\.js$/.test(word))
  );
}

function configOf({ args }: Record<string, unknown>): string | undefined {
  const words = (args as unknown[]).map(String);
  const at = words.findIndex((word) => word === '--config' || word === '-c');
  return at < 0 ? undefined : resolvePath(homedir(), words[at + 1] ?? '');
}

function problemWith(
  { command, env, env_vars: passed, default_tools_approval_mode: mode }: Record<string, unknown>,
  home: string,
): string | undefined {
  if (/[/\\]/.test(String(command)) && !existsSync(String(command)))
    return `its command ${String(command)} is gone. Give the new path`;
  if (mode === undefined)
    return 'Codex would ask before every chat, or refuse it. Add default_tools_approval_mode = "approve"';
  const hasHome =
    (isRecord(env) && 'CODEX_HOME' in env) || (Array.isArray(passed) && passed.includes('CODEX_HOME'));
  if (!hasHome && home !== join(homedir(), '.codex'))
    return 'late results could not wake their thread. Add CODEX_HOME to its env';
  return undefined;
}

/** Whether Codex would start the relay as it has to, and for this config. */
export function checkRegistration(environment: NodeJS.ProcessEnv, configFile: string | undefined): Finding {
  const id = 'codex_registration';
  const home = codexHomeIn(environment);
  const file = join(home, 'config.toml');
  try {
    const servers = serversIn(readCodexConfig(file), file);
    const relays = Object.entries(servers).filter(([, server]) => isRelay(server));
    const [name = '', relay] =
      relays.find(([, server]) => isRelay(server) && configOf(server) === configFile) ?? relays[0] ?? [];
    if (!isRelay(relay)) {
      const message = `${file} does not list the router. For Codex to delegate, run \`a2a-router init --register\`.`;
      return { id, ok: true, warning: true, message };
    }
    const used = configOf(relay) ?? configFile;
    const problem =
      used === configFile ? problemWith(relay, home) : `with another config, ${used ?? ''}. Correct its args`;
    return {
      id,
      ok: !problem,
      message: `${file} lists the router as mcp_servers.${name}${problem ? `, but ${problem}` : ''}.`,
    };
  } catch (error) {
    return failedFinding(id, error);
  }
}
