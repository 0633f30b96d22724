import { expect, test } from 'vitest';
import { withTimeLimit } from './index.js';

test('work that does not end is stopped', () => {
  expect(() => withTimeLimit(50, () => /^(a+)+$/.test(`${'a'.repeat(60)}!`))).toThrow('timed out');
});

test('work whose time went by off the processor is run again', () => {
  let runs = 0;
  const work = () => (++runs === 1 ? Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0) : 'done');
  expect(withTimeLimit(1000, work)).toBe('done');
});
