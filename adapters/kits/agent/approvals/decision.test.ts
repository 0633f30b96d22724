import { expect, test } from 'vitest';
import { decide } from './decision.js';

const prompt = { kind: 'command', code: 'abc123', summary: '', details: {} };
const reply = (content, taskId) => ({
  taskId,
  parts: [content].flat().map((part) => (typeof part === 'string' ? { text: part } : { data: part })),
});

test.each([
  ['approve', 'grant', 'undecided'],
  ['  YES\r\n', 'grant', 'undecided'],
  ['approve abc123', 'grant', 'grant'],
  ['`Approve ABC123`.', 'grant', 'grant'],
  [{ decision: 'approve' }, 'grant', 'undecided'],
  [{ decision: 'approve', code: 'abc123' }, 'grant', 'grant'],
  ['deny', 'refuse', 'undecided'],
  ['deny abc123', 'refuse', 'refuse'],
  ['deny abc123, use git instead', 'refuse', 'refuse'],
  ['yes, but only the first', 'refuse', 'undecided'],
  ['do not approve abc123', 'refuse', 'undecided'],
  ['Reply "approve abc123" to allow it once. Reply "deny abc123" to refuse.', 'refuse', 'undecided'],
  [{ approve: 'maybe' }, 'refuse', 'undecided'],
  ['approve def456', 'undecided', 'undecided'],
  ['approve abc12', 'undecided', 'undecided'],
  ['approve abc123 thanks', 'undecided', 'undecided'],
  [{ decision: 'approve', code: 'def456' }, 'undecided', 'undecided'],
  [['deny', { decision: 'approve', code: 'abc123' }], 'undecided', 'undecided'],
])('%j is %s with the task id, and %s without', (content, withTask, without) => {
  expect([decide(prompt, reply(content, 't')).type, decide(prompt, reply(content)).type]).toEqual([
    withTask,
    without,
  ]);
});

test.each([
  ['red\nlarge', { a: { answers: ['red'] }, b: { answers: ['large'] } }],
  ['whatever', { a: { answers: ['whatever'] }, b: { answers: ['whatever'] } }],
  [{ answers: { b: 'large' } }, { a: { answers: [] }, b: { answers: ['large'] } }],
])('%j answers two questions', (content, value) => {
  expect(decide({ kind: 'questions', questions: [{ id: 'a' }, { id: 'b' }] }, reply(content)).value).toEqual(
    value,
  );
});
