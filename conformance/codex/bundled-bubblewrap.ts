import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createRequire } from 'node:module';

/** The folder of the bubblewrap that comes with Codex, so that the tests and the demo need nothing installed. */
export function bundledBubblewrap(): string[] {
  const root = join(createRequire(import.meta.url).resolve('a2a-router/package.json'), '..');
  const vendor = join(root, 'node_modules', '@openai', `codex-linux-${process.arch}`, 'vendor');
  return existsSync(vendor)
    ? readdirSync(vendor).map((target) => join(vendor, target, 'codex-resources'))
    : [];
}
