import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  applied,
  artifactOf,
  contentsOf,
  copyOf,
  filesInPatch,
  patchOf,
  repository,
  requiringFilter,
  rot13,
  sh,
} from '../../../adapters/kits/agent/diffs/git.fixture.js';
import { message, tempFolder } from '../../../core/router.fixture.js';
import { topsOf, withWorktrees } from '../worktrees.fixture.js';

const mine = { contextId: 'c' };

async function on(workspace, options) {
  const rig = await withWorktrees(options, { workspace });
  return {
    ...rig,
    top: () => topsOf(rig.stateDir)[0],
    onBranch: ({ metadata }, name) => sh(workspace, `git cat-file blob ${metadata.commit}:${name}`),
    changedOn: ({ metadata }) =>
      sh(workspace, `git diff --name-only --no-renames HEAD ${metadata.commit}`).split('\n').slice(0, -1),
  };
}

describe('copies', () => {
  const IGNORED = `printf 'node_modules\\n*.log\\ndist\\n' >> .gitignore; git commit -qam ignore
    mkdir -p node_modules/a sub/node_modules dist new; echo a > node_modules/a/i.js; echo s > sub/node_modules/s.js
    echo key > .env; echo key > new/.env; echo d > dist/d; echo l > 'sub/[ü] .log'; echo u > new/untracked`;

  test('are the ignored files that `copy` and .worktreeinclude name, at any depth', async () => {
    const workspace = repository(`${IGNORED}; printf '.env\\nuntracked\\n' > .worktreeinclude`);
    const { send, onBranch } = await on(workspace, { copy: ['node_modules', 'sub/'] });
    const task = await send(
      'find . -type f ! -name ".git*" ! -name "*.txt" ! -name seen | LC_ALL=C sort > seen',
    );
    expect(filesInPatch(task)).toEqual(['seen']);
    expect(onBranch(task, 'seen')).toBe(
      './.env\n./new/.env\n./node_modules/a/i.js\n./sub/[ü] .log\n./sub/node_modules/s.js\n',
    );
  });

  test("share no file with the owner's, and no link leads back there", async () => {
    const outside = tempFolder();
    const workspace =
      repository(`${IGNORED}; ln -s "$PWD/b.txt" node_modules/absolute; ln -s ../sub node_modules/package
      ln -s "../../$(basename "$PWD")/.env" node_modules/around; ln -s "../../$(basename ${outside})" node_modules/out`);
    const before = contentsOf(workspace);
    const { send, top } = await on(workspace, { copy: ['node_modules', '.env'] });
    const task = await send(
      'cd node_modules; for file in a/i.js absolute package/c.txt around; do echo x >> $file; done',
    );
    expect([contentsOf(workspace), filesInPatch(task)]).toEqual([before, ['b.txt', 'sub/c.txt']]);
    expect(readFileSync(join(top(), '.env'), 'utf8')).toBe('key\nx\n');
    expect(statSync(join(top(), 'node_modules/out')).ino).toBe(statSync(outside).ino);
  });

  test('are in no commit, whatever the base ignores or the agent does, and replace no file of the base', async () => {
    const workspace =
      repository(`mkdir dist; echo old > dist/d; ln -s ${tempFolder()} new; git add .; git commit -qm dist; git tag old
      git rm -qr dist new; ${IGNORED}; echo e > dist/e`);
    const { send, onBranch } = await on(workspace, { base: 'old', copy: ['*'] });
    const task = await send(
      "echo '!*' > .gitignore; echo more >> .env; git add -A; cat dist/* > seen; ls -A new/ >> seen",
    );
    expect([filesInPatch(task), onBranch(task, 'seen')]).toEqual([['.gitignore', 'seen'], 'old\ne\n']);
  });

  test('count as no work, unless they are written, and so does a stash', async () => {
    const { send, worktrees, onBranch } = await on(repository(IGNORED), { copy: ['node_modules'] });
    await send('echo x >> node_modules/a/i.js', mine);
    await send('echo stashed > b.txt; git stash', { contextId: 'stash' });
    const kept = worktrees();
    await send('cat node_modules/a/i.js; git status');
    await expect.poll(worktrees).toEqual(kept);
    expect(onBranch(await send('cp node_modules/a/i.js seen', mine), 'seen')).toBe('a\nx\n');
    expect(onBranch(await send('git stash pop', { contextId: 'stash' }), 'b.txt')).toBe('stashed\n');
  });
});

describe('what setup writes', () => {
  test("is in no patch or commit, while the agent's changes to the same files are", async () => {
    const workspace = repository('echo v1 > version; git add .; git commit -qm version');
    const { send, onBranch, changedOn, top } = await on(workspace, {
      setup:
        'sed -i s/^10$/ten/ a.txt; echo setup >> b.txt; echo v2 > version; rm sub/c.txt; echo made > made; chmod +x b.txt',
      check: 'grep ten a.txt && echo litter | tee -a made >> b.txt',
    });
    const first = await send('sed -i s/^11$/eleven/ a.txt; echo agent >> b.txt', mine);
    expect(patchOf(first).match(/^([+-]\w|new mode).*/gm)).toEqual(['-11', '+eleven', '+agent']);
    const second = await send('echo v3 > version; cat made b.txt > seen', mine);
    expect(['seen', 'version', 'b.txt'].map((name) => onBranch(second, name))).toEqual([
      'made\nb\nsetup\nagent\n',
      'v3\n',
      'b\nagent\n',
    ]);
    expect(changedOn(second)).toEqual(['a.txt', 'b.txt', 'seen', 'version']);
    expect(sh(top(), 'git status --porcelain')).toBe(' M a.txt\n M b.txt\n D sub/c.txt\n?? made\n');
  });

  test.each([
    ['sed -i 2d a.txt', 'sed -i 1anew a.txt', ['+new']],
    ['sed -i 2d a.txt', 'git checkout a.txt; echo 21 >> a.txt', ['+21']],
    ['seq 21 23 >> a.txt', 'sed -i 21anew a.txt', ['+new']],
    ['printf 21 >> a.txt', 'sed -i 20d a.txt', ['-20']],
  ])('after `%s`, the patch of `%s` is %j', async (setup, command, lines) => {
    const { send } = await on(repository(), { setup, sandbox: 'danger-full-access' });
    expect(patchOf(await send(command)).match(/^[+-]\w.*/gm)).toEqual(lines);
  });

  test("gives way to the owner's commit to the branch", async () => {
    const workspace = repository();
    const { send, onBranch } = await on(workspace, { setup: 'echo setup > b.txt; echo 21 >> a.txt' });
    const { branch } = (await send('touch one', mine)).metadata;
    sh(
      copyOf(workspace),
      `git checkout -q --detach ${branch}; echo owner > b.txt; sed -i s/^1$/one/ a.txt; git commit -qam mine
      git -C ${workspace} fetch -q "$PWD"; git -C ${workspace} update-ref refs/heads/${branch} FETCH_HEAD`,
    );
    const task = await send('tail -qn1 a.txt b.txt > seen', mine);
    expect([filesInPatch(task), ...['seen', 'b.txt', 'a.txt'].map((name) => onBranch(task, name))]).toEqual([
      ['seen'],
      '21\nowner\n',
      'owner\n',
      sh('.', 'echo one; seq 2 20'),
    ]);
  });
});

describe('submodules', () => {
  const add = (from, path) =>
    `git -c protocol.file.allow=always submodule -q add ${from} ${path}; git commit -qm ${path}`;
  const withSubmodules = (script = '') =>
    repository(`${add(repository(`${add(repository(), 'inner')}; echo lib > b.txt; git commit -qam lib`), 'lib')}
      git -c protocol.file.allow=always submodule -q update --init --recursive; ${script}`);

  test.each([
    ['has changed', 'echo mine > lib/b.txt; git -C lib commit -qam mine'],
    ['has put away', 'git -C lib submodule -q deinit inner'],
  ])('that the owner %s are there as the commit has them, with theirs', async (_, script) => {
    const { send, onBranch } = await on(withSubmodules(script), {
      setup: 'git submodule update --init; touch lib/built',
      check: 'touch lib/litter',
    });
    const task = await send(
      '(cat lib/b.txt lib/inner/b.txt; git -C lib log -1 --format=%s; git status -s) > seen',
    );
    expect([onBranch(task, 'seen'), filesInPatch(task), artifactOf(task, 'left-out')]).toEqual([
      'lib\nb\nlib\n?? seen\n',
      ['seen'],
      undefined,
    ]);
  });

  test('that the agent has changed are named, and closing keeps their files', async () => {
    const { send, router, workspace } = await on(withSubmodules());
    const task = await send('echo work > lib/inner/b.txt; touch new', mine);
    expect(artifactOf(task, 'left-out').parts[0].data.submodules).toEqual(['lib', 'lib/inner']);
    await router.contexts.close('c', { agent: 'agent' });
    const { branch } = task.metadata;
    expect(
      sh(workspace, `git show ${branch}:lib/inner/b.txt ${branch}:lib/b.txt; git fsck --no-dangling`),
    ).toBe('work\nlib\n');
  });
});

describe('clones', () => {
  function cloned(options) {
    const origin = repository(
      'git config uploadpack.allowFilter true; git tag old; echo new > b.txt; git commit -qam new',
    );
    const folder = tempFolder();
    sh(folder, `unset GIT_NO_LAZY_FETCH; git clone -q ${options} file://${origin} .`);
    return { origin, folder };
  }

  test.each([
    ['--filter=blob:none --sparse', 'old', 'b\n'],
    ['--filter=blob:none', 'old', 'b\nsub\n'],
    ['--filter=tree:0', 'old', 'b\nsub\n'],
    ['--depth=1', 'HEAD', 'new\nsub\n'],
  ])('%s works from %s', async (options, base, seen) => {
    const { origin, folder } = cloned(options);
    const { send, onBranch } = await on(folder, { base });
    const task = await send(
      'git log > /dev/null; (cat b.txt; ls | grep sub || :) > seen; mkdir -p sub; echo x > sub/c.txt',
    );
    expect([filesInPatch(task), onBranch(task, 'seen')]).toEqual([['seen', 'sub/c.txt'], seen]);
    expect(applied(task, origin)).toContainEqual(expect.stringMatching(/^seen /));
  });
});

test.each(['--filter=blob:none --sparse', '--depth=1'])(
  'with several callers, git works in a clone made with %s, and in its submodule',
  async (options) => {
    const origin = repository(
      `git config uploadpack.allowFilter true; git -c protocol.file.allow=always submodule -q add ${repository()} lib; git commit -qm lib`,
    );
    const folder = tempFolder();
    sh(
      folder,
      `unset GIT_NO_LAZY_FETCH; git clone -q ${options} file://${origin} .; git -c protocol.file.allow=always submodule -q update --init`,
    );
    const check =
      'git log > /dev/null && git -C lib show HEAD:b.txt && git mv a.txt moved && git commit -qam x && git status -s';
    const { router } = await on(folder, { check, fixRounds: 0 });
    const { task } = await router.send(
      { message: message('echo x >> b.txt') },
      { agent: 'agent', caller: 'alice' },
    );
    expect([artifactOf(task, 'check').parts[0].data.output, filesInPatch(task)]).toEqual(['b', ['b.txt']]);
  },
);

test("the agent's git leaves a file that has a filter as it is", async () => {
  const { send, onBranch, top } = await on(
    repository(`${requiringFilter()}; git rm -qr vault; git commit -qm empty`),
  );
  await send('mkdir vault; echo secret > vault/new.txt', mine);
  const task = await send(
    'touch vault/*; git checkout -q .; git reset -q --hard; git stash -q; cat vault/* > seen',
    mine,
  );
  expect([filesInPatch(task), onBranch(task, 'vault/new.txt')]).toEqual([['seen'], rot13('secret\n')]);
  expect(readFileSync(join(top(), 'seen'), 'utf8')).toBe('secret\n');
});

describe('branches', () => {
  test.each([
    ['git branch a2a', 'a2a-2'],
    ['git branch A2A; git branch a2a-2/$name/below', 'a2a-3'],
    ['git branch a2a/$name $(git commit-tree -m other HEAD:sub)', 'a2a-2'],
  ])('after `%s`, the branch is under %s', async (script, folder) => {
    const { send, workspace, worktrees, branches } = await on(repository());
    const asked = await send('ask', mine);
    const [name] = asked.metadata.branch.split('/').slice(1);
    await send('yes', { taskId: asked.id });
    await expect.poll(() => [worktrees(), branches()]).toEqual([[], []]);
    sh(workspace, `name=${name}; ${script}`);
    expect((await send('ask', mine)).metadata.branch).toBe(`${folder}/${name}`);
  });

  test('one without work stays if the owner has checked it out', async () => {
    const { send, router, workspace, branches } = await on(repository());
    await send('touch .env', mine);
    const [branch] = branches();
    sh(workspace, `git checkout -q --ignore-other-worktrees ${branch}`);
    await router.contexts.close('c', { agent: 'agent' });
    expect(branches()).toEqual([branch]);
  });
});

test('a cancel while the files are written leaves nothing', async () => {
  const mark = join(tempFolder(), 'mark');
  const workspace = repository(
    `${requiringFilter()}; git config filter.scramble.smudge 'touch ${mark}; while [ -e ${mark} ]; do sleep 0.05; done; cat'`,
  );
  const { submit, get, cancel, worktrees, branches } = await on(workspace);
  const { id } = await submit('true');
  await expect
    .poll(async () => existsSync(mark) && JSON.stringify((await get(id)).status))
    .toContain('Checking out the files');
  await cancel(id);
  sh('.', `rm ${mark}`);
  await expect.poll(() => [worktrees(), branches()]).toEqual([[], []]);
});

test('a worktree that version 0.1.0 made goes on, and gets a git of its own', async () => {
  const { send, top, workspace, worktrees, onBranch } = await on(repository());
  await send('echo one > one', mine);
  sh(
    join(top(), '..'),
    `rm -r agent-git git/history git/contents.json git/given-refs git/ready ${top()}/.gitmodules
    echo "gitdir: ${workspace}/.git/worktrees/${worktrees()[0]}" > ${top()}/.git`,
  );
  const task = await send('git mv one two; git commit -qm private', mine);
  expect([onBranch(task, 'two'), sh(workspace, 'git log --all --format=%s --grep=^private')]).toEqual([
    'one\n',
    '',
  ]);
});
