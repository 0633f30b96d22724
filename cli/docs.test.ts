import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';
import { describe, expect, test } from 'vitest';
import { loadFile } from '../config-schema/index.js';
import { repository } from '../adapters/kits/agent/diffs/git.fixture.js';
import { offlineCodex } from '../conformance/codex/codex.fixture.js';
import { scriptedHermes } from '../conformance/hermes/hermes.fixture.js';
import { createHooks } from '../core/api/hooks.js';
import { tempFolder } from '../core/router.fixture.js';
import { commandIn, freePortPair, launch, MAIN, PATH } from './cli.fixture.js';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const PAGES = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs'), { recursive: true })
    .filter((name) => name.endsWith('.md') && !name.startsWith('examples'))
    .map((name) => `docs/${name}`),
];
const read = (page) => readFileSync(join(ROOT, page), 'utf8');
const blocksIn = (text, language) =>
  [...text.matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms'))].map(([, code]) => code);
const section = (title) =>
  read('README.md')
    .split(/^## /m)
    .find((text) => text.startsWith(`${title}\n`));

/** Runs these sections' commands in order, as its reader would, and gives all that they print. */
async function follow(...titles) {
  const [rig, hermes, port] = [await offlineCodex(), await scriptedHermes(), await freePortPair()];
  const cwd = repository(`echo '{ "scripts": { "compile": "true" } }' > package.json`, rig.workspace);
  symlinkSync(MAIN, join(rig.root, 'a2a-router'));
  const env = {
    ...rig.env,
    HERMES_A2A_ENDPOINT: hermes.url,
    PATH: `${rig.root}:${PATH}`,
  };
  const local = (text) => text.replaceAll('9910', String(port));

  let printed = '';
  for (const command of blocksIn(titles.map(section).join(''), 'sh').flatMap((block) =>
    block.split(/\n(?=[a-z])/),
  )) {
    const line = local(
      command.replace(/^a2a-router init --workspace/, 'a2a-router init --port 9910 --workspace'),
    );
    const run = launch('sh', ['-c', `exec ${line}`], { env, cwd });
    if (line.startsWith('a2a-router start'))
      await expect.poll(() => run.stdout + run.stderr).toContain('is running');
    else expect({ line, ...(await run.exited) }).toMatchObject({ status: 0 });
    printed += run.stdout;
  }
  return printed;
}

test("the README's quick start serves Codex", async () => {
  const printed = await follow('Hand over a job', 'Review the work', 'Call it over A2A');
  expect(printed).toMatch(
    /`npm run compile` checks them.*No problem found.*TASK_STATE_COMPLETED.*Add a test for the cart \| Now run it.*Stopped the router/s,
  );
});

test("the README's quick start lets Codex delegate", async () => {
  expect(await follow('Let Codex delegate')).toMatch(
    /Added the router's tools.*No problem found.*connection test/s,
  );
});

test("the README's own agent answers", async () => {
  const [config] = blocksIn(section('Add your own agent'), 'ts');
  const home = tempFolder();
  writeFileSync(join(home, 'a2a-router.config.ts'), config.replace('9910', '0'));
  const { start, run } = commandIn(home);
  await start();
  expect((await run(['send', 'shout', 'hello'])).stdout).toBe('HELLO\n');
});

const configs = PAGES.flatMap((page) => [
  ...blocksIn(read(page), 'ts')
    .filter((code) => code.includes('export default defineConfig('))
    .map((code) => [page, 'ts', code]),
  // The example package's config is loaded where that is installed, in package.opt-in.ts.
  ...blocksIn(read(page), 'yaml')
    .filter((code) => code.includes('use: ') && !code.includes('word-count'))
    .map((code) => [page, 'yaml', code]),
]);

test.each(configs)('a config in %s (%s) loads', async (page, extension, code) => {
  const file = join(tempFolder(), `config.${extension}`);
  const agents =
    extension === 'yaml' && !/^agents:/m.test(code)
      ? 'agents: { codex: { backend: { use: codex-app-server, workspace: . } } }\n'
      : '';
  writeFileSync(file, agents + code);
  const [, savedAs] = /Save this as\s`([\w-]+\.ts)`/.exec(read(page)) ?? [];
  if (savedAs) writeFileSync(join(dirname(file), savedAs), blocksIn(read(page), 'ts')[0]);
  expect(Object.keys((await loadFile(file)).config.agents)).not.toEqual([]);
});

test('every hook has its entry in the reference', () => {
  const { context, task, ...single } = createHooks();
  const names = [
    ...Object.keys(single),
    ...Object.entries({ context, task }).flatMap(([group, hooks]) =>
      Object.keys(hooks).map((name) => `${group}.${name}`),
    ),
  ];
  expect([...read('docs/hooks.md').matchAll(/^\| `([a-z.]+)\(/gm)].map(([, name]) => name).sort()).toEqual(
    names.sort(),
  );
});

/** A store keeps these as opaque JSON, so their members are the core's own. */
const STORED_WHOLE = ['TaskRecord', 'ContextRecord'];

let program;

/** Each name that a file exports, types and namespaces' names too, with the public members that an interface or a class declares. */
function exportsOf(entry) {
  // Libraries are left unread: they would take seconds, and declare none of these members.
  program ??= ts.createProgram(
    ts.sys.readDirectory(
      ROOT,
      ['.ts'],
      ['**/*.test.ts', '**/*.fixture.ts'],
      ['index.ts', 'core', 'adapters/kits'],
    ),
    { module: ts.ModuleKind.NodeNext, noResolve: true, noLib: true, types: [] },
  );
  const checker = program.getTypeChecker();
  const hidden = ts.ModifierFlags.NonPublicAccessibilityModifier;
  const membersOf = (symbol) =>
    [...(symbol.members?.values() ?? [])]
      .filter(
        ({ flags, declarations }) =>
          flags & ts.SymbolFlags.ClassMember && !(ts.getCombinedModifierFlags(declarations[0]) & hidden),
      )
      .map(({ name }) => name)
      .filter((name) => !(name in Object.prototype));
  const namesIn = (module) =>
    checker.getExportsOfModule(module).flatMap((symbol) => {
      const target = symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
      const within = target.flags & ts.SymbolFlags.ValueModule ? namesIn(target) : [];
      return [[symbol.name, membersOf(target)], ...within];
    });
  return new Map(namesIn(checker.getSymbolAtLocation(program.getSourceFile(join(ROOT, entry)))));
}

const REFERENCE = {
  'index.ts': ['docs/reference/api.md', 'docs/hooks.md'],
  'adapters/kits/http/index.ts': ['docs/reference/http.md'],
  'adapters/kits/agent/index.ts': ['docs/reference/agent-kit.md'],
  'core/store/index.ts': ['docs/reference/store.md'],
};

/** For each section of these pages, the words that its text sets as code. */
const sectionsOf = (pages) =>
  pages
    .flatMap((page) => read(page).split(/^## /m))
    .map((text) => text.replace(/^```.*?^```/gms, '').match(/`[^`]+`/g) ?? [])
    .map((spans) => new Set(spans.join(' ').match(/\w+/g)));

describe.each(Object.keys(REFERENCE))('the reference of %s', (entry) => {
  test('has every run-time name and every type', async () => {
    const sections = sectionsOf(REFERENCE[entry]);
    const names = [...Object.keys(await import(join(ROOT, entry))), ...exportsOf(entry).keys()];
    expect(names.filter((name) => !sections.some((words) => words.has(name)))).toEqual([]);
  });

  test('has the members of each interface and class, in a section that names it', () => {
    const members = [...exportsOf(entry)].flatMap(([name, members]) =>
      STORED_WHOLE.includes(name) ? [] : members.map((member) => [name, member]),
    );
    expect(members).not.toEqual([]);
    // A kit adds members to the core's interfaces, and has them on its own page.
    const sections = sectionsOf(Object.values(REFERENCE).flat());
    const missing = members.filter(
      (pair) => !sections.some((words) => pair.every((word) => words.has(word))),
    );
    expect(missing.map((pair) => pair.join('.'))).toEqual([]);
  });
});

test.each([
  ['entry', 'a2a-router-webhook/src/index.ts'],
  ['coding-agent', 'a2a-router-coding-agent/src/backend.ts'],
])('the tutorial "%s" shows the whole of %s, in under 60 lines', (page, file) => {
  const code = read(`docs/examples/${file}`);
  expect(blocksIn(read(`docs/tutorials/${page}.md`), 'ts')[0]).toBe(code);
  expect(code.trimEnd().split('\n').length).toBeLessThan(60);
});

test('the index of the manual lists every page', () => {
  const index = read('docs/README.md');
  const others = PAGES.filter((page) => !page.endsWith('README.md'));
  expect(others.filter((page) => !index.includes(`](${page.replace('docs/', '')})`))).toEqual([]);
});

test.each(PAGES)('the links of %s lead somewhere', (page) => {
  const anchorsOf = (text) =>
    [...text.matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].filter(
    ([, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(read(target)).includes(anchor));
    },
  );
  expect(broken.map(([link]) => link)).toEqual([]);
});
