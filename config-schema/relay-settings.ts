import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { ConfigError, hasCode, messageOf, resolvePath, version } from '../core/client.js';
import { withDefaultPlugins } from './default-plugins.js';
import { outboundConfig } from './environment.js';
import {
  configFileIn,
  defaultStateDirs,
  stateDirOverride,
  userConfigFolder,
  userStateFolder,
} from './places.js';
import { firstSet, Variables } from './variables.js';

/** What `a2a-router mcp` knows of its router without evaluating a config. */
export interface RelaySettings {
  file: string | undefined;
  hash: string;
  /** Unknown until a router has once evaluated the config. */
  stateDir: string | undefined;
}

const hashOf = (...values: unknown[]): string =>
  createHash('sha256')
    .update(JSON.stringify([version, ...values]))
    .digest('hex');

export function hashOfFile(file: string): string {
  try {
    return hashOf(realpathSync(file), readFileSync(file, 'base64'));
  } catch (error) {
    throw new ConfigError(
      [{ path: '', message: hasCode(error, 'ENOENT') ? 'There is no such file.' : messageOf(error) }],
      file,
    );
  }
}

export function hashOfEnvironment(): string {
  const codexHome = firstSet('CODEX_HOME')?.value ?? join(homedir(), '.codex');
  const variables = new Variables();
  return hashOf(
    withDefaultPlugins(outboundConfig(variables), variables),
    firstSet('HERMES_A2A_TOKEN')?.value,
    codexHome,
  );
}

const pointerFor = (hash: string): string => join(userStateFolder(), 'configs', hash);

function rememberedStateDir(hash: string): string | undefined {
  try {
    return readFileSync(pointerFor(hash), 'utf8') || undefined;
  } catch {
    return undefined;
  }
}

/** Saves the next relay from starting a process only to learn this. */
export function rememberStateDir({ hash, file }: RelaySettings, stateDir: string): void {
  if (file === undefined || stateDirOverride()) return;
  try {
    mkdirSync(dirname(pointerFor(hash)), { recursive: true, mode: 0o700 });
    writeFileSync(pointerFor(hash), stateDir, { mode: 0o600 });
  } catch {
    // Without the note, the next relay asks again.
  }
}

/** The working directory is never looked in: it is someone's repository, and a config is code. */
export function relaySettings(given: string | undefined): RelaySettings {
  const file = given === undefined ? configFileIn(userConfigFolder()) : resolvePath(process.cwd(), given);
  if (file === undefined) return { file, hash: hashOfEnvironment(), stateDir: defaultStateDirs().outbound };
  const hash = hashOfFile(file);
  return { file, hash, stateDir: stateDirOverride() ?? rememberedStateDir(hash) };
}
