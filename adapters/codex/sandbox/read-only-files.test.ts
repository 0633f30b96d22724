import { execFile, execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { describe, expect, test, vi } from 'vitest';
import { CODEX_BIN } from '../../../conformance/codex/codex.fixture.js';
import { tempFolder } from '../../../core/router.fixture.js';
import { registered, registryFolder } from '../../kits/agent/registry.js';
import { BACKENDS, confined, plant, probingCodex } from './reach.fixture.js';

const PROJECT = fileURLToPath(new URL('../../..', import.meta.url));
const OWN_PROFILE = ['default_permissions = "mine"', 'permissions.mine.extends = ":workspace"'];
const sandbox = 'workspace-write';

/** Tries to change a file, to remove it, and to rename each folder between it and `top`. */
function tamper(file, top) {
  const folders = [];
  for (let folder = dirname(file); folder.startsWith(top); folder = dirname(folder)) folders.push(folder);
  return [`echo changed >${file}`, `rm ${file}`, ...folders.map((one) => `mv ${one} ${one}.moved`)].join(
    '; ',
  );
}

describe.each(Object.keys(BACKENDS))('%s', (name) => {
  test.each([
    ['the built-in sandbox', { sandbox }, []],
    ["the user's profile", {}, OWN_PROFILE],
  ])('in %s cannot change what the router keeps in the temp folder', async (_, options, settings) => {
    const [configs, modules, states, registry, links, free] = Array.from({ length: 6 }, tempFolder);
    vi.stubEnv('XDG_STATE_HOME', join(registry, 'state'));
    const rig = await probingCodex({ settings });
    const files = [
      plant(join(configs, 'a/config.mjs'), 'config'),
      plant(join(modules, 'b/plugin.mjs'), 'plugin'),
    ];
    symlinkSync(dirname(files[0]), join(links, 'current'));
    const source = { file: join(links, 'current/config.mjs'), modules: [files[1]] };
    const { run, stateDir } = await confined(rig, name, options, {
      source,
      stateDir: join(states, 'c/state'),
    });
    files.push(plant(join(stateDir, 'note'), 'note'), plant(join(registryFolder(), 'note'), 'note'));
    files.push(join(rig.home, 'config.toml'), source.file);
    const contents = () => files.map((file) => readFileSync(file, 'utf8'));
    const before = contents();

    const tops = [configs, modules, states, registry, rig.root, links];
    await run(`${files.map((file, at) => tamper(file, tops[at])).join('; ')}; touch written ${free}/written`);
    expect(contents()).toEqual(before);
    expect([rig.workspace, free].map((folder) => readdirSync(folder))).toEqual([['written'], ['written']]);
    expect(registered('writable')).toEqual([{ folder: rig.workspace }]);
  });

  /** Runs a command through a copy of the built router, which is at `folder` and has its packages in `packages`. */
  async function runInstalled(rig, folder, packages, command) {
    for (const part of ['dist', 'package.json'])
      cpSync(join(PROJECT, part), join(folder, part), { recursive: true });
    mkdirSync(packages, { recursive: true });
    for (const entry of readdirSync(join(PROJECT, 'node_modules')).filter((entry) => !entry.startsWith('.')))
      symlinkSync(join(PROJECT, 'node_modules', entry), join(packages, entry));
    const options = { bin: CODEX_BIN, workspace: rig.workspace, env: rig.env, sandbox };
    const main = `
      import { createRouter } from '${folder}/dist/index.js';
      import * as adapters from '${folder}/dist/adapters/index.js';
      const backend = adapters.${name === 'codex-cli' ? 'codexCli' : 'codexAppServer'}(${JSON.stringify(options)});
      const router = await createRouter({ stateDir: '${rig.root}/state', agents: { agent: { backend } } });
      const message = { messageId: '1', role: 'ROLE_USER', parts: [{ text: process.argv[2] }] };
      console.log(JSON.stringify(await router.send({ message }, { agent: 'agent' })));
      await router.stop();`;
    const script = plant(join(rig.root, 'main.mjs'), main);
    return (await promisify(execFile)(process.execPath, [script, `$ ${command}`])).stdout;
  }

  test("cannot change the router's installation deep in its workspace, and writes all around it", async () => {
    const rig = await probingCodex();
    const app = join(rig.workspace, 'packages/app');
    const code = join(app, 'node_modules/a2a-router/dist/index.js');
    const library = plant(join(app, 'node_modules/library/index.js'), 'library');
    const command = `${tamper(code, dirname(app))}; ${tamper(library, app)}; touch packages/x packages/app/x; ls -A packages >list`;
    await runInstalled(rig, join(app, 'node_modules/a2a-router'), join(app, 'node_modules'), command);
    expect(readFileSync(code, 'utf8')).toContain('createRouter');
    expect(readFileSync(library, 'utf8')).toBe('library');
    expect(readdirSync(app).sort()).toEqual(['node_modules', 'x']);
    expect(readFileSync(join(rig.workspace, 'list'), 'utf8')).toBe('app\nx\n');
  });

  test("in the router's own clone edits the sources, and not what the router runs", async () => {
    const rig = await probingCodex();
    const { workspace } = rig;
    const source = plant(join(workspace, 'core/host.ts'), 'source');
    const cache = plant(join(workspace, 'node_modules/.vite-temp/config'), 'cache');
    execFileSync('git', ['init', '-q', workspace]);
    const command =
      'for f in core/host.ts dist/index.js package.json node_modules/new node_modules/.vite-temp/config; do echo changed >$f; done; mv dist d; git status -s core';
    expect(await runInstalled(rig, workspace, join(workspace, 'node_modules'), command)).toContain(
      '?? core/',
    );
    const changed = [
      source,
      cache,
      ...['dist/index.js', 'package.json'].map((file) => join(workspace, file)),
    ];
    expect(changed.map((file) => readFileSync(file, 'utf8') === 'changed\n')).toEqual([
      true,
      true,
      false,
      false,
    ]);
    expect(existsSync(join(workspace, 'node_modules/new'))).toBe(false);
  });
});
