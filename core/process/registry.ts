import { hash, randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, join } from 'node:path';

/** What this user's routers note for each other and for commands. Paths are absolute. */
export interface Registry {
  /** A router that has been started. */
  routers: { stateDir: string; configFile?: string };
  /** A folder that an agent has been allowed to write. */
  writable: { folder: string };
  backups: { file: string };
}

/** The XDG specification has relative values ignored. */
export function xdgFolder(variable: string, fallback: string): string {
  const base = process.env[variable];
  return join(base && isAbsolute(base) ? base : join(homedir(), fallback), 'a2a-router');
}

export function userStateFolder(): string {
  return xdgFolder('XDG_STATE_HOME', '.local/state');
}

export function registryFolder(): string {
  return join(userStateFolder(), 'registry');
}

/** Adds a note, or replaces the one with this key. Each is a file, so routers need no lock between them. */
export function register<Kind extends keyof Registry>(kind: Kind, key: string, note: Registry[Kind]): void {
  const folder = join(registryFolder(), kind);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const draft = join(folder, randomUUID());
  writeFileSync(draft, JSON.stringify(note), { mode: 0o600, flush: true });
  renameSync(draft, join(folder, `${hash('sha256', key)}.json`));
}

export function registered<Kind extends keyof Registry>(kind: Kind): Registry[Kind][] {
  const folder = join(registryFolder(), kind);
  return (existsSync(folder) ? readdirSync(folder) : [])
    .filter((name) => name.endsWith('.json'))
    .map((name) => JSON.parse(readFileSync(join(folder, name), 'utf8')) as Registry[Kind]);
}
