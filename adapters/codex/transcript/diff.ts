import { existsSync, statSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import type { FileChange } from '../client/protocol.js';

function wholeFile(text: string, sign: '+' | '-'): string {
  if (text === '') return '';
  const lines = text.replace(/\n$/, '').split('\n');
  const range = sign === '+' ? `-0,0 +1,${lines.length}` : `-1,${lines.length} +0,0`;
  return `@@ ${range} @@\n${lines.map((line) => `${sign}${line}\n`).join('')}${text.endsWith('\n') ? '' : '\\ No newline at end of file\n'}`;
}

function repositoryAround(folder: string): string | undefined {
  // A sandbox that is killed leaves an empty `.git` folder behind.
  const git = join(folder, '.git');
  if (existsSync(join(git, 'HEAD')) || statSync(git, { throwIfNoEntry: false })?.isFile()) return folder;
  return dirname(folder) === folder ? undefined : repositoryAround(dirname(folder));
}

/** Codex does not keep a turn's diff, so for a turn that was not followed to its end it is put together from the changes. */
export function diffOf(changes: FileChange[], workspace: string): string {
  // In Codex's own diffs, paths start from the top of the repository.
  const top = repositoryAround(workspace) ?? workspace;
  const patches = changes.map(({ path, kind, diff }) => {
    const from = `a/${relative(top, path)}`;
    const to = `b/${relative(top, kind.move_path ?? path)}`;
    if (kind.type === 'add') return `--- /dev/null\n+++ ${to}\n${wholeFile(diff, '+')}`;
    return kind.type === 'delete'
      ? `--- ${from}\n+++ /dev/null\n${wholeFile(diff, '-')}`
      : `--- ${from}\n+++ ${to}\n${diff}`;
  });
  return patches.join('');
}
