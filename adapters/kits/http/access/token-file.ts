import { randomBytes } from 'node:crypto';
import { lstatSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export const TOKEN_FILE = 'router.token';

export interface TokenFile {
  path: string;
  token: string;
}

/** A state folder may be one that others can write, such as /tmp. Windows has neither user ids nor modes. */
function isPrivate(path: string): boolean {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) return false;
  return process.platform === 'win32' || (stats.uid === process.getuid?.() && (stats.mode & 0o077) === 0);
}

/** The token that the router makes for itself. It lasts over restarts, unless someone else could have seen it. */
export function tokenFileIn(stateDir: string): TokenFile {
  const path = join(stateDir, TOKEN_FILE);
  const kept = isPrivate(path) ? readFileSync(path, 'utf8').trim() : '';
  if (kept) return { path, token: kept };
  const token = randomBytes(32).toString('hex');
  rmSync(path, { force: true });
  writeFileSync(path, `${token}\n`, { mode: 0o600, flag: 'wx' });
  return { path, token };
}
