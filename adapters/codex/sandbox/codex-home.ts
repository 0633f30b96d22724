import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

/**
 * What commands need of a Codex home, and what holds nothing private. All else is denied, so that what a later Codex
 * adds is too.
 */
const OPEN =
  /^(AGENTS(\.override)?\.md|skills|plugins|vendor_imports|packages|bin|tmp|\.tmp.*|thread-writer-locks|installation_id|(version|models_cache)\.json|\..*_migration)$/;

/**
 * The files beside a database come and go with the processes that use it, so these are denied by a pattern. It leaves
 * out the journal, which lasts only while Codex makes an empty database: a sandbox fails over a match that vanishes.
 */
export const DATABASES = '*.{sqlite,sqlite.*,sqlite-wal,sqlite-shm}';
const DATABASE_FILE = /\.sqlite(\..*|-wal|-shm|-journal)?$/;

export const usualHomeOf = (env: NodeJS.ProcessEnv): string => join(env.HOME ?? homedir(), '.codex');

/** The home of a Codex that starts with this environment in this folder. */
export function homeOf(env: NodeJS.ProcessEnv, cwd: string): string {
  return env.CODEX_HOME ? resolve(cwd, env.CODEX_HOME) : usualHomeOf(env);
}

/** Codex makes these in mid-turn, and only what exists before a turn can be denied to it. */
export function makeThreadFolders(home: string): void {
  for (const name of ['sessions', 'archived_sessions', 'generated_images'])
    if (existsSync(home)) mkdirSync(join(home, name), { recursive: true, mode: 0o700 });
}

/** Logins, settings, threads, history, logs, snapshots and the like. */
export function privateEntriesOf(home: string): string[] {
  return readdirSync(home, { withFileTypes: true })
    .filter((entry) => !OPEN.test(entry.name) && !(entry.isFile() && DATABASE_FILE.test(entry.name)))
    .map(({ name }) => join(home, name));
}
