import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import which from 'which';
import { resolvePath } from '../../adapters/kits/agent/index.js';
import { isRecord } from '../../core/index.js';
import type { Client } from './clients.js';
import type { Fields } from './formats.js';
import type { Relay } from './relay.js';

/** The name of a new entry. */
export const NAME = 'a2a';

/** One way in which an entry is out of date. */
export interface Flaw {
  text: string;
  /** It has to be fixed: tools are lost by it, or a secret. */
  breaks: boolean;
}

/** The variables that an entry sets, and those that it passes on by name. */
interface Variables {
  env: Fields;
  listed: unknown[];
}

/** Where these variables point if they are unset, from the home folder. */
const USUAL: Partial<Record<string, string>> = {
  CODEX_HOME: '.codex',
  XDG_CONFIG_HOME: '.config',
  XDG_STATE_HOME: '.local/state',
};

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const isMain = (word: string): boolean => /cli[/\\]main\.js$/.test(word);

/** An entry's command line, parted before the word `mcp`. */
function commandOf({ command, args }: Fields): { launcher: string[]; rest: string[] } {
  const words = [...(Array.isArray(command) ? listOf(command) : [command]), ...listOf(args)].map(String);
  const at = words.findIndex((word) => word === 'mcp' || word === 'serve');
  return at < 0 ? { launcher: [], rest: [] } : { launcher: words.slice(0, at), rest: words.slice(at) };
}

/** Other programs have a `cli/main.js` too, so that alone counts only under our name. */
export function isRelay(name: string, entry: unknown, relay: Relay): entry is Fields {
  const isOurs = (word: string): boolean =>
    /(^|[/\\])a2a-router(@[^/\\]*|\.cmd)?$/.test(word) ||
    (isMain(word) && (name === NAME || word.includes('a2a-router') || relay.launcher.includes(word)));
  return isRecord(entry) && commandOf(entry).launcher.some(isOurs);
}

/** The config that an entry's relay runs. */
export function configOf(client: Client, entry: Fields, relay: Relay): string | undefined {
  const { launcher, rest } = commandOf(entry);
  const words = [...launcher.slice(launcher.findIndex(isMain) + 1), ...rest].flatMap(
    (word) => /^(--config)=(.*)/s.exec(word)?.slice(1) ?? word,
  );
  const at = words.findLastIndex((word) => word === '--config' || word === '-c');
  const given = at < 0 ? undefined : words[at + 1];
  // Only the client knows what a placeholder stands for.
  if (given !== undefined && client.placeholder?.test(given)) return relay.config;
  return given === undefined ? relay.userConfig : resolvePath(homedir(), given);
}

/** A launcher of the user's own, such as a wrapper that fetches secrets, stays for as long as it exists. */
function launcherFor(client: Client, present: string[], relay: Relay, flaws: Flaw[]): string[] {
  if (present.some((word) => client.placeholder?.test(word))) return present;
  const [[program = ''], [node = '', main = '']] = [present, relay.launcher];
  const isGone = which.sync(program, { nothrow: true }) === null;
  const copy = present.find(isMain);
  if (isGone) flaws.push({ text: `its command ${program} is gone`, breaks: true });
  if (copy === undefined) return isGone ? relay.launcher : present;
  if (copy !== main)
    flaws.push(
      existsSync(copy)
        ? { text: `it runs another copy of the router, ${copy}`, breaks: false }
        : { text: `its command ${copy} is gone`, breaks: true },
    );
  return present.map((word, at) => (word === copy ? main : at === 0 && isGone ? node : word));
}

function commandFor(client: Client, present: Fields | undefined, relay: Relay, flaws: Flaw[]): Fields {
  let { launcher } = relay;
  let rest = ['mcp', ...(relay.config === undefined ? [] : ['--config', relay.config])];
  if (present) {
    launcher = launcherFor(client, commandOf(present).launcher, relay, flaws);
    const config = configOf(client, present, relay);
    if (config === relay.config) rest = commandOf(present).rest;
    else flaws.push({ text: `it starts with another config, ${config ?? 'its variables'}`, breaks: true });
  }
  const words = [...launcher, ...rest];
  return client.commandIsList ? { command: words } : { command: words[0], args: words.slice(1) };
}

function pinnedFor(client: Client, { env, listed }: Variables, relay: Relay, flaws: Flaw[]): Fields {
  const wrong = Object.entries(relay.pinned).filter(
    ([name, value]) =>
      env[name] !== value && !listed.includes(name) && !client.placeholder?.test(String(env[name])),
  );
  for (const [name, value] of wrong) {
    const breaks = name in env || value !== join(homedir(), USUAL[name] ?? '');
    flaws.push({ text: `it does not set ${name} to ${value}`, breaks });
  }
  return Object.fromEntries(wrong);
}

/** The secrets that the entry has yet to name. */
function secretsFor(
  { passesSecrets }: Client,
  { env, listed }: Variables,
  relay: Relay,
  flaws: Flaw[],
): string[] {
  if (passesSecrets === 'always') return [];
  const missing = relay.secrets.filter((name) => !(name in env) && !listed.includes(name));
  for (const name of missing)
    flaws.push({ text: `it does not pass on ${name}`, breaks: Boolean(process.env[name]) });
  // `gemini mcp add` saves every server with its references replaced by their values.
  const exposed = relay.secrets.filter(
    (name) => passesSecrets === 'reference' && process.env[name] && env[name] === process.env[name],
  );
  for (const name of exposed) flaws.push({ text: `it holds the value of ${name}`, breaks: true });
  return [...missing, ...exposed];
}

function variablesFor(client: Client, present: Fields, relay: Relay, flaws: Flaw[]): Fields {
  const given = present[client.envKey];
  const variables = { env: isRecord(given) ? given : {}, listed: listOf(present.env_vars) };
  const env = { ...variables.env, ...pinnedFor(client, variables, relay, flaws) };
  const secrets = secretsFor(client, variables, relay, flaws);
  if (client.passesSecrets === 'env_vars' && secrets.length > 0)
    return { env_vars: [...variables.listed, ...secrets], [client.envKey]: env };
  return { [client.envKey]: { ...env, ...Object.fromEntries(secrets.map((name) => [name, `\${${name}}`])) } };
}

function settingsFor({ defaults, needed = {} }: Client, present: Fields, flaws: Flaw[]): Fields {
  const missing = Object.entries(defaults).filter(([key]) => present[key] === undefined);
  for (const [key, value] of missing) {
    const effect = needed[key];
    const text = `it lacks ${key} = ${JSON.stringify(value)}${effect ? `, so ${effect}` : ''}`;
    flaws.push({ text, breaks: effect !== undefined });
  }
  return Object.fromEntries(missing);
}

/** The entry as it should be, with all that the user has added to the present one, and what was wrong with that. */
export function entryFor(
  client: Client,
  present: Fields | undefined,
  relay: Relay,
): { entry: Fields; flaws: Flaw[] } {
  const flaws: Flaw[] = [];
  const entry = {
    ...present,
    ...commandFor(client, present, relay, flaws),
    ...settingsFor(client, present ?? {}, flaws),
    ...variablesFor(client, present ?? {}, relay, flaws),
  };
  return { entry, flaws };
}
