import { expect, test } from 'vitest';
import { approvalIn } from './approval.js';
import { partsFor } from './prompt.js';

const asked = (kind, details) => ({
  parts: partsFor(
    { kind, code: 'abc123', summary: 'May I?', details },
    { approver: 'operator', taskId: 't' },
  ),
});

test('reads back what a question carries', () => {
  expect(approvalIn(asked('command', { command: 'ls', cwd: '/w', reason: null }))).toEqual({
    code: 'abc123',
    kind: 'command',
    approver: 'operator',
    command: 'ls',
    changes: [],
    details: { cwd: '/w' },
  });
  const changes = [{ path: 'a', diff: '@@', kind: { type: 'update', move_path: 'b' } }];
  expect(approvalIn(asked('file_change', { changes })).changes).toEqual([
    { path: 'a', type: 'update', movedTo: 'b', diff: '@@' },
  ]);
});

test('keeps what has another shape among the details', () => {
  const details = { command: ['rm', '-r'], changes: [{ path: 'a', diff: '', kind: { type: 'add' } }, 7] };
  expect(approvalIn(asked('command', details))).toMatchObject({ command: undefined, changes: [], details });
});

test('finds none in a question, in plain text or in no message', () => {
  expect([asked('remark', {}), { parts: [{ text: 'approve?' }] }, undefined].map(approvalIn)).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
});
