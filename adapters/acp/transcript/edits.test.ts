import { symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempFolder } from '../../../core/router.fixture.js';
import { editsOf, wholeDiffOf } from './edits.js';

const HEADER = '--- a/a.txt\n+++ b/a.txt\n';
const MADE = '--- /dev/null\n+++ b/a.txt\n@@ -0,0 +1,1 @@\n+new\n';
const EXCERPT = { oldText: 'old\n', newText: 'new\n' };
const AS_REPORTED = `${HEADER}@@ -1,1 +1,1 @@\n-old\n+new\n`;

function workspaceWith(text) {
  const workspace = tempFolder();
  const path = join(workspace, 'a.txt');
  if (text !== undefined) writeFileSync(path, text);
  const diff = (edits, since = 0) =>
    wholeDiffOf(
      edits.map((edit) => ({ path, ...edit })),
      workspace,
      since,
    );
  return { path, diff };
}

test.each([
  ['an excerpt gets its place', 'one\nnew\n', [EXCERPT], `${HEADER}@@ -1,2 +1,2 @@\n one\n-old\n+new\n`],
  [
    'an edit of an edit is one change',
    'new\n',
    [
      { oldText: 'old', newText: 'mid' },
      { oldText: 'mid', newText: 'new' },
    ],
    AS_REPORTED,
  ],
  ['an edit that was taken back is none', 'old\n', [EXCERPT, { oldText: 'new', newText: 'old' }], ''],
  ['a new file is shown as it ended', 'new\n', [{ newText: 'old\n' }, EXCERPT], MADE],
  ['so is one of Gemini CLI', 'new\n', [{ oldText: '', newText: 'new\n', _meta: { kind: 'add' } }], MADE],
  ['an excerpt with two places stays one', 'new\nnew\n', [EXCERPT], AS_REPORTED],
  ['so does one of a file that is gone', undefined, [EXCERPT], AS_REPORTED],
  ['a file of unknown past is only named', 'new\n', [{}], 'Files a/a.txt and b/a.txt differ\n'],
])('%s', (_name, text, edits, expected) => {
  expect(workspaceWith(text).diff(edits)).toBe(expected);
});

test('a file is not quoted if the task has not written it, or if it lies outside the workspace', () => {
  const old = workspaceWith('private\nnew\n');
  utimesSync(old.path, 1, 1);
  expect(old.diff([EXCERPT], 2000)).toBe(AS_REPORTED);
  const linking = workspaceWith();
  symlinkSync(old.path, linking.path);
  expect(linking.diff([EXCERPT])).toBe(AS_REPORTED);
});

test.each([
  [false, { path: '/w/a', newText: 'x' }],
  [true, { path: '/w/a' }],
])("OpenCode's write is an edit (the file existed: %s)", (exists, edit) => {
  const rawOutput = { metadata: { filepath: '/w/a', exists } };
  expect(editsOf({ toolCallId: 'a', kind: 'edit', rawInput: { content: 'x' }, rawOutput })).toEqual([edit]);
});
