import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { repository, sh } from '../../../adapters/kits/agent/diffs/git.fixture.js';
import { EVERY_CHANGE, FILES_TO_CHANGE } from '../changes.fixture.js';
import { textOfPatch } from '../views/patch-text.js';
import { sizesOf } from './binary.js';
import { entriesOf, totalsOf } from './files.js';

/** What git prints for the changes that `script` makes. */
function diffOf(script, flags = ['--binary'], config = []) {
  const cwd = repository(`${FILES_TO_CHANGE}\n${script}\ngit add .`);
  return textOfPatch(execFileSync('git', [...config, 'diff', '--cached', '-M', ...flags], { cwd }));
}

const textOf = (entries) =>
  entries
    .flatMap(({ header, hunks }) => [
      ...header,
      ...hunks.flatMap(({ heading, lines }) => [heading, ...lines]),
    ])
    .map((line) => `${line}\n`)
    .join('');

test('every kind of change that git writes is read, with all its lines', () => {
  const patch = diffOf(EVERY_CHANGE);
  const entries = entriesOf(patch);
  expect(textOf(entries)).toBe(patch);
  expect(entries.map(({ file, added, removed }) => [file.status, file.name, added, removed])).toEqual([
    ['added', '<i>tricky.html', 3, 0],
    ['added', '"byte\\377"', 1, 0],
    ['modified', 'cart.js', 1, 1],
    ['modified', 'dos.txt', 1, 1],
    ['added', 'empty', 0, 0],
    ['modified', 'end.txt', 1, 1],
    ['deleted', 'gone.txt', 0, 1],
    ['modified', 'grown.bin', 0, 0],
    ['deleted', 'kind', 0, 1],
    ['added', 'kind', 1, 0],
    ['added', 'link', 1, 0],
    ['added', 'logo.png', 0, 0],
    ['deleted', 'lost.bin', 0, 0],
    ['renamed', 'new.txt', 1, 0],
    ['modified', 'run.sh', 0, 0],
    ['added', 'say "ü".txt', 1, 0],
    ['added', 'space at end ', 1, 0],
    ['renamed', 'sub/b moved.txt', 0, 0],
    ['added', 'two\nlines', 1, 0],
  ]);
  const [files, added, removed] = diffOf(EVERY_CHANGE, ['--shortstat']).match(/\d+/g).map(Number);
  expect(totalsOf(entries)).toEqual({ files, added, removed, hasUnparsed: false });
});

test.each(['true', 'false'])('names are read as they are on disk, with core.quotePath %s', (quotes) => {
  const names = ['a b/c', ' lead', 'back\\slash', 'ends"', '"', 'tab\there', 'x\u2028y', '日本 語', '\\"x'];
  const script = names.map((name, at) => `mkdir -p 'a b'; seq ${at + 50} ${at + 50} > '${name}'`).join('\n');
  const moved = `${script}\nmv a.txt 'to "ü"'; mv old.txt 'a b/ b'`;
  const files = entriesOf(diffOf(moved, [], ['-c', `core.quotePath=${quotes}`])).map(({ file }) => file);
  expect(files.map((file) => file?.name).sort()).toEqual([...names, 'to "ü"', 'a b/ b'].sort());
  expect(files.flatMap(({ source }) => source ?? [])).toEqual(['old.txt', 'a.txt']);
});

test("a binary file's sizes are read from a literal and from a delta, and are never guessed", async () => {
  const sizesIn = (patch) =>
    Promise.all(entriesOf(patch).flatMap(({ file }) => (file.binary ? sizesOf(file.binary) : [])));
  const patch = diffOf(EVERY_CHANGE);
  const size = 1 + sh('.', 'seq 2000').length;
  expect(patch).toMatch(/^delta /m);
  expect(await sizesIn(patch)).toEqual([
    { before: size, after: size + 5 },
    { before: 0, after: 4 },
    { before: 5, after: 0 },
  ]);
  expect(await sizesIn(diffOf(EVERY_CHANGE, []))).toEqual([{}, {}, {}]);
});

test('a line that is not UTF-8 is told from every line that is', () => {
  expect(textOfPatch(Buffer.from('-caf\xe9\n+caf\xc3\xa9\n \xed\xb2\x80\n', 'latin1'))).toBe(
    '-caf\udce9\n+café\n \udced\udcb2\udc80\n',
  );
});

const HUNK = '@@ -1 +1 @@\n-a\n+b\n';
const SOUND = `diff --git a/ok b/ok\n--- a/ok\n+++ b/ok\n${HUNK}`;

test.each([
  ['words before it', 'Here is my patch:\n'],
  ['names that disagree', `diff --git a/notes b/notes\n--- a/.bashrc\n+++ b/.bashrc\n${HUNK}`],
  ['an unknown header', `diff --git a/x b/x\nrename old y\nrename new z\n--- a/x\n+++ b/x\n${HUNK}`],
  ['a hunk that is too long', `diff --git a/x b/x\n--- a/x\n+++ b/x\n${HUNK}+more\n`],
  ['a hunk that is cut off', 'diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1,5 +1,5 @@\n-a\n'],
  ['text in binary data', 'diff --git a/x b/x\nGIT binary patch\nliteral 1\nsome words\n\n'],
])('a patch with %s keeps that text as it is written, and its other files are read', (_, odd) => {
  const entries = entriesOf(odd + SOUND);
  expect(entries.map(({ file }) => file?.name)).toEqual([undefined, 'ok']);
  expect(textOf(entries)).toBe(odd + SOUND);
  expect(totalsOf(entries)).toEqual({ files: 1, added: 1, removed: 1, hasUnparsed: true });
});

test("files without git's header are read too, also after one that has it", () => {
  const patch = `${SOUND}--- a/x\n+++ b/x\n${HUNK}--- /dev/null\n+++ b/y\n@@ -0,0 +1 @@\n+y\n`;
  expect(entriesOf(patch).map(({ file }) => `${file.status} ${file.name}`)).toEqual([
    'modified ok',
    'modified x',
    'added y',
  ]);
});
