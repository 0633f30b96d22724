import { existsSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

// So that `npm test` needs nothing installed, a machine without bubblewrap uses the one that comes with Codex.
const vendor = fileURLToPath(
  new URL(`../../../../node_modules/@openai/codex-linux-${process.arch}/vendor`, import.meta.url),
);
const bundled = existsSync(vendor)
  ? readdirSync(vendor).map((target) => join(vendor, target, 'codex-resources'))
  : [];
process.env.PATH = [process.env.PATH, ...bundled].join(delimiter);
