import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { devNull } from 'node:os';
import { join } from 'node:path';
import { beforeEach, vi } from 'vitest';
import { aborted, chunk, promptOf, startRouter, tempFolder } from '../../../../core/router.fixture.js';
import { gitDiff } from './plugin.js';

beforeEach(() => {
  vi.stubEnv('GIT_CONFIG_GLOBAL', devNull);
  vi.stubEnv('GIT_CONFIG_NOSYSTEM', '1');
  for (const role of ['AUTHOR', 'COMMITTER']) {
    vi.stubEnv(`GIT_${role}_NAME`, 'owner');
    vi.stubEnv(`GIT_${role}_EMAIL`, 'owner@localhost');
  }
});

export const sh = (cwd, script, input) =>
  execFileSync('sh', ['-ec', script], { cwd, input, encoding: 'utf8', stdio: 'pipe' });

/** Git takes short cuts with a file that is older than its index. */
export const AGE = 'touch -t 200001010000 vault/*';

export const ROT13 = 'tr a-z n-za-m';
export const rot13 = (text) => sh('.', ROT13, text);

/** A repository with one commit, in which the owner has then run `script`. */
export function repository(script = '', folder = tempFolder()) {
  sh(
    folder,
    'git init -q; mkdir sub; seq 20 > a.txt; echo b > b.txt; echo c > sub/c.txt; echo .env > .gitignore',
  );
  sh(folder, `git add .; git commit -qm base; ${script}`);
  return folder;
}

/** Has the owner's repository require a filter for `vault/`, which holds one file. */
export const requiringFilter = (command = ROT13) => `
  git config filter.scramble.clean '${command}'; git config filter.scramble.smudge '${command}'
  git config filter.scramble.required true
  echo 'vault/** filter=scramble' > .gitattributes; mkdir vault; echo old > vault/old.txt
  git add .; git commit -qm vault`;

/** Runs each line of a prompt in a shell in its workspace, but for the lines that ask, hold and fail. */
export function shellBackend(workspace, description = {}) {
  return {
    name: 'shell',
    describe: () => ({ workspace, settings: ['workspace'], ...description }),
    async *run(turn) {
      for (const line of promptOf(turn).split('\n')) {
        if (line === 'ask') await turn.ask('Go on?');
        else if (line === 'ask in passing') await turn.ask('Go on?', { idle: aborted(turn.signal) });
        else if (line === 'hold') await aborted(turn.signal);
        else if (line === 'fail') throw new Error('It broke.');
        else sh(turn.settings.workspace ?? workspace, line);
        turn.signal.throwIfAborted();
      }
      yield chunk('done', { lastChunk: true });
    },
  };
}

export const shellRouter = (workspace, agent = {}, settings = {}) =>
  startRouter({ backend: shellBackend(workspace), ...agent }, { plugins: [gitDiff()], ...settings });

export const artifactOf = (task, id) => task.artifacts.find(({ artifactId }) => artifactId === id);

export function patchOf(task) {
  const [{ text, raw }] = artifactOf(task, 'diff').parts;
  return text ?? Buffer.from(raw, 'base64');
}

export const filesInPatch = (task) => String(patchOf(task)).match(/(?<=^diff --git a\/)\S+/gm);

export function copyOf(folder) {
  const copy = tempFolder();
  sh(folder, `cp -a . ${copy}`);
  return copy;
}

/** Each file under `folder` with its kind and content. */
export function contentsOf(folder, skip = /(^|\/)\.git$/, under = '') {
  const pathOf = (name) => Buffer.from(join(folder, name), 'latin1');
  return readdirSync(pathOf(under), 'latin1')
    .map((name) => join(under, name))
    .filter((name) => !skip.test(name))
    .sort()
    .flatMap((name) => {
      const stats = lstatSync(pathOf(name));
      if (stats.isDirectory()) return contentsOf(folder, skip, name);
      if (stats.isSymbolicLink()) return `${name} -> ${readlinkSync(pathOf(name))}`;
      const hash = createHash('sha1').update(readFileSync(pathOf(name)));
      return `${name} ${stats.mode & 0o100 ? 'x' : '-'} ${hash.digest('hex')}`;
    });
}

/** The files of `folder` once the task's patch is applied there. */
export function applied(task, folder) {
  sh(folder, 'git apply', patchOf(task));
  return contentsOf(folder);
}

/** A program that leaves a mark when it is run, and passes its input on. */
export function trap() {
  const folder = tempFolder();
  sh(folder, `printf '#!/bin/sh\\ntouch ${folder}/sprung\\ncat\\n' > trap; chmod +x trap`);
  return { path: join(folder, 'trap'), isSprung: () => existsSync(join(folder, 'sprung')) };
}

/** The tasks that have a snapshot in this state folder. */
export const snapshotsIn = (stateDir) =>
  readdirSync(join(stateDir, 'files')).flatMap((name) => /^(.*)\.snapshot$/.exec(name)?.[1] ?? []);
