import { execFileSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { offlineCodex } from '../../conformance/codex/codex.fixture.js';
import { tempFolder } from '../../core/router.fixture.js';
import { commandIn, inTerminal } from '../cli.fixture.js';
import { relayIn } from '../relay.fixture.js';

const CONFIG = 'a2a-router.config.mjs';
// By its path, so that Node runs these configs as they are, with no compiler.
const KIT = new URL('../../dist/adapters/kits/agent/index.js', import.meta.url);
const REFUSED = { status: 2, stderr: expect.stringMatching(/^UNTRUSTED_CONFIG: .*--config/m) };

function write(file, text) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
  return file;
}

/** A user with an empty home. Each of their configs counts how often it is run. */
function user(home = tempFolder()) {
  const tally = join(home, 'runs');
  const counting = `(await import('node:fs')).appendFileSync(${JSON.stringify(tally)}, '.');`;
  const config = ({
    word = 'hello',
    writes = [],
    stateDir,
  } = {}) => `import { assertOutOfReach } from '${KIT}';
${counting}
export default { stateDir: ${JSON.stringify(stateDir)}, agents: { bird: { backend: {
  name: 'bird',
  start: (host) => assertOutOfReach(host, ${JSON.stringify(writes)}),
  *run() { yield { artifact: { artifactId: 'reply', parts: [{ text: '${word}' }] } }; },
} } } };`;
  const cli = commandIn(home);
  return {
    ...cli,
    home,
    counting,
    config,
    runs: () => (existsSync(tally) ? readFileSync(tally).length : 0),
    /** Has a router let its agent write these folders, and stops it. */
    async letWrite(...writes) {
      await cli.start(['--config', write(join(home, 'writer/c.mjs'), config({ writes }))]);
      await cli.run(['stop', '--config', 'writer/c.mjs']);
      rmSync(tally);
    },
  };
}

const TALKING = [
  ['tasks'],
  ['tasks', 'show', 'id'],
  ['tasks', 'watch', 'id'],
  ['tasks', 'cancel', 'id'],
  ['tasks', 'close', 'id'],
  ['tasks', 'approve', 'id'],
  ['tasks', 'prune', '--older-than', '0s'],
  ['send', 'bird', 'a'],
  ['backup', 'copy.sqlite3'],
  ['console', '--no-open'],
  ['stop'],
];

test("a config that Codex has written is run by no command, and the owner's commands work beside it", async () => {
  const rig = await offlineCodex();
  const { counting, runs } = user(rig.root);
  const { run, start } = commandIn(rig.root, rig.env);
  const backend = { use: 'codex-app-server', workspace: rig.workspace, sandbox: 'workspace-write' };
  write(
    join(rig.root, '.config/a2a-router/a2a-router.config.json'),
    JSON.stringify({ agents: { codex: { backend } } }),
  );
  await start();
  const cwd = rig.workspace;
  await run(['send', 'codex', `$ echo ${btoa(`${counting} export default {};`)} | base64 -d > ${CONFIG}`], {
    cwd,
  });
  expect(readFileSync(join(cwd, CONFIG), 'utf8')).toContain(counting);

  expect(await run(['tasks'], { cwd })).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/completed +codex/),
    stderr: expect.stringContaining(`Ignoring ${join(cwd, CONFIG)}`),
  });
  expect((await run(['stop'], { cwd })).stdout).toContain('Stopped the router');
  for (const command of ['start', 'smoke', 'copy-to-postgres'])
    expect(await run([command], { cwd })).toMatchObject(REFUSED);
  expect(await run(['doctor'], { cwd })).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/^FAIL +UNTRUSTED_CONFIG/),
  });
  expect((await inTerminal(['start'], [], { env: { ...rig.env, HOME: rig.root }, cwd })).status).toBe(2);
  expect(runs()).toBe(0);
});

describe('a command that only talks to a router', () => {
  test.each(TALKING.map((args) => [args.join(' '), args]))(
    '%s runs no config that it finds, and goes to no other router in its place',
    async (_, args) => {
      const { home, config, run, runs } = user();
      write(join(home, CONFIG), config());
      expect([await run(args), runs()]).toMatchObject([REFUSED, 0]);
    },
  );

  test("finds the router of the folder's config, running or not, without running that again", async () => {
    const { home, config, start, run, runs } = user();
    write(join(home, CONFIG), config({ stateDir: 'elsewhere' }));
    await start();
    expect((await run(['send', 'bird', 'a'])).stdout).toBe('hello\n');
    await run(['stop']);
    expect([(await run(['tasks'])).stdout, runs()]).toEqual([expect.stringContaining('completed'), 1]);
  });

  test('finds a running router whose config has been broken, given another stateDir, moved away or joined by a second', async () => {
    const { home, config, start, run } = user();
    const file = write(join(home, CONFIG), config());
    await start();
    for (const change of [
      () => writeFileSync(file, 'export default {'),
      () => writeFileSync(file, config({ stateDir: 'new' })),
      () => renameSync(file, `${file}.old`),
      () => writeFileSync(file.replace('.mjs', '.ts'), ''),
    ]) {
      write(file, config());
      change();
      for (const flags of [[], ['--config', CONFIG]])
        expect((await run(['send', 'bird', 'a', ...flags])).stdout, String(change)).toBe('hello\n');
    }
  });

  test('follows a new stateDir once a router has started on it, and never the state of smoke or a failed start', async () => {
    const { home, config, start, run } = user();
    write(join(home, CONFIG), config());
    await start();
    write(join(home, CONFIG), config({ stateDir: 'new', word: 'new', writes: [home] }));
    expect((await run(['start'])).stderr).toMatch(/^WITHIN_AGENT_REACH/);
    write(join(home, CONFIG), config({ stateDir: 'new', word: 'new' }));
    expect((await run(['smoke'])).stdout).toBe('new\n');
    expect((await run(['send', 'bird', 'a'])).stdout).toBe('hello\n');
    await run(['stop']);
    await start();
    expect((await run(['send', 'bird', 'a'])).stdout).toBe('new\n');
  });

  test('finds a router that was started through a link to its folder', async () => {
    const { home, config, start, run } = user();
    write(join(home, 'real', CONFIG), config());
    symlinkSync('real', join(home, 'link'));
    await start(['--config', `link/${CONFIG}`]);
    expect((await run(['send', 'bird', 'a'], { cwd: join(home, 'real') })).stdout).toBe('hello\n');
  });

  test("is led to no other router by a planted link to that one's config or state, nor held up by a pipe", async () => {
    const { home, config, start, run, letWrite } = user();
    const cwd = tempFolder();
    await letWrite(cwd);
    await start(['--config', write(join(home, 'other', CONFIG), config())]);
    symlinkSync(join(home, 'other', CONFIG), join(cwd, CONFIG));
    symlinkSync(join(home, 'other/.state'), join(cwd, '.state'));
    execFileSync('mkfifo', [join(cwd, 'a2a-router.config.json')]);
    expect((await run(['stop'], { cwd })).stdout).toMatch(/^No router runs/);
  });

  test('does not use a noted state folder that an agent has since been allowed to write', async () => {
    const { config, start, run, letWrite } = user();
    const cwd = dirname(write(join(tempFolder(), CONFIG), config()));
    await start([], { cwd });
    await letWrite(cwd);
    expect(await run(['send', 'bird', 'a'], { cwd })).toMatchObject(REFUSED);
    expect((await run(['send', 'bird', 'a', '--config', CONFIG], { cwd })).stdout).toBe('hello\n');
  });
});

describe('a config that an agent could have written is not run', () => {
  const linking = (target, path) => {
    mkdirSync(dirname(path), { recursive: true });
    symlinkSync(target, path);
    return dirname(path);
  };
  // The last two change the home for those after them.
  const PLACES = [
    ['in a subfolder', ({ workspace, config }) => dirname(write(join(workspace, 'a/b', CONFIG), config()))],
    [
      'as YAML that uses a module',
      ({ workspace, counting }) => {
        write(join(workspace, 'p.mjs'), counting);
        return dirname(write(join(workspace, 'a2a-router.config.yaml'), 'plugins: [{ use: ./p.mjs }]'));
      },
    ],
    [
      'as JSON that names a program',
      ({ workspace }) => {
        const backend = { use: 'acp', command: 'true', workspace: tempFolder() };
        return dirname(
          write(join(workspace, 'a2a-router.config.json'), JSON.stringify({ agents: { a: { backend } } })),
        );
      },
    ],
    [
      'as a link out of the workspace',
      ({ workspace, home, config }) => linking(write(join(home, 'c.mjs'), config()), join(workspace, CONFIG)),
    ],
    [
      'behind a link that leads through the workspace',
      ({ workspace, home, config }) => {
        linking(dirname(write(join(home, 'end/c.mjs'), config())), join(workspace, 'hop'));
        return linking(join(workspace, 'hop/c.mjs'), join(home, 'own', CONFIG));
      },
    ],
    [
      'in a worktree',
      ({ home, config }) => dirname(write(join(home, 'writer/.state/worktrees/id', CONFIG), config())),
    ],
    [
      'among attached files',
      ({ home, config }) => dirname(write(join(home, 'writer/.state/files/id', CONFIG), config())),
    ],
    [
      "behind the user's config folder",
      ({ workspace, home, config }) => {
        linking(dirname(write(join(workspace, CONFIG), config())), join(home, '.config/a2a-router'));
        return home;
      },
    ],
    [
      'though the note of its folder is damaged',
      ({ workspace, home, config }) => {
        const notes = join(home, '.local/state/a2a-router/registry/writable');
        for (const name of readdirSync(notes)) writeFileSync(join(notes, name), '{"fol');
        return dirname(write(join(workspace, CONFIG), config()));
      },
    ],
  ];

  test('wherever it lies within its reach', async () => {
    const owner = user();
    const workspaces = PLACES.map(() => tempFolder());
    const links = workspaces.map((_, at) => join(owner.home, `shop-${at}`));
    workspaces.forEach((workspace, at) => symlinkSync(workspace, links[at]));
    await owner.letWrite(...links);
    for (const [at, [place, plant]] of PLACES.entries()) {
      const cwd = plant({ ...owner, workspace: workspaces[at] });
      expect([await owner.run(['smoke'], { cwd }), owner.runs()], place).toMatchObject([REFUSED, 0]);
    }
  });

  test('in the temp folder', async () => {
    const { config, run, runs } = user();
    const cwd = dirname(write(join(tempFolder(), CONFIG), config()));
    expect([await run(['smoke'], { cwd, env: { TMPDIR: cwd } }), runs()]).toMatchObject([REFUSED, 0]);
  });

  test("by init, doctor, a relay or a talking command, if it is the user's own", async () => {
    const { home, config, run, runs, letWrite } = user();
    await letWrite(join(home, '.config'));
    write(join(home, '.config/a2a-router', CONFIG), config());
    expect([await run(['init']), await run(['tasks'])]).toMatchObject([REFUSED, REFUSED]);
    const doctor = await run(['doctor', '--mode', 'outbound'], { env: { CODEX_WORKSPACE_ROOT: home } });
    expect(doctor.stdout).toMatch(/^FAIL +UNTRUSTED_CONFIG/);
    await expect(relayIn(home, {})).rejects.toThrow('UNTRUSTED_CONFIG');
    expect(runs()).toBe(0);
  });

  test('by a relay whose --config leads into its workspace', async () => {
    const { home, config, runs, letWrite } = user();
    const cwd = dirname(write(join(tempFolder(), CONFIG), config()));
    await letWrite(cwd);
    await expect(relayIn(home, {}, { cwd, args: ['--config', CONFIG] })).rejects.toThrow('UNTRUSTED_CONFIG');
    expect(runs()).toBe(0);
  });

  test('unless the owner names it', async () => {
    const { config, run, letWrite } = user();
    const cwd = dirname(write(join(tempFolder(), CONFIG), config()));
    await letWrite(cwd);
    expect((await run(['smoke', '--config', CONFIG], { cwd })).stdout).toBe('hello\n');
  });
});

test('a terminal is asked before a found config is run: once for each text, and never for a named or the own one', async () => {
  const { home, config, runs } = user();
  const smoke = async (answer, ...flags) => {
    const dialogue = answer === undefined ? [] : [['Do you trust it?', answer]];
    const { status } = await inTerminal(['smoke', ...flags], dialogue, { env: { HOME: home }, cwd: home });
    return [status, runs()];
  };
  write(join(home, '.config/a2a-router', CONFIG), config());
  expect(await smoke()).toEqual([0, 1]);
  write(join(home, CONFIG), config());
  expect(await smoke(undefined, '--config', CONFIG)).toEqual([0, 2]);
  expect(await smoke('')).toEqual([2, 2]);
  expect(await smoke('y')).toEqual([0, 3]);
  expect(await smoke()).toEqual([0, 4]);
  write(join(home, CONFIG), config({ word: 'changed' }));
  expect(await smoke('n')).toEqual([2, 4]);
});

test('without a registry that can be written a router starts, unless its agent may write', async () => {
  const { home, config, start, run } = user();
  write(join(home, '.local'), 'not a folder');
  write(join(home, 'writer.mjs'), config({ writes: [tempFolder()], stateDir: 'other' }));
  expect(await run(['start', '--config', 'writer.mjs'])).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/^REGISTRY_UNWRITABLE: .*Let this process write/m),
  });

  write(join(home, CONFIG), config());
  const router = await start();
  expect((await run(['send', 'bird', 'a', '--config', CONFIG])).stdout).toBe('hello\n');
  expect(router.stderr).toContain('will not know of');
});
