import { createHash } from 'node:crypto';
import { readFileSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { ConfigError, hasCode, messageOf, resolvePath, version } from '../core/control/index.js';
import type { RouterOptions } from '../core/index.js';
import { noteFor } from '../adapters/kits/agent/registry.js';
import { outboundConfig } from './environment.js';
import { configFileIn, defaultStateDirs, stateDirOverride, userConfigFolder } from './places.js';
import { firstSet, Variables } from './variables.js';

/** What a relay knows of its router without evaluating a config. */
export interface RelaySettings {
  file: string | undefined;
  hash: string;
  /** Unknown until a router has been started on the config as it is now. */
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
  return hashOf(outboundConfig(new Variables()));
}

interface Fingerprint {
  hash: string;
  /** A hash of each variable's value. The relay cannot know which of them the config reads. */
  variables: Record<string, string | undefined>;
  /** The router could not be replaced, so the relay will do without the variables that only it has. */
  settles?: boolean;
}

/** A router's `secrets` go before its environment, since a reload may have changed them. */
export function fingerprintOf(hash: string, secrets: Record<string, string | undefined> = {}): Fingerprint {
  const set = Object.keys(process.env).flatMap((name) => firstSet(name) ?? []);
  const given = Object.entries(secrets).flatMap(([name, value]) =>
    value === undefined ? [] : { name, value },
  );
  const all = [{ name: 'CODEX_HOME', value: join(homedir(), '.codex') }, ...set, ...given];
  return { hash, variables: Object.fromEntries(all.map(({ name, value }) => [name, hashOf(value)])) };
}

/**
 * Whether a relay has this router's settings. Clients differ in the variables that they pass on to a relay, and a person
 * has more than any, so one that is unset on either side keeps no client from the router of a config file.
 */
export function sharing(
  hash: string,
  read: string[],
  { background, hasFile }: { background: boolean; hasFile: boolean },
): RouterOptions['shares'] {
  return (settings, secrets) => {
    const mine = fingerprintOf(hash, secrets).variables;
    const theirs = settings as Fingerprint;
    const agrees = (name: string): boolean => {
      if (theirs.variables[name] === mine[name]) return true;
      if (theirs.variables[name] === undefined) return hasFile || !background;
      return mine[name] === undefined && hasFile && background && theirs.settles === true;
    };
    return theirs.hash === hash && ['CODEX_HOME', ...read].every(agrees);
  };
}

/** The working directory is never looked in: it is someone's repository, and a config is code. */
export function relaySettings(given: string | undefined): RelaySettings {
  const file = given === undefined ? configFileIn(userConfigFolder()) : resolvePath(process.cwd(), given);
  if (file === undefined) return { file, hash: hashOfEnvironment(), stateDir: defaultStateDirs().outbound };
  const hash = hashOfFile(file);
  const started = noteFor('configs', file);
  return {
    file,
    hash,
    stateDir: stateDirOverride() ?? (started?.hash === hash ? started.stateDir : undefined),
  };
}
