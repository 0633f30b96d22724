import { expect, test } from 'vitest';
import { executionOf } from './command.js';

const noted = (text) => ({ title: 'ls', content: [{ type: 'content', content: { type: 'text', text } }] });

test.each([
  [{ title: 'List', rawInput: { command: 'rm a' } }, { command: 'rm a' }],
  [{ title: 'ls', rawInput: { script: 'rm a' } }, {}],
  [{ title: 'ls' }, {}],
  [{ kind: 'other', rawInput: { command: 'ls' } }, {}],
  [noted('It lists.'), {}],
  [noted('[current working directory /w] (Lists)'), { command: 'ls', cwd: '/w' }],
  [noted('[in sub]'), { command: 'ls', cwd: 'sub' }],
  [noted('[in /w] (/../etc]'), { command: 'ls', isCwdUnclear: true }],
])('%j runs %j', (call, execution) => {
  expect(executionOf({ toolCallId: 't', kind: 'execute', ...call })).toEqual(execution);
});
