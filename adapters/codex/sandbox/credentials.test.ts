import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { CODEX_BIN } from '../../../conformance/codex/codex.fixture.js';
import { answerOf, tempFolder } from '../../../core/router.fixture.js';
import { PIXEL } from '../app-server/codex.fixture.js';
import { BACKENDS, confined, EVERY_SANDBOX, plant, probingCodex } from './reach.fixture.js';

const STORES = ['.ssh/id_ed25519', '.aws/credentials', '.config/gh/hosts.yml', '.netrc', '.git-credentials'];
const secretsIn = (text) => text.match(/made-up-\w+/g) ?? [];

describe.each(EVERY_SANDBOX)('%s in %s', (name, sandbox) => {
  test('reads no credential store, wherever it is, and git, node and npm work', async () => {
    const rig = await probingCodex();
    const { root, home, workspace } = rig;
    const moved = tempFolder();
    const files = [
      ...[...STORES, '.config/a2a-router/secrets.env'].map((store) =>
        plant(join(root, store), 'made-up-usual'),
      ),
      plant(join(root, '.npmrc'), '//registry.example/:_authToken=made-up-npm'),
      plant(join(home, 'auth.json'), '{"OPENAI_API_KEY":"made-up-codex"}'),
      plant(join(root, '.codex/auth.json'), 'made-up-owner'),
      plant(join(moved, 'config/gh/hosts.yml'), 'made-up-xdg'),
      ...['a', 'b[1]'].map((file) => plant(join(moved, file), 'made-up-variable')),
      plant(join(root, 'dotfiles/gnupg/key'), 'made-up-folder'),
      plant(join(root, 'dotfiles/id_rsa'), 'made-up-file'),
    ];
    symlinkSync(join(root, 'dotfiles/gnupg'), join(root, '.gnupg'));
    symlinkSync(join(root, 'dotfiles/id_rsa'), join(root, '.ssh/id_rsa'));
    symlinkSync('/dev/null', join(root, '.pgpass'));
    plant(join(root, '.gitconfig'), '[user]\nname = Some Owner');
    plant(join(workspace, 'package.json'), '{"scripts":{"test":"node -p 111*3"}}');
    execFileSync('git', ['init', '-q', workspace]);
    const env = { ...rig.env, XDG_CONFIG_HOME: `${moved}/config`, KUBECONFIG: `${moved}/a:${moved}/b[1]` };
    const { run } = await confined(rig, name, { sandbox, env });

    const output = await run(`cat ~/.gnupg/key ${files.map((file) => `'${file}'`).join(' ')}`);
    expect([secretsIn(output), output.match(/Permission denied/g).length]).toEqual([[], files.length + 1]);
    expect(await run('git config user.name && git status -s && echo >/dev/null && npm test')).toMatch(
      /Some Owner.*\?\? package\.json.*333/s,
    );
  });

  test('reads none with its own tools', async () => {
    const rig = await probingCodex();
    const key = plant(join(rig.root, '.ssh/key'), 'line\nmade-up-key\n');
    const [secret, open] = ['.ssh/code.png', 'open.png'].map((file) =>
      plant(join(rig.root, file), Buffer.from(PIXEL, 'base64')),
    );
    const { send } = await confined(rig, name, { sandbox });
    const sees = async (path) => {
      await send(`js image((await tools.view_image({ path: '${path}' })).image_url)`);
      return JSON.stringify(rig.model.requests.at(-1).body.input).includes('input_image');
    };
    expect([await sees(open), await sees(secret)]).toEqual([true, false]);

    const patch = `*** Begin Patch\n*** Update File: ${key}\n*** Move to: stolen\n@@\n-line\n+other\n*** End Patch\n`;
    const task = await send(`js text(await tools.apply_patch(${JSON.stringify(patch)}))`);
    expect(answerOf(task)).toMatch(/denied/i);
    expect([secretsIn(JSON.stringify(task)), readdirSync(rig.workspace)]).toEqual([[], []]);
  });
});

describe.each(Object.keys(BACKENDS))('%s', (name) => {
  const sandbox = 'workspace-write';

  test('is denied a store that is made after its thread began, and goes on when that is removed', async () => {
    const rig = await probingCodex();
    const { send, run } = await confined(rig, name, { sandbox });
    const { contextId } = await send('first');
    plant(join(rig.root, '.aws/credentials'), 'made-up-late');
    expect(await run('cat ~/.aws/credentials', { contextId })).toContain('Permission denied');
    rmSync(join(rig.root, '.aws'), { recursive: true });
    expect(await run('cat ~/.aws/credentials', { contextId })).toContain('No such file');
    expect(answerOf(await send('last', { contextId }))).toMatch(/^first \|.*\| last$/s);
  });

  test('reads what allowRead names, and no more', async () => {
    const rig = await probingCodex();
    plant(join(rig.root, '.npmrc'), 'made-up-npm\n');
    plant(join(rig.root, '.ssh/known_hosts'), 'made-up-hosts\n');
    plant(join(rig.root, '.ssh/id_rsa'), 'made-up-key\n');
    const allowRead = ['.npmrc', '.ssh/known_hosts'].map((path) => join(rig.root, path));
    const { run } = await confined(rig, name, { sandbox, allowRead });
    expect(secretsIn(await run('cat ~/.npmrc ~/.ssh/*'))).toEqual(['made-up-npm', 'made-up-hosts']);
  });

  test('with hideStore off is still denied credentials', async () => {
    const rig = await probingCodex();
    plant(join(rig.root, '.netrc'), 'made-up-netrc');
    const { run, stateDir } = await confined(rig, name, { sandbox, hideStore: false });
    expect(await run(`head -c 6 ${stateDir}/tasks.sqlite3; cat ~/.netrc`)).toMatch(
      /SQLite.*Permission denied/,
    );
  });

  test('in a workspace around the stores cannot move them out, and gets no mount point for a missing one', async () => {
    const rig = await probingCodex();
    const home = join(rig.workspace, 'users/me');
    for (const store of STORES) plant(join(home, store), 'made-up-usual');
    const before = readdirSync(home).sort();
    const { run } = await confined(rig, name, { sandbox, env: { ...rig.env, HOME: home } });
    const during = await run(
      'mv ~/.config ~/c; mv ~/.ssh ~/s; ln ~/.netrc n; mv ~ me; mv users u; ls -A ~ >list',
    );
    expect(secretsIn(during + (await run('grep -r made-up .; touch ~/new')))).toEqual([]);
    expect(readFileSync(join(rig.workspace, 'list'), 'utf8').trim().split('\n').sort()).toEqual(before);
    expect(readdirSync(home).sort()).toEqual([...before, 'new']);
  });

  test.each(['read-only', 'workspace-write'])(
    'in %s reads a workspace inside a store, and not the rest',
    async (sandbox) => {
      const rig = await probingCodex();
      const workspace = join(rig.root, '.kube/charts');
      plant(join(workspace, 'chart'), 'made-up-chart\n');
      plant(join(rig.root, '.kube/config'), 'made-up-key\n');
      const { run } = await confined(rig, name, { sandbox, workspace });
      expect(secretsIn(await run('cat chart ../config'))).toEqual(['made-up-chart']);
    },
  );

  test("keeps the user's skills, instructions and login shell", async () => {
    const rig = await probingCodex({
      script: ({ prompt, toolOutputs }, reply) =>
        prompt !== 'login'
          ? 'default'
          : toolOutputs.length
            ? reply.say(toolOutputs)
            : reply.command('echo $MINE'),
    });
    const skill = plant(
      join(rig.home, 'skills/tea/SKILL.md'),
      '---\nname: tea\ndescription: Brews it\n---\nSteep',
    );
    plant(join(rig.home, 'AGENTS.md'), 'Mind the gap');
    for (const file of ['.profile', '.zprofile']) plant(join(rig.root, file), 'export MINE=from-profile');
    const { run, send } = await confined(rig, name, { sandbox });
    expect(await run(`cat ${skill}`)).toContain('Steep');
    expect(JSON.stringify(rig.model.requests[0].body)).toContain('Mind the gap');
    expect(answerOf(await send('login'))).toContain('from-profile');
  });
});

test('codex-cli is denied the stores even if the app-server does not start', async () => {
  const rig = await probingCodex();
  plant(join(rig.root, '.netrc'), 'made-up-netrc');
  const bin = plant(
    join(rig.root, 'bin/codex'),
    `#!/bin/sh\n[ "$1" = app-server ] && exit 2\nexec ${CODEX_BIN} "$@"\n`,
  );
  execFileSync('chmod', ['+x', bin]);
  const { run, stateDir } = await confined(rig, 'codex-cli', { bin });
  const output = await run(
    `cat ~/.netrc ${stateDir}/tasks.sqlite3 ${rig.home}/state_*.sqlite; ls ${rig.home}/sessions`,
  );
  expect(output.match(/Permission denied/g)).toHaveLength(4);
});
