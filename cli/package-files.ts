import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative } from 'node:path';

const ROOT = dirname(createRequire(import.meta.url).resolve('a2a-router/package.json'));

/** Runs this copy of the command, whatever is on PATH. */
export const LAUNCH = [process.execPath, join(ROOT, 'dist/cli/main.js')] as const;

/** The files of one of the package's folders, by their paths within it. */
export function packageFiles(folder: string): Map<string, Buffer> {
  const top = join(ROOT, folder);
  const paths = readdirSync(top, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && !entry.parentPath.includes('__pycache__'))
    .map((entry) => join(entry.parentPath, entry.name));
  return new Map(paths.sort().map((path) => [relative(top, path), readFileSync(path)]));
}
