import { createRequire } from 'node:module';
import { dirname, join, sep } from 'node:path';

let found: string[] | undefined;

/** The files that a router runs from: Node, its own built code, and every folder that Node takes its packages from. */
export function installationPaths(): string[] {
  return (found ??= findPaths());
}

function findPaths(): string[] {
  const require = createRequire(import.meta.url);
  const manifest = require.resolve('a2a-router/package.json');
  const packages = (require.resolve.paths('pino') ?? []).filter((path) =>
    path.endsWith(`${sep}node_modules`),
  );
  return [process.execPath, manifest, join(dirname(manifest), 'dist'), ...packages];
}
