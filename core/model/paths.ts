import { existsSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, relative, resolve, sep } from 'node:path';

/** Resolves `path` against `base`. A leading `~` is the home folder, as in a shell. */
export function resolvePath(base: string, path: string): string {
  return /^~($|[/\\])/.test(path) ? resolve(homedir(), `.${path.slice(1)}`) : resolve(base, path);
}

/** A path as written and as its links resolve: either can be tampered with. */
function spellings(path: string): string[] {
  return existsSync(path) ? [path, realpathSync(path)] : [path];
}

export function isInside(path: string, folder: string): boolean {
  const isBelow = (from: string, to: string): boolean => {
    const steps = relative(from, to);
    return steps.split(sep)[0] !== '..' && !isAbsolute(steps);
  };
  return spellings(folder).some((from) => spellings(path).some((to) => isBelow(from, to)));
}
