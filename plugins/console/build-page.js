import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

const root = join(import.meta.dirname, '../..');
const license = readFileSync(join(root, 'node_modules/preact/LICENSE'), 'utf8');

await build({
  absWorkingDir: join(import.meta.dirname, 'page'),
  entryPoints: ['index.html', 'icon.svg', 'main.tsx', 'style.css'],
  outdir: join(root, 'dist/plugins/console/page'),
  loader: { '.html': 'copy', '.svg': 'copy' },
  banner: { js: `/*! Includes Preact.\n\n${license}*/` },
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2023',
});
