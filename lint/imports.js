import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import ts from 'typescript';

/** Of `core/`, a folder imports only itself and those before it. */
const CORE_LAYERS = ['model', 'api', 'log', 'store', 'turns', 'router', 'control', 'members'];
const PUBLIC = [
  'core/index.ts',
  'core/store/index.ts',
  'adapters/kits/http/index.ts',
  'adapters/kits/agent/index.ts',
];
/** An adapter that only configures another, and the list of the plugins that every router has. */
const PRESETS = {
  'adapters/hermes-peer': 'adapters/a2a-peer/index.ts',
  'adapters/claude-code': 'adapters/acp/index.ts',
  'adapters/gemini-cli': 'adapters/acp/index.ts',
  'adapters/opencode': 'adapters/acp/index.ts',
  'plugins/standard': 'plugins/usage/index.ts',
};

const isIn = (file, ...folders) => folders.some((folder) => file.startsWith(`${folder}/`));
const folderOf = (file, depth) => file.split('/').slice(0, depth).join('/');
const layerOf = (file) => CORE_LAYERS.indexOf(file.split('/')[1]);
const isFront = (file) =>
  /^(adapters|plugins)\/([^/]+\/|codex\/[^/]+\/)?(index|commands|commands\/index)\.ts$/.test(file);

function coreObjection(from, to) {
  if (!isIn(to, 'core')) return 'The core imports nothing outside it.';
  const isWiring = layerOf(from) < 0 || PUBLIC.includes(from);
  // `Plugin.storage` names the store's contract, which holds no implementation.
  if (isWiring || (from === 'core/api/plugin.ts' && to === 'core/store/contract.ts')) return undefined;
  if (layerOf(to) >= 0 && layerOf(to) <= layerOf(from)) return undefined;
  return `In the core, a folder imports only those before it: ${CORE_LAYERS.join(', ')}.`;
}

function builtInObjection(from, to, isTypeOnly) {
  const own = folderOf(from, 2);
  const backends = ['adapters/codex/app-server', 'adapters/codex/exec'];
  if (backends.some((backend) => isIn(to, backend) && !isIn(from, backend)))
    return "Neither of Codex's backends is shared code.";
  if (isIn(to, own) || PUBLIC.includes(to) || PRESETS[own] === to) return undefined;
  if (isTypeOnly && isIn(from, 'plugins') && to === 'adapters/index.ts') return undefined;
  return `An adapter or a plugin imports only what a third party can: ${PUBLIC.join(', ')}.`;
}

/** Why `from` may not import `to`, if it may not. Both are paths from the repository's root. */
function objection(from, to, isTypeOnly = false) {
  if (isIn(from, 'core')) return coreObjection(from, to);
  // The server refuses the agents that the other kit runs.
  if (isIn(from, 'adapters/kits/http') && to === 'adapters/kits/agent/processes/leftovers.ts')
    return undefined;
  if (isIn(from, 'adapters/kits'))
    return isIn(to, 'core', folderOf(from, 3)) ? undefined : 'A kit imports only the core.';
  const isList = from === 'adapters/index.ts' || from === 'plugins/index.ts';
  if (isIn(from, 'adapters', 'plugins') && !isList) return builtInObjection(from, to, isTypeOnly);
  if (isIn(to, 'adapters', 'plugins') && !isIn(to, 'adapters/kits') && !isFront(to))
    return 'Import an adapter or a plugin through its index.ts, or its commands.';
  const order = ['config-schema', 'conformance', 'cli'];
  return order.indexOf(folderOf(to, 1)) > order.indexOf(folderOf(from, 1))
    ? `These import only those before them: ${order.join(', ')}.`
    : undefined;
}

function sourceOf(importer, specifier) {
  if (!specifier.startsWith('.')) return undefined;
  const stem = join(dirname(importer), specifier).replace(/\.js$/, '');
  return [`${stem}.ts`, `${stem}.tsx`].find(existsSync);
}

const imported = new Map();

function importsOf(file) {
  if (!imported.has(file)) {
    const { importedFiles } = ts.preProcessFile(readFileSync(file, 'utf8'), true, true);
    imported.set(
      file,
      importedFiles.flatMap(({ fileName }) => sourceOf(file, fileName) ?? []),
    );
  }
  return imported.get(file);
}

/** A chain of imports from `start` to `goal`, if there is one. Imports of types count. */
function chainOf(start, goal, seen = new Set()) {
  if (start === goal) return [goal];
  if (seen.has(start)) return undefined;
  seen.add(start);
  for (const file of importsOf(start)) {
    const chain = chainOf(file, goal, seen);
    if (chain) return [start, ...chain];
  }
  return undefined;
}

/** An ESLint rule that reports what `check` says of each import of a file of this repository. */
const rule = (check) => ({
  meta: { type: 'problem', schema: [] },
  create(context) {
    const named = (file) => relative(context.cwd, file).split(sep).join('/');
    const visit = (node) => {
      const specifier = (node.source ?? node.argument?.literal)?.value;
      const target = typeof specifier === 'string' ? sourceOf(context.filename, specifier) : undefined;
      const message = target && check(context.filename, target, named, node.importKind === 'type');
      if (message) context.report({ node, message });
    };
    return {
      'ImportDeclaration, ImportExpression, TSImportType, ExportAllDeclaration, ExportNamedDeclaration':
        visit,
    };
  },
});

export default {
  rules: {
    boundaries: rule((from, to, named, isTypeOnly) => objection(named(from), named(to), isTypeOnly)),
    'no-circle': rule((from, to, named) => {
      const chain = chainOf(to, from);
      return chain && `This import closes a circle: ${[from, ...chain].map(named).join(' → ')}.`;
    }),
  },
};
