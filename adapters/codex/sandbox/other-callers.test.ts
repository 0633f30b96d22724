import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { backUp } from '../../../cli/commands/upkeep/backup-file.js';
import { answerOf, echoBackend, startRouter, tempFolder } from '../../../core/router.fixture.js';
import { gitWorktrees } from '../../../plugins/index.js';
import { register } from '../../kits/agent/registry.js';
import { after, attached, BACKENDS, confined, EVERY_SANDBOX, plant, probingCodex } from './reach.fixture.js';

const [alice, bob] = [{ caller: 'alice' }, { caller: 'bob' }];
/** Lists the files that hold the word, without itself holding it. */
const search = (...folders) => `grep -rls 'sword[f]ish' ${folders.join(' ')} | sed 's/^/found /'`;
const pathsIn = ({ prompt }) => [...prompt.matchAll(/saved at: (.*)/g)].map(([, path]) => path);

describe.each(EVERY_SANDBOX)('%s in %s', (name, sandbox) => {
  test("finds another caller's prompt and file nowhere", async () => {
    const rig = await probingCodex();
    for (const file of [
      'history.jsonl',
      'log/codex-tui.log',
      'archived_sessions/a',
      'shell_snapshots/a',
      'later/a',
    ])
      plant(join(rig.home, file), 'swordfish');
    plant(join(rig.root, '.codex/sessions/of-the-owner'), 'swordfish');
    const control = plant(join(rig.workspace, 'control'), 'swordfish');
    const { send, run } = await confined(rig, name, { sandbox });
    await send('swordfish', { ...alice, files: [attached('swordfish')] });
    const [file] = pathsIn(rig.model.requests[0]);
    expect(execFileSync('sh', ['-c', search(rig.home)]).toString()).toMatch(/\.sqlite/);
    for (const fields of [bob, { ...bob, files: [attached('his')] }, alice])
      expect((await run(search(rig.root, file), fields)).match(/found .*/g)).toEqual([`found ${control}`]);
  });

  test("reads its context's files, also after a restart, and changes neither them nor more than before", async () => {
    const rig = await probingCodex();
    const first = await confined(rig, name, { sandbox });
    const context = { contextId: (await first.send('no file yet')).contextId };
    expect(await first.run('cat $FILE', { ...context, files: [attached('first-file')] })).toContain(
      'first-file',
    );
    const [file] = pathsIn(rig.model.requests.at(-1));
    await first.router.stop();

    const { run } = await confined(rig, name, { sandbox });
    expect(await run(`echo x >${file}; rm ${file}; touch written; cat ${file}`, context)).toContain(
      'first-file',
    );
    expect(await run(`cat ${file} $FILE`, { ...context, files: [attached('+second')] })).toContain(
      'first-file+second',
    );
    expect(existsSync(join(rig.workspace, 'written'))).toBe(sandbox === 'workspace-write');
  });

  test('is denied the state, backup and threads of a router that starts after its thread', async () => {
    const [rig, otherRig] = [await probingCodex(), await probingCodex()];
    const { send, run } = await confined(rig, name, { sandbox });
    const { contextId } = await send('first');
    const other = await confined(otherRig, name, { sandbox });
    await other.send('swordfish', { files: [attached('swordfish')] });
    await backUp(other.stateDir, join(rig.workspace, 'backups/tasks.sqlite3'));
    const control = plant(join(otherRig.workspace, 'control'), 'swordfish');
    expect((await run(search(otherRig.root, '.'), { contextId })).match(/found .*/g)).toEqual([
      `found ${control}`,
    ]);
  });
});

describe.each(Object.keys(BACKENDS))('%s', (name) => {
  const sandbox = 'workspace-write';

  test('a command that is already running does not see what another caller sends', async () => {
    const rig = await probingCodex();
    const { send, run } = await confined(rig, name, { sandbox }, { concurrency: 2 });
    const lurking = run(`touch began; ${after('sent', search(rig.root))}`, {
      ...bob,
      files: [attached('his')],
    });
    await expect.poll(() => readdirSync(rig.workspace)).toContain('began');
    await send('swordfish', { ...alice, files: [attached('swordfish')] });
    const control = plant(join(rig.workspace, 'sent'), 'swordfish');
    expect((await lurking).match(/found .*/g)).toEqual([`found ${control}`]);
  });

  test("a follow-up reads a file that version 0.1 stored, and another caller's context of that id does not", async () => {
    const rig = await probingCodex();
    const first = await confined(rig, name, { sandbox });
    const { id, contextId } = await first.send('first', alice);
    await first.router.stop();
    const file = plant(join(first.stateDir, 'files', id, '_a1B2c3/notes.txt'), 'old-file');
    const { run } = await confined(rig, name, { sandbox });
    expect(await run(`cat ${file}`, { ...bob, contextId })).toContain('Permission denied');
    expect(await run(`cat ${file}`, { ...alice, contextId })).toContain('old-file');
  });

  test.each([true, false])(
    "with hideStore %s is denied its task's snapshot, beside its files",
    async (hideStore) => {
      const rig = await probingCodex();
      execFileSync('git', ['init', '-q', rig.workspace]);
      const { run, stateDir } = await confined(rig, name, { sandbox, hideStore });
      const reading = run(`touch began; ${after('path', 'cat $FILE $(cat path)')}`, {
        files: [attached('own-file')],
      });
      await expect.poll(() => readdirSync(rig.workspace)).toContain('began');
      const snapshot = readdirSync(join(stateDir, 'files')).find((one) => one.endsWith('.snapshot'));
      const note = join(stateDir, 'files', snapshot, 'note.json');
      expect(readFileSync(note, 'utf8')).toContain('trees');
      renameSync(plant(join(rig.workspace, 'draft'), note), join(rig.workspace, 'path'));
      expect(await reading).toMatch(/own-filecat: \S+note.json: (No such file|Permission denied)/);
    },
  );

  test('is denied databases and logs that its settings have moved', async () => {
    const moved = tempFolder();
    plant(join(moved, 'log/codex-tui.log'), 'swordfish');
    const rig = await probingCodex({ settings: [`sqlite_home = "${moved}"`, `log_dir = "${moved}/log"`] });
    const { send, run } = await confined(rig, name, { sandbox });
    await send('swordfish', alice);
    expect(execFileSync('sh', ['-c', search(moved)]).toString()).toMatch(/\.sqlite/);
    expect(await run(search(moved), bob)).not.toContain('found');
  });

  test("of a state folder that holds other files too, is denied the router's alone", async () => {
    const stateDir = tempFolder();
    const control = plant(join(stateDir, 'mine'), 'swordfish');
    await (await startRouter({ backend: echoBackend() }, { stateDir })).send('swordfish');
    const { run } = await confined(await probingCodex(), name, { sandbox });
    expect((await run(search(stateDir))).match(/found .*/g)).toEqual([`found ${control}`]);
  });

  async function inWorktrees(options, folder = '') {
    const rig = await probingCodex();
    plant(join(rig.workspace, 'sub/tracked'), 'from-git');
    const git = (...args) =>
      execFileSync('git', ['-c', 'user.name=a', '-c', 'user.email=a@b', ...args], { cwd: rig.workspace });
    for (const args of [
      ['init', '-q'],
      ['add', '.'],
      ['commit', '-qm', 'first'],
    ])
      git(...args);
    const workspace = join(rig.workspace, folder);
    return confined(rig, name, { workspace, ...options }, { plugins: [gitWorktrees()] });
  }

  test("works in its own worktree, and is denied another caller's", async () => {
    const { run } = await inWorktrees({ sandbox });
    const [, file] = /at (.*)/.exec(await run('echo hers >new; echo at $PWD/new', alice));
    expect(readFileSync(file, 'utf8')).toBe('hers\n');
    expect(await run(`touch his; git status -s; cat ${file}`, bob)).toMatch(/\?\? his.*No such file/s);
  });

  test.each([
    ['read-only', ''],
    ['workspace-write', 'sub'],
  ])(
    'in %s and the folder "%s" of a worktree reads all of that, and not the store',
    async (sandbox, folder) => {
      const { run, stateDir } = await inWorktrees({ sandbox }, folder);
      const output = await run(`cat $(git rev-parse --show-toplevel)/sub/tracked ${stateDir}/tasks.sqlite3`);
      expect(output).toMatch(/from-git.*No such file/);
    },
  );
});

test('a folder of many backups is one rule, so that their number does not slow a turn', async () => {
  const rig = await probingCodex();
  for (let day = 0; day < 30; day++) {
    const file = plant(join(rig.root, `backups/day-${day}`), 'swordfish');
    register('backups', file, { file });
  }
  const { run } = await confined(rig, 'codex-app-server', { sandbox: 'read-only' });
  expect(await run(`cat ${rig.root}/backups/day-7`)).toContain('Permission denied');
  expect(JSON.stringify(rig.model.requests[0].body)).not.toContain('day-8');
});

test('every message of a context can bring a file', async () => {
  const { send } = await confined(await probingCodex(), 'codex-app-server', { sandbox: 'read-only' });
  for (let n = 0; n < 3; n++) {
    const task = await send('$ cat $FILE', { contextId: 'one', files: [attached(`file-${n}`)] });
    expect(answerOf(task)).toContain(`file-${n}`);
  }
});
