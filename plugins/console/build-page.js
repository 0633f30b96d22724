import { appendFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

const source = join(import.meta.dirname, 'page');
const outdir = join(import.meta.dirname, '../../dist/plugins/console/page');

/** The folders of the packages that have code in the bundle. */
function packagesIn({ outputs }) {
  const inputs = Object.values(outputs).flatMap((output) => Object.entries(output.inputs));
  const folders = inputs
    .filter(([, { bytesInOutput }]) => bytesInOutput > 0)
    .flatMap(([path]) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
  return [...new Set(folders)].sort().map((folder) => join(source, folder));
}

function noticeOf(folder) {
  const { name, version } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
  if (!file) throw new Error(`The console's page bundles ${name}, which has no licence file to go with it.`);
  const licence = readFileSync(join(folder, file), 'utf8').trim().replaceAll('*/', '* /');
  return `\n/*! Includes ${name} ${version}.\n\n${licence}\n*/\n`;
}

const { metafile } = await build({
  absWorkingDir: source,
  entryPoints: ['index.html', 'icon.svg', 'main.tsx', 'style.css'],
  outdir,
  loader: { '.html': 'copy', '.svg': 'copy' },
  bundle: true,
  minify: true,
  metafile: true,
  format: 'esm',
  target: 'es2023',
});
appendFileSync(join(outdir, 'main.js'), packagesIn(metafile).map(noticeOf).join(''));
